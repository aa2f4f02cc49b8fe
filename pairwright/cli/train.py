from typing import Annotated

from typer import Argument, Option

from pairwright.cli import options
from pairwright.cli.spending import run_or_estimate


def train(
    spec: options.Spec,
    pairs: Annotated[
        str, Argument(metavar="PAIRS", help="A file of labelled pairs; for loss=simcse, of texts.")
    ],
    output: options.MaybeFolder = None,
    dev: options.Dev = None,
    pool: Annotated[
        str | None, Option(metavar="FILE", help="Unlabelled pairs, on which auto teaches a faster kind.")
    ] = None,
    budget: options.Budget = None,
    dry_run: options.DryRun = False,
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
    """Fit a matcher to labelled pairs, and save it."""
    from pairwright import api

    columns = options.columns(text_a, text_b, label, group, encoding, header, id, fields, tables, scale)
    run_or_estimate(
        dry_run, api.train, spec, pairs, output=output, dev=dev, pool=pool, budget=budget, columns=columns
    )
