"""How close a text's terms come, in meaning, to each term of a query: 海边 for 海洋, and 椅 for 凳."""

from collections.abc import Collection, Mapping
from typing import Self

import numpy as np

from pairwright.candidates.bm25 import Bm25
from pairwright.candidates.ranking import Indices
from pairwright.candidates.retriever import embed
from pairwright.candidates.vectors import Vectors
from pairwright.matchers.base import Matcher
from pairwright.matchers.coverage import VocabularyMatcher

_MOST_TERMS, _MOST_OF_A_QUERY = 30_000, 32
_LONGEST_TERM = 12


class SimilarTerms:
    """The commonest terms have an embedding. Any other is like itself alone."""

    def __init__(self, bm25: Bm25, vectors: Vectors) -> None:
        """`vectors` has a row for each of the commonest terms, and then one of zeros."""
        self.vectors, self._bm25 = vectors, bm25
        self._row_of = np.full(len(bm25.terms), len(vectors) - 1)
        self._row_of[bm25.commonest(len(vectors) - 1)] = np.arange(len(vectors) - 1)

    @classmethod
    def of(cls, bm25: Bm25, retriever: Matcher, width: int, known: Mapping[str, Vectors]) -> Self:
        """`known` has the embeddings that need not be made again."""
        terms = [bm25.terms[number] for number in bm25.commonest(_MOST_TERMS)]
        new = [term for term in terms if term not in known and len(term) <= _LONGEST_TERM]
        unread = retriever.unknown_texts(new) if isinstance(retriever, VocabularyMatcher) else set()
        new = [term for term in new if term not in unread]
        known = {**known, **dict(zip(new, embed(retriever, new, "queries"), strict=True))}
        zeros = np.zeros(width, np.float32)
        return cls(bm25, np.stack([*(known.get(term, zeros) for term in terms), zeros]))

    @property
    def known(self) -> dict[str, Vectors]:
        numbers = self._bm25.commonest(len(self.vectors) - 1)
        return {self._bm25.terms[number]: self.vectors[row] for row, number in enumerate(numbers)}

    def scores(self, query: Collection[int], rows: Indices) -> Vectors:
        """For each text: the cosine of each query term with its nearest term, summed by their IDF."""
        if not (query and len(rows)):
            return np.zeros(len(rows), np.float32)
        idf, texts = self._bm25.idf, self._bm25.weights[rows]
        asked = np.array(sorted(query, key=lambda number: -idf[number])[:_MOST_OF_A_QUERY])
        present, places = np.unique(texts.indices, return_inverse=True)
        cosines = self.vectors[self._row_of[asked]] @ self.vectors[self._row_of[present]].T
        cosines[asked[:, None] == present] = 1
        return idf[asked] @ np.maximum.reduceat(cosines.take(places, axis=1), texts.indptr[:-1], axis=1)
