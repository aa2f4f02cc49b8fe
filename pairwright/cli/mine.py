from typing import Annotated

from typer import Argument

from pairwright.cli import options


def mine(
    texts: options.Texts,
    output: options.File,
    catalogue: Annotated[
        str | None, Argument(metavar="[CATALOGUE]", help="Entries to pair the texts with.")
    ] = None,
    retriever: options.Retriever = None,
    candidates: options.Candidates = 5,
    ray: options.Ray = None,
    fields: options.Fields = None,
    text_a: options.FirstTexts = None,
    text_b: options.SecondTexts = None,
    label: options.Intent = None,
    id: options.Id = None,
    encoding: options.Encoding = None,
    header: options.Header = None,
) -> None:
    """Make a pool of pairs that are worth labelling."""
    from pairwright import api

    columns = options.columns(text_a, text_b, label, None, encoding, header, id, fields)
    api.mine(
        texts, catalogue, output=output, retriever=retriever, candidates=candidates, columns=columns, ray=ray
    )
