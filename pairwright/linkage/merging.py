"""Clusters by average linkage: two groups merge if all the evidence between them says that they are one."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.special import expit

from pairwright.candidates.generators import CandidateGenerator, codes_of
from pairwright.candidates.ranking import Indices, best_within, group_starts, spans
from pairwright.core.scores import Floats
from pairwright.linkage.evidence import CERTAIN, LinkLabels
from pairwright.linkage.learning import MOST_DOUBTS, Doubts
from pairwright.linkage.scored import ScoredCandidates

_PLAUSIBLE = -2.0
_LARGEST_COMPARED_WHOLE, _PARTNERS = 30, 15
_MOST_ROUNDS, _LOOKING_ROUNDS = 5, 2
_PLACE_BITS = 32
_POWER = 1.5
"""Of the mean. A copy of a copy is like only some of its group, yet one link in three is too few."""
_FULLNESS = 4
"""A pair's weight is its two shares of filled fields, to this power. Two rows with gaps say little."""


@dataclass(frozen=True)
class Between:
    """The scored pairs between two groups. Each array has an entry for each two groups."""

    groups: Indices
    totals: Floats
    counts: Floats
    """The sum of the pairs' weights. `totals` has that of their weighted probabilities."""
    answers: Floats
    questions: Indices
    """The probability and the place of the likeliest pair that has no answer yet, as one number. Else -1."""

    @classmethod
    def of(
        cls, pairs: Indices, logits: Floats, answers: Floats, weights: Floats, places: Indices
    ) -> "Between":
        chances, answers = expit(logits[places]), answers[places]
        questions = np.where(answers == 0, (chances * 2**30).astype(np.int64) << _PLACE_BITS | places, -1)
        # One gold "no match" must outweigh any number of gold matches and teacher's answers.
        return cls(
            pairs[places],
            chances**_POWER * weights[places],
            weights[places],
            np.where(answers <= -CERTAIN, -np.inf, answers),
            questions,
        )

    def __getitem__(self, chosen: NDArray[np.bool_] | Indices) -> "Between":
        return Between(*(getattr(self, each.name)[chosen] for each in fields(self)))

    def log_odds(self, sizes: Indices) -> Floats:
        """Of the pairs' mean probability, plus those of every answer about such a pair.

        The mean counts up to twice between large groups, so that one wrong answer does not join them.
        """
        mean = np.clip((self.totals / self.counts) ** (1 / _POWER), 1e-6, 1 - 1e-6)
        worth = np.minimum(1 + np.log10(sizes[self.groups[:, 0]] * sizes[self.groups[:, 1]]), 2)
        return worth * np.log(mean / (1 - mean)) + self.answers

    def merged(self, labels: Indices) -> "Between":
        """After each group has joined that of its label."""
        a, b = labels[self.groups.T]
        groups, outside = np.stack([np.minimum(a, b), np.maximum(a, b)], axis=1), np.flatnonzero(a != b)
        codes = codes_of(groups[outside])
        starts = group_starts(codes[order := np.argsort(codes)])
        order = outside[order]
        totals, counts, answers = (
            np.add.reduceat(each[order], starts) for each in (self.totals, self.counts, self.answers)
        )
        return Between(
            groups[order[starts]], totals, counts, answers, np.maximum.reduceat(self.questions[order], starts)
        )


@dataclass(frozen=True)
class Clustering:
    labels: Indices
    """For each record, the first of its cluster."""
    doubts: Floats
    """For each pair: how far from 0 the evidence was for the merge that an answer about it would settle.

    It is lowered by the logarithm of how many pairs that merge decides, so large groups come first.
    """


def average_linkage(
    count: int,
    pairs: Indices,
    logits: Floats,
    answers: Floats,
    settled: Indices | None = None,
    weights: Floats | None = None,
) -> Clustering:
    """Of `count` records. In each round, all groups merge that are each other's best.

    Pairs that were not scored do not count. `settled` has the labels of the first records: their clusters may
    grow, but no two of them merge.
    """
    weights = np.ones(len(pairs)) if weights is None else weights
    labels, doubts, old = (
        np.arange(count),
        np.full(len(pairs) + 1, np.inf),
        0 if settled is None else len(settled),
    )
    labels[:old] = () if settled is None else settled
    parts = _plausible_parts(count, labels[pairs], logits + answers)
    edges = Between.of(
        pairs,
        logits,
        answers,
        weights,
        np.flatnonzero(parts[labels[pairs[:, 0]]] == parts[labels[pairs[:, 1]]]),
    )
    edges, parents = edges.merged(labels) if old else edges, np.arange(count)

    sizes = np.bincount(labels, minlength=count)

    def note(chosen: NDArray[np.bool_] | Indices, log_odds: Floats) -> None:
        questions = edges.questions[chosen]
        stakes = sizes[edges.groups[chosen]].prod(axis=1)
        doubts[np.where(questions < 0, -1, questions & 2**_PLACE_BITS - 1)] = abs(log_odds[chosen]) - np.log(
            stakes
        )

    while len(edges.groups):
        log_odds = np.where(edges.groups[:, 1] < old, -np.inf, edges.log_odds(sizes))
        fitting = np.flatnonzero(log_odds >= 0)
        # Ties are broken at random. In the order of the rows, a chain of them would merge one in each round.
        fitting = fitting[np.random.default_rng(0).permutation(len(fitting))]
        fitting = fitting[np.argsort(log_odds[fitting], kind="stable")]
        best, (a, b) = np.full(count, -1), edges.groups[fitting].T
        for groups in (a, b):
            np.maximum.at(best, groups, np.arange(len(fitting)))
        is_mutual = (best[a] == best[b]) & (best[a] == np.arange(len(fitting)))
        note(fitting[is_mutual], log_odds)
        parents[b[is_mutual]] = a[is_mutual]
        sizes[a[is_mutual]] += sizes[b[is_mutual]]
        is_active = np.zeros(count, dtype=bool)
        is_active[parts[a]] = True
        note(is_over := ~is_active[parts[edges.groups[:, 0]]], log_odds)
        edges = edges[~is_over].merged(parents)
    while (parents != parents[parents]).any():
        parents = parents[parents]
    return Clustering(parents[labels], doubts[:-1])


class Clusterer:
    """Candidates are only each record's nearest, so it scores the further pairs that a merge depends on."""

    def __init__(
        self, generator: CandidateGenerator, scored: ScoredCandidates, answers: LinkLabels, candidates: int,
        filled: Indices, settled: Indices | None = None,
    ) -> None:  # fmt: skip
        self._generator, self._scored, self._answers, self._candidates = (
            generator,
            scored,
            answers,
            candidates,
        )
        self._count, self._settled, self._old = (
            len(generator.texts),
            settled,
            0 if settled is None else len(settled),
        )
        self._filled = filled.clip(1)
        self._searches_left = 1 if generator.is_large else math.inf

    def cluster(self) -> Clustering:
        """The last rounds look no further, so that no merge is left resting on a single pair."""
        for number in range(_MOST_ROUNDS):
            labels = (clustering := self._as_scored()).labels
            more = [
                pairs_within(labels, self._old),
                *(self._between(labels) if number < _LOOKING_ROUNDS else ()),
            ]
            if not len(new := self._scored.add(np.sort(np.concatenate(more), axis=1))):
                return clustering
            self._scored.settle(new)
        return self._as_scored()

    def doubts(self) -> Doubts:
        """In a large job, only the part of the table that is most in doubt is clustered anew each time."""
        scored = self._scored

        def of_all() -> tuple[Indices, Floats]:
            doubts = self.cluster().doubts  # It may add to the scored pairs.
            return scored.pairs, doubts

        if not self._generator.is_large:
            return of_all
        doubtful, logits = np.argsort(self.cluster().doubts.astype(np.float32))[:MOST_DOUBTS], scored.logits
        parts = _plausible_parts(self._count, scored.pairs, logits + self._answers.log_odds(scored.pairs))[
            scored.pairs
        ]
        places = np.flatnonzero(np.isin(parts, parts[doubtful], kind="table").all(axis=1))
        pairs, logits = scored.pairs[places], logits[places]
        return lambda: (pairs, self._linked(pairs, logits).doubts)

    def _between(self, labels: Indices) -> Iterator[Indices]:
        """Pairs of two groups' fullest records, which tell best whether the groups are one."""
        scored, sizes = self._scored, np.bincount(labels, minlength=self._count)
        fullest = best_within(
            labels, self._filled, _support(labels, scored, np.ones(self._count)), count=self._count
        )
        ends = labels[scored.pairs[scored.logits > _PLAUSIBLE]]
        yield fullest[ends[(ends[:, 0] != ends[:, 1]) & (ends.max(axis=1) >= self._old)]]
        # All the candidates of a large group's records may lie inside it.
        large = fullest[self._old :][sizes[self._old :] > 2]
        if len(large) and self._searches_left:
            self._searches_left -= 1
            yield self._generator.neighbours(
                np.sort(large), np.sort(fullest[sizes > 0]), self._candidates, skip_self=True
            )

    def _as_scored(self) -> Clustering:
        return self._linked(self._scored.pairs, self._scored.logits)

    def _linked(self, pairs: Indices, logits: Floats) -> Clustering:
        weights = (self._filled[pairs].prod(axis=1) / self._filled.max() ** 2) ** _FULLNESS
        return average_linkage(
            self._count, pairs, logits, self._answers.log_odds(pairs), self._settled, weights
        )


def central_records(labels: Indices, scored: ScoredCandidates, repeats: Indices) -> Indices:
    """For each record, the member of its cluster that has the most repeats and the best scores within it."""
    return best_within(labels, _support(labels, scored, repeats), count=len(labels))[labels]


def _support(labels: Indices, scored: ScoredCandidates, repeats: NDArray[Any]) -> Floats:
    inside = labels[scored.pairs[:, 0]] == labels[scored.pairs[:, 1]]
    support, chances = repeats.astype(float), expit(scored.logits[inside])
    for own, other in (scored.pairs[inside].T, scored.pairs[inside].T[::-1]):
        np.add.at(support, own, chances * repeats[other])
    return support


def pairs_within(labels: Indices, old: int) -> Indices:
    """Of each cluster of three or more: all pairs, or some for each record. None is of two `old` records."""
    sizes = np.bincount(labels, minlength=len(labels))
    has_news = np.bincount(labels[old:], minlength=len(labels)) > 0
    members = np.flatnonzero(((sizes > 2) & has_news)[labels])
    members = members[np.argsort(labels[members], kind="stable")]
    sizes, starts = sizes[labels[members]], group_starts(labels[members])
    ranks = spans(0 * starts, sizes[starts])
    is_whole = sizes <= _LARGEST_COMPARED_WHOLE
    counts = np.where(is_whole, ranks, _PARTNERS) * (members >= old)
    own = np.repeat(np.arange(len(members)), counts)
    drawn = (ranks[own] + np.random.default_rng(0).integers(1, sizes[own])) % sizes[own]
    others = np.where(is_whole[own], spans(0 * counts, counts), drawn)
    return np.stack([members[own - ranks[own] + others], members[own]], axis=1)


def _plausible_parts(count: int, pairs: Indices, log_odds: Floats) -> Indices:
    """Only records that plausible pairs connect can merge."""
    plausible = pairs[log_odds >= _PLAUSIBLE]
    graph = sparse.coo_array((np.ones(len(plausible), dtype=bool), tuple(plausible.T)), (count, count))
    return connected_components(graph, directed=False)[1]
