from typing import Annotated

from typer import Option

from pairwright.cli import linkage_options as shared
from pairwright.cli import options
from pairwright.cli.spending import run_or_estimate


def dedup(
    texts: options.Texts,
    output: options.MaybeFile = None,
    teacher: shared.Teacher = None,
    matcher: Annotated[
        str | None, Option(metavar="SPEC", help="Who judges near repeats. By default, a cautious tfidf.")
    ] = None,
    max_labels: shared.MaxLabels = None,
    save: shared.Save = None,
    gold: shared.Gold = None,
    truth: Annotated[
        str | None, Option(metavar="FILE", help="An id and its true group in each row. It only measures.")
    ] = None,
    block: shared.Block = None,
    average_linkage: Annotated[
        bool | None,
        Option(
            "--average-linkage/--stars",
            help="Weigh all the pairs between two groups, as for a trained matcher, or only a centre's.",
            show_default=False,
        ),
    ] = None,
    explain: shared.Explain = False,
    language: options.Language = None,
    ray: options.Ray = None,
    retriever: options.Retriever = None,
    candidates: options.Candidates = 5,
    budget: options.Budget = None,
    dry_run: options.DryRun = False,
    retry_failed: options.RetryFailed = False,
    text_a: options.FirstTexts = None,
    fields: options.Fields = None,
    id: shared.Id = None,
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
        teacher=teacher,
        max_labels=max_labels,
        save=save,
        gold=gold,
        truth=truth,
        block=block,
        average_linkage=average_linkage,
        explain=explain,
        language=language,
        ray=ray,
        retriever=retriever,
        candidates=candidates,
        budget=budget,
        retry_failed=retry_failed,
        columns=api.Columns(text_a=text_a, encoding=encoding, header=header, fields=fields, id=id),
    )
