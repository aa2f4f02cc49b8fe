"""The report's first screen: the advice in a sentence, and two matchers in plain words."""

from collections.abc import Mapping
from typing import Any

from pairwright.core.messages import message
from pairwright.eval.costs import saves_enough
from pairwright.eval.terms import amount, answer, metric_name, volume_name

Row = Mapping[str, Any]


def sentence(advice: Row, report: Row) -> str:
    said, metric = _advice(advice, report), report["metric"]
    for row in report["matchers"] if advice["reason"] == "floor" else ():
        if row["standing"] == "unranked" and row["metrics"][metric] is not None and not row["is_reference"]:
            values = {"other": row["display_name"], "theirs": row["metrics"][metric], "asked": row["asked"]}
            said = message("advice.with_unranked", advice=said, **values)
    has_failures = any(row["failed"] and row["standing"] != "unranked" for row in report["matchers"])
    return message("advice.with_failures", advice=said) if has_failures else said


def _advice(advice: Row, report: Row) -> str:
    metric, rows = report["metric"], {row["name"]: row for row in report["matchers"]}
    choice, other, reason = rows.get(advice["matcher"]), rows.get(advice["alternative"]), advice["reason"]
    more = advice["more_pairs"]
    values = {
        "metric": metric_name(report),
        "pairs": report["test"]["pairs"],
        "margin": report["margin"],
        "volume": volume_name(report["volume"]),
        "more": message("advice.more_pairs", pairs=more) if more else "",
    }
    if other:
        values |= {
            "other": other["display_name"],
            "theirs": other["metrics"][metric],
            "asked": other["asked"],
        }
    if choice is None:
        values |= {"constant": constant_name(report), "floor": report["floor"]["metrics"][metric]}
        is_ahead = other and other["metrics"][metric] > values["floor"]
        return message(
            "advice.near_floor" if is_ahead else "advice.below_floor" if other else "advice.none", **values
        )
    total = choice["cost"]["total"]
    values |= {
        "name": choice["display_name"],
        "value": choice["metrics"][metric],
        "price": message("advice.unknown_price")
        if total is None
        else message("advice.price", amount=amount(total, report["currency"]), volume=values["volume"]),
    }
    if other and reason == "cheaper":
        values["saving"] = amount(other["cost"]["total"] - total, report["currency"])
    if other and reason == "level" and None in (total, other["cost"]["total"]):
        reason = "level_unpriced"
    if other and reason == "best_so_far" and not saves_enough(other, choice, report):
        reason = "maybe_beaten"
    return message(f"advice.{reason}", **values)


def constant_name(report: Row) -> str:
    said = report["floor"]["answer"]
    return message("advice.constant_score") if said is None else message("advice.always", answer=answer(said))


def cards(report: Row) -> list[dict[str, Any]]:
    """The choice and its alternative. Where there is no choice, the best so far and the floor."""
    advice, rows = report["recommendation"], {row["name"]: row for row in report["matchers"]}
    choice, other = rows.get(advice["matcher"]), rows.get(advice["alternative"])
    floor = {"display_name": constant_name(report), "is_reference": False, **report["floor"]}
    if choice:
        role = "for_now" if advice["reason"] in ("best_so_far", "unfinished") else "recommended"
        shown = [(role, choice), ("alternative", other) if other else ("floor", floor)]
    else:
        shown = [("best_matcher", other), ("floor", floor)] if other else []
    return [
        {
            "role": message(f"advice.{role}_title"),
            "chosen": row is choice,
            "name": row["display_name"],
            "lines": [*_quality(row, report), *_cost(row, report)],
        }
        for role, row in shown
    ]


def _quality(row: Row, report: Row) -> list[str]:
    metrics = row["metrics"]
    if row["is_reference"]:
        return [message("advice.is_reference")]
    failures = (
        [message("advice.fails", share=_of_100(row["failed"] / row["asked"]))] if row.get("failed") else []
    )
    if report["metric"] == "spearman":
        follows = message("advice.follows_grades", value=metrics["spearman"])
        return [follows, message("advice.spearman_means"), *failures]
    key = "advice.right" if report["measure"] == "accuracy" else "advice.agrees"
    lines: list[str] = [message(key, share=_of_100(metrics["accuracy"])), *failures]
    if list(report["test"]["classes"]) == ["0", "1"]:
        lines.append(message("advice.finds", share=_of_100(metrics["recall"])))
        if metrics["recall"]:
            precision = row.get("metrics_on_answered", metrics)["precision"]  # A failure claims no match.
            lines.append(message("advice.claims", share=_of_100(precision)))
    return lines


def _of_100(share: float) -> str:
    """100 means all, and 0 none."""
    return (
        f"{min(max(100 * share, 0.1), 99.9):.1f}"
        if 0 < share < 1 and not 0.01 < share < 0.99
        else f"{100 * share:.0f}"
    )


def _cost(row: Row, report: Row) -> list[str]:
    if "cost" not in row:
        return []
    cost, currency, volume = row["cost"], report["currency"], volume_name(report["volume"])
    if cost["per_1000_pairs"] is None:
        return [message("advice.cost_unknown")]
    if cost["total"] is None:
        running = amount(cost["per_1000_pairs"] * report["volume"] / 1000, currency)
        return [message("advice.cost_without_labels", volume=volume, amount=running)]
    key = "advice.cost_with_one_off" if cost["one_off"] >= 0.005 else "advice.cost"
    return [
        message(
            key, volume=volume, amount=amount(cost["total"], currency), once=amount(cost["one_off"], currency)
        )
    ]
