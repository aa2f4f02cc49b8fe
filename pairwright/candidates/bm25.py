"""BM25 over many passages. A query's time hardly grows with their number."""

import json
from array import array
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property, lru_cache
from itertools import count
from pathlib import Path
from typing import Any, Self

import numpy as np
from bm25s.stopwords import STOPWORDS_EN_PLUS
from numpy.typing import NDArray
from scipy import sparse

from pairwright.candidates.ranking import Indices, best_first
from pairwright.candidates.terms import search_terms, top_per_row
from pairwright.core.text import is_chinese
from pairwright.matchers.manifest import read_array, read_json

_TERMS, _STARTS, _COLUMNS, _WEIGHTS = "terms.json", "term_starts.npy", "term_numbers.npy", "term_weights.npy"

_K1, _B = 0.9, 0.75
_STOP_WORDS = frozenset(STOPWORDS_EN_PLUS)
_TEXTS_PER_TERM = 5000
_RESCORED_PER_HIT = 3
_TERMS_OF_A_LONG_QUERY = 16
_FEW_TEXTS = 6


def passage_terms(text: str) -> list[str]:
    """Stored indexes hold these terms, so a change needs a new version of `index.json`."""
    words = search_terms(text, "word")
    return [term for word in words for term in _terms_of(word)] or words


@lru_cache(2**16)
def _terms_of(word: str) -> tuple[str, ...]:
    if is_chinese(word):  # A query and a passage often split the same characters into other words.
        return word, *word
    if word in _STOP_WORDS:
        return ()
    if len(word) > 4 and word.endswith("ies"):
        return (word[:-3] + "y",)
    return (word[:-1] if len(word) > 3 and word[-1] == "s" and word[-2] not in "su" else word,)


def confidence(query: str, standardised: NDArray[np.float64]) -> float:
    """From 0 to 1: how much a query's standardised scores should count beside a retriever's.

    A short question, without its stop words, is little more than a topic. Keywords and long queries count in
    full. So do scores that single out a few texts, as a name or a product code does.
    """
    if _STOP_WORDS.isdisjoint(search_terms(query, "word")) or not len(standardised):
        return 1.0
    length = len(passage_terms(query)) / _TERMS_OF_A_LONG_QUERY
    best_share_of_variance = float(standardised.max()) ** 2 / len(standardised)
    return min(max(length, _FEW_TEXTS * best_share_of_variance), 1)


def _idf_of(matrix: Any) -> NDArray[np.float32]:
    frequencies = np.bincount(matrix.indices, minlength=matrix.shape[1])
    return np.log1p((matrix.shape[0] - frequencies + 0.5) / (frequencies + 0.5)).astype(np.float32)


class Bm25:
    """With Lucene's formula. A common term proposes only the texts in which it weighs most."""

    def __init__(self, terms: Sequence[str], weights: Any) -> None:
        """`weights` has a row for each text, and a column for each term."""
        self.terms, self.weights = terms, weights
        self._numbers = {term: number for number, term in enumerate(terms)}
        self._postings = top_per_row(weights.T.tocsr(), _TEXTS_PER_TERM)

    @classmethod
    def of(cls, texts: Iterable[str]) -> Self:
        numbers, columns, ends = defaultdict[str, int](count().__next__), array("i"), [0]
        for text in texts:
            columns.extend(map(numbers.__getitem__, passage_terms(text)))
            ends.append(len(columns))
        lengths, shape = np.diff(ends), (len(ends) - 1, len(numbers))
        counts = sparse.csr_matrix((np.ones(len(columns), np.float32), np.array(columns), ends), shape)
        counts.sum_duplicates()
        damping = (_K1 * (1 - _B + _B * lengths / lengths.mean())).astype(np.float32)
        counts.data *= _idf_of(counts)[counts.indices] / (
            counts.data + np.repeat(damping, np.diff(counts.indptr))
        )
        return cls(list(numbers), counts)

    def save(self, folder: Path) -> None:
        (folder / _TERMS).write_text(json.dumps(self.terms), encoding="utf-8")
        matrix = self.weights
        for name, values in {_STARTS: matrix.indptr, _COLUMNS: matrix.indices, _WEIGHTS: matrix.data}.items():
            np.save(folder / name, values)

    @classmethod
    def load(cls, folder: Path, texts: int) -> Self:
        terms = read_json(folder / _TERMS, list[str])
        arrays = tuple(read_array(folder / name, 1) for name in (_WEIGHTS, _COLUMNS, _STARTS))
        try:
            weights = sparse.csr_matrix(arrays, (texts, len(terms)))
            weights.check_format()  # SciPy would crash on a number that is out of range.
        except ValueError:
            raise ValueError(
                f"{_TERMS}, {_STARTS}, {_COLUMNS} and {_WEIGHTS} do not fit each other."
            ) from None
        return cls(terms, weights)

    def commonest(self, count: int) -> Indices:
        """The numbers of the terms that most texts have."""
        return np.argsort(-np.bincount(self.weights.indices), kind="stable")[:count]

    def query(self, text: str) -> Counter[int]:
        """How often it has each known term."""
        return Counter(self._numbers[term] for term in passage_terms(text) if term in self._numbers)

    def best(self, query: Counter[int], count: int) -> Indices:
        """The texts that share a term with it, the best first."""
        row = sparse.csr_matrix(
            (np.fromiter(query.values(), np.float32), list(query), [0, len(query)]), (1, len(self._numbers))
        )
        found = row @ self._postings
        rows = np.sort(found.indices[best_first(found.data, _RESCORED_PER_HIT * count)]).astype(np.int64)
        return rows[best_first(self.scores(query, rows), count)]

    def shared_weights(self, query: str, texts: Sequence[str]) -> NDArray[np.float64]:
        """For texts outside the index: the summed IDF of the query's terms that each has."""
        asked = self.query(query).keys()
        return np.array([self.idf[list(asked & self.query(text).keys())].sum() for text in texts])

    @cached_property
    def idf(self) -> NDArray[np.float32]:
        return _idf_of(self.weights)

    def scores(self, query: Counter[int], rows: Indices) -> NDArray[np.float32]:
        counts = np.zeros(len(self._numbers), np.float32)
        counts[list(query)] = list(query.values())
        return self.weights[rows] @ counts
