from typing import Annotated

from typer import Option

from pairwright.cli import options
from pairwright.cli.spending import run_or_estimate


def dedup(
    texts: options.Texts,
    output: options.MaybeFile = None,
    matcher: Annotated[
        str | None, Option(metavar="SPEC", help="Who judges near repeats. By default, a cautious tfidf.")
    ] = None,
    retriever: options.Retriever = None,
    candidates: options.Candidates = 5,
    budget: options.Budget = None,
    dry_run: options.DryRun = False,
    retry_failed: options.RetryFailed = False,
    text_a: options.FirstTexts = None,
    fields: options.Fields = None,
    encoding: options.Encoding = None,
    header: options.Header = None,
) -> None:
    """Mark the rows that repeat each other. None is deleted."""
    from pairwright import api

    run_or_estimate(
        dry_run,
        api.dedup,
        texts,
        output=output,
        matcher=matcher,
        retriever=retriever,
        candidates=candidates,
        budget=budget,
        retry_failed=retry_failed,
        columns=api.Columns(text_a=text_a, encoding=encoding, header=header, fields=fields),
    )
