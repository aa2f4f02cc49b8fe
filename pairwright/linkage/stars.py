"""Clusters as stars: every record matches its cluster's centre."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from pairwright.candidates.generators import CandidateGenerator
from pairwright.candidates.ranking import Indices
from pairwright.linkage.scored import ScoredCandidates

_Stars = dict[int, list[int]]
"""The members of each cluster, by its representative (its centre)."""


def star_clusters(
    generator: CandidateGenerator,
    scored: ScoredCandidates,
    repeats: Sequence[int],
    candidates: int,
    among: Indices,
) -> Indices:
    """Each text's centre. Only those `among` are joined. `repeats` has the number of rows for each text."""
    links = _Accepted(scored)
    links.note(np.flatnonzero(scored.accepted & np.isin(scored.pairs, among, kind="table").all(axis=1)))
    groups = _star_clustering(links.strengths, repeats)
    # Each text is compared with only a few neighbours, so a large cluster is first found in parts.
    while len(large := [centre for centre, members in groups.items() if len(members) > 1]) > 1:
        pairs = generator.close_pairs(np.array(sorted(large)), candidates)
        links.add(pairs)
        if not _merge(groups, [(a, b) for a, b in pairs.tolist() if b in links.strengths[a]], links):
            break
    centres = np.arange(len(repeats))
    for centre, members in groups.items():
        centres[members] = centre
    return centres


class _Accepted:
    """The pairs that the matcher accepts."""

    def __init__(self, scored: ScoredCandidates) -> None:
        self.strengths: dict[int, dict[int, float]] = defaultdict(dict)
        self._scored = scored

    def add(self, pairs: Indices) -> None:
        self._scored.settle(new := self._scored.add(np.sort(pairs, axis=1)), exact=True)
        self.note(new[self._scored.accepted[new]])

    def note(self, accepted: Indices) -> None:
        scored = self._scored
        strengths = 1 + scored.scores[accepted] - scored.matcher.threshold
        for (a, b), strength in zip(scored.pairs[accepted].tolist(), strengths.tolist(), strict=True):
            self.strengths[a][b] = self.strengths[b][a] = strength


def _star_clustering(strengths: dict[int, dict[int, float]], repeats: Sequence[int]) -> _Stars:
    """The best linked texts become centres. Each other text joins the centre with most shared neighbours."""

    def weight(text: int) -> float:
        return 2 * repeats[text] + sum(repeats[other] * each for other, each in strengths[text].items())

    def support(text: int, centre: int) -> float:
        near = strengths[centre]
        return sum(each for other, each in strengths[text].items() if other == centre or other in near)

    groups: _Stars = {}
    linked = sorted(strengths, key=lambda text: (-weight(text), text))
    for text in linked:
        if not any(other in groups for other in strengths[text]):
            groups[text] = [text]
    for text in (text for text in linked if text not in groups):
        centres = (other for other in strengths[text] if other in groups)
        groups[max(centres, key=lambda centre: support(text, centre))].append(text)
    return groups


def _merge(groups: _Stars, matching_centres: list[tuple[int, int]], links: _Accepted) -> bool:
    """A group joins a larger one only if every text in it matches that one's centre."""
    merges = [sorted(pair, key=lambda centre: (-len(groups[centre]), centre)) for pair in matching_centres]
    if merges:
        links.add(np.array([(larger, member) for larger, smaller in merges for member in groups[smaller]]))
    merged = False
    for larger, smaller in merges:
        if larger in groups and smaller in groups and set(groups[smaller]) <= links.strengths[larger].keys():
            groups[larger] += groups.pop(smaller)
            merged = True
    return merged
