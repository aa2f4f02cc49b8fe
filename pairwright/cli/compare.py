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
    margin: Annotated[
        float, Option(metavar="X", help="How far behind the best a cheaper matcher may be.")
    ] = 0.02,
    volume: Annotated[int, Option(metavar="N", help="The number of pairs to give costs for.")] = 1_000_000,
    seeds: Annotated[
        int, Option(metavar="N", help="Train with this many seeds, and report the mean and spread.")
    ] = 1,
    by: Annotated[
        str | None, Option(metavar="COLUMN", help="Also give the figures for each value of this column.")
    ] = None,
    language: options.Language = None,
    currency: options.Currency = None,
    hour_price: options.HourPrice = None,
    text_a: options.TextA = None,
    text_b: options.TextB = None,
    label: options.Label = None,
    scale: options.Scale = None,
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
        margin=margin,
        volume=volume,
        seeds=seeds,
        by=by,
        language=language,
        currency=currency,
        hour_price=hour_price,
        columns=options.columns(text_a, text_b, label, group, encoding, header, id, fields, tables, scale),
    )
    assert output
    print_verdict(report, output)
