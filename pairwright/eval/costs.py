"""What each matcher costs, in one currency: for every 1,000 pairs, once, and when the two balance."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from pairwright.core.errors import InputError, suggest
from pairwright.core.scores import Scores
from pairwright.eval.systems import SystemResult
from pairwright.eval.truth import asked_count
from pairwright.matchers.base import Matcher
from pairwright.matchers.manifest import TrainingRecord
from pairwright.matchers.prices import price_table
from pairwright.matchers.scoring import billed
from pairwright.matchers.spec import parse_spec

DOLLARS_AN_HOUR = 0.10
LEAST_SHARE_SAVED = 0.1
LEAST_DOLLARS_SAVED = 1.0

_TIMING_NOISE = 0.5
"""The share by which the same work may take less time when it is timed again."""
_TIMING_JITTER = 0.05
"""Seconds by which even a short measurement may be off."""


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


def cost_per_1000(matcher: Matcher, scores: Scores, rates: Rates) -> float | None:
    usage = billed(matcher, scores.usage)
    bill = rates.convert(usage.cost, usage.currency) if matcher.capabilities.costs_money else 0.0
    if bill is None or not scores.answered.any():
        return None
    return 1000 * (bill + rates.machine(usage.machine_seconds)) / asked_count(scores)


def labelling_cost(record: TrainingRecord, rates: Rates) -> float | None:
    bill = rates.convert(record.labels_cost, record.labels_currency)
    return None if bill is None else bill + rates.machine(record.labels_machine_seconds)


def cost_at_volume(result: SystemResult, rates: Rates, volume: int) -> dict[str, Any]:
    """With `total` for that many pairs, the part of it that is machine time, and that part's noise."""
    cost, record = _cost_of(result, rates), result.matcher.training
    if cost["per_1000_pairs"] is None or cost["one_off"] is None:
        return cost | {"total": None, "machine": None, "noise": None}
    seconds = billed(result.matcher, result.scores.usage).machine_seconds
    times = volume / asked_count(result.scores)
    machine = rates.machine(seconds * times + record.seconds + record.labels_machine_seconds)
    return cost | {
        "total": cost["per_1000_pairs"] * volume / 1000 + cost["one_off"],
        "machine": machine,
        "noise": _TIMING_NOISE * machine + rates.machine(_TIMING_JITTER * times if seconds else 0),
    }


def saves_enough(row: Mapping[str, Any], instead_of: Mapping[str, Any], report: Mapping[str, Any]) -> bool:
    """Of two rows of a report. Machine times that are within their noise count as equal."""
    cheaper, dearer = row["cost"], instead_of["cost"]
    if dearer["total"] is None or cheaper["total"] is None:
        return False
    machine = dearer["machine"] - cheaper["machine"]
    is_noise = abs(machine) <= max(dearer["noise"], cheaper["noise"])
    saved, dollar = (
        dearer["total"] - cheaper["total"] - machine * is_noise,
        report["per_dollar"][report["currency"]],
    )
    return saved >= max(LEAST_SHARE_SAVED * dearer["total"], LEAST_DOLLARS_SAVED * dollar)


def _cost_of(result: SystemResult, rates: Rates) -> dict[str, Any]:
    record = result.matcher.training
    labelling, training = labelling_cost(record, rates), rates.machine(record.seconds)
    remote = "calls and machine time" if result.scores.usage.machine_seconds else "calls"
    return {
        "per_1000_pairs": cost_per_1000(result.matcher, result.scores, rates),
        "one_off": None if labelling is None else labelling + training,
        "labelling": labelling,
        "training": training,
        "paid_for": remote if result.matcher.capabilities.costs_money else "machine time",
    }


def break_even(student: SystemResult, results: Sequence[SystemResult], rates: Rates) -> dict[str, Any] | None:
    """After how many pairs a distilled student has cost less than asking its teacher about them all."""
    record = student.matcher.training
    if record.teacher is None:
        return None
    cost = _cost_of(student, rates)
    taught_by = parse_spec(record.teacher).unnamed
    teacher = next((each for each in results if parse_spec(each.matcher.name).unnamed == taught_by), None)
    theirs = cost_per_1000(teacher.matcher, teacher.scores, rates) if teacher else None
    if theirs is None and cost["labelling"] is not None:
        theirs = 1000 * cost["labelling"] / record.labels
    ours, one_off = cost["per_1000_pairs"], cost["one_off"]
    known = theirs is not None and ours is not None and one_off is not None
    return {
        "student": student.name,
        "teacher": teacher.name if teacher else record.teacher,
        "labels": record.labels,
        "one_off": one_off,
        "student_per_1000_pairs": ours,
        "teacher_per_1000_pairs": theirs,
        "known": known,
        "pairs": math.ceil(1000 * one_off / (theirs - ours)) if known and theirs > ours else None,
    }
