"""What each matcher costs, in one currency: for every 1,000 pairs, once, and when the two balance."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from pairwright.core.errors import InputError, suggest
from pairwright.core.usage import Usage
from pairwright.eval.systems import SystemResult
from pairwright.llm_match.billing.prices import price_table

DOLLARS_AN_HOUR = 0.10


@dataclass(frozen=True)
class Rates:
    currency: str
    hour_price: float
    per_dollar: Mapping[str, float]

    @classmethod
    def settle(
        cls, currency: str | None, hour_price: float | None, billed_in: Sequence[str | None] = ()
    ) -> "Rates":
        """The report speaks the currency of its first bill, unless one is named."""
        per_dollar = price_table().per_dollar
        chosen = (currency or next((each for each in billed_in if each in per_dollar), None) or "USD").upper()
        if chosen not in per_dollar:
            raise InputError(
                f"--currency: prices.toml has no rate for {chosen}. {suggest(chosen, per_dollar)}"
            )
        if hour_price is not None and not (math.isfinite(hour_price) and hour_price >= 0):
            raise InputError(f"--hour-price must be an amount of 0 or more, not {hour_price}.")
        return cls(
            chosen, DOLLARS_AN_HOUR * per_dollar[chosen] if hour_price is None else hour_price, per_dollar
        )

    def convert(self, amount: float | None, currency: str | None) -> float | None:
        if not amount:
            return amount
        rate = self.per_dollar.get(currency or "")
        return amount * self.per_dollar[self.currency] / rate if rate else None

    def machine(self, seconds: float) -> float:
        return seconds * self.hour_price / 3600


def cost_per_1000(entry: SystemResult, rates: Rates) -> float | None:
    usage, answered = entry.matcher._billed(entry.scores.usage), int(entry.scores.answered.sum())
    bill = 0.0 if entry.matcher._runs_here else rates.convert(usage.cost, usage.currency)
    return (
        1000 * (bill + rates.machine(usage.machine_seconds)) / answered
        if bill is not None and answered
        else None
    )


def labels_bill(usage: Usage) -> dict[str, Any]:
    """What labels cost, as a matcher's `trained_on` keeps it."""
    return {
        "labels_cost": usage.cost,
        "labels_currency": usage.currency,
        "labels_machine_seconds": usage.machine_seconds,
    }


def labelling_cost(trained_on: Mapping[str, Any], rates: Rates) -> float | None:
    bill = rates.convert(trained_on.get("labels_cost", 0.0), trained_on.get("labels_currency"))
    return None if bill is None else bill + rates.machine(trained_on.get("labels_machine_seconds", 0.0))


def cost_of(entry: SystemResult, rates: Rates) -> dict[str, Any]:
    trained_on = entry.matcher.trained_on
    labelling, training = labelling_cost(trained_on, rates), rates.machine(trained_on.get("seconds", 0.0))
    remote = "calls and machine time" if entry.scores.usage.machine_seconds else "calls"
    return {
        "per_1000_pairs": cost_per_1000(entry, rates),
        "one_off": None if labelling is None else labelling + training,
        "labelling": labelling,
        "training": training,
        "paid_for": "machine time" if entry.matcher._runs_here else remote,
    }


def break_even(student: SystemResult, entries: Sequence[SystemResult], rates: Rates) -> dict[str, Any] | None:
    """After how many pairs a distilled student has cost less than asking its teacher about them all."""
    trained_on = student.matcher.trained_on
    if "teacher" not in trained_on:
        return None
    cost = cost_of(student, rates)
    teacher = next((entry for entry in entries if entry.matcher.name == trained_on["teacher"]), None)
    theirs = cost_per_1000(teacher, rates) if teacher else None
    if theirs is None and cost["labelling"] is not None:
        theirs = 1000 * cost["labelling"] / trained_on["labels"]
    ours, one_off = cost["per_1000_pairs"], cost["one_off"]
    known = theirs is not None and ours is not None and one_off is not None
    return {
        "student": student.name,
        "teacher": teacher.name if teacher else trained_on["teacher"],
        "labels": trained_on["labels"],
        "one_off": one_off,
        "student_per_1000_pairs": ours,
        "teacher_per_1000_pairs": theirs,
        "known": known,
        "pairs": math.ceil(1000 * one_off / (theirs - ours)) if known and theirs > ours else None,
    }
