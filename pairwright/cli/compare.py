from typing import Annotated

from typer import Argument, Option

from pairwright.cli import options
from pairwright.cli.spending import run_or_estimate
from pairwright.cli.verdict import print_verdict


def compare(
    test: Annotated[str, Argument(metavar="TEST", help="A file of labelled pairs.")],
    specs: Annotated[list[str], Argument(metavar="SPEC...", help="Specs or saved folders.")],
    output: options.MaybeFolder = None,
    dev: options.Dev = None,
    train: Annotated[
        str | None, Option(metavar="FILE", help="Labelled pairs to fit the specs to first.")
    ] = None,
    budget: options.Budget = None,
    dry_run: options.DryRun = False,
    retry_failed: options.RetryFailed = False,
    metric: options.Metric = None,
    top: Annotated[int, Option(metavar="K", help="Where pairs have groups: the k of NDCG and recall.")] = 10,
    currency: options.Currency = None,
    hour_price: options.HourPrice = None,
    text_a: options.TextA = None,
    text_b: options.TextB = None,
    label: options.Label = None,
    group: options.Group = None,
    fields: options.Fields = None,
    tables: options.Tables = None,
    id: options.Id = None,
    encoding: options.Encoding = None,
    header: options.Header = None,
) -> None:
    """Report on the accuracy, speed and cost of several matchers."""
    from pairwright import api

    report = run_or_estimate(
        dry_run,
        api.compare,
        test,
        specs,
        output=output,
        dev=dev,
        train=train,
        budget=budget,
        retry_failed=retry_failed,
        metric=metric,
        top=top,
        currency=currency,
        hour_price=hour_price,
        columns=options.columns(text_a, text_b, label, group, encoding, header, id, fields, tables),
    )
    assert output
    print_verdict(report, output)
