"""A query's candidate passages, and their order under a weighted sum of standardised scores."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from pairwright.candidates.ranking import Indices
from pairwright.core.scores import Floats

RERANKER = "reranker"
PHRASES = "phrases"
"""It has a weight only where `distill` has found that it helps."""

_LEAST_STEP = 1e-5


def falling(scores: Floats) -> Floats:
    """Without ties, so that a tool that sorts by score, even in single precision, keeps their order."""
    steps = _LEAST_STEP * np.arange(len(scores))
    return np.minimum.accumulate(scores + steps) - steps


@dataclass(frozen=True, eq=False)
class Candidates:
    query: str
    rows: Indices
    """The passages' places in the index."""
    signals: Mapping[str, Floats]
    """Standardised scores: `bm25`, `dense` and `terms` for all rows, and `reranker` for the first ones."""
    error: str | None = None

    def ranked(self, weights: Mapping[str, float]) -> tuple[Indices, Floats]:
        """The rows from the best, and their scores."""
        order, scores = self._order(weights)
        return self.rows[order], falling(scores)

    def in_order(self, weights: Mapping[str, float]) -> "Candidates":
        """Before reranking."""
        order = self._order(weights)[0]
        signals = {name: signal[order] for name, signal in self.signals.items()}
        return replace(self, rows=self.rows[order], signals=signals)

    def _order(self, weights: Mapping[str, float]) -> tuple[Indices, Floats]:
        """What the reranker has scored stays ahead of the rest."""
        used = {name: weight for name, weight in weights.items() if weight and name in self.signals}
        totals = np.zeros(len(self.rows))
        for name, weight in used.items():
            totals[: len(self.signals[name])] += weight * self.signals[name]
        reranked = len(self.signals[RERANKER]) if RERANKER in used else 0
        order = np.lexsort((self.rows, -totals, np.arange(len(totals)) >= reranked))
        return order, totals[order] / (sum(map(abs, used.values())) or 1)
