"""What a comparison rests on, in words."""

from collections.abc import Mapping
from typing import Any

from pairwright.core.messages import message
from pairwright.eval.costs import LEAST_DOLLARS_SAVED, LEAST_SHARE_SAVED
from pairwright.eval.recommendation import LEAST_SHARE_ASKED
from pairwright.eval.resampling import RESAMPLES
from pairwright.eval.statistics import SIGNIFICANCE
from pairwright.eval.wording.notes import recognised
from pairwright.eval.wording.terms import amount, volume_name

Row = Mapping[str, Any]


def summary(report: Row) -> list[str]:
    test = report["test"]
    counts, binary = test["classes"], list(test["classes"]) == ["0", "1"]
    balance = ", ".join(f"{count:,} {name}" for name, count in counts.items())
    if binary:
        balance = message(
            "report.graded" if test["graded"] else "report.matches", share=counts["1"] / test["pairs"]
        )
    lines: list[str] = [
        message("report.measured_on", pairs=test["pairs"], file=recognised(test["name"]), balance=balance)
    ]
    if test["strata"]:
        lines.append(message("report.stratified", strata=test["strata"]))
        if binary:
            lines.append(message("report.weighted_matches", share=test["shares"]["1"]))
    if report["measure"] == "agreement":
        lines.append(message("report.no_gold"))
    return lines


def payback(line: Row, report: Row) -> str:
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


def method(report: Row) -> list[str]:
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
