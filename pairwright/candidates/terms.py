"""Texts as sparse TF-IDF vectors of character n-grams, and their nearest neighbours in linear time."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from pairwright.candidates.ranking import Indices
from pairwright.core.term_weights import smoothed_idf, term_weight
from pairwright.core.text import TokenUnit, tokenize
from pairwright.matchers.scoring import THIS_PROCESS, Workers
from pairwright.tables.values import normal_text

_QUERY_TERMS = 24
_TEXTS_PER_TERM = 128
_RESCORED = 40
_QUERIES_AT_ONCE = 1000
_PAIRS_AT_ONCE = 20_000


def search_terms(text: str, unit: TokenUnit) -> list[str]:
    """The same in traditional and simplified Chinese, and for a quantity in any unit."""
    return tokenize(normal_text(text), unit)


class TfidfVectors:
    def __init__(self, texts: Sequence[str]) -> None:
        from sklearn.feature_extraction.text import CountVectorizer  # It takes a second.

        self._counter = CountVectorizer(analyzer=partial(search_terms, unit="char"), dtype=np.float32)
        counts = self._counter.fit_transform(texts)
        frequencies = np.bincount(counts.indices, minlength=counts.shape[1])
        self._idf = smoothed_idf(len(texts), frequencies, np.log).astype(np.float32)
        self.matrix = self._weighted(counts)

    def transform(self, texts: Sequence[str]) -> Any:
        """A unit row for each text. Unknown terms are ignored."""
        return self._weighted(self._counter.transform(texts))

    def _weighted(self, counts: Any) -> Any:
        counts.data = term_weight(counts.data, self._idf[counts.indices], np.log)
        lengths = np.sqrt(np.asarray(counts.multiply(counts).sum(axis=1)).ravel())
        counts.data /= np.repeat(lengths, np.diff(counts.indptr))
        return counts


def row_cosines(first: Any, second: Any) -> NDArray[np.float32]:
    """The cosine of each row with the same row of the other matrix."""
    return np.asarray(first.multiply(second).sum(axis=1)).ravel()


def pair_cosines(rows: Any, pairs: Indices) -> NDArray[np.float32]:
    """The cosine of the two rows that each pair names."""
    blocks = np.array_split(pairs, len(pairs) // _PAIRS_AT_ONCE + 1)
    return np.concatenate([row_cosines(rows[block[:, 0]], rows[block[:, 1]]) for block in blocks])


def nearest_by_terms(
    queries: Any, texts: Any, count: int, workers: Workers = THIS_PROCESS
) -> Iterator[Indices]:
    """For each query, the nearest texts first.

    It looks up only a query's top terms, and for each only the texts in which its weight is highest. So a
    query's cost does not grow with the number of texts. The best candidates then get their exact cosine.
    """
    postings = top_per_row(texts.T.tocsr(), _TEXTS_PER_TERM)
    starts = range(0, queries.shape[0], _QUERIES_AT_ONCE)
    blocks = (queries[start : start + _QUERIES_AT_ONCE] for start in starts)
    return chain.from_iterable(workers.map(_nearest_in_block, (texts, postings, count), blocks))


def _nearest_in_block(searched: tuple[Any, Any, int], block: Any) -> list[Indices]:
    texts, postings, count = searched
    found = top_per_row(top_per_row(block, _QUERY_TERMS) @ postings, max(_RESCORED, 2 * count))
    query_rows = np.repeat(np.arange(block.shape[0]), np.diff(found.indptr))
    cosines = row_cosines(block[query_rows], texts[found.indices])
    ranked = found.indices[np.lexsort((found.indices, -cosines, query_rows))]
    return [ranked[low:high][:count] for low, high in pairwise(found.indptr)]


def as_pairs(nearest: Sequence[Indices]) -> Indices:
    """From each query's nearest to pairs of their places."""
    rows = np.repeat(np.arange(len(nearest)), list(map(len, nearest)))
    return np.stack([rows, np.concatenate(nearest)], axis=1)


def top_per_row(matrix: Any, count: int) -> Any:
    """Keep only the largest `count` values of each row."""
    sizes = np.diff(matrix.indptr)
    kept = np.repeat(sizes <= count, sizes)
    for row in np.flatnonzero(sizes > count):
        low, high = matrix.indptr[row : row + 2]
        kept[low + np.argpartition(matrix.data[low:high], -count)[-count:]] = True
    starts = np.r_[0, np.minimum(sizes, count).cumsum()]
    return sparse.csr_matrix((matrix.data[kept], matrix.indices[kept], starts), shape=matrix.shape)
