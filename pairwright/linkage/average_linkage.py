"""Clusters by average linkage: two groups merge if all the evidence between them says that they are one.

That evidence is the log-odds of the mean probability of their pairs, plus the log-odds of every answer that
the teacher or a gold label gave about such a pair.
"""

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

from pairwright.candidates.terms import Indices
from pairwright.core.scores import Floats
from pairwright.linkage.candidates import Generator, members_of
from pairwright.linkage.evidence import CERTAIN, LinkLabels
from pairwright.linkage.scored import ScoredCandidates

_PLAUSIBLE = -2.0
_LARGEST_COMPARED_WHOLE, _PARTNERS = 30, 15
_MOST_ROUNDS = 3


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
    generator: Generator, scored: ScoredCandidates, answers: LinkLabels, candidates: int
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
    """Of `count` records. Pairs that were not scored count for nothing."""
    between = _plausible_edges(count, pairs, logits, answers)
    heap = [(-edge.log_odds, a, b) for a, edges in between.items() for b, edge in edges.items() if a < b]
    heapq.heapify(heap := [entry for entry in heap if entry[0] <= 0])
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
    order = np.lexsort((-support, labels))
    return order[np.searchsorted(labels[order], labels)]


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
