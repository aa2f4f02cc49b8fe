"""Which records `dedup` merges: by average linkage, or as stars."""

import heapq
import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.special import expit

from pairwright.candidates.generators import CandidateGenerator, members_of
from pairwright.candidates.ranking import best_within
from pairwright.candidates.terms import Indices
from pairwright.core.scores import Floats
from pairwright.linkage.evidence import CERTAIN, LinkLabels
from pairwright.linkage.scored import ScoredCandidates

_PLAUSIBLE = -2.0
_LARGEST_COMPARED_WHOLE, _PARTNERS = 30, 15
_MOST_ROUNDS = 3

_Stars = dict[int, list[int]]
"""The members of each cluster, by its representative (its centre)."""


class _Between(NamedTuple):
    """The scored pairs between two groups."""

    total: float
    pairs: int
    answers: float
    question: tuple[float, int]
    """The probability and the place of the likeliest pair that has no answer yet."""

    def joined(self, other: "_Between") -> "_Between":
        sums = self.total + other.total, self.pairs + other.pairs, self.answers + other.answers
        return _Between(*sums, max(self.question, other.question))

    @property
    def log_odds(self) -> float:
        mean = min(max(self.total / self.pairs, 1e-6), 1 - 1e-6)
        return math.log(mean / (1 - mean)) + self.answers


@dataclass(frozen=True)
class Clustering:
    labels: Indices
    """For each record."""
    doubts: Floats
    """For each pair: how far from 0 the evidence was for the merge that an answer about it would settle."""


def cluster_records(
    generator: CandidateGenerator, scored: ScoredCandidates, answers: LinkLabels, candidates: int
) -> Clustering:
    """Candidates are only each record's nearest, so it scores the further pairs that a merge depends on."""
    count = len(generator.texts)
    for _ in range(_MOST_ROUNDS):
        clustering = average_linkage(count, scored.pairs, scored.logits, answers.log_odds(scored.pairs))
        groups = [members for members in members_of(clustering.labels) if len(members) > 1]
        more = [np.empty((0, 2), dtype=np.int64), *map(_pairs_within, groups)]
        if large := [members[0] for members in groups if len(members) > candidates]:
            # All the candidates of such a group's records may lie inside it.
            firsts = np.unique(clustering.labels, return_index=True)[1]
            more.append(generator.neighbours(np.array(large), np.sort(firsts), candidates, skip_self=True))
        if not len(scored.add(np.sort(np.concatenate(more), axis=1))):
            return clustering
    return average_linkage(count, scored.pairs, scored.logits, answers.log_odds(scored.pairs))


def average_linkage(count: int, pairs: Indices, logits: Floats, answers: Floats) -> Clustering:
    """Of `count` records. Two groups merge if all the evidence between them says that they are one.

    That evidence is the log-odds of the mean probability of their pairs, plus the log-odds of every answer
    that the teacher or a gold label gave about such a pair. Pairs that were not scored count for nothing.
    """
    between = _plausible_edges(count, pairs, logits, answers)
    heap = [(-edge.log_odds, a, b) for a, edges in between.items() for b, edge in edges.items() if a < b]
    heap = [entry for entry in heap if entry[0] <= 0]
    heapq.heapify(heap)
    parents, doubts = np.arange(count), np.full(len(pairs) + 1, np.inf)
    while heap:
        negated, a, b = heapq.heappop(heap)
        if not (edge := between.get(a, {}).get(b)) or edge.log_odds != -negated:
            continue
        doubts[edge.question[1]] = edge.log_odds
        kept, gone = (a, b) if len(between[a]) >= len(between[b]) else (b, a)
        parents[gone] = kept
        for other, moved in between.pop(gone).items():
            del between[other][gone]
            if other != kept:
                merged = moved.joined(between[kept][other]) if other in between[kept] else moved
                between[kept][other] = between[other][kept] = merged
                if merged.log_odds >= 0:
                    heapq.heappush(heap, (-merged.log_odds, kept, other))
    for edge in (edge for edges in between.values() for edge in edges.values()):
        doubts[edge.question[1]] = -edge.log_odds
    while (parents != parents[parents]).any():
        parents = parents[parents]
    return Clustering(parents, doubts[:-1])


def central_records(labels: Indices, scored: ScoredCandidates, repeats: Sequence[int]) -> Indices:
    """For each record, the member of its cluster that has the most repeats and the best scores within it."""
    inside = labels[scored.pairs[:, 0]] == labels[scored.pairs[:, 1]]
    weights = np.array(repeats, dtype=float)
    support, chances = weights.copy(), expit(scored.logits[inside])
    for own, other in (scored.pairs[inside].T, scored.pairs[inside].T[::-1]):
        np.add.at(support, own, chances * weights[other])
    return best_within(labels, support, count=len(labels))[labels]


def _plausible_edges(
    count: int, pairs: Indices, logits: Floats, answers: Floats
) -> dict[int, dict[int, _Between]]:
    """Only records that plausible pairs connect can merge, so the pairs across those parts are left out."""
    plausible = pairs[logits + answers >= _PLAUSIBLE]
    graph = sparse.coo_array((np.ones(len(plausible)), tuple(plausible.T)), (count, count))
    parts = connected_components(graph, directed=False)[1]
    places = np.flatnonzero(parts[pairs[:, 0]] == parts[pairs[:, 1]])
    # One gold "no match" must outweigh any number of gold matches and teacher's answers.
    weights = np.where(answers <= -CERTAIN, -math.inf, answers)[places].tolist()
    between: dict[int, dict[int, _Between]] = defaultdict(dict)
    rows = zip(places.tolist(), pairs[places].tolist(), expit(logits[places]).tolist(), weights, strict=True)
    for place, (a, b), chance, answer in rows:
        between[a][b] = between[b][a] = _Between(chance, 1, answer, (-1.0, -1) if answer else (chance, place))
    return dict(between)


def _pairs_within(members: Indices) -> Indices:
    """All of them, or in a large group some at random for each record."""
    if len(members) <= _LARGEST_COMPARED_WHOLE:
        return np.array(list(combinations(members, 2)))
    own = np.repeat(np.arange(len(members)), _PARTNERS)
    steps = np.random.default_rng(0).integers(1, len(members), len(own))
    return np.stack([members[own], members[(own + steps) % len(members)]], axis=1)


def star_clusters(
    generator: CandidateGenerator, scored: ScoredCandidates, repeats: Sequence[int], candidates: int
) -> Indices:
    """Each text's centre, which it matches. `repeats` has the number of rows for each text."""
    links = _Accepted(scored)
    links.add(generator.close_pairs(np.arange(len(generator.texts)), candidates))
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
        scored = self._scored
        new = scored.add(np.sort(pairs, axis=1))
        accepted = new[scored.accepted[new]]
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
