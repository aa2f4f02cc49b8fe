from typing import Annotated

from typer import Argument, Option

from pairwright.cli import options
from pairwright.cli.spending import run_or_estimate


def search(
    index: Annotated[str, Argument(metavar="INDEX", help="The folder that `index` wrote.")],
    queries: Annotated[str, Argument(metavar="QUERIES", help="A file with one query in each row.")],
    output: options.MaybeFile = None,
    top: Annotated[int, Option(metavar="K", help="Add this many hits to each row.")] = 1,
    budget: options.Budget = None,
    dry_run: options.DryRun = False,
    retry_failed: options.RetryFailed = False,
    text_a: options.FirstTexts = None,
    encoding: options.Encoding = None,
    header: options.Header = None,
) -> None:
    """Add each query's match in a catalogue."""
    from pairwright import api

    columns = api.Columns(text_a=text_a, encoding=encoding, header=header)
    run_or_estimate(
        dry_run,
        api.search,
        index,
        queries,
        output=output,
        top=top,
        budget=budget,
        retry_failed=retry_failed,
        columns=columns,
    )
