"""The comparison, put into words, tables and plots."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from pairwright.core.messages import message, say
from pairwright.core.metrics import metric_names
from pairwright.core.text import Language
from pairwright.eval import advice
from pairwright.eval.costs import LEAST_DOLLARS_SAVED, LEAST_SHARE_SAVED
from pairwright.eval.index_wording import IndexWords, UpdateWords
from pairwright.eval.mistakes import disagreements, further_mistakes
from pairwright.eval.pages import REPORT_FILES, Report, write_pages
from pairwright.eval.provenance import predictions_file
from pairwright.eval.recommendation import LEAST_SHARE_ASKED
from pairwright.eval.resampling import RESAMPLES
from pairwright.eval.statistics import SIGNIFICANCE
from pairwright.eval.terms import amount, answer, currency_name, metric_name, title, volume_name


def write_report(folder: Path, report: Report) -> None:
    """`report.json`, `report.md`, `report.html` and `predictions.parquet`."""
    from pairwright.eval import plots

    rows, details, graded = report["matchers"], report.details, report["metric"] == "spearman"
    language, binary = report["language"], list(report["test"]["classes"]) == ["0", "1"]
    ranking = _ranking_columns(report["ranking"]["top"]) if "ranking" in report else {}
    measured = [name for name in rows[0]["metrics"] if name not in ranking]
    renamed = {} if report["measure"] == "accuracy" else {"accuracy": "agreement"}
    differing = disagreements(details) if not graded else None
    write_pages(
        [folder / name for name in REPORT_FILES],
        "comparison",
        report,
        predictions=predictions_file(details),
        headline=title(metric_name(report), language),
        metric_name=metric_name(report),
        graded=graded,
        binary=binary,
        confusion_of=lambda row: _confusion(
            row, [0, 1] if binary else list(report["test"]["classes"]), language
        ),
        priced_for={"volume": volume_name(report["volume"]), "currency": currency_name(report["currency"])},
        columns={name: title(message(f"metrics.{renamed.get(name, name)}"), language) for name in measured},
        ranking_columns=ranking,
        index_words=IndexWords(report.get("index", {})),
        update_words=UpdateWords(report.get("update", {})),
        cards=advice.cards(report),
        constant=advice.constant_name(report),
        summary=_summary(report),
        method=_method(report),
        further=further_mistakes(details, by_rank=graded),
        differing=differing and differing | {"opening": _opening(report, differing["matchers"])},
        colours=[plots.colour_of(number, row) for number, row in enumerate(rows)],
        cost_plot=plots.quality_against_cost(report),
        curves_plot=None if graded else plots.precision_recall(report),
        paybacks=[
            (_payback(line, report), line["pairs"] and plots.payback(line, report, number))
            for number, line in enumerate(report["break_even"])
        ],
        rounds_plot=plots.learning_curve(report) if "learning_curve" in report else None,
    )
    report.details = None  # They hold every model, and the caller may keep the report or pickle it.


def _ranking_columns(top: int) -> dict[str, str]:
    return dict(zip(metric_names(top), ("MAP", "MRR", f"NDCG@{top}", f"Recall@{top}"), strict=True))


def _confusion(
    row: Mapping[str, Any], classes: Sequence[int | str], language: Language
) -> list[dict[str, Any]]:
    """For each label, `counts` has every answer with its count, and `given` those that it got, in words."""
    titles = [say("report.says", language, answer=answer(name)) for name in classes]
    if any(row["unanswered"]):
        titles.append(say("report.no_answer", language))
    lines = []
    for label, answered, unanswered in zip(classes, row["confusion"], row["unanswered"], strict=True):
        counts = list(zip(titles, [*answered, unanswered], strict=False))
        given = [f"{title}: {count:,}" for title, count in counts if count]
        lines.append({"label": label, "counts": counts, "given": given})
    return lines


def _opening(report: dict[str, Any], numbers: list[int]) -> list[int]:
    """The two matchers whose disagreements show first: those of the advice, where it names two."""
    named = [report["recommendation"][key] for key in ("matcher", "alternative")]
    return sorted(numbers, key=lambda number: report["matchers"][number]["name"] not in named)[:2]


def _summary(report: Report) -> list[str]:
    test = report["test"]
    counts, binary = test["classes"], list(test["classes"]) == ["0", "1"]
    balance = ", ".join(f"{count:,} {name}" for name, count in counts.items())
    if binary:
        balance = message(
            "report.graded" if test["graded"] else "report.matches", share=counts["1"] / test["pairs"]
        )
    lines: list[str] = [
        message("report.measured_on", pairs=test["pairs"], file=test["name"], balance=balance)
    ]
    if test["strata"]:
        lines.append(message("report.stratified", strata=test["strata"]))
        if binary:
            lines.append(message("report.weighted_matches", share=test["shares"]["1"]))
    if report["measure"] == "agreement":
        lines.append(message("report.no_gold"))
    return lines


def _payback(line: Mapping[str, Any], report: Report) -> str:
    names = {role: line[f"{role}_display_name"] for role in ("student", "teacher")}
    if not line["known"]:
        return message("report.payback_unknown", **names)
    currency, volume = report["currency"], report["volume"]
    ours, theirs = (amount(line[f"{role}_per_1000_pairs"] * volume / 1000, currency) for role in names)
    return message(
        "report.payback_never" if line["pairs"] is None else "report.payback",
        **names,
        ours=ours,
        theirs=theirs,
        volume=volume_name(volume),
        pairs=line["pairs"],
        labels=line["labels"],
        once=amount(line["one_off"], currency),
    )


def _method(report: Report) -> list[str]:
    test, currency = report["test"], report["currency"]
    units = message("method.groups", groups=test["groups"]) if test["groups"] else message("method.pairs")
    least = amount(LEAST_DOLLARS_SAVED * report["per_dollar"][currency], currency)
    rates = ", ".join(f"{rate:g} {name}" for name, rate in report["per_dollar"].items() if name != "USD")
    graded = report["metric"] == "spearman"
    lines = {
        "intervals": not test["strata"],
        "stratified": test["strata"],
        "seeds": any("seeds" in row for row in report["matchers"]),
        "graded": test["graded"],
        "failures": any(row["failed"] for row in report["matchers"]),
        "behind": True,
        "advice": True,
        "majority": any(row["kind"] == "majority" for row in report["matchers"]),
        "nothing_chosen": True,
        "prices": True,
    }
    values = {
        "resamples": RESAMPLES, "units": units, "significance": SIGNIFICANCE, "asked": LEAST_SHARE_ASKED,
        "test": message("method.t_test" if graded else "method.permutation_test"), "margin": report["margin"],
        "share": LEAST_SHARE_SAVED, "least": least, "volume": volume_name(report["volume"]), "rates": rates,
        "hour": amount(report["hour_price"], currency),
    }  # fmt: skip
    return [message(f"method.{key}", **values) for key, applies in lines.items() if applies]
