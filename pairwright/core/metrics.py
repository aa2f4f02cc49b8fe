"""Measures of quality, under many weightings of the pairs at once, which makes the bootstrap cheap.

`weights` has a row for each weighting and a column for each pair; a weight of 2 counts as two copies of the
pair. Classes are numbered from 0; with binary labels, 1 is a match.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from pairwright.core.messages import message
from pairwright.core.pair import Pair, has_grades, named_classes
from pairwright.core.scores import Floats, Scores

DecisionMetric = Literal["accuracy", "f1", "macro_f1", "weighted_f1"]
Classes = NDArray[np.int64]
Ranking = Literal["average_precision", "auc"]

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


def spearman(gold: Floats, scores: Floats, weights: Floats | None = None) -> Floats:
    """Tied values share the mean of their ranks. NaN where the labels or the scores do not vary."""
    weights = np.ones((1, len(gold))) if weights is None else weights
    return _correlation(_ranks(gold, weights), _ranks(scores, weights), weights)


def correlation_metrics(gold: Floats, scores: Floats, weights: Floats) -> dict[str, Floats]:
    return {
        "spearman": spearman(gold, scores, weights),
        "pearson": _correlation(gold[None], scores[None], weights),
    }


def rank_losses(gold: Floats, scores: Floats) -> Floats:
    """A loss for each pair, for paired comparisons. Their mean is 1 less Spearman's correlation."""
    first, second = (_ranks(values, np.ones((1, len(gold))))[0] for values in (gold, scores))
    if not (first.std() and second.std()):
        return np.ones(len(gold))
    losses: Floats = ((first - first.mean()) / first.std() - (second - second.mean()) / second.std()) ** 2 / 2
    return losses


def _ranks(values: Floats, weights: Floats) -> Floats:
    levels, level_of = np.unique(values, return_inverse=True)
    counts = np.stack([np.bincount(level_of, row, minlength=len(levels)) for row in weights])
    return np.take(counts.cumsum(axis=1) - counts / 2, level_of, axis=1)


def _correlation(x: Floats, y: Floats, weights: Floats) -> Floats:
    if not weights.size:
        return np.full(len(weights), np.nan)
    total = np.maximum(weights.sum(axis=1, keepdims=True), np.finfo(float).tiny)
    counted = weights.argmax(axis=1)[:, None]

    def centred(values: Floats) -> Floats:
        # Starting from a value that counts leaves exact zeros, not rounding errors, where nothing varies.
        shifted = values - np.take_along_axis(values, counted, axis=1)
        result: Floats = shifted - (shifted * weights).sum(axis=1, keepdims=True) / total
        return result

    x, y = centred(x), centred(y)
    xy, xx, yy = (np.einsum("ij,ij,ij->i", a, b, weights) for a, b in ((x, y), (x, x), (y, y)))
    spread = np.sqrt(xx * yy)
    return np.clip(np.divide(xy, spread, out=np.full(len(weights), np.nan), where=spread > 0), -1, 1)


def rankable_groups(pairs: Sequence[Pair]) -> list[list[int]]:
    """The indices of each group that holds a match. None at all if no group has two pairs to rank."""
    members: dict[str, list[int]] = defaultdict(list)
    for index, pair in enumerate(pairs):
        if pair.group:
            members[pair.group].append(index)
    groups = [group for group in members.values() if any(pairs[index].hard_label == 1 for index in group)]
    return groups if any(len(group) > 1 for group in groups) else []


def metric_names(top: int) -> tuple[str, ...]:
    return "map", "mrr", f"ndcg@{top}", f"recall@{top}"


def group_metrics(pairs: Sequence[Pair], scores: Floats, groups: Sequence[list[int]], top: int) -> Floats:
    """A row for each group, and a column for each of `metric_names`.

    Tied scores count as the mean over every order that they could take, so a file's order never matters.
    """
    is_match = np.array([pair.hard_label == 1 for pair in pairs])
    return np.array([_one_group(is_match[group], scores[group], top) for group in groups])


def _one_group(is_match: NDArray[Any], scores: Floats, top: int) -> tuple[float, ...]:
    _, (matches,), (others,) = tally_by_score(is_match, scores, np.ones((1, len(scores))))
    sizes, total = (matches + others).astype(int), int(matches.sum())
    tie = np.repeat(np.arange(len(sizes)), sizes)
    ranks = np.arange(1, len(scores) + 1)
    above_in_tie = ranks - 1 - (sizes.cumsum() - sizes)[tie]
    chance = (matches / sizes)[tie]
    # Given a match at this rank, how many more are expected above it.
    mates = ((matches - 1) / np.maximum(sizes - 1, 1))[tie]
    found = (matches.cumsum() - matches)[tie] + above_in_tie * mates + 1
    # The chance of a match at this rank, given none above it.
    first_here = np.minimum(matches[tie] / (sizes[tie] - above_in_tie), 1)
    none_above = np.r_[1, np.cumprod(1 - first_here)[:-1]]
    discounts = 1 / np.log2(ranks[:top] + 1)
    return (
        (chance * found / ranks).sum() / total,
        (none_above * first_here / ranks).sum(),
        chance[:top] @ discounts / discounts[:total].sum(),
        chance[:top].sum() / total,
    )


def validation_metric(dev: Sequence[Pair], scores: Scores, ranking: Ranking = "average_precision") -> float:
    """How well a model does on dev, in one number that needs no threshold.

    With named classes it is accuracy, and with grades Spearman, whatever `ranking` says.
    """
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
        return message("notes.spearman")
    if classes:
        return message("notes.accuracy")
    return message("metrics.auc" if ranking == "auc" else "notes.average_precision")
