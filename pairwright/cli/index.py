from typing import Annotated

from typer import Argument, Option

from pairwright.cli import options
from pairwright.cli.spending import run_or_estimate


def index(
    catalogue: Annotated[
        str,
        Argument(metavar="CATALOGUE", help="A file of texts, perhaps with id, intent and similar questions."),
    ],
    output: options.MaybeFolder = None,
    retriever: options.Retriever = None,
    reranker: Annotated[
        str | None, Option(metavar="SPEC", help="Any matcher, to order the best ten.")
    ] = None,
    dev: Annotated[
        str | None, Option(metavar="FILE", help="Queries with their match, which is empty for no answer.")
    ] = None,
    learn: Annotated[bool, Option(help="Whether to learn from intents and similar questions.")] = True,
    update: Annotated[
        bool, Option("--update", help="Keep the index's models and settings, and take these entries.")
    ] = False,
    budget: options.Budget = None,
    dry_run: options.DryRun = False,
    text_a: options.FirstTexts = None,
    text_b: options.SecondTexts = None,
    label: options.Intent = None,
    id: options.Id = None,
    encoding: options.Encoding = None,
    header: options.Header = None,
) -> None:
    """Make a catalogue, such as an FAQ, searchable."""
    from pairwright import api

    run_or_estimate(
        dry_run,
        api.index,
        catalogue,
        output=output,
        retriever=retriever,
        reranker=reranker,
        dev=dev,
        learn=learn,
        update=update,
        budget=budget,
        columns=options.columns(text_a, text_b, label, None, encoding, header, id),
    )
