"""What tuning found: the held-out figures, and what each variant fixed and broke."""

import math
from typing import Any

import numpy as np

from pairwright.core.metrics.classification import DecisionMetric
from pairwright.core.usage import spending
from pairwright.eval.comparison import SIGNIFICANCE, headline_metric, shortened
from pairwright.eval.pages import Report
from pairwright.eval.prompt_search.search import TuningResult
from pairwright.eval.prompt_search.successive_halving import PromptCandidate
from pairwright.eval.recommendation import METRIC_NAMES
from pairwright.eval.statistics import Truth, measure, paired_test

FORMAT_VERSION = 1

_SHOWN_PAIRS = 5
_TITLES = {
    "untuned": "The prompt as given",
    "calibrated": "The same, calibrated",
    "tuned": "The tuned prompt",
}


def tuning_report(result: TuningResult, metric: DecisionMetric | None) -> Report:
    truth = Truth.of(result.held_out, result.best.matcher.classes)
    metric = metric or headline_metric(truth)
    held_out = {}
    for role, scores in result.on_held_out.items():
        metrics, intervals = measure(truth, scores)
        coverage = float(scores.answered.mean())
        held_out[role] = {
            "title": _TITLES[role],
            "coverage": coverage,
            "metrics": metrics,
            "intervals": intervals,
        }
    test = paired_test(truth, result.on_held_out["tuned"], result.on_held_out["calibrated"], metric)
    skipped = sum(len(result.tuning) - candidate.seen for candidate in result.candidates)
    report = {
        "format_version": FORMAT_VERSION,
        "best": result.best.name,
        "metric": metric,
        "metric_name": METRIC_NAMES[metric],
        "dev": result.dev_name,
        "pairs": {
            "tuning": len(result.tuning),
            "held_out": len(result.held_out),
            "examples": result.examples,
        },
        "held_out": held_out,
        "p_value": test and test.p_value,
        "calls_saved": math.floor(skipped * result.calls_per_pair),
        "calls_in_full": math.ceil(len(result.candidates) * len(result.tuning) * result.calls_per_pair),
        "spending": spending(result.usage),
        "variants": [_variant(candidate, result) for candidate in result.candidates],
    }
    return Report({"sentence": _sentence(report, result.best is result.candidates[0]), **report})


def _variant(candidate: PromptCandidate, result: TuningResult) -> dict[str, Any]:
    pairs, scores = result.tuning[: candidate.seen], candidate.scores

    def right(predicted: list[Any]) -> Any:
        return np.array([label == pair.hard_label for label, pair in zip(predicted, pairs, strict=False)])

    def shown(chosen: Any) -> list[dict[str, Any]]:
        some = [pairs[index] for index in np.flatnonzero(chosen)[:_SHOWN_PAIRS]]
        return [
            {"text_a": shortened(p.text_a), "text_b": shortened(p.text_b), "label": p.hard_label}
            for p in some
        ]

    now, before = right(scores.predicted), right(result.candidates[0].scores.predicted)
    return {
        "name": candidate.name,
        "pairs": len(pairs),
        "dropped": len(pairs) < len(result.tuning),
        "accuracy": float(now.mean()),
        "loss": float(candidate.losses(pairs).mean()),
        "input_tokens_per_pair": scores.usage.input_tokens / len(pairs),
        "fixed": int((now & ~before).sum()),
        "broke": int((before & ~now).sum()),
        "fixed_pairs": shown(now & ~before),
        "broken_pairs": shown(before & ~now),
    }


def _sentence(report: dict[str, Any], unchanged: bool) -> str:
    def figure(role: str) -> str:
        value = report["held_out"][role]["metrics"][report["metric"]]
        return "no answer" if value is None else f"{value:.3f}"

    where = f"{report['metric_name']} on {report['pairs']['held_out']:,} held-out pairs"
    if unchanged:
        return (
            f"No variant beat the prompt as given. Its {where} is {figure('untuned')}, and "
            f"{figure('tuned')} once calibrated."
        )
    clear = report["p_value"] is None or report["p_value"] < SIGNIFICANCE
    return (
        f"The best variant is “{report['best']}”. Its {where} is {figure('tuned')}, against "
        f"{figure('untuned')} "
        f"for the prompt as given, and {figure('calibrated')} for that prompt calibrated."
    ) + ("" if clear else " These pairs cannot tell it apart from the last.")
