"""How a matcher did on the pairs that calibrated it. `matcher.json` keeps this for the model card."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Literal, Self

import numpy as np

from pairwright.core.metrics import Classes, confusion, decision_metrics, ranking_metrics, spearman
from pairwright.core.pair import Pair, has_grades, texts_of
from pairwright.core.scores import Floats, Scores
from pairwright.core.text import Language, language_of
from pairwright.tables.splits import sampling_weights

Source = Literal["dev", "training", "original"]
"""`original`: on dev, before the matcher was exported."""

_ROUNDS, _RESAMPLES_AT_ONCE = 20, 25
_WITHOUT_THRESHOLD = ("auc", "spearman")


@dataclass(frozen=True)
class Figures:
    source: Source
    pairs: int
    matches: int | None
    """None with named classes."""
    language: Language
    threshold: float
    metrics: dict[str, tuple[float, float, float]]
    """Each value, with the ends of its 95% interval."""

    def at(self, threshold: float) -> "Figures":
        if threshold == self.threshold or self.matches is None:
            return self
        kept = {name: each for name, each in self.metrics.items() if name in _WITHOUT_THRESHOLD}
        return replace(self, threshold=threshold, metrics=kept)


@dataclass(frozen=True, eq=False)
class DevScores:
    """They are measured only on saving, since the threshold may still change."""

    gold: Classes
    scores: Floats
    """With named classes, a column for each."""
    grades: Floats | None
    weights: Floats
    language: Language
    source: Source = "dev"

    @classmethod
    def of(cls, pairs: Sequence[Pair], scores: Scores, classes: Sequence[str] = ()) -> Self:
        """Without the pairs that got no answer."""
        answered = list(compress(pairs, scores.answered))
        table = np.asarray(scores.probabilities) if classes else scores.scores
        return cls(
            np.array([(classes or (0, 1)).index(pair.hard_label) for pair in answered], dtype=np.int64),
            table[scores.answered],
            np.array([pair.label for pair in answered]) if has_grades(answered) else None,
            sampling_weights(pairs)[scores.answered],
            language_of(texts_of(pairs[:200])),
        )

    def at(self, threshold: float) -> Figures:
        """By the bootstrap."""
        generator, count = np.random.default_rng(0), len(self.gold)
        draws = [
            self._metrics(threshold, self.weights * generator.poisson(size=(_RESAMPLES_AT_ONCE, count)))
            for _ in range(_ROUNDS)
        ]
        metrics = {
            name: _with_interval(value[0], [each[name] for each in draws])
            for name, value in self._metrics(threshold, self.weights[None]).items()
            if np.isfinite(value[0])
        }
        matches = int(self.gold.sum()) if self.scores.ndim == 1 else None
        return Figures(
            source=self.source, pairs=count, matches=matches, language=self.language, threshold=threshold,
            metrics=metrics,
        )  # fmt: skip

    def _metrics(self, threshold: float, weights: Floats) -> dict[str, Floats]:
        if self.scores.ndim == 2:
            counts = confusion(self.gold, self.scores.argmax(axis=1), self.scores.shape[1], weights)
            found = decision_metrics(counts, binary=False)
            return {name: found[name] for name in ("accuracy", "macro_f1")}
        counts = confusion(self.gold, (self.scores >= threshold).astype(np.int64), 2, weights)
        found = decision_metrics(counts, binary=True) | ranking_metrics(self.gold, self.scores, weights)
        graded = {} if self.grades is None else {"spearman": spearman(self.grades, self.scores, weights)}
        return graded | {name: found[name] for name in ("accuracy", "precision", "recall", "f1", "auc")}


def _with_interval(value: float, draws: Sequence[Floats]) -> tuple[float, float, float]:
    low, high = np.nanquantile(draws, [0.025, 0.975]).round(4).tolist()
    return round(float(value), 4), low, high
