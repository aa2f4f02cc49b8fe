"""Candidate generation: the pairs that a matcher should score, found without comparing all pairs."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from copy import copy
from functools import cached_property
from typing import Any, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from pairwright.candidates.fields import FieldColumn
from pairwright.candidates.grams import GramIndex, nearest_in_bulk
from pairwright.candidates.keys import KeyIndex
from pairwright.candidates.ranking import Indices, Variants, group_starts, reciprocal_rank_fusion, union
from pairwright.candidates.terms import TfidfVectors, as_pairs, nearest_by_terms, pair_cosines
from pairwright.candidates.vectors import VectorIndex, Vectors
from pairwright.matchers.base import Matcher
from pairwright.matchers.scoring import THIS_PROCESS, Workers

MOST_IN_A_SMALL_JOB = 10_000
_DEEPER = 4


Search = Callable[[Indices, Indices, int, bool], Indices]
"""As `CandidateGenerator.neighbours`."""


class CandidateGenerator(ABC):
    """It finds neighbours among distinct texts by their terms and, given a retriever, by their embeddings.

    Texts are named by their indices in `texts`.
    """

    is_large = False
    """Whether there are too many texts to look at each one in Python."""

    def __init__(
        self, texts: Sequence[str], retriever: Matcher | None, workers: Workers = THIS_PROCESS
    ) -> None:
        self.texts, self._workers = texts, workers
        self.vectors = workers.embed(retriever, texts) if retriever else None

    @abstractmethod
    def neighbours(self, queries: Indices, among: Indices, count: int, *, skip_self: bool) -> Indices:
        """Pairs of a query and one of its nearest."""

    def close_pairs(self, among: Indices, count: int) -> Indices:
        """Each pair of neighbours once, with the earlier text first."""
        return distinct_pairs(np.sort(self.neighbours(among, among, count, skip_self=True), axis=1))

    @abstractmethod
    def overlap(self, pairs: Indices) -> NDArray[np.float32]:
        """The cosine of each pair's terms."""

    @property
    def wider_searches(self) -> list[Search]:
        """Each finds some of what `neighbours` misses, and costs more than the one before."""
        return []

    def without_retriever(self) -> Self:
        lexical = copy(self)
        lexical.vectors = None
        return lexical


class TextCandidates(CandidateGenerator):
    """For plain texts. The ranking by character n-grams is fused with that by embeddings."""

    @cached_property
    def _terms(self) -> Any:
        return TfidfVectors(self.texts).matrix

    def overlap(self, pairs: Indices) -> NDArray[np.float32]:
        return pair_cosines(self._terms, pairs)

    def neighbours(self, queries: Indices, among: Indices, count: int, *, skip_self: bool) -> Indices:
        """In the order of the queries, and for each the nearest first."""
        depth, by_meaning = count + skip_self, None
        if self.vectors is not None:
            by_meaning = VectorIndex(self.vectors[among]).nearest(self.vectors[queries], depth)
        nearest = nearest_by_terms(self._terms[queries], self._terms[among], depth, self._workers)
        bounds = np.searchsorted(nearest[:, 0], np.arange(len(queries) + 1)).tolist()
        by_terms, found = among[nearest[:, 1]].tolist(), list[Sequence[int]]()
        variants = Variants({index: self.texts[index] for index in among.tolist()})
        for row, query in enumerate(queries.tolist()):
            order = by_terms[bounds[row] : bounds[row + 1]]
            if by_meaning and self.vectors is not None and self.vectors[query].any():
                rankings = {"terms": order, "meaning": among[by_meaning[row]].tolist()}
                order = reciprocal_rank_fusion(rankings, dict.fromkeys(rankings, 1.0))
            order = variants.with_ties_broken(self.texts[query], order)
            found.append([each for each in order if not (skip_self and each == query)][:count])
        ours, theirs = as_pairs(found).T
        return np.stack([queries[ours], theirs], axis=1)


class Records(Protocol):
    @property
    def texts(self) -> Sequence[str]: ...
    @property
    def values(self) -> Sequence[tuple[str, ...]]: ...

    columns: list[FieldColumn]
    blocks: Indices


class FieldCandidates(CandidateGenerator):
    """For records that are alike as a whole, or share a rare value such as a phone number.

    A large table is searched by keys, and a small one by n-grams. Each has the other way as a wider search.
    """

    def __init__(self, records: Records, retriever: Matcher | None, workers: Workers) -> None:
        super().__init__(records.texts, retriever, workers)
        self._records, self._blocks, self.is_large = (
            records,
            records.blocks,
            len(records.blocks) > MOST_IN_A_SMALL_JOB,
        )

    def neighbours(self, queries: Indices, among: Indices, count: int, *, skip_self: bool) -> Indices:
        """Each query's `count` nearest, and up to half as many more by a rare value, and by meaning."""
        if self.is_large:
            pairs = self._keys.neighbours(queries, among, count, skip_self=skip_self)
        else:
            pairs = self._grams.neighbours(queries, among, count, skip_self=skip_self)
        if self.vectors is not None:
            ours, theirs = self._by_meaning(self.vectors, queries, among, max(count // 2, 1) + skip_self).T
            pairs = np.concatenate([pairs, np.stack([queries[ours], among[theirs]], axis=1)])
        return _distinct(pairs, skip_self)

    def overlap(self, pairs: Indices) -> NDArray[np.float32]:
        return (self._keys if self.is_large else self._grams).overlap(pairs)

    @property
    def wider_searches(self) -> list[Search]:
        return [self._by_keys_with_typos, self._by_grams]

    @cached_property
    def _keys(self) -> KeyIndex:
        return KeyIndex(self._records.columns, self._blocks)

    @cached_property
    def _grams(self) -> GramIndex:
        return GramIndex(self._records.values, self._blocks, self._workers)

    def _by_keys_with_typos(self, queries: Indices, among: Indices, count: int, skip_self: bool) -> Indices:
        index = KeyIndex(self._records.columns, self._blocks, union(queries, among), typos=True)
        return distinct_pairs(index.neighbours(queries, among, max(count // 3, 2), skip_self=skip_self))

    def _by_grams(self, queries: Indices, among: Indices, count: int, skip_self: bool) -> Indices:
        if self.is_large:
            depth = max(count // 3, 2) + skip_self
            pairs = nearest_in_bulk(self._records.columns, self._blocks, queries, among, depth, self._workers)
        else:
            pairs = self._grams.neighbours(queries, among, _DEEPER * count, skip_self=skip_self)
        return _distinct(pairs, skip_self)

    def _by_meaning(self, vectors: Vectors, queries: Indices, among: Indices, count: int) -> Indices:
        parts, theirs = [np.empty((0, 2), np.int64)], _by_block(self._blocks[among])
        for block, ours in _by_block(self._blocks[queries]).items():
            if block in theirs:
                index = VectorIndex(vectors[among[theirs[block]]])
                near = as_pairs(index.nearest(vectors[queries[ours]], count))
                parts.append(np.stack([ours[near[:, 0]], theirs[block][near[:, 1]]], axis=1))
        return np.concatenate(parts)


def codes_of(pairs: Indices) -> Indices:
    """One number for each pair, in the order of the pairs."""
    return pairs[:, 0].astype(np.int64) << 32 | pairs[:, 1]


def distinct_pairs(pairs: Indices) -> Indices:
    """Sorted."""
    codes = np.sort(codes_of(pairs))
    codes = codes[group_starts(codes)]
    return np.stack([codes >> 32, codes & 0xFFFFFFFF], axis=1)


def members_of(labels: Indices) -> list[Indices]:
    order = np.argsort(labels, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(labels[order])) + 1)


def _distinct(pairs: Indices, skip_self: bool) -> Indices:
    return distinct_pairs(pairs[pairs[:, 0] != pairs[:, 1]] if skip_self else pairs)


def _by_block(blocks: Indices) -> dict[int, Indices]:
    return {int(blocks[members[0]]): members for members in members_of(blocks)}
