"""Candidate generation: the pairs that a matcher should score, found without comparing all pairs."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pairwright.candidates.fusion import reciprocal_rank_fusion
from pairwright.candidates.terms import Indices, TfidfVectors, nearest_by_terms, pair_cosines
from pairwright.candidates.ties import Variants
from pairwright.candidates.vectors import VectorIndex
from pairwright.core.progress import progress
from pairwright.matchers.base import Matcher
from pairwright.matchers.scoring import THIS_PROCESS, Workers


class CandidateGenerator:
    """Distinct texts, each with its terms and, given a retriever, its embedding."""

    def __init__(
        self, texts: Sequence[str], retriever: Matcher | None, workers: Workers = THIS_PROCESS
    ) -> None:
        self.texts, self._workers = texts, workers
        self._vectors = workers.embed(retriever, texts) if retriever else None

    @cached_property
    def _terms(self) -> Any:
        return TfidfVectors(self.texts).matrix

    def neighbours(self, queries: Indices, among: Indices, count: int, *, skip_self: bool) -> Indices:
        """Pairs of a query and one of its nearest, by TF-IDF and embeddings. All are indices in `texts`."""
        depth, by_meaning = count + skip_self, None
        if self._vectors is not None:
            by_meaning = VectorIndex(self._vectors[among]).nearest(self._vectors[queries], depth)
        found = np.empty((len(queries) * count, 2), dtype=np.int64)
        filled, variants = 0, Variants({index: self.texts[index] for index in among.tolist()})
        with progress("Finding neighbours", len(queries)) as advance:
            nearest = nearest_by_terms(self._terms[queries], self._terms[among], depth, self._workers)
            for row, by_terms in enumerate(nearest):
                rankings = {"terms": among[by_terms].tolist()}
                if by_meaning and self._vectors is not None and self._vectors[queries[row]].any():
                    rankings["meaning"] = among[by_meaning[row]].tolist()
                text = self.texts[queries[row]]
                order = reciprocal_rank_fusion(rankings, dict.fromkeys(rankings, 1.0))
                order = variants.break_ties(text, variants.same_as(text) + order)
                for index in [each for each in order if not (skip_self and each == queries[row])][:count]:
                    found[filled] = queries[row], index
                    filled += 1
                advance(1)
        return found[:filled]

    def close_pairs(self, among: Indices, count: int) -> Indices:
        """Each pair of neighbours once, with the earlier text first."""
        return np.unique(np.sort(self.neighbours(among, among, count, skip_self=True), axis=1), axis=0)

    def overlap(self, pairs: Indices) -> NDArray[np.float32]:
        """The cosine of each pair's terms."""
        return pair_cosines(self._terms, pairs)
