"""The comparison, put into words, tables and plots."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pairwright.core.metrics.ranking import metric_names
from pairwright.core.usage import money
from pairwright.eval.comparison import LEAST_COVERAGE, SIGNIFICANCE, Report
from pairwright.eval.pages import write_pages
from pairwright.eval.recommendation import metric_name
from pairwright.eval.statistics import RESAMPLES

_STANDINGS = {"best": "best", "tied": "level with the best", "behind": "behind", "unranked": "not ranked"}


def write_report(folder: Path, report: Report) -> None:
    from pairwright.eval import plots

    currency, name = report["currency"], metric_name(report)
    columns = {
        "accuracy": "Accuracy" if report["measure"] == "accuracy" else "Agreement",
        "precision": "Precision",
        "recall": "Recall",
        "f1": "F1",
        "weighted_f1": "Weighted F1",
        "macro_f1": "Macro F1",
        "auc": "AUC",
        "average_precision": "Average precision",
        "calibration_error": "Calibration error",
    }
    paybacks = [
        (_payback_sentence(line, currency), line["pairs"] and plots.payback(line, currency, number))
        for number, line in enumerate(report["break_even"])
    ]
    write_pages(
        folder,
        "comparison",
        report,
        headline=name[0].upper() + name[1:],
        columns=columns,
        ranked=report.get("ranking"),
        ranking_columns=_ranking_columns(report["ranking"]["top"]) if "ranking" in report else {},
        standings=_STANDINGS,
        summary=_summary(report),
        method=_method(report),
        colours=[plots.colour_of(index, row) for index, row in enumerate(report["matchers"])],
        cost_plot=plots.quality_against_cost(report),
        curves_plot=plots.precision_recall(report),
        paybacks=paybacks,
        curve=report.get("learning_curve"),
        rounds_plot=plots.learning_curve(report["learning_curve"], currency)
        if "learning_curve" in report
        else None,
    )


def _ranking_columns(top: int) -> dict[str, str]:
    return dict(zip(metric_names(top), ("MAP", "MRR", f"NDCG@{top}", f"Recall@{top}"), strict=True))


def _summary(report: Report) -> str:
    test = report["test"]
    counts = test["classes"]
    if list(counts) == ["0", "1"]:
        balance = f"{counts['1'] / test['pairs']:.0%} of them matches"
    else:
        balance = ", ".join(f"{count:,} {name}" for name, count in counts.items())
    summary = f"Measured on {test['pairs']:,} pairs from {test['name']} ({balance})."
    if report["measure"] == "agreement":
        summary += (
            " They have no gold labels, so every figure is agreement with the teacher, which shares the "
            "teacher's mistakes. Give --test a labelled file to learn how often each matcher is right."
        )
    return summary


def _payback_sentence(line: Mapping[str, Any], currency: str) -> str:
    student, teacher = line["student"], line["teacher"]
    if not line["known"]:
        return f"When {student} pays for its labels is unknown, because the price of {teacher} is."
    ours, theirs = (money(line[f"{role}_per_1000_pairs"], currency) for role in ("student", "teacher"))
    if line["pairs"] is None:
        return (
            f"{student} never pays for its labels: 1,000 pairs cost {ours} with it, and {theirs} with "
            f"{teacher}."
        )
    return (
        f"{student} pays for itself after {line['pairs']:,} pairs. Its {line['labels']:,} labels and "
        "its training "
        f"cost {money(line['one_off'], currency)}, once. After that, 1,000 pairs cost {ours} instead "
        f"of {theirs}."
    )


def _method(report: Report) -> list[str]:
    groups = report["test"]["groups"]
    unit = f"the {groups:,} groups" if groups else "the pairs"
    rates = ", ".join(f"{rate:g} {name}" for name, rate in report["per_dollar"].items() if name != "USD")
    return [
        f"Ranges are 95% intervals, from {RESAMPLES:,} bootstrap resamples of {unit}.",
        f"“Behind” means p < {SIGNIFICANCE} in a paired permutation test against the best, on the "
        "pairs that both answered, with Holm's correction. “Level” is no proof of equality: more test "
        "pairs may show a difference. "
        f"A matcher that answered under {LEAST_COVERAGE:.0%} of the pairs is not ranked.",
        (
            "This comparison chose no threshold or checkpoint on these pairs. The row “majority” always "
            "gives the commonest answer."
        ),
        f"An hour of this machine is assumed to cost {money(report['hour_price'], report['currency'])} "
        f"(--hour-price), and a dollar to be {rates}. An answer from the ledger counts with the money and "
        "time that it took when it was bought.",
    ]
