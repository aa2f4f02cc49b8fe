from typing import Annotated

from typer import Argument

from pairwright.cli import options


def train(
    spec: options.Spec,
    pairs: Annotated[
        str, Argument(metavar="PAIRS", help="A file of labelled pairs; for loss=simcse, of texts.")
    ],
    output: options.Folder,
    dev: options.Dev = None,
    budget: options.Budget = None,
    text_a: options.TextA = None,
    text_b: options.TextB = None,
    label: options.Label = None,
    group: options.Group = None,
    encoding: options.Encoding = None,
) -> None:
    """Fit a matcher to labelled pairs, and save it."""
    from pairwright import api

    columns = options.columns(text_a, text_b, label, group, encoding)
    api.train(spec, pairs, output=output, dev=dev, budget=budget, columns=columns)
