"""What tuning found: the held-out figures, and what each variant fixed and broke."""

import math
from pathlib import Path
from typing import Any

import numpy as np

from pairwright.core.messages import message, say, translate
from pairwright.core.metrics import DecisionMetric
from pairwright.core.text import Language
from pairwright.core.usage import spending
from pairwright.eval.comparison import headline_metric
from pairwright.eval.pages import PAGES, Report, write_pages
from pairwright.eval.statistics import SIGNIFICANCE, measure, paired_test
from pairwright.eval.terms import language_for, shortened, title
from pairwright.eval.truth import Truth, failures_as_wrong
from pairwright.prompt_search.candidate import PromptCandidate, are_right
from pairwright.prompt_search.rewriting import Rewrite
from pairwright.prompt_search.search import TuningResult
from pairwright.prompt_search.trial_report import public_spec
from pairwright.prompt_search.wording import changed_lines
from pairwright.storage.migrations import VERSIONS

_SHOWN_PAIRS = 5


def tuning_report(result: TuningResult, chosen: DecisionMetric | None, language: Language | None) -> Report:
    truth = Truth.of(result.held_out, result.best.matcher.classes)
    metric = chosen or headline_metric(truth)
    judged = {role: failures_as_wrong(scores, truth) for role, scores in result.on_held_out.items()}
    held_out = {}
    for role, scores in result.on_held_out.items():
        metrics, intervals = measure(truth, judged[role])
        coverage = float(scores.answered.mean())
        held_out[role] = {
            "title": say(f"tuning.{role}", "en"),
            "coverage": coverage,
            "metrics": metrics,
            "intervals": intervals,
        }
    test = paired_test(truth, judged["tuned"], judged["calibrated"], metric)
    skipped = sum(len(result.tuning) - candidate.seen for candidate in result.candidates)
    report = {
        "format_version": VERSIONS["report.json"],
        "language": language or language_for(result.held_out),
        "best": result.best.name,
        "metric": metric,
        "metric_name": say(f"metrics.{metric}", "en"),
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
    if result.critic:
        report |= {
            "critic": public_spec(result.critic.llm.name),
            "rewrites": list(map(_rewrite, result.rewrites)),
        }
    return Report({"sentence": _sentence(report, result.best is result.candidates[0]), **report})


def _rewrite(rewrite: Rewrite) -> dict[str, Any]:
    """Its effect is against the wording that it came from."""
    return {
        "name": rewrite.candidate.name,
        "parent": rewrite.parent,
        "instructions": rewrite.text,
        "changes": changed_lines(rewrite.parent_text, rewrite.text),
        "pairs": rewrite.pairs,
        "fixed": rewrite.fixed,
        "broken": rewrite.broken,
    }


def _variant(candidate: PromptCandidate, result: TuningResult) -> dict[str, Any]:
    pairs, scores = result.tuning[: candidate.seen], candidate.scores

    def shown(chosen: Any) -> list[dict[str, Any]]:
        some = [pairs[index] for index in np.flatnonzero(chosen)[:_SHOWN_PAIRS]]
        return [
            {"text_a": shortened(p.text_a), "text_b": shortened(p.text_b), "label": p.hard_label}
            for p in some
        ]

    now, before = are_right(scores, pairs), are_right(result.candidates[0].scores, pairs)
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
        return message("common.no_answer") if value is None else f"{value:.3f}"

    clear = report["p_value"] is None or report["p_value"] < SIGNIFICANCE
    said = message(
        "tuning.unchanged" if unchanged else "tuning.changed",
        best=report["best"],
        metric=message(f"metrics.{report['metric']}"),
        pairs=report["pairs"]["held_out"],
        doubt="" if clear else message("tuning.doubt"),
        **{role: figure(role) for role in report["held_out"]},
    )
    if "rewritten" in report["held_out"]:
        said = message("tuning.not_kept", verdict=said, rewritten=figure("rewritten"))
    has_failures = any(0 < row["coverage"] < 1 for row in report["held_out"].values())
    return translate(
        message("advice.with_failures", advice=said) if has_failures else said, report["language"]
    )


def write_tuning_report(folder: Path, report: Report) -> None:
    shown = dict.fromkeys([report["metric"], "accuracy", "f1", "auc"])
    columns = {name: title(message(f"metrics.{name}"), report["language"]) for name in shown}
    write_pages([folder / name for name in PAGES], "tuning", report, columns=columns)
