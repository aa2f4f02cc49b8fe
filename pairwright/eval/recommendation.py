"""Which matcher to use: ranking them by paired tests, and weighing that against their costs."""

import math
from collections.abc import Mapping, Sequence
from statistics import NormalDist
from typing import Any

import numpy as np

from pairwright.core.metrics import decision_metrics
from pairwright.core.scores import Scores
from pairwright.eval.costs import saves_enough
from pairwright.eval.statistics import SIGNIFICANCE, Headline, PairedTest, holm, paired_test
from pairwright.eval.truth import Truth

LEAST_SHARE_ASKED = 0.9

_POWER = NormalDist().inv_cdf(0.8)
# How many standard errors a true gap needs, in order to show four times in five.
_TO_TELL_APART = NormalDist().inv_cdf(1 - SIGNIFICANCE / 2) + _POWER
_TO_BOUND = NormalDist().inv_cdf(1 - SIGNIFICANCE) + _POWER

Row = Mapping[str, Any]


def rank(
    rows: list[dict[str, Any]], runs: Sequence[Sequence[Scores]], truth: Truth, metric: Headline
) -> dict[str, Any]:
    """Sets each row's `standing` and `against_best`, and returns the floor: the best constant answer.

    `runs` have their failures as wrong answers. A matcher that was never asked about many pairs is tested on
    the rest, but cannot lead.
    """
    measured = [
        i for i, row in enumerate(rows) if row["metrics"][metric] is not None and not row["is_reference"]
    ]
    ranked = [i for i in measured if min(run.answered.mean() for run in runs[i]) >= LEAST_SHARE_ASKED]
    ranked.sort(key=lambda i: -rows[i]["metrics"][metric])
    floor, constant = _floor(truth, metric)
    if not ranked:
        return floor
    best = ranked[0]
    rows[best]["standing"] = "best"
    tests = {
        i: test for i in measured if i != best and (test := paired_test(truth, runs[i], runs[best], metric))
    }
    for (i, test), p_value in zip(
        tests.items(), holm([each.p_value for each in tests.values()]), strict=True
    ):
        rows[i]["against_best"] = _against(test, p_value)
        if i in ranked:
            rows[i]["standing"] = "behind" if _is_behind(rows[i]) else "tied"
    if test := paired_test(truth, constant, runs[best], metric):
        others = [each.p_value for i, each in tests.items() if not rows[i]["is_constant"]]
        floor["against_best"] = _against(test, holm([*others, test.p_value])[-1])
    return floor


def _floor(truth: Truth, metric: Headline) -> tuple[dict[str, Any], Scores]:
    size, count = len(truth.classes), len(truth.gold)
    # The confusion matrix of each constant answer.
    each = decision_metrics(truth.shares[None, :, None] * np.eye(size)[:, None, :], binary=truth.binary)
    best = 0 if metric == "spearman" else int(each[metric].argmax())
    answer = truth.classes[best]
    metrics = {"spearman": 0.0} if metric == "spearman" else {key: float(each[key][best]) for key in each}
    scores = Scores(
        scores=np.zeros(count), errors=[None] * count, predicted=[answer] * count, classes=truth.classes
    )
    return {
        "answer": None if metric == "spearman" else answer,
        "metrics": metrics,
        "against_best": None,
    }, scores


def _against(test: PairedTest, p_value: float) -> dict[str, Any]:
    return {
        "difference": test.difference,
        "p_value": p_value,
        "common_pairs": test.pairs,
        "at_least": test.at_least,
        "at_most": test.at_most,
        "standard_error": test.standard_error,
    }


def _is_behind(row: Row) -> bool:
    test = row["against_best"]
    return bool(test and test["p_value"] < SIGNIFICANCE and test["difference"] < 0)


def recommend(report: Row) -> dict[str, Any]:
    """The best, unless another is shown to be within the margin of it and saves enough.

    `reason` is one of:
    - `best`: every other is behind.
    - `cheaper`: it is within the margin of the best.
    - `level`: others come close, and more pairs would not change the advice.
    - `best_so_far`: more pairs might.
    - `unfinished`: another was asked about too few pairs to be ranked, and may be better.
    - `floor`: no matcher is shown to beat a constant answer.
    """
    metric, margin = report["metric"], report["margin"]
    ranked = [row for row in report["matchers"] if row["standing"] != "unranked"]
    ranked.sort(key=lambda row: (row["standing"] != "best", -row["metrics"][metric]))
    leaders = [row for row in ranked if row["standing"] != "behind"]
    best, *others = [row for row in ranked if not row["is_constant"]] or [None]

    def advice(reason: str, choice: Row | None, other: Row | None, more: int | None = None) -> dict[str, Any]:
        return {
            "matcher": choice and choice["name"],
            "display_name": choice and choice["display_name"],
            "leaders": [row["name"] for row in leaders],
            "reason": reason,
            "alternative": other and other["name"],
            "more_pairs": more,
        }

    floor = report["floor"]
    if best is None or best["standing"] != "best" or not _is_behind(floor):
        is_ahead = best and best["metrics"][metric] > floor["metrics"][metric] and floor["against_best"]
        return advice("floor", None, best, _more_pairs(floor, None) if is_ahead else None)
    others = [
        row for row in others if row["against_best"] and row["metrics"][metric] > floor["metrics"][metric]
    ]
    choice = best
    for row in others:
        if row["against_best"]["at_least"] >= -margin and saves_enough(row, choice, report):
            choice = row
    for row in report["matchers"]:
        if row["standing"] == "unranked" and row["against_best"] and not _is_behind(row):
            return advice("unfinished", choice, row)
    if choice is not best:
        return advice("cheaper", choice, best)
    for row in others:
        test = row["against_best"]
        if saves_enough(row, best, report) and (row["standing"] == "tied" or test["difference"] > -margin):
            return advice("best_so_far", best, row, _more_pairs(row, test["difference"] + margin))
    tied = [row for row in others if row["standing"] == "tied"]
    for row in tied:
        if (test := row["against_best"])["at_most"] > margin:
            return advice("best_so_far", best, row, _more_pairs(row, margin - test["difference"]))
    reference = [row for row in report["matchers"] if row["is_reference"]]
    return advice("level" if tied else "best", best, next(iter([*tied, *reference, *others]), None))


def _more_pairs(row: Row, room: float | None) -> int | None:
    """About how many more would show the gap, or else that it stays within the margin, if it is as observed.

    `room` is the distance from the observed difference to the margin.
    """
    test = row["against_best"]
    error = max(abs(test["difference"]) / _TO_TELL_APART, (room or 0) / _TO_BOUND)
    if error < 1e-6:
        return None
    more = max(test["common_pairs"] * max((test["standard_error"] / error) ** 2 - 1, 0.25), 10)
    step = 10 ** max(math.floor(math.log10(more)) - 1, 1)
    return int(math.ceil(more / step) * step)
