from typing import Annotated

from typer import Argument, Option

from pairwright.cli import options


def serve(
    folder: Annotated[str, Argument(metavar="DIR", help="A saved matcher or an index.")],
    host: Annotated[str, Option(metavar="ADDRESS", help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, Option(metavar="N", help="0 takes any free one.")] = 8000,
    queue: Annotated[int, Option(metavar="N", help="The most pairs or texts that may wait.")] = 2048,
    log: Annotated[
        str | None, Option(metavar="FILE", help="Add each query, and any /feedback, to this .jsonl file.")
    ] = None,
    budget: options.Budget = None,
    fields: options.Fields = None,
) -> None:
    """Answer over HTTP. If PAIRWRIGHT_SERVE_KEY is set, clients must send it."""
    from pairwright import api

    names = api.Columns(fields=fields).fields
    api.serve(folder, host=host, port=port, queue=queue, budget=budget, fields=names, log=log)
