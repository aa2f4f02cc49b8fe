"""A catalogue's index: building it, answering queries from it, and finding what it does not cover."""

from typing import Annotated

from typer import Argument, Option

from pairwright.cli import flags


def index(
    catalogue: Annotated[
        str,
        Argument(
            metavar="CATALOGUE", help="An FAQ or a table of passages, or a folder of text and Markdown."
        ),
    ],
    output: flags.MaybeFolder = None,
    retriever: flags.Retriever = None,
    reranker: Annotated[
        str | None, Option(metavar="SPEC", help="Any matcher, to order the best hits.")
    ] = None,
    dev: Annotated[
        str | None, Option(metavar="FILE", help="Queries with their match, which is empty for no answer.")
    ] = None,
    learn: Annotated[bool, Option(help="Whether to learn from intents and similar questions.")] = True,
    passages: Annotated[
        bool | None,
        Option("--passages/--faq", help="What the file holds. By default, its columns and its texts tell."),
    ] = None,
    update: Annotated[
        bool, Option("--update", help="Keep the index's models and settings, and take these entries.")
    ] = False,
    *,
    spending: flags.Spending,
    columns: flags.CatalogueFlags,
) -> None:
    """Make an FAQ or a corpus of passages searchable."""
    from pairwright import api

    spending.run(
        api.index,
        catalogue=catalogue,
        output=output,
        retriever=retriever,
        reranker=reranker,
        dev=dev,
        learn=learn,
        passages=passages,
        update=update,
        columns=columns.for_api(),
    )


def search(
    index: Annotated[str, Argument(metavar="INDEX", help="The folder that `index` wrote.")],
    queries: Annotated[str, Argument(metavar="QUERIES", help="A file with one query in each row.")],
    output: flags.MaybeFile = None,
    top: Annotated[int, Option(metavar="K", help="Add this many hits to each row.")] = 1,
    *,
    spending: flags.SpendingWithRetry,
    columns: flags.TextFlags,
) -> None:
    """Add each query's match in an index."""
    from pairwright import api

    spending.run(api.search, index=index, queries=queries, output=output, top=top, columns=columns.for_api())


def gaps(
    index: Annotated[str, Argument(metavar="INDEX", help="The folder that `index` wrote.")],
    log: Annotated[str, Argument(metavar="LOG", help="A file with one message in each row, or serve's log.")],
    output: flags.MaybeFile = None,
    teacher: Annotated[
        str | None, Option(metavar="SPEC", help="Checks that a group has no answer, and drafts its question.")
    ] = None,
    *,
    spending: flags.SpendingWithRetry,
    columns: flags.TextFlags,
) -> None:
    """Group the messages that an FAQ does not cover."""
    from pairwright import api

    spending.run(api.gaps, index=index, log=log, output=output, teacher=teacher, columns=columns.for_api())
