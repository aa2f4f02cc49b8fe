from typing import Annotated

from typer import Argument, Option

from pairwright.cli import options
from pairwright.cli.spending import run_or_estimate


def gaps(
    index: Annotated[str, Argument(metavar="INDEX", help="The folder that `index` wrote.")],
    log: Annotated[str, Argument(metavar="LOG", help="A file with one message in each row, or serve's log.")],
    output: options.MaybeFile = None,
    teacher: Annotated[
        str | None, Option(metavar="SPEC", help="Checks that a group has no answer, and drafts its question.")
    ] = None,
    budget: options.Budget = None,
    dry_run: options.DryRun = False,
    retry_failed: options.RetryFailed = False,
    text_a: options.FirstTexts = None,
    encoding: options.Encoding = None,
    header: options.Header = None,
) -> None:
    """Group the messages that an FAQ does not cover."""
    from pairwright import api

    run_or_estimate(
        dry_run,
        api.gaps,
        index,
        log,
        output=output,
        teacher=teacher,
        budget=budget,
        retry_failed=retry_failed,
        columns=api.Columns(text_a=text_a, encoding=encoding, header=header),
    )
