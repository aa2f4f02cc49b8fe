"""Every interval and test that a report gives.

Several runs of a matcher, one for each seed, count as their mean, and their spread widens every interval.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pairwright.core.metrics import (
    Classes,
    DecisionMetric,
    confusion,
    decision_metrics,
    group_metrics,
    metric_names,
)
from pairwright.core.pair import Pair
from pairwright.core.scores import Floats, Scores
from pairwright.eval.resampling import SEED, Bootstrap, Predictions, fewer_units
from pairwright.eval.truth import Truth

SIGNIFICANCE = 0.05

Headline = DecisionMetric | Literal["spearman"]
Runs = Scores | Sequence[Scores]
Metrics = dict[str, float | None]
Intervals = dict[str, list[float]]

_PERMUTATIONS = 4000
_LINK_RESAMPLES = 2000
_NAMES = (
    "accuracy", "precision", "recall", "f1", "weighted_f1", "macro_f1", "auc", "average_precision",
    "calibration_error",
)  # fmt: skip
_CORRELATIONS = ("spearman", "pearson")


@dataclass(frozen=True)
class Measurement:
    metrics: Metrics
    """None where one is undefined."""
    intervals: Intervals
    by_run: list[Metrics]


def measure(truth: Truth, scores: Runs) -> tuple[Metrics, Intervals]:
    found = measure_runs(truth, scores)
    return found.metrics, found.intervals


def measure_runs(
    truth: Truth, scores: Runs, *, only: Headline | None = None, among: NDArray[np.bool_] | None = None
) -> Measurement:
    """Each metric over the answered pairs, and its 95% interval."""
    runs = _listed(scores)
    every = _NAMES if truth.grades is None else _NAMES + _CORRELATIONS
    names = (only,) if only else every
    kept = _answered(runs) if among is None else _answered(runs) & among
    if not kept.any():
        return Measurement(dict.fromkeys(names), {}, [dict.fromkeys(names) for _ in runs])
    return _measure([Predictions.of(truth, run, kept) for run in runs], names)


def f1_interval(
    labels: ArrayLike, predicted: ArrayLike, weights: ArrayLike | None = None, strata: ArrayLike | None = None
) -> tuple[float, float]:
    """The 95% interval of F1, for labels and predictions of 1 and 0.

    In a stratified sample, `weights` are the inverses of the pairs' chances of being drawn.
    """
    gold, said = np.asarray(labels).astype(np.int64), np.asarray(predicted).astype(np.int64)
    if not len(gold):
        return 0.0, 1.0
    weight = np.ones(len(gold)) if weights is None else np.asarray(weights, dtype=float)
    stratum_of = None if strata is None else np.unique(np.asarray(strata), return_inverse=True)[1]
    truth = Truth((0, 1), gold, np.arange(len(gold)), False, weight, stratum_of)
    answers = Predictions(truth, Bootstrap.of(truth.units, weight, stratum_of), said, said.astype(float))
    low, high = _measure([answers], ["f1"]).intervals["f1"]
    return low, high


def _measure(runs: Sequence[Predictions], names: Sequence[str]) -> Measurement:
    def draws_of(answers: Predictions) -> dict[str, Floats]:
        return answers.all_draws() if len(names) > 1 else {names[0]: _draws(answers, names[0])}

    draws = [list(map(draws_of, runs))]
    if runs[0].truth.strata is not None:
        draws.append([draws_of(_with_unseen_errors(run)) for run in runs])
    defined = [name for name in names if all(name in run and np.isfinite(run[name][0]) for run in draws[0])]
    intervals = {}
    for name in defined:
        bounds = np.array([_interval([run[name] for run in each]) for each in draws])
        lowest = -1 if name in _CORRELATIONS else 0
        intervals[name] = np.clip([bounds.min(), bounds.max()], lowest, 1).tolist()
    by_run = [{name: float(run[name][0]) if name in defined else None for name in names} for run in draws[0]]
    means = {name: float(np.mean([run[name][0] for run in draws[0]])) for name in defined}
    return Measurement({name: means.get(name) for name in names}, intervals, by_run)


def _with_unseen_errors(answers: Predictions) -> Predictions:
    """A thinly sampled stratum often shows no error though it holds some, and resampling cannot draw those.

    So for each answer, half an error is added at the greatest weight, after Fay and Feuer (1997).
    """
    weights, given = answers.truth.weights, np.unique(answers.predicted)
    like = np.array([np.argmax(weights * (answers.predicted == answer)) for answer in given])
    return answers.with_unseen(like, (given + 1) % len(answers.truth.classes), given, 0.5)


def measure_ranking_runs(
    test: Sequence[Pair], rankable: Sequence[list[int]], scores: Runs, top: int
) -> Measurement:
    """Means over the groups that hold a match and were answered in full, and their 95% intervals."""
    runs, names = _listed(scores), metric_names(top) if rankable else ()
    answered = _answered(runs)
    if not (groups := [group for group in rankable if answered[group].all()]):
        return Measurement(dict.fromkeys(names), {}, [dict.fromkeys(names) for _ in runs])
    return _measure_means([group_metrics(test, run.scores, groups, top) for run in runs], names, None)


def measure_means(values: Floats, names: Sequence[str], units: ArrayLike | None = None) -> Measurement:
    """The mean of each column of `values`, and its 95% interval. The rows of one unit are drawn together."""
    return _measure_means([values], names, units)


def _measure_means(runs: Sequence[Floats], names: Sequence[str], units: ArrayLike | None) -> Measurement:
    draws = np.array([_mean_draws(run, _bootstrap_of(len(run), units)) for run in runs])
    return Measurement(
        dict(zip(names, draws[:, :, 0].mean(axis=0).tolist(), strict=True)),
        {name: np.clip(_interval(list(draws[:, i])), 0, 1).tolist() for i, name in enumerate(names)},
        [dict(zip(names, run[:, 0].tolist(), strict=True)) for run in draws],
    )


def _bootstrap_of(rows: int, units: ArrayLike | None) -> Bootstrap:
    return Bootstrap.of(np.arange(rows) if units is None else np.asarray(units), np.ones(rows))


def _mean_draws(values: Floats, bootstrap: Bootstrap) -> Floats:
    columns = [np.bincount(bootstrap.unit_of, column) for column in (bootstrap.weights, *values.T)]
    totals = bootstrap.counts @ np.stack(columns, axis=1)
    return (totals[:, 1:] / totals[:, :1]).T


def share_interval(count: int, total: int, method: Literal["exact", "wilson"]) -> list[float]:
    """The 95% interval of a share. The exact one is Clopper and Pearson's, and is wider."""
    from scipy.stats import binomtest

    return list(map(float, binomtest(count, total).proportion_ci(method=method)))


def link_figures(counts: Floats) -> dict[str, Any]:
    """Precision, recall and F1 of linked pairs, with their 95% intervals, and the totals.

    `counts` has, for each independent unit, its right, found and true pairs.
    """
    kinds, sizes = np.unique(counts, axis=0, return_counts=True)
    # A Bayesian bootstrap. With half a wrong pair and half a missed one, no result looks certain.
    kinds, sizes = np.vstack([kinds, [0, 1, 0], [0, 0, 1]]), np.append(sizes, [0.5, 0.5])
    resampled = np.random.default_rng(SEED).dirichlet(sizes, _LINK_RESAMPLES) @ kinds
    right, found, true = np.vstack([counts.sum(axis=0), resampled]).T
    figures: dict[str, Any] = {"intervals": {}}
    for name, total in (("precision", found), ("recall", true), ("f1", (found + true) / 2)):
        shares = right[total > 0] / total[total > 0]
        figures[name] = float(shares[0]) if total[0] else None
        low, high = np.percentile(shares[-_LINK_RESAMPLES:], [2.5, 97.5]).tolist()
        figures["intervals"][name] = [low, max(high, figures[name])] if total[0] else None
    totals = {"right_pairs": right, "found_pairs": found, "true_pairs": true}
    return figures | {name: round(total[0]) for name, total in totals.items()}


def mcnemar_test(first: Sequence[bool], second: Sequence[bool]) -> float:
    """The exact two-sided p-value, from whether each of two systems is right on the same cases."""
    from scipy.stats import binomtest

    differing = [theirs for ours, theirs in zip(first, second, strict=True) if ours != theirs]
    return float(binomtest(sum(differing), len(differing)).pvalue) if differing else 1.0


@dataclass(frozen=True)
class PairedTest:
    pairs: int
    difference: float
    """The first's value minus the second's."""
    p_value: float
    at_least: float
    at_most: float
    """Bounds on the true difference. Each holds with 95% confidence."""
    standard_error: float


def paired_test(truth: Truth, first: Runs, second: Runs, metric: Headline) -> PairedTest | None:
    """Two-sided, over the pairs that both answered.

    It is a permutation test where single runs give decisions, and else Welch's t-test.
    """
    runs = _listed(first), _listed(second)
    common = _answered([*runs[0], *runs[1]])
    if not common.any():
        return None
    ours, theirs = ([Predictions.of(truth, run, common) for run in each] for each in runs)
    behind, ahead = _differences(ours, theirs, metric)
    seeds = behind.seeds
    error = math.sqrt(np.nanvar(behind.draws[1:]) + sum(each.variance for each in seeds))
    if metric != "spearman" and len(ours) == len(theirs) == 1:
        p_value = _permutation_test(ours[0], theirs[0], metric)
    else:
        p_value = _welch_test(behind.draws[0], error, seeds)
    low, high = _bound(behind.draws, seeds, SIGNIFICANCE), _bound(ahead.draws, seeds, 1 - SIGNIFICANCE)
    return PairedTest(int(common.sum()), float(behind.draws[0]), p_value, low, high, error)


def paired_means(first: Floats, second: Floats, units: ArrayLike | None = None) -> PairedTest:
    """A two-sided permutation test of two systems' values for the same queries."""
    differences, bootstrap = first - second, _bootstrap_of(len(first), units)
    (draws,), totals = (
        _mean_draws(differences[:, None], bootstrap),
        np.bincount(bootstrap.unit_of, differences),
    )
    signs = np.random.default_rng(SEED).choice([-1.0, 1.0], size=(_PERMUTATIONS, len(totals)))
    as_large = np.sum(np.abs(signs @ totals) >= abs(totals.sum()) - 1e-9)
    low, high = (_bound(draws, [], share) for share in (SIGNIFICANCE, 1 - SIGNIFICANCE))
    p_value = float((as_large + 1) / (_PERMUTATIONS + 1))
    return PairedTest(len(first), float(draws[0]), p_value, low, high, float(draws[1:].std()))


@dataclass(frozen=True)
class _SeedNoise:
    variance: float
    """Of the mean over the seeds."""
    freedom: int

    @classmethod
    def of(cls, *matchers: Sequence[Floats]) -> list["_SeedNoise"]:
        """From the draws of each run of each matcher. A single run shows no noise."""
        values = ([run[0] for run in runs] for runs in matchers if len(runs) > 1)
        return [cls(float(np.var(each, ddof=1)) / len(each), len(each) - 1) for each in values]


@dataclass(frozen=True, eq=False)
class _Difference:
    draws: Floats
    seeds: list[_SeedNoise]


def _differences(
    ours: Sequence[Predictions], theirs: Sequence[Predictions], metric: Headline
) -> tuple[_Difference, _Difference]:
    """Once with an unseen pair that only the second gets right, and once with one that only the first does.

    Without it, two matchers that happen to agree on a few pairs would be shown equal.
    """
    truth = ours[0].truth
    like, right = np.array([truth.weights.argmax()]), np.array([1 if truth.binary else truth.gold[0]])
    wrong = (right + 1) % len(truth.classes)

    def draws(runs: Sequence[Predictions], answer: Classes) -> list[Floats]:
        if metric == "spearman":  # A constant score has no correlation.
            return [np.nan_to_num(_draws(run, metric)) for run in runs]
        return [_draws(run.with_unseen(like, right, answer, 1), metric) for run in runs]

    def difference(a: list[Floats], b: list[Floats]) -> _Difference:
        return _Difference(np.mean(a, axis=0) - np.mean(b, axis=0), _SeedNoise.of(a, b))

    behind = difference(draws(ours, wrong), draws(theirs, right))
    return behind, behind if metric == "spearman" else difference(draws(ours, right), draws(theirs, wrong))


def _permutation_test(first: Predictions, second: Predictions, metric: DecisionMetric) -> float:
    """Swaps their answers at random, a unit at a time."""
    truth, differ = first.truth, first.predicted != second.predicted
    if not differ.any():
        return 1.0
    size, unit_of = len(truth.classes), fewer_units(truth.units[differ])
    units = int(unit_of.max()) + 1

    def counts(predicted: Classes) -> tuple[Floats, NDArray[Any]]:
        """In all, and for each unit on which they differ."""
        cells = (unit_of * size + truth.gold[differ]) * size + predicted[differ]
        by_unit = np.bincount(cells, truth.weights[differ], units * size**2).reshape(units, -1)
        return confusion(truth.gold, predicted, size, truth.weights[None]), by_unit

    (ours, our_units), (theirs, their_units) = counts(first.predicted), counts(second.predicted)
    swaps = np.random.default_rng(SEED).integers(2, size=(_PERMUTATIONS, units))
    moved = np.vstack([np.zeros(size**2), swaps.astype(float) @ (their_units - our_units)])
    a, b = (
        decision_metrics(each, binary=truth.binary)[metric]
        for each in (ours + moved.reshape(-1, size, size), theirs - moved.reshape(-1, size, size))
    )
    return float(np.mean(np.abs(a - b) >= abs(a[0] - b[0]) - 1e-12))


def _welch_test(difference: float, error: float, seeds: Sequence[_SeedNoise]) -> float:
    from scipy.special import stdtr

    if not error:
        return float(not difference)
    freedom = error**4 / max(sum(each.variance**2 / each.freedom for each in seeds), 1e-9 * error**4)
    return float(2 * stdtr(freedom, -abs(difference) / error))


def _interval(runs: Sequence[Floats]) -> list[float]:
    mean, seeds = np.mean(runs, axis=0), _SeedNoise.of(runs)
    return [_bound(mean, seeds, share) for share in (SIGNIFICANCE / 2, 1 - SIGNIFICANCE / 2)]


def _bound(draws: Floats, seeds: Sequence[_SeedNoise], share: float) -> float:
    """A quantile of the resamples. The seeds' Student's t interval is added to it in quadrature."""
    bound = float(np.nanquantile(draws[1:], share))
    if not seeds:
        return bound
    from scipy.special import stdtrit

    squares = (bound - draws[0]) ** 2 + sum(
        stdtrit(each.freedom, share) ** 2 * each.variance for each in seeds
    )
    return float(draws[0] + math.copysign(math.sqrt(squares), share - 0.5))


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's correction, so that among many comparisons none is significant by luck."""
    adjusted, floor = list(p_values), 0.0
    for rank, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        floor = adjusted[index] = max(floor, min(p_values[index] * (len(p_values) - rank), 1.0))
    return adjusted


def _draws(answers: Predictions, metric: str) -> Floats:
    return (answers.correlation_draws() if metric in _CORRELATIONS else answers.decision_draws())[metric]


def _listed(scores: Runs) -> Sequence[Scores]:
    return [scores] if isinstance(scores, Scores) else scores


def _answered(runs: Sequence[Scores]) -> NDArray[Any]:
    return np.logical_and.reduce([run.answered for run in runs])
