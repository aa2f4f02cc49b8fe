"""The comparison, put into words, tables and plots."""

from pathlib import Path
from typing import Any

from pairwright.core.messages import message
from pairwright.core.metrics.ranking import metric_names
from pairwright.eval.details.mistakes import disagreements, further_mistakes
from pairwright.eval.details.predictions import predictions_file
from pairwright.eval.pages import Report, write_pages
from pairwright.eval.wording import advice, method
from pairwright.eval.wording.index import IndexWords, UpdateWords
from pairwright.eval.wording.terms import currency_name, metric_name, title, volume_name


def write_report(folder: Path, report: Report) -> None:
    """`report.json`, `report.md`, `report.html` and `predictions.parquet`."""
    from pairwright.eval import plots

    rows, details, graded = report["matchers"], report.details, report["metric"] == "spearman"
    language, binary = report["language"], list(report["test"]["classes"]) == ["0", "1"]
    ranking = _ranking_columns(report["ranking"]["top"]) if "ranking" in report else {}
    measured = [name for name in rows[0]["metrics"] if name not in ranking]
    renamed = {} if report["measure"] == "accuracy" else {"accuracy": "agreement"}
    differing = disagreements(details) if details and not graded else None
    write_pages(
        folder,
        "comparison",
        report,
        predictions=predictions_file(details) if details else None,
        headline=title(metric_name(report), language),
        metric_name=metric_name(report),
        graded=graded,
        binary=binary,
        classes=[0, 1] if binary else list(report["test"]["classes"]),
        priced_for={"volume": volume_name(report["volume"]), "currency": currency_name(report["currency"])},
        columns={name: title(message(f"metrics.{renamed.get(name, name)}"), language) for name in measured},
        ranking_columns=ranking,
        index_words=IndexWords(report.get("index", {})),
        update_words=UpdateWords(report.get("update", {})),
        cards=advice.cards(report),
        constant=advice.constant_name(report),
        summary=method.summary(report),
        method=method.method(report),
        further=further_mistakes(details, by_rank=graded) if details else [[] for _ in rows],
        differing=differing and differing | {"opening": _opening(report, differing["matchers"])},
        colours=[plots.colour_of(number, row) for number, row in enumerate(rows)],
        cost_plot=plots.quality_against_cost(report),
        curves_plot=None if graded else plots.precision_recall(report),
        paybacks=[
            (method.payback(line, report), line["pairs"] and plots.payback(line, report, number))
            for number, line in enumerate(report["break_even"])
        ],
        curve=report.get("learning_curve"),
        rounds_plot=plots.learning_curve(report) if "learning_curve" in report else None,
    )
    report.details = None  # They hold every model, and the caller may keep the report or pickle it.


def _ranking_columns(top: int) -> dict[str, str]:
    return dict(zip(metric_names(top), ("MAP", "MRR", f"NDCG@{top}", f"Recall@{top}"), strict=True))


def _opening(report: dict[str, Any], numbers: list[int]) -> list[int]:
    """The two matchers whose disagreements show first: those of the advice, where it names two."""
    named = [report["recommendation"][key] for key in ("matcher", "alternative")]
    return sorted(numbers, key=lambda number: report["matchers"][number]["name"] not in named)[:2]
