from typing import Annotated

from typer import Option

from pairwright.cli import options


def dedup(
    texts: options.Texts,
    output: options.File,
    matcher: Annotated[
        str | None, Option(metavar="SPEC", help="Who judges near repeats. By default, a cautious tfidf.")
    ] = None,
    retriever: options.Retriever = None,
    candidates: options.Candidates = 5,
    budget: options.Budget = None,
    text_a: options.FirstTexts = None,
    encoding: options.Encoding = None,
) -> None:
    """Mark the rows that repeat each other. None is deleted."""
    from pairwright import api

    api.dedup(
        texts,
        output=output,
        matcher=matcher,
        retriever=retriever,
        candidates=candidates,
        budget=budget,
        columns=api.Columns(text_a=text_a, encoding=encoding),
    )
