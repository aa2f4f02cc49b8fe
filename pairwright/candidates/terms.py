"""Texts as sparse TF-IDF vectors of character n-grams, and their nearest neighbours in linear time."""

from collections.abc import Sequence
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from pairwright.candidates.ranking import Indices, spans
from pairwright.core.progress import progress
from pairwright.core.term_weights import smoothed_idf, term_weight
from pairwright.core.text import TokenUnit, tokenize
from pairwright.core.threads import in_threads, slices
from pairwright.matchers.scoring import THIS_PROCESS, Workers
from pairwright.tables.values import normal_text

_QUERY_TERMS = 24
_TEXTS_PER_TERM = 128
_RESCORED = 40
_QUERIES_AT_ONCE, _QUERIES_IN_A_THREAD = 8000, 250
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


def nearest_by_terms(queries: Any, texts: Any, count: int, workers: Workers = THIS_PROCESS) -> Indices:
    """Pairs of a query's row and a text's, in the order of the queries, and for each the nearest first.

    It looks up only a query's top terms, and for each only the texts in which its weight is highest. So a
    query's cost does not grow with the number of texts. The best candidates then get their exact cosine.
    """
    postings, found = top_per_row(texts.T.tocsr(), _TEXTS_PER_TERM), []
    parts = slices(queries.shape[0], _QUERIES_AT_ONCE)
    blocks = workers.map(_nearest_in_block, (texts, postings, count), (queries[part] for part in parts))
    with progress("Finding neighbours", queries.shape[0]) as advance:
        for part, places in zip(parts, blocks, strict=True):
            found.append(places + np.array([part.start, 0]))
            advance(part.stop - part.start)
    return np.concatenate(found)


def _nearest_in_block(searched: tuple[Any, Any, int], queries: Any) -> Indices:
    texts, postings, count = searched

    def nearest(part: slice) -> Indices:
        block = queries[part]
        found = top_per_row(top_per_row(block, _QUERY_TERMS) @ postings, max(_RESCORED, 2 * count))
        sizes = np.diff(found.indptr)
        rows = np.repeat(np.arange(block.shape[0]), sizes)
        order = np.lexsort((found.indices, -row_cosines(block[rows], texts[found.indices]), rows))
        order = order[spans(found.indptr[:-1], np.minimum(sizes, count))]
        return np.stack([rows[order] + part.start, found.indices[order]], axis=1)

    return np.concatenate(in_threads(nearest, slices(queries.shape[0], _QUERIES_IN_A_THREAD)))


def as_pairs(nearest: Sequence[Sequence[int] | Indices]) -> Indices:
    """From each query's nearest to pairs of their places."""
    rows = np.repeat(np.arange(len(nearest)), list(map(len, nearest)))
    return np.stack([rows, np.fromiter(chain.from_iterable(nearest), np.int64, len(rows))], axis=1)


def top_per_row(matrix: Any, count: int) -> Any:
    """Keep only the largest `count` values of each row. All are above 0."""
    sizes = np.diff(matrix.indptr)
    if not (is_long := sizes > count).any():
        return matrix
    # A positive float sorts as its bits do. So one sort orders every long row, and the places come along.
    rows = np.flatnonzero(is_long)
    places = spans(matrix.indptr[rows], sizes[rows])
    within = int(sizes.max()).bit_length()
    precision = min(64 - within - len(rows).bit_length(), 31)
    keys = (2**31 - 1 - matrix.data[places].astype(np.float32).view(np.int32)) >> 31 - precision
    keys = (
        np.repeat(np.arange(len(rows), dtype=np.uint64), sizes[rows]) << precision | keys.astype(np.uint64)
    ) << within
    keys |= (places - np.repeat(matrix.indptr[rows], sizes[rows])).astype(np.uint64)
    keys.sort()
    best = keys[(np.cumsum(sizes[rows]) - sizes[rows])[:, None] + np.arange(count)] & 2**within - 1
    kept = np.repeat(~is_long, sizes)
    kept[matrix.indptr[rows, None] + best.astype(np.int64)] = True
    starts = np.r_[0, np.minimum(sizes, count).cumsum()]
    return sparse.csr_matrix((matrix.data[kept], matrix.indices[kept], starts), shape=matrix.shape)
