"""How well a model does on dev, in one number that needs no threshold."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from pairwright.core.metrics.classification import ranking_metrics
from pairwright.core.metrics.correlation import spearman
from pairwright.core.pair import Pair, has_grades, named_classes
from pairwright.core.scores import Floats, Scores

Ranking = Literal["average_precision", "auc"]


def validation_metric(dev: Sequence[Pair], scores: Scores, ranking: Ranking = "average_precision") -> float:
    """With named classes it is accuracy, and with grades Spearman, whatever `ranking` says."""
    return float(weighted_metric(dev, scores, ranking, np.ones((1, len(dev))))[0])


def weighted_metric(dev: Sequence[Pair], scores: Scores, ranking: Ranking, weights: Floats) -> Floats:
    """The validation metric under each row of `weights`."""
    if has_grades(dev):
        grades = np.array([pair.label for pair in dev], dtype=np.float64)
        return np.nan_to_num(spearman(grades, np.nan_to_num(scores.scores), weights))
    gold = [pair.hard_label for pair in dev]
    if named_classes(dev):
        right = np.array([label == truth for label, truth in zip(scores.predicted, gold, strict=True)])
        accuracy: Floats = weights @ right / weights.sum(axis=1)
        return accuracy
    return ranking_metrics(np.array(gold), np.nan_to_num(scores.scores), weights)[ranking]


def validation_metric_name(
    classes: Sequence[str], ranking: Ranking = "average_precision", *, graded: bool = False
) -> str:
    if graded:
        return "Spearman"
    return "accuracy" if classes else {"average_precision": "average precision", "auc": "AUC"}[ranking]
