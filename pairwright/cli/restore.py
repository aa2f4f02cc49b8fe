from typing import Annotated

from typer import Argument, Option


def restore(
    folder: Annotated[str, Argument(metavar="DIR", help="A folder that `distill --update` changed.")],
    candidate: Annotated[
        bool, Option("--candidate", help="Put in use the update that was not taken, instead.")
    ] = False,
) -> None:
    """Put back the index or student that the last update replaced. A second restore undoes it."""
    from pairwright import api

    api.restore(folder, candidate=candidate)
