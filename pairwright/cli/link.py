from typing import Annotated

from typer import Argument, Option

from pairwright.cli import linkage_options as shared
from pairwright.cli import options
from pairwright.cli.spending import run_or_estimate


def link(
    left: Annotated[str, Argument(metavar="LEFT", help="The table whose rows look for a match.")],
    right: Annotated[str, Argument(metavar="RIGHT", help="The table in which they look.")],
    output: options.MaybeFile = None,
    teacher: shared.Teacher = None,
    matcher: Annotated[
        str | None,
        Option(metavar="SPEC", help="Who judges the candidates, if there is no teacher. By default tfidf."),
    ] = None,
    one_to_one: Annotated[bool, Option("--one-to-one", help="Link no right row twice either.")] = False,
    all_matches: Annotated[
        bool, Option("--all-matches", help="Keep every match, not just the best.")
    ] = False,
    max_labels: shared.MaxLabels = None,
    save: shared.Save = None,
    gold: shared.Gold = None,
    truth: Annotated[
        str | None, Option(metavar="FILE", help="The true links, as pairs of ids. It only measures.")
    ] = None,
    block: shared.Block = None,
    rivals: Annotated[
        bool | None,
        Option(
            "--rivals/--no-rivals",
            help="Weigh each candidate against the others. Off with threshold= or a paid matcher.",
            show_default=False,
        ),
    ] = None,
    explain: shared.Explain = False,
    language: options.Language = None,
    ray: options.Ray = None,
    retriever: options.Retriever = None,
    candidates: options.Candidates = 10,
    budget: options.Budget = None,
    dry_run: options.DryRun = False,
    retry_failed: options.RetryFailed = False,
    text_a: options.FirstTexts = None,
    text_b: options.SecondTexts = None,
    fields: options.Fields = None,
    id: shared.Id = None,
    encoding: options.Encoding = None,
    header: options.Header = None,
) -> None:
    """Join two tables whose records are written differently."""
    from pairwright import api

    run_or_estimate(
        dry_run,
        api.link,
        left,
        right,
        matcher=matcher,
        output=output,
        one_to_one=one_to_one,
        all_matches=all_matches,
        teacher=teacher,
        max_labels=max_labels,
        save=save,
        gold=gold,
        truth=truth,
        block=block,
        rivals=rivals,
        explain=explain,
        language=language,
        ray=ray,
        retriever=retriever,
        candidates=candidates,
        budget=budget,
        retry_failed=retry_failed,
        columns=api.Columns(
            text_a=text_a, text_b=text_b, encoding=encoding, header=header, fields=fields, id=id
        ),
    )
