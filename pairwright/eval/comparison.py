"""From results to the content of `report.json`."""

from collections.abc import Sequence
from typing import Any, get_args

import numpy as np

from pairwright.core.errors import InputError, suggest
from pairwright.core.matchers.calibration import is_graded
from pairwright.core.matchers.capabilities import ReportsNotes
from pairwright.core.metrics.classification import DecisionMetric, tally_by_score
from pairwright.core.metrics.ranking import rankable_groups
from pairwright.core.pair import Pair
from pairwright.eval.costs import Rates, break_even, cost_of
from pairwright.eval.pages import Report as Report
from pairwright.eval.recommendation import recommend
from pairwright.eval.statistics import Truth, holm, measure, measure_ranking, paired_test
from pairwright.eval.systems import SystemResult

FORMAT_VERSION = 1
SIGNIFICANCE = 0.05
LEAST_COVERAGE = 0.9
DEFAULT_TOP = 10

_RARE_MATCHES = 0.4
_WORST_PAIRS = 5
_SHOWN_CHARACTERS = 400
_CURVE_POINTS = 200


def check_metric(metric: str | None) -> None:
    if metric is not None and metric not in get_args(DecisionMetric):
        raise InputError(f"Unknown metric '{metric}'. {suggest(metric, get_args(DecisionMetric))}")


def headline_metric(truth: Truth) -> DecisionMetric:
    """Where matches are rare, a matcher that finds none still has a high accuracy."""
    return "f1" if truth.binary and truth.gold.mean() < _RARE_MATCHES else "accuracy"


def compare_systems(
    results: Sequence[SystemResult],
    test: Sequence[Pair],
    *,
    test_name: str,
    metric: DecisionMetric | None,
    rates: Rates,
    notes: Sequence[str],
    top: int = DEFAULT_TOP,
) -> Report:
    truth = Truth.of(test, [name for result in results for name in result.matcher.classes])
    metric = metric or headline_metric(truth)
    rows = [_row(result, test, truth, rates, top) for result in results]
    _test_against_best(rows, results, truth, metric)
    report: dict[str, Any] = {
        "format_version": FORMAT_VERSION,
        "measure": "agreement" if any(result.is_reference for result in results) else "accuracy",
        "metric": metric,
        "test": {
            "name": test_name,
            "pairs": len(test),
            "classes": {
                str(name): int((truth.gold == index).sum()) for index, name in enumerate(truth.classes)
            },
            "groups": int(truth.units.max()) + 1 if truth.grouped else None,
        },
        "currency": rates.currency,
        "hour_price": rates.hour_price,
        "per_dollar": dict(rates.per_dollar),
        "matchers": rows,
        "break_even": list(filter(None, (break_even(result, results, rates) for result in results))),
        "notes": [*notes, *(note for result in results for note in _notes_on(result))],
    }
    if groups := rankable_groups(test):
        report["ranking"] = {"groups": len(groups), "top": top}
    return Report({"recommendation": recommend(report), **report})


def _row(result: SystemResult, test: Sequence[Pair], truth: Truth, rates: Rates, top: int) -> dict[str, Any]:
    matcher, scores, usage = result.matcher, result.scores, result.scores.usage
    metrics, intervals = measure(truth, scores)
    ranking, ranking_intervals = measure_ranking(test, scores, top)
    answered = int(scores.answered.sum())
    return {
        "name": result.name,
        "kind": matcher.spec.kind,
        "spec": matcher.name,
        "is_reference": result.is_reference,
        "coverage": answered / len(test),
        "threshold": None if matcher.classes else matcher.threshold,
        "metrics": metrics | ranking,
        "intervals": intervals | ranking_intervals,
        "standing": "unranked",
        "against_best": None,
        "pairs_per_second": answered / usage.seconds if usage.seconds and answered else None,
        "latency_seconds": result.latency,
        "input_tokens": round(usage.input_tokens),
        "output_tokens": round(usage.output_tokens),
        "cost": cost_of(result, rates),
        "worst_pairs": [] if matcher.capabilities.constant else _worst_pairs(result, test, truth),
        "precision_recall": _curve(result, truth),
    }


def _test_against_best(
    rows: list[dict[str, Any]], results: Sequence[SystemResult], truth: Truth, metric: DecisionMetric
) -> None:
    """A matcher that skipped many pairs is tested on the rest, but cannot lead."""
    measured = [i for i, row in enumerate(rows) if row["coverage"] and not row["is_reference"]]
    ranked = [i for i in measured if rows[i]["coverage"] >= LEAST_COVERAGE]
    best = max(ranked, key=lambda i: rows[i]["metrics"][metric])
    rows[best]["standing"] = "best"
    others = (i for i in measured if i != best)
    tests = {
        i: test
        for i in others
        if (test := paired_test(truth, results[i].scores, results[best].scores, metric))
    }
    for (i, test), p_value in zip(
        tests.items(), holm([test.p_value for test in tests.values()]), strict=True
    ):
        rows[i]["against_best"] = {
            "difference": test.difference,
            "p_value": p_value,
            "common_pairs": test.pairs,
        }
        if i in ranked:
            rows[i]["standing"] = "behind" if p_value < SIGNIFICANCE and test.difference < 0 else "tied"


def _worst_pairs(result: SystemResult, test: Sequence[Pair], truth: Truth) -> list[dict[str, Any]]:
    scores = result.scores
    if truth.binary or scores.probabilities is None:
        confidence = np.abs(scores.scores - result.matcher.threshold)
    else:
        confidence = scores.probabilities.max(axis=1)
    wrong = np.flatnonzero(scores.answered & (truth.numbered(scores) != truth.gold))
    return [
        {
            "text_a": shortened(test[index].text_a),
            "text_b": shortened(test[index].text_b),
            "label": test[index].hard_label,
            "predicted": scores.predicted[index],
            "score": float(scores.scores[index]),
        }
        for index in wrong[np.argsort(-confidence[wrong], kind="stable")][:_WORST_PAIRS]
    ]


def shortened(text: str) -> str:
    return text if len(text) <= _SHOWN_CHARACTERS else f"{text[:_SHOWN_CHARACTERS]}…"


def _curve(result: SystemResult, truth: Truth) -> list[list[float]]:
    """Recall and precision as the threshold falls. Bare yes-or-no answers give no curve."""
    kept, values = result.scores.answered, result.scores.scores
    is_match = truth.gold[kept] == truth.classes.index(1 if truth.binary else result.scores.classes[0])
    if not (is_graded(values) and is_match.any()) or len(np.unique(values[kept])) < 2:
        return []
    _, matches, others = tally_by_score(is_match, values[kept], np.ones((1, len(is_match))))
    found = matches[0].cumsum()
    points = np.stack([found / found[-1], found / (found + others[0].cumsum())], axis=1)
    return points[np.unique(np.linspace(0, len(points) - 1, _CURVE_POINTS).astype(int))].round(4).tolist()


def _notes_on(result: SystemResult) -> list[str]:
    matcher, scores = result.matcher, result.scores
    own = matcher.notes(scores) if isinstance(matcher, ReportsNotes) else []
    notes = [f"{result.name}: {note}" for note in own]
    if failed := [error for error in scores.errors if error]:
        notes.append(
            f"{result.name} gave no answer for {len(failed):,} of {len(scores):,} pairs, and is measured on "
            f"the rest. The first cause: {shortened(failed[0])}"
        )
    if not (matcher.calibrated or matcher.classes) and is_graded(scores.scores):
        notes.append(
            f"{result.name} uses the default threshold of {matcher.threshold:g}. Give --dev to choose one."
        )
    return notes
