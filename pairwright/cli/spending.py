"""Running a command that can spend, or printing its estimate."""

import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from pairwright.core.errors import InputError

if TYPE_CHECKING:
    from pairwright.api import Estimate

Result = TypeVar("Result")


def run_or_estimate(dry_run: bool, command: Callable[..., Result], *args: Any, **kwargs: Any) -> Result:
    """A dry run prints the estimate and exits. It needs no -o, but checks one that is given."""
    from typer import Exit

    from pairwright import api

    lacks_output = kwargs.get("output", "") is None
    if not dry_run:
        if lacks_output:
            raise InputError("Name the output with -o.")
        return command(*args, **kwargs)
    with tempfile.TemporaryDirectory() as unused:
        if lacks_output:
            kwargs["output"] = Path(unused, "output.jsonl")
        _print_estimate(api.dry_run(command, *args, **kwargs), kwargs.get("budget"))
    raise Exit


def _print_estimate(estimate: "Estimate", budget: float | None) -> None:
    from pairwright.core.usage import duration, money

    print(f"calls          {estimate.calls:,} ({estimate.reused:,} answers are bought already, or repeat)")
    print(f"input tokens   {estimate.input_tokens:,}")
    print(f"output tokens  {estimate.output_tokens:,}")
    print(f"cost           {money(estimate.cost, estimate.currency)}")
    if estimate.seconds:
        print(f"time           {duration(estimate.seconds)}")
    print(estimate.basis)
    if estimate.cost is None:
        print("To price it, give every model price_in= and price_out= (per million tokens) in one currency.")
    elif budget is not None and estimate.cost > budget:
        print(f"The budget covers about {budget / estimate.cost:.0%} of this.")
