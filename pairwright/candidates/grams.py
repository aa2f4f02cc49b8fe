"""The nearest records by their character n-grams and words, and those that share a rare value."""

from collections.abc import Sequence
from functools import reduce
from itertools import pairwise
from operator import add
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from pairwright.candidates.keys import PHONE_ENDING
from pairwright.candidates.ranking import Indices
from pairwright.candidates.terms import as_pairs, nearest_by_terms, pair_cosines, top_per_row
from pairwright.core.pair import chunked
from pairwright.core.progress import progress
from pairwright.core.term_weights import smoothed_idf
from pairwright.features.field_types import field_type
from pairwright.features.terms import HASH_BITS, gram_matrix, word_matrix
from pairwright.features.values import Value, ValueCache
from pairwright.matchers.scoring import Workers

_AT_ONCE = 20_000
_SHORTEST_KEY = 4
_WORDS_IN_PAIRS = 12
_AMOUNT_WEIGHT = 0.3  # Two prices or dates that share digits are hardly alike for that.


class GramIndex:
    """Records of different blocks share no term."""

    def __init__(
        self, values: Sequence[tuple[str, ...]], blocks: Indices, records: Indices, workers: Workers
    ) -> None:
        """It holds only `records`, which is sorted."""
        self._records, self._blocks, self._workers = records, blocks[records], workers
        fields, keys, cache = [], [], ValueCache()
        for column in zip(*map(values.__getitem__, records.tolist()), strict=True):
            prepared = [cache[text] for text in column]
            chunks = list(chunked(prepared, _AT_ONCE))
            weight = _AMOUNT_WEIGHT if field_type(prepared) in ("number", "date") else 1
            fields.append((weight, sparse.vstack(list(map(_terms, chunks)), format="csr")))
            keys.append(sparse.vstack([word_matrix(list(map(_keys, c))) for c in chunks], format="csr"))
        self._terms = self._within_blocks(_weighted(fields))
        self._keys = self._within_blocks(reduce(add, keys))

    def neighbours(self, queries: Indices, among: Indices, count: int, *, skip_self: bool) -> Indices:
        """Each query's `count` nearest, and up to half as many more by a rare value."""
        ours, theirs = (np.searchsorted(self._records, each) for each in (queries, among))
        found, depth = [], count + skip_self
        with progress("Finding candidates", len(queries)) as advance:
            for nearest in nearest_by_terms(self._terms[ours], self._terms[theirs], depth, self._workers):
                found.append(nearest)
                advance(1)
        sharing = self._sharing_a_key(ours, theirs, depth, max(count // 2, 1) + skip_self)
        places = np.concatenate([as_pairs(found), sharing])
        pairs = np.stack([queries[places[:, 0]], among[places[:, 1]]], axis=1)
        return pairs[pairs[:, 0] != pairs[:, 1]] if skip_self else pairs

    def overlap(self, pairs: Indices) -> NDArray[np.float32]:
        return pair_cosines(self._terms, np.searchsorted(self._records, pairs))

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
    terms, counts = np.unique(reduce(add, (matrix for _, matrix in fields)).indices, return_counts=True)
    idf = smoothed_idf(fields[0][1].shape[0], counts, np.log).astype(np.float32)
    for weight, matrix in fields:
        matrix.data = idf[np.searchsorted(terms, matrix.indices)]
        matrix.data *= weight / np.repeat(np.sqrt(np.diff(matrix.indptr)), np.diff(matrix.indptr))
    whole = reduce(add, (matrix for _, matrix in fields))
    whole.data /= np.repeat(np.sqrt(whole.power(2).sum(axis=1)), np.diff(whole.indptr))
    return whole
