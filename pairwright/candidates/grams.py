"""The nearest records by their character n-grams and words, and those that share a rare value."""

from collections.abc import Sequence
from functools import reduce
from itertools import pairwise
from operator import add
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from pairwright.candidates.fields import VALUES_AT_ONCE, FieldColumn
from pairwright.candidates.keys import PHONE_ENDING
from pairwright.candidates.letters import Letters, mixed
from pairwright.candidates.ranking import Indices, group_starts, union
from pairwright.candidates.terms import nearest_by_terms, pair_cosines, top_per_row
from pairwright.core.pair import chunked
from pairwright.core.term_weights import smoothed_idf
from pairwright.core.threads import in_threads, slices
from pairwright.features.field_types import field_type
from pairwright.features.terms import HASH_BITS, gram_matrix, term_matrix, word_matrix
from pairwright.features.values import Value, ValueCache
from pairwright.matchers.scoring import Workers
from pairwright.tables.values import FieldType

_AT_ONCE = 20_000
_SLOTS = 2**22
_SHORTEST_KEY = 4
_WORDS_IN_PAIRS = 12
_AMOUNT_WEIGHT = 0.3  # Two prices or dates that share digits are hardly alike for that.


def nearest_in_bulk(
    columns: Sequence[FieldColumn],
    blocks: Indices,
    queries: Indices,
    among: Indices,
    count: int,
    workers: Workers,
) -> Indices:
    """As `GramIndex.neighbours`, for some records of a large table. A query may find itself."""
    records = union(queries, among)

    def field(column: FieldColumn) -> tuple[float, Any]:
        codes, values, _ = column.used_by(records)

        def of_part(part: slice) -> Any:
            letters = Letters(column.given(values[part]))
            owners, starts, stops = map(np.concatenate, zip(letters.grams(), letters.words(), strict=True))
            return term_matrix(
                owners,
                (letters.hashes(starts, stops) >> 64 - HASH_BITS).astype(np.int64),
                len(letters.starts),
            )

        matrix = sparse.vstack(in_threads(of_part, slices(len(values), VALUES_AT_ONCE)), format="csr")[codes]
        salts = np.repeat(mixed(blocks[records].astype(np.uint64)).astype(np.int32), np.diff(matrix.indptr))
        slots = (matrix.data, (matrix.indices ^ salts) & _SLOTS - 1, matrix.indptr)
        return _weight_of(column.kind), sparse.csr_array(slots, (len(records), _SLOTS))

    terms = _weighted(list(map(field, columns)))
    return _nearest(terms, records, queries, among, count, workers)


class GramIndex:
    """Records of different blocks share no term."""

    def __init__(self, values: Sequence[tuple[str, ...]], blocks: Indices, workers: Workers) -> None:
        self._blocks, self._workers = blocks, workers
        fields, keys, cache = [], [], ValueCache()
        for column in zip(*values, strict=True):
            prepared = [cache[text] for text in column]
            chunks = list(chunked(prepared, _AT_ONCE))
            weight = _weight_of(field_type(prepared))
            fields.append((weight, sparse.vstack(list(map(_terms, chunks)), format="csr")))
            keys.append(sparse.vstack([word_matrix(list(map(_keys, c))) for c in chunks], format="csr"))
        self._terms = self._within_blocks(_weighted(fields))
        self._keys = self._within_blocks(reduce(add, keys))

    def neighbours(self, queries: Indices, among: Indices, count: int, *, skip_self: bool) -> Indices:
        """Each query's `count` nearest, and up to half as many more by a rare value. It may find itself."""
        nearest = _nearest(
            self._terms, np.arange(len(self._blocks)), queries, among, count + skip_self, self._workers
        )
        ours, theirs = self._sharing_a_key(
            queries, among, count + skip_self, max(count // 2, 1) + skip_self
        ).T
        return np.concatenate([nearest, np.stack([queries[ours], among[theirs]], axis=1)])

    def overlap(self, pairs: Indices) -> NDArray[np.float32]:
        return pair_cosines(self._terms, pairs)

    def _sharing_a_key(self, queries: Indices, among: Indices, commonest: int, most: int) -> Indices:
        """A key that more than `commonest` records have names none of them."""
        holders = (self._keys[among] > 0).astype(np.float32).T.tocsr()
        sizes = np.diff(holders.indptr)
        holders.data[:] = np.repeat((sizes <= commonest) / np.maximum(sizes, 1), sizes)
        holders.eliminate_zeros()
        return np.stack(top_per_row((self._keys[queries] @ holders).tocsr(), most).nonzero(), axis=1)

    def _within_blocks(self, matrix: Any) -> Any:
        """With a column for each term of each block, and none that is empty."""
        terms = np.repeat(self._blocks, np.diff(matrix.indptr)) << HASH_BITS | matrix.indices
        distinct, columns = np.unique(terms, return_inverse=True)
        shape = (matrix.shape[0], max(len(distinct), 1))
        return sparse.csr_matrix((matrix.data, columns.astype(np.int32), matrix.indptr), shape)


def _nearest(
    terms: Any, records: Indices, queries: Indices, among: Indices, count: int, workers: Workers
) -> Indices:
    """`terms` has a row for each of `records`, which is sorted."""
    ours, theirs = (terms[np.searchsorted(records, each)] for each in (queries, among))
    places = nearest_by_terms(ours, theirs, count, workers)
    return np.stack([queries[places[:, 0]], among[places[:, 1]]], axis=1)


def _weight_of(kind: FieldType) -> float:
    return _AMOUNT_WEIGHT if kind in ("number", "date") else 1


def _terms(values: Sequence[Value]) -> Any:
    """Character n-grams survive typos. Words and pairs of words stay rare in a large table."""

    def words(value: Value) -> list[str]:
        single = value.spaced.split()
        return [*single, *value.codes.split(), *map(" ".join, pairwise(single[:_WORDS_IN_PAIRS]))]

    return gram_matrix([value.compact for value in values]) + word_matrix(list(map(words, values)))


def _keys(value: Value) -> list[str]:
    """Flats of one estate differ only in their numbers, whether the address is spelled out or not."""
    keys = [key for key in (value.compact, *value.codes.split()) if len(key) >= _SHORTEST_KEY]
    keys += [value.numbers] if " " in value.numbers else []
    return [*keys, value.compact[-PHONE_ENDING:]] if keys and value.compact.isdecimal() else keys


def _weighted(fields: Sequence[tuple[float, Any]]) -> Any:
    """TF-IDF rows of unit length, in which a long description does not outweigh a short name."""
    every = np.sort(reduce(add, (matrix for _, matrix in fields)).indices)
    starts, is_narrow = group_starts(every), fields[0][1].shape[1] <= _SLOTS
    idf = smoothed_idf(fields[0][1].shape[0], np.diff(starts, append=len(every)), np.log).astype(np.float32)
    by_slot = np.zeros(_SLOTS, dtype=np.float32)
    by_slot[every[starts] % _SLOTS] = idf
    for weight, matrix in fields:
        matrix.data = (
            by_slot[matrix.indices] if is_narrow else idf[np.searchsorted(every[starts], matrix.indices)]
        )
        matrix.data *= weight / np.repeat(np.sqrt(np.diff(matrix.indptr)), np.diff(matrix.indptr))
    whole = reduce(add, (matrix for _, matrix in fields))
    whole.sum_duplicates()  # Two terms of a row may have one slot.
    whole.data /= np.repeat(np.sqrt(whole.power(2).sum(axis=1)), np.diff(whole.indptr))
    return whole
