"""Candidate generation: the pairs that a matcher should score, found without comparing all pairs."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from copy import copy
from functools import cached_property, reduce
from itertools import pairwise
from operator import add
from typing import Any, Protocol, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from pairwright.candidates.ranking import Variants, reciprocal_rank_fusion
from pairwright.candidates.terms import Indices, TfidfVectors, nearest_by_terms, pair_cosines, top_per_row
from pairwright.candidates.vectors import VectorIndex, Vectors
from pairwright.core.pair import chunked
from pairwright.core.progress import progress
from pairwright.core.term_weights import smoothed_idf
from pairwright.features.field_types import field_type
from pairwright.features.terms import HASH_BITS, gram_matrix, word_matrix
from pairwright.features.values import Value, ValueCache
from pairwright.matchers.base import Matcher
from pairwright.matchers.scoring import THIS_PROCESS, Workers

_AT_ONCE = 20_000
_SHORTEST_KEY = 4
_PHONE_ENDING = 7  # The digits that stay the same with and without an area code.
_WORDS_IN_PAIRS = 12
_AMOUNT_WEIGHT = 0.3  # Two prices or dates that share digits are hardly alike for that.


class CandidateGenerator(ABC):
    """It finds neighbours among distinct texts by their terms and, given a retriever, by their embeddings.

    Texts are named by their indices in `texts`.
    """

    _terms: Any
    """A sparse row of unit length for each text."""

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

    def overlap(self, pairs: Indices) -> NDArray[np.float32]:
        """The cosine of each pair's terms."""
        return pair_cosines(self._terms, pairs)

    def without_retriever(self) -> Self:
        lexical = copy(self)
        lexical.vectors = None
        return lexical


class TextCandidates(CandidateGenerator):
    """For plain texts. The ranking by character n-grams is fused with that by embeddings."""

    @cached_property
    def _terms(self) -> Any:
        return TfidfVectors(self.texts).matrix

    def neighbours(self, queries: Indices, among: Indices, count: int, *, skip_self: bool) -> Indices:
        """In the order of the queries, and for each the nearest first."""
        depth, by_meaning = count + skip_self, None
        if self.vectors is not None:
            by_meaning = VectorIndex(self.vectors[among]).nearest(self.vectors[queries], depth)
        found = np.empty((len(queries) * count, 2), dtype=np.int64)
        filled, variants = 0, Variants({index: self.texts[index] for index in among.tolist()})
        with progress("Finding neighbours", len(queries)) as advance:
            nearest = nearest_by_terms(self._terms[queries], self._terms[among], depth, self._workers)
            for row, by_terms in enumerate(nearest):
                rankings = {"terms": among[by_terms].tolist()}
                if by_meaning and self.vectors is not None and self.vectors[queries[row]].any():
                    rankings["meaning"] = among[by_meaning[row]].tolist()
                text = self.texts[queries[row]]
                order = reciprocal_rank_fusion(rankings, dict.fromkeys(rankings, 1.0))
                order = variants.break_ties(text, variants.same_as(text) + order)
                for index in [each for each in order if not (skip_self and each == queries[row])][:count]:
                    found[filled] = queries[row], index
                    filled += 1
                advance(1)
        return found[:filled]


class Records(Protocol):
    texts: list[str]
    values: list[tuple[str, ...]]
    """Each record's fields."""
    blocks: Indices


class FieldCandidates(CandidateGenerator):
    """For records that are alike as a whole, or share a rare value such as a phone number.

    Records of different blocks share no term.
    """

    def __init__(self, records: Records, retriever: Matcher | None, workers: Workers) -> None:
        super().__init__(records.texts, retriever, workers)
        self._blocks = records.blocks
        fields, keys, cache = [], [], ValueCache()
        for column in zip(*records.values, strict=True):
            values = [cache[text] for text in column]
            chunks = list(chunked(values, _AT_ONCE))
            weight = _AMOUNT_WEIGHT if field_type(values) in ("number", "date") else 1
            fields.append((weight, sparse.vstack(list(map(_terms, chunks)), format="csr")))
            keys.append(sparse.vstack([word_matrix(list(map(_keys, c))) for c in chunks], format="csr"))
        self._terms = self._within_blocks(_weighted(fields))
        self._keys = self._within_blocks(reduce(add, keys))

    def neighbours(self, queries: Indices, among: Indices, count: int, *, skip_self: bool) -> Indices:
        """Each query's `count` nearest, and up to half as many more by a rare value, and by meaning."""
        found, more = [], max(count // 2, 1)
        with progress("Finding candidates", len(queries)) as advance:
            depth = count + skip_self
            for nearest in nearest_by_terms(self._terms[queries], self._terms[among], depth, self._workers):
                found.append(nearest)
                advance(1)
        parts = [_as_pairs(found), self._sharing_a_key(queries, among, count + skip_self, more + skip_self)]
        if self.vectors is not None:
            parts.append(self._by_meaning(self.vectors, queries, among, more + skip_self))
        places = np.concatenate(parts)
        pairs = distinct_pairs(np.stack([queries[places[:, 0]], among[places[:, 1]]], axis=1))
        return pairs[pairs[:, 0] != pairs[:, 1]] if skip_self else pairs

    def _sharing_a_key(self, queries: Indices, among: Indices, commonest: int, most: int) -> Indices:
        """A key that more than `commonest` records have names none of them."""
        holders = (self._keys[among] > 0).astype(np.float32).T.tocsr()
        sizes = np.diff(holders.indptr)
        holders.data[:] = np.repeat((sizes <= commonest) / np.maximum(sizes, 1), sizes)
        holders.eliminate_zeros()
        return np.stack(top_per_row((self._keys[queries] @ holders).tocsr(), most).nonzero(), axis=1)

    def _by_meaning(self, vectors: Vectors, queries: Indices, among: Indices, count: int) -> Indices:
        parts, theirs = [np.empty((0, 2), np.int64)], _by_block(self._blocks[among])
        for block, ours in _by_block(self._blocks[queries]).items():
            if block in theirs:
                index = VectorIndex(vectors[among[theirs[block]]])
                near = _as_pairs(index.nearest(vectors[queries[ours]], count))
                parts.append(np.stack([ours[near[:, 0]], theirs[block][near[:, 1]]], axis=1))
        return np.concatenate(parts)

    def _within_blocks(self, matrix: Any) -> Any:
        """With a column for each term of each block, and none that is empty."""
        terms = np.repeat(self._blocks, np.diff(matrix.indptr)) << HASH_BITS | matrix.indices
        distinct, columns = np.unique(terms, return_inverse=True)
        shape = (matrix.shape[0], max(len(distinct), 1))
        return sparse.csr_matrix((matrix.data, columns.astype(np.int32), matrix.indptr), shape)


def codes_of(pairs: Indices) -> Indices:
    """One number for each pair, in the order of the pairs."""
    return pairs[:, 0].astype(np.int64) << 32 | pairs[:, 1]


def distinct_pairs(pairs: Indices) -> Indices:
    """Sorted."""
    codes = np.unique(codes_of(pairs))
    return np.stack([codes >> 32, codes & 0xFFFFFFFF], axis=1)


def members_of(labels: Indices) -> list[Indices]:
    order = np.argsort(labels, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(labels[order])) + 1)


def _terms(values: Sequence[Value]) -> Any:
    """Character n-grams survive typos. Words and pairs of words stay rare in a large table."""

    def words(value: Value) -> list[str]:
        single = value.spaced.split()
        return [*single, *value.codes.split(), *map(" ".join, pairwise(single[:_WORDS_IN_PAIRS]))]

    return gram_matrix([value.compact for value in values]) + word_matrix(list(map(words, values)))


def _keys(value: Value) -> list[str]:
    keys = [key for key in (value.compact, *value.codes.split()) if len(key) >= _SHORTEST_KEY]
    return [*keys, value.compact[-_PHONE_ENDING:]] if keys and value.compact.isdecimal() else keys


def _weighted(fields: Sequence[tuple[float, Any]]) -> Any:
    """TF-IDF rows of unit length, in which a long description does not outweigh a short name."""
    terms, counts = np.unique(reduce(add, (matrix for _, matrix in fields)).indices, return_counts=True)
    idf = smoothed_idf(fields[0][1].shape[0], counts, np.log).astype(np.float32)
    for weight, matrix in fields:
        matrix.data = idf[np.searchsorted(terms, matrix.indices)]
        matrix.data *= weight / np.repeat(np.sqrt(np.diff(matrix.indptr)), np.diff(matrix.indptr))
    whole = reduce(add, (matrix for _, matrix in fields))
    whole.data /= np.repeat(np.sqrt(whole.power(2).sum(axis=1)), np.diff(whole.indptr))
    return whole


def _as_pairs(nearest: Sequence[Indices]) -> Indices:
    rows = np.repeat(np.arange(len(nearest)), list(map(len, nearest)))
    return np.stack([rows, np.concatenate(nearest)], axis=1)


def _by_block(blocks: Indices) -> dict[int, Indices]:
    return {int(blocks[members[0]]): members for members in members_of(blocks)}
