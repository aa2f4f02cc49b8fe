from typing import Annotated

from typer import Option

from pairwright.cli import options


def cluster(
    texts: options.Texts,
    output: options.File,
    retriever: Annotated[
        str | None, Option(metavar="SPEC", help="A bi-encoder. By default, one for the language.")
    ] = None,
    text_a: options.FirstTexts = None,
    encoding: options.Encoding = None,
    header: options.Header = None,
) -> None:
    """Group texts by topic, and name each group."""
    from pairwright import api

    api.cluster(
        texts,
        output=output,
        retriever=retriever,
        columns=api.Columns(text_a=text_a, encoding=encoding, header=header),
    )
