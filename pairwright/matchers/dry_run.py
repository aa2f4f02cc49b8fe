"""A dry run: a command goes as far as its first paid call, and ends there with an estimate."""

import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

from pairwright.core.run import DryRunError, Run, running_dry
from pairwright.core.usage import Estimate, money
from pairwright.matchers.base import Matcher
from pairwright.matchers.scoring import estimate_of

Workload = Iterable[tuple[Matcher, Iterable[Any]]]
"""Each matcher, with the pairs that it would score, or an LLM with its requests for text."""


class _Estimated(Exception):
    def __init__(self, estimate: Estimate) -> None:
        self.estimate = estimate


def estimate_command(command: Callable[[], object]) -> Estimate:
    """`command` ends with `end_dry_run`. If it tries to send or write first, that raises `DryRunError`."""
    try:
        with running_dry():
            command()
    except _Estimated as ending:
        return ending.estimate
    raise DryRunError("The command has not ended its dry run.")


def end_dry_run(run: Run, workload: Callable[[], Workload], note: str = "") -> None:
    """Does nothing in a real run. `note` says how the real bill may differ."""
    if run.dry:
        raise _Estimated(estimate_workload(workload(), run, note))


def estimate_workload(workload: Workload, run: Run, note: str = "") -> Estimate:
    estimates = [(matcher.name, estimate_of(matcher, pairs, run)) for matcher, pairs in workload]
    paid = [(name, each) for name, each in estimates if each.calls or each.reused]
    if not paid:
        return Estimate(basis="It makes no paid calls.")
    total = _total(paid)
    return replace(total, basis=f"{total.basis} {note}".strip())


def _total(named: list[tuple[str, Estimate]]) -> Estimate:
    estimates = [each for _, each in named]
    currencies = {each.currency for each in estimates if each.cost}
    known = len(currencies) < 2 and all(each.cost is not None for each in estimates)
    lines, last_of = [], dict(named)
    if len(last_of) > 1:
        for name, last in last_of.items():
            own = _total([(other, each) for other, each in named if other == name])
            lines.append(f"{name}: {own.calls:,} calls, {money(own.cost, last.currency)}.")
    sentences = dict.fromkeys(part for each in estimates for part in re.split(r"(?<=\.) ", each.basis))
    return Estimate(
        calls=sum(each.calls for each in estimates),
        reused=sum(each.reused for each in estimates),
        input_tokens=sum(each.input_tokens for each in estimates),
        output_tokens=sum(each.output_tokens for each in estimates),
        cost=sum(each.cost or 0.0 for each in estimates) if known else None,
        currency=next(iter(currencies), estimates[0].currency),
        seconds=sum(each.seconds or 0 for each in estimates) or None,
        basis="\n".join([*lines, " ".join(sentences)]),
    )
