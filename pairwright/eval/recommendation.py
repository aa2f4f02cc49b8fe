"""The sentence that opens the report."""

from collections.abc import Mapping, Sequence
from typing import Any

from pairwright.core.usage import money

METRIC_NAMES = {"accuracy": "accuracy", "f1": "F1", "macro_f1": "macro F1", "weighted_f1": "weighted F1"}

Row = Mapping[str, Any]


def metric_name(report: Row) -> str:
    """Without gold labels, nothing may be called accuracy."""
    name = METRIC_NAMES[report["metric"]]
    if report["measure"] == "accuracy":
        return name
    return "agreement with the teacher" + ("" if name == "accuracy" else f" ({name})")


def recommend(report: Row) -> dict[str, Any]:
    """The cheapest of the matchers that cannot be told from the best."""
    metric, name, count = report["metric"], metric_name(report), report["test"]["pairs"]
    ranked = [row for row in report["matchers"] if row["standing"] != "unranked"]
    ranked.sort(key=lambda row: (row["standing"] != "best", -row["metrics"][metric]))
    leaders = [row for row in ranked if row["standing"] != "behind"]

    def quality(row: Row) -> str:
        return f"{row['metrics'][metric]:.3f}"

    def price(row: Row) -> str:
        cost = row["cost"]["per_1000_pairs"]
        return "an unknown cost" if cost is None else f"{money(cost, report['currency'])} per 1,000 pairs"

    priced = [row for row in leaders if row["cost"]["per_1000_pairs"] is not None]
    choice = min(priced, key=lambda row: row["cost"]["per_1000_pairs"], default=leaders[0])
    if any(row["kind"] == "majority" for row in leaders):
        sentence = (
            f"Choose nothing yet: on these {count:,} pairs, no matcher's {name} can be told apart from "
            "that of always giving the commonest answer."
        )
        return {"sentence": sentence, "matcher": None, "leaders": [row["name"] for row in leaders]}
    if len(leaders) == 1:
        sentence = (
            f"Use {choice['name']}: its {name} of {quality(choice)} is clearly the best, at {price(choice)}."
        )
    else:
        why = "the cheapest" if len(priced) == len(leaders) else "the cheapest with a known price"
        listed = _listed([f"{row['name']} at {quality(row)}" for row in leaders])
        sentence = (
            f"Use {choice['name']}, at {price(choice)}, as {why if priced else 'narrowly the best'} among "
            f"the leaders, which cannot be told apart in {name} on these {count:,} pairs: {listed}."
        )
    return {"sentence": sentence, "matcher": choice["name"], "leaders": [row["name"] for row in leaders]}


def _listed(names: Sequence[str]) -> str:
    return f"{', '.join(names[:-1])} and {names[-1]}"
