"""From scores to decisions and probabilities, fitted on dev."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from pairwright.core.metrics.classification import DecisionMetric, decision_metrics, tally_by_score
from pairwright.core.scores import Floats


def best_threshold(is_match: NDArray[Any], scores: Floats, metric: DecisionMetric) -> float:
    """The cut that maximises `metric`, midway between two scores. A score at or above it is a match."""
    levels, matches, others = tally_by_score(is_match, scores, np.ones((1, len(scores))))
    found, wrongly_found = np.r_[0, matches[0].cumsum()], np.r_[0, others[0].cumsum()]
    counts = np.stack([wrongly_found[-1] - wrongly_found, wrongly_found, found[-1] - found, found], axis=1)
    quality = decision_metrics(counts.reshape(-1, 2, 2), binary=True)[metric]
    cuts = np.r_[np.nextafter(levels[0], np.inf), (levels[:-1] + levels[1:]) / 2, levels[-1]]
    best = np.flatnonzero(quality == quality.max())
    return float(cuts[best[len(best) // 2]])


def is_graded(scores: Floats) -> bool:
    """False for bare yes-or-no answers, which leave no threshold to choose."""
    return not np.isin(scores[~np.isnan(scores)], (0.0, 1.0)).all()


@dataclass(frozen=True)
class PlattScaling:
    """A logistic curve from a score, or from its log-odds, to the probability of a match."""

    slope: float
    intercept: float
    on_log_odds: bool

    @classmethod
    def fit(cls, is_match: NDArray[Any], scores: Floats, *, on_log_odds: bool) -> "PlattScaling":
        from sklearn.linear_model import LogisticRegression

        feature = log_odds(scores) if on_log_odds else scores
        centre, spread = feature.mean(), feature.std() or 1.0
        curve = LogisticRegression(C=10).fit(((feature - centre) / spread)[:, None], is_match)
        slope = curve.coef_[0, 0] / spread
        if slope <= 0:  # Scores that say nothing on dev must not come out reversed.
            return cls(0.0, float(log_odds(np.mean(is_match))), on_log_odds)
        return cls(float(slope), float(curve.intercept_[0] - slope * centre), on_log_odds)

    def __call__(self, scores: Floats) -> Floats:
        feature = log_odds(scores) if self.on_log_odds else scores
        return (1 + np.tanh((self.slope * feature + self.intercept) / 2)) / 2


@dataclass(frozen=True)
class Calibration:
    threshold: float | None = None
    curve: PlattScaling | None = None

    @classmethod
    def fit(cls, is_match: list[bool], scores: Floats, metric: DecisionMetric, *, on_log_odds: bool) -> Self:
        labels = np.array(is_match)
        curve = PlattScaling.fit(labels, scores, on_log_odds=on_log_odds)
        return cls(best_threshold(labels, scores, metric), curve)


def log_odds(probability: Any) -> Floats:
    clipped = np.clip(probability, 1e-7, 1 - 1e-7)
    return np.log(clipped / (1 - clipped))
