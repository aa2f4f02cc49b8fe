"""Groups of repeats, in which every text matches its group's representative."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pairwright.core.text import fold
from pairwright.search.judging import Judge
from pairwright.search.neighbours import Space
from pairwright.search.terms import Places


def exact_form(text: str) -> str:
    """Punctuation stays: C++ is not C#."""
    return " ".join(fold(text).split())


@dataclass(frozen=True)
class Grouping:
    representatives: list[int]
    """For each text, the place of its representative."""
    errors: dict[int, str]


def group_duplicates(space: Space, judge: Judge, repeats: Sequence[int], candidates: int) -> Grouping:
    """`repeats` says in how many rows each text stands."""
    links = _Links(judge)
    links.add(space.close_pairs(np.arange(len(space.texts)), candidates))
    groups = _stars(links.strengths, repeats)
    # A text meets only its nearest few, so a group much larger than that comes out in pieces.
    while len(large := [centre for centre, members in groups.items() if len(members) > 1]) > 1:
        pairs = space.close_pairs(np.array(sorted(large)), candidates)
        links.add(pairs)
        if not _merge(groups, [(a, b) for a, b in pairs.tolist() if b in links.strengths[a]], links):
            break
    representatives = list(range(len(space.texts)))
    for centre, members in groups.items():
        for member in members:
            representatives[member] = centre
    return Grouping(representatives, links.errors)


class _Links:
    """The pairs that the matcher accepts. None is asked about twice."""

    def __init__(self, judge: Judge) -> None:
        self.strengths: dict[int, dict[int, float]] = defaultdict(dict)
        self.errors: dict[int, str] = {}
        self._judge, self._asked = judge, np.zeros(0, dtype=np.int64)

    def add(self, pairs: Places) -> None:
        codes = np.setdiff1d(pairs.min(axis=1) << 32 | pairs.max(axis=1), self._asked)
        self._asked = np.concatenate([self._asked, codes])
        new = np.stack([codes >> 32, codes & 0xFFFFFFFF], axis=1)
        verdicts = self._judge(new)
        strengths = 1 + verdicts.scores[verdicts.accepted] - self._judge.matcher.threshold
        for (a, b), strength in zip(new[verdicts.accepted].tolist(), strengths.tolist(), strict=True):
            self.strengths[a][b] = self.strengths[b][a] = strength
        for place, error in verdicts.errors.items():
            self.errors |= dict.fromkeys(new[place].tolist(), error)


def _stars(strengths: dict[int, dict[int, float]], repeats: Sequence[int]) -> dict[int, list[int]]:
    """The best linked texts become centres. Each other text joins the centre whose circle it shares most."""

    def weight(text: int) -> float:
        return 2 * repeats[text] + sum(repeats[other] * each for other, each in strengths[text].items())

    def support(text: int, centre: int) -> float:
        circle = strengths[centre]
        return sum(each for other, each in strengths[text].items() if other == centre or other in circle)

    groups: dict[int, list[int]] = {}
    linked = sorted(strengths, key=lambda text: (-weight(text), text))
    for text in linked:
        if not any(other in groups for other in strengths[text]):
            groups[text] = [text]
    for text in (text for text in linked if text not in groups):
        centres = (other for other in strengths[text] if other in groups)
        groups[max(centres, key=lambda centre: support(text, centre))].append(text)
    return groups


def _merge(groups: dict[int, list[int]], matching_centres: list[tuple[int, int]], links: _Links) -> bool:
    """A group joins a larger one only if every text in it matches that one's centre."""
    offers = [sorted(pair, key=lambda centre: (-len(groups[centre]), centre)) for pair in matching_centres]
    if offers:
        links.add(np.array([(larger, member) for larger, smaller in offers for member in groups[smaller]]))
    merged = False
    for larger, smaller in offers:
        if larger in groups and smaller in groups and set(groups[smaller]) <= links.strengths[larger].keys():
            groups[larger] += groups.pop(smaller)
            merged = True
    return merged
