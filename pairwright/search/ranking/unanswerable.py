"""Dev queries that have no answer. A query that is more like one of them than like its hit gets no match."""

from collections.abc import Sequence

import numpy as np

from pairwright.candidates.vectors import Vectors
from pairwright.core.text import canonical
from pairwright.search.ranking.retrieval import Retrieval, Retrieved, similarities


class Unanswerable:
    def __init__(self, texts: Sequence[str], vectors: Vectors | None, retrieval: Retrieval) -> None:
        self.texts, self.vectors, self._retrieval = texts, vectors, retrieval
        self._terms = retrieval.term_vectors(texts)
        self._forms = np.array([canonical(text) for text in texts], dtype=object)

    def leads(self, query: Retrieved, keys: Sequence[str]) -> list[float]:
        """For each key, by how much the nearest of these texts is closer to the query than the key's nearest.

        A query is not compared with itself, so that accuracy on dev stays a fair estimate.
        """
        others = similarities(query, self._terms, self.vectors)[self._forms != canonical(query.text)]
        nearest = float(others.max(initial=-1))
        return [nearest - own for own in self._retrieval.key_similarities(query, keys)]
