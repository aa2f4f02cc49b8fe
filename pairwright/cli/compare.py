from typing import Annotated

from typer import Argument, Option

from pairwright.cli import options
from pairwright.cli.verdict import print_verdict


def compare(
    test: Annotated[str, Argument(metavar="TEST", help="A file of labelled pairs.")],
    specs: Annotated[list[str], Argument(metavar="SPEC...", help="Specs or saved folders.")],
    output: options.Folder,
    dev: options.Dev = None,
    train: Annotated[
        str | None, Option(metavar="FILE", help="Labelled pairs to fit the specs to first.")
    ] = None,
    budget: options.Budget = None,
    metric: options.Metric = None,
    top: Annotated[int, Option(metavar="K", help="Where pairs have groups: the k of NDCG and recall.")] = 10,
    currency: options.Currency = None,
    hour_price: options.HourPrice = None,
    text_a: options.TextA = None,
    text_b: options.TextB = None,
    label: options.Label = None,
    group: options.Group = None,
    encoding: options.Encoding = None,
) -> None:
    """Report on the accuracy, speed and cost of several matchers."""
    from pairwright import api

    report = api.compare(
        test,
        specs,
        output=output,
        dev=dev,
        train=train,
        budget=budget,
        metric=metric,
        top=top,
        currency=currency,
        hour_price=hour_price,
        columns=options.columns(text_a, text_b, label, group, encoding),
    )
    print_verdict(report, output)
