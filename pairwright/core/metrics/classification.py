"""Classification metrics under many weightings of the pairs at once, which makes the bootstrap cheap.

`weights` has a row for each weighting and a column for each pair. Classes are numbered from 0; with
binary labels, 1 is a match.
"""

from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from pairwright.core.scores import Floats

DecisionMetric = Literal["accuracy", "f1", "macro_f1", "weighted_f1"]
Classes = NDArray[np.int64]

_CALIBRATION_BINS = 10


def _ratio(top: Any, bottom: Any, *, undefined: float = 0.0) -> Floats:
    return np.divide(top, bottom, out=np.full(np.shape(top), undefined), where=np.asarray(bottom) > 0)


def _sum_by(keys: NDArray[Any], size: int, weights: Floats) -> Floats:
    return np.stack([np.bincount(keys, row, minlength=size) for row in weights])


def confusion(gold: Classes, predicted: Classes, class_count: int, weights: Floats) -> Floats:
    """Counts, indexed by weighting, gold class and predicted class."""
    cells = _sum_by(gold * class_count + predicted, class_count**2, weights)
    return cells.reshape(-1, class_count, class_count)


def decision_metrics(counts: Floats, *, binary: bool) -> dict[str, Floats]:
    """Precision, recall and F1 are the match class's if `binary`, else means over the classes."""
    right = np.diagonal(counts, axis1=1, axis2=2)
    actual, claimed = counts.sum(axis=2), counts.sum(axis=1)
    f1 = _ratio(2 * right, actual + claimed)

    def macro(values: Floats) -> Floats:
        return _ratio(values.sum(axis=1), (actual + claimed > 0).sum(axis=1))

    def headline(values: Floats) -> Floats:
        return values[:, 1] if binary else macro(values)

    return {
        "accuracy": _ratio(right.sum(axis=1), actual.sum(axis=1)),
        "precision": headline(_ratio(right, claimed)),
        "recall": headline(_ratio(right, actual)),
        "f1": headline(f1),
        "weighted_f1": _ratio((f1 * actual).sum(axis=1), actual.sum(axis=1)),
        "macro_f1": macro(f1),
    }


def tally_by_score(is_match: NDArray[Any], scores: Floats, weights: Floats) -> tuple[Floats, Floats, Floats]:
    """The distinct scores from high to low, with the matches and the non-matches at each."""
    levels, level_of = np.unique(-scores, return_inverse=True)
    counts = _sum_by(2 * level_of + is_match.astype(np.int64), 2 * len(levels), weights)
    return -levels, counts[:, 1::2], counts[:, 0::2]


def ranking_metrics(is_match: NDArray[Any], scores: Floats, weights: Floats) -> dict[str, Floats]:
    """AUC and average precision. Tied scores count together, so the order of the rows never matters."""
    _, matches, others = tally_by_score(is_match, scores, weights)
    found, wrongly_found = matches.cumsum(axis=1), others.cumsum(axis=1)
    ranked_right = (others * (found - matches / 2)).sum(axis=1)
    precision = _ratio(found, found + wrongly_found)
    return {
        "auc": _ratio(ranked_right, found[:, -1] * wrongly_found[:, -1], undefined=np.nan),
        "average_precision": _ratio((matches * precision).sum(axis=1), found[:, -1], undefined=np.nan),
    }


def calibration_error(happened: NDArray[Any], probability: Floats, weights: Floats) -> Floats:
    """The mean gap between stated probability and observed frequency, over ten equal bins."""
    bins = np.minimum((probability * _CALIBRATION_BINS).astype(np.int64), _CALIBRATION_BINS - 1)
    gaps = _sum_by(bins, _CALIBRATION_BINS, weights * (probability - happened))
    return _ratio(np.abs(gaps).sum(axis=1), weights.sum(axis=1))
