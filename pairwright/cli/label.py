from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from pairwright.cli import options
from pairwright.core.errors import InputError

if TYPE_CHECKING:
    from pairwright.api import Estimate


def label(
    spec: options.Spec,
    pairs: Annotated[str, Argument(metavar="PAIRS", help="A file of pairs.")],
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE", help="Its extension picks the format.")
    ] = None,
    budget: options.Budget = None,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Estimate calls, money and time; send nothing.")
    ] = False,
    ray: Annotated[str | None, Option(metavar="ADDRESS", help="Run on a Ray cluster, or on 'local'.")] = None,
    text_a: options.TextA = None,
    text_b: options.TextB = None,
    label: options.Label = None,
    group: options.Group = None,
    encoding: options.Encoding = None,
) -> None:
    """Add score, predicted and error to every row of a file."""
    from pairwright import api

    columns = options.columns(text_a, text_b, label, group, encoding)
    if dry_run:
        _print_estimate(api.estimate(spec, pairs, budget=budget, columns=columns), budget)
    elif output is None:
        raise InputError("Name the file to write with -o.")
    else:
        api.label(spec, pairs, output=output, budget=budget, ray=ray, columns=columns)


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
        print("To price it, add price_in= and price_out= (per million tokens) to the spec.")
    elif budget is not None and estimate.cost > budget:
        print(f"The budget covers about {budget / estimate.cost:.0%} of this.")
