"""Metrics with bootstrap intervals, and the paired test. Pairs of one group are resampled together."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from pairwright.core.metrics.classification import (
    Classes,
    DecisionMetric,
    calibration_error,
    confusion,
    decision_metrics,
    ranking_metrics,
)
from pairwright.core.metrics.ranking import group_metrics, metric_names, rankable_groups
from pairwright.core.pair import Pair, named_classes
from pairwright.core.scores import Floats, Scores
from pairwright.eval.resampling import Bootstrap

RESAMPLES = 1000
PERMUTATIONS = 4000
_FEWEST_GROUPS = 20
_CELLS_AT_ONCE = 4_000_000


@dataclass(frozen=True)
class Truth:
    """The test labels as class numbers."""

    classes: tuple[int | str, ...]
    gold: Classes
    units: Classes
    """The unit of resampling that each pair belongs to."""
    grouped: bool

    @classmethod
    def of(cls, pairs: Sequence[Pair], other_classes: Sequence[str] = ()) -> "Truth":
        named = named_classes(pairs)
        classes: tuple[int | str, ...] = tuple(dict.fromkeys([*named, *other_classes])) if named else (0, 1)
        grouped = len({pair.group for pair in pairs}) >= _FEWEST_GROUPS
        numbers: dict[object, int] = {}
        keys = [pair.group if grouped and pair.group else index for index, pair in enumerate(pairs)]
        units = np.array([numbers.setdefault(key, len(numbers)) for key in keys])
        return cls(classes, np.array([classes.index(pair.hard_label or 0) for pair in pairs]), units, grouped)

    @property
    def binary(self) -> bool:
        return self.classes == (0, 1)

    def numbered(self, scores: Scores) -> Classes:
        """The predictions as class numbers; -1 where a pair failed."""
        return np.array([-1 if label is None else self.classes.index(label) for label in scores.predicted])


def measure(truth: Truth, scores: Scores) -> tuple[dict[str, float | None], dict[str, list[float]]]:
    """Each metric over the answered pairs, None where it is undefined, and its 95% interval."""
    kept = scores.answered
    if not kept.any():
        return dict.fromkeys(_NAMES), {}
    gold, predicted, values = truth.gold[kept], truth.numbered(scores)[kept], scores.scores[kept]
    is_match = gold == truth.classes.index(1 if truth.binary else scores.classes[0])

    def metrics(weights: Floats) -> dict[str, Floats]:
        found = decision_metrics(confusion(gold, predicted, len(truth.classes), weights), binary=truth.binary)
        found |= ranking_metrics(is_match, values, weights)
        if (table := scores.probabilities) is not None:
            stated = table[kept, 1] if truth.binary else table[kept].max(axis=1)
            happened = is_match if truth.binary else gold == predicted
            found["calibration_error"] = calibration_error(happened, stated, weights)
        return found

    point = {name: float(value[0]) for name, value in metrics(np.ones((1, len(gold)))).items()}
    defined = {name: value for name, value in point.items() if not np.isnan(value)}
    draws: dict[str, list[Floats]] = defaultdict(list)
    for weights in _resamples(truth.units[kept]):
        for name, drawn in metrics(weights).items():
            draws[name].append(drawn)
    intervals = {
        name: np.nanpercentile(np.concatenate(draws[name]), [2.5, 97.5]).tolist() for name in defined
    }
    return {name: defined.get(name) for name in _NAMES}, intervals


_NAMES = (
    "accuracy", "precision", "recall", "f1", "weighted_f1", "macro_f1", "auc", "average_precision",
    "calibration_error",
)  # fmt: skip


def measure_ranking(
    test: Sequence[Pair], scores: Scores, top: int
) -> tuple[dict[str, float | None], dict[str, list[float]]]:
    """Means over the groups that hold a match and were answered in full, and their 95% intervals."""
    rankable, answered, names = rankable_groups(test), scores.answered, metric_names(top)
    if not (groups := [group for group in rankable if answered[group].all()]):
        return dict.fromkeys(names if rankable else ()), {}
    each = group_metrics(test, scores.scores, groups, top)
    draws = np.concatenate([weights @ each / len(groups) for weights in _resamples(np.arange(len(groups)))])
    intervals = np.percentile(draws, [2.5, 97.5], axis=0).T.tolist()
    return dict(zip(names, each.mean(axis=0).tolist(), strict=True)), dict(zip(names, intervals, strict=True))


def _block_sizes(total: int, width: int) -> list[int]:
    most = max(_CELLS_AT_ONCE // max(width, 1), 1)
    return [min(most, total - start) for start in range(0, total, most)]


def _resamples(units: Classes) -> Iterator[Floats]:
    generator = np.random.default_rng(0)
    distinct, unit_of = np.unique(units, return_inverse=True)
    for size in _block_sizes(RESAMPLES, len(units)):
        drawn = generator.integers(len(distinct), size=(size, len(distinct)))
        yield np.stack([np.bincount(row, minlength=len(distinct)) for row in drawn])[:, unit_of].astype(float)


@dataclass(frozen=True)
class PairedTest:
    pairs: int
    difference: float
    p_value: float


def paired_test(truth: Truth, first: Scores, second: Scores, metric: DecisionMetric) -> PairedTest | None:
    """A two-sided permutation test over the pairs that both answered: swap their answers at random."""
    common = first.answered & second.answered
    if not common.any():
        return None
    gold, a, b = truth.gold[common], truth.numbered(first)[common], truth.numbered(second)[common]
    differ, size = a != b, len(truth.classes)
    agreed = confusion(gold, a, size, ~differ[None] * 1.0)
    distinct, unit_of = np.unique(truth.units[common][differ], return_inverse=True)

    def difference(swapped: Floats) -> Floats:
        def quality(own: Classes, other: Classes) -> Floats:
            counts = agreed + confusion(gold[differ], own[differ], size, 1 - swapped)
            counts += confusion(gold[differ], other[differ], size, swapped)
            return decision_metrics(counts, binary=truth.binary)[metric]

        return quality(a, b) - quality(b, a)

    observed = float(difference(np.zeros((1, len(unit_of))))[0])
    generator, as_large = np.random.default_rng(0), 0
    for count in _block_sizes(PERMUTATIONS, len(unit_of)):
        swapped = generator.integers(2, size=(count, len(distinct)))[:, unit_of].astype(float)
        as_large += int((np.abs(difference(swapped)) >= abs(observed) - 1e-12).sum())
    return PairedTest(int(common.sum()), observed, (as_large + 1) / (PERMUTATIONS + 1))


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's correction, so that among many comparisons none is significant by luck."""
    adjusted, floor = list(p_values), 0.0
    for rank, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        floor = adjusted[index] = max(floor, min(p_values[index] * (len(p_values) - rank), 1.0))
    return adjusted


def f1_interval(
    labels: ArrayLike, predicted: ArrayLike, weights: ArrayLike | None = None, strata: ArrayLike | None = None
) -> tuple[float, float]:
    """The 95% interval of F1, for labels and predictions of 1 and 0.

    In a stratified sample, `weights` are the inverses of the pairs' chances of being drawn.
    """
    gold, answers = np.asarray(labels).astype(np.int64), np.asarray(predicted).astype(np.int64)
    if not len(gold):
        return 0.0, 1.0
    weight = np.ones(len(gold)) if weights is None else np.asarray(weights, dtype=float)
    stratum_of = None if strata is None else np.unique(np.asarray(strata), return_inverse=True)[1]
    bootstrap = Bootstrap.of(np.arange(len(gold)), weight, stratum_of)

    def bounds(gold: Classes, answers: Classes, bootstrap: Bootstrap) -> Floats:
        first, totals = bootstrap.collapse(gold, answers)
        draws = decision_metrics(confusion(gold[first], answers[first], 2, totals), binary=True)["f1"]
        return np.percentile(draws[1:], [2.5, 97.5])

    low, high = bounds(gold, answers, bootstrap)
    if strata is not None:
        given = np.unique(answers)
        heaviest = np.array([weight[answers == answer].max() for answer in given])
        low = bounds(np.r_[gold, 1 - given], np.r_[answers, given], bootstrap.with_unseen(heaviest, 0.5))[0]
    return float(low), float(high)
