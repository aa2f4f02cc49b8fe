"""What scoring used up."""

from dataclasses import dataclass

from pairwright.core.messages import message


@dataclass(frozen=True, slots=True, kw_only=True)
class Usage:
    """Records add together. An answer from the ledger counts as it did when it was bought."""

    calls: int = 0
    """Requests that were answered just now."""
    reused: int = 0
    """Answers that came from the ledger."""
    input_tokens: float = 0
    output_tokens: float = 0
    seconds: float = 0.0
    machine_seconds: float = 0.0
    """Where a matcher both computes and pays, as a cascade does: the part of `seconds` that it computed."""
    cost: float | None = 0.0
    """What these answers cost when they were bought; None where a price is unknown."""
    spent: float | None = 0.0
    """The part of `cost` that was spent just now."""
    currency: str | None = None

    def __add__(self, other: "Usage") -> "Usage":
        mixed = bool(self.currency and other.currency and self.currency != other.currency)

        def total(mine: float | None, theirs: float | None) -> float | None:
            return None if mine is None or theirs is None or (mixed and mine and theirs) else mine + theirs

        return Usage(
            calls=self.calls + other.calls,
            reused=self.reused + other.reused,
            input_tokens=self.input_tokens + other.input_tokens,
            output_tokens=self.output_tokens + other.output_tokens,
            seconds=self.seconds + other.seconds,
            machine_seconds=self.machine_seconds + other.machine_seconds,
            cost=total(self.cost, other.cost),
            spent=total(self.spent, other.spent),
            currency=self.currency if self.currency and (self.cost or not mixed) else other.currency,
        )


@dataclass(frozen=True, slots=True, kw_only=True)
class Estimate:
    """What scoring would newly use up."""

    calls: int = 0
    reused: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = 0.0
    currency: str | None = None
    seconds: float | None = None
    basis: str = ""
    """How the tokens and the time were worked out."""


def money(amount: float | None, currency: str | None) -> str:
    """An amount with three significant digits at least, so that a tiny cost never reads as zero."""
    if amount is None:
        return "unknown"
    decimals = 2
    while amount and abs(amount) < 10 ** (2 - decimals) and decimals < 9:
        decimals += 1
    return f"{amount:,.{decimals}f} {currency or ''}".strip()


def duration(seconds: float) -> str:
    for unit, size in (("days", 86_400), ("hours", 3_600), ("minutes", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:.{0 if size == 60 else 1}f} {unit}"
    return f"{max(seconds, 2):.0f} seconds"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def spending(usage: Usage) -> str:
    """A sentence on what was bought; empty where no model was asked."""
    if not (usage.calls or usage.reused):
        return ""
    values = {
        "calls": f"{usage.calls:,}", "s": "" if usage.calls == 1 else "s",
        "reused": f"{usage.reused:,}", "t": "" if usage.reused == 1 else "s",
    }  # fmt: skip
    if usage.spent is None:
        return message("notes.spending_unknown", **values)
    if not usage.spent:
        return message("notes.spending_nothing", **values)
    return message("notes.spending", price=money(usage.spent, usage.currency), **values)
