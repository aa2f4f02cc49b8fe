from typing import Annotated

from typer import Argument, Option

from pairwright.cli import options


def search(
    index: Annotated[str, Argument(metavar="INDEX", help="The folder that `index` wrote.")],
    queries: Annotated[str, Argument(metavar="QUERIES", help="A file with one query in each row.")],
    output: options.File,
    top: Annotated[int, Option(metavar="K", help="Add this many hits to each row.")] = 1,
    budget: options.Budget = None,
    text_a: options.FirstTexts = None,
    encoding: options.Encoding = None,
) -> None:
    """Add each query's match in a catalogue."""
    from pairwright import api

    columns = api.Columns(text_a=text_a, encoding=encoding)
    api.search(index, queries, output=output, top=top, budget=budget, columns=columns)
