"""Texts as sparse TF-IDF vectors of character n-grams, and their nearest neighbours in linear time."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer

from pairwright.core.text import tokenize

Places = NDArray[np.int64]

_QUERY_TERMS = 24
_TEXTS_PER_TERM = 128
_CHECKED = 40
_QUERIES_AT_ONCE = 1000


class Terms:
    def __init__(self, texts: Sequence[str]) -> None:
        self._counter = CountVectorizer(analyzer=partial(tokenize, unit="char"), dtype=np.float32)
        counts = self._counter.fit_transform(texts)
        holders = np.bincount(counts.indices, minlength=counts.shape[1])
        self._idf = (1 + np.log((1 + len(texts)) / (1 + holders))).astype(np.float32)
        self.matrix = self._weighted(counts)

    def of(self, texts: Sequence[str]) -> Any:
        """A unit row for each text. Terms that no known text holds are passed over."""
        return self._weighted(self._counter.transform(texts))

    def _weighted(self, counts: Any) -> Any:
        counts.data = (1 + np.log(counts.data)) * self._idf[counts.indices]
        lengths = np.sqrt(np.asarray(counts.multiply(counts).sum(axis=1)).ravel())
        counts.data /= np.repeat(lengths, np.diff(counts.indptr))
        return counts


def row_cosines(first: Any, second: Any) -> NDArray[np.float32]:
    """Of each row with the same row of the other matrix."""
    return np.asarray(first.multiply(second).sum(axis=1)).ravel()


def nearest_by_terms(queries: Any, texts: Any, count: int) -> Iterator[Places]:
    """For each query, the nearest texts first.

    Only a query's weightiest terms are followed, and each to the texts in which it weighs most. So the work
    for one query does not grow with the texts. The best of those that are reached get their exact cosine.
    """
    postings = _heaviest(texts.T.tocsr(), _TEXTS_PER_TERM)
    for start in range(0, queries.shape[0], _QUERIES_AT_ONCE):
        block = queries[start : start + _QUERIES_AT_ONCE]
        reached = _heaviest(_heaviest(block, _QUERY_TERMS) @ postings, max(_CHECKED, 2 * count))
        owners = np.repeat(np.arange(block.shape[0]), np.diff(reached.indptr))
        cosines = row_cosines(block[owners], texts[reached.indices])
        for low, high in zip(reached.indptr, reached.indptr[1:], strict=False):
            places = reached.indices[low:high]
            yield places[np.lexsort((places, -cosines[low:high]))[:count]]


def _heaviest(matrix: Any, count: int) -> Any:
    """With only the largest `count` values of each row."""
    sizes = np.diff(matrix.indptr)
    kept = np.repeat(sizes <= count, sizes)
    for row in np.flatnonzero(sizes > count):
        low, high = matrix.indptr[row : row + 2]
        kept[low + np.argpartition(matrix.data[low:high], -count)[-count:]] = True
    starts = np.r_[0, np.minimum(sizes, count).cumsum()]
    return sparse.csr_matrix((matrix.data[kept], matrix.indices[kept], starts), shape=matrix.shape)
