from typing import Annotated, Literal

from typer import Argument, Option

from pairwright.cli import options
from pairwright.cli.spending import run_or_estimate


def annotate(
    file: Annotated[
        str, Argument(metavar="FILE", help="Pairs or queries; or a result of distill, link, search or serve.")
    ],
    output: options.MaybeFolder = None,
    catalogue: Annotated[
        str | None, Option(metavar="FILE", help="The FAQ against which FILE's queries are labelled.")
    ] = None,
    matcher: Annotated[
        str | None,
        Option(
            metavar="SPEC", help="Who scores the pairs. For queries: a saved index, a bi-encoder or bm25."
        ),
    ] = None,
    sample: Annotated[
        int | None, Option(metavar="N", help="How many to label: 400 for a gold set, 1,000 for a review.")
    ] = None,
    purpose: Annotated[
        Literal["gold", "review"] | None,
        Option(help="By default a review for a command's result, and else a gold set."),
    ] = None,
    stratify: Annotated[
        bool | None,
        Option(
            "--stratify/--no-stratify",
            help="Sample by strata of the score. By default where matches are rare.",
        ),
    ] = None,
    overlap: Annotated[
        float | None,
        Option(metavar="SHARE", help="The share that a second person labels too. By default 0.1."),
    ] = None,
    excel: Annotated[
        str | None, Option(metavar="NAMES", help="Write a workbook for each of these people, and exit.")
    ] = None,
    sheets: Annotated[
        list[str] | None,
        Option("--import", metavar="FILE", help="Read a filled workbook, and exit. May be repeated."),
    ] = None,
    no_page: Annotated[bool, Option("--no-page", help="Write the labels so far, and exit.")] = False,
    port: Annotated[int, Option(metavar="N", help="0 takes any free one.")] = 8001,
    budget: options.Budget = None,
    dry_run: options.DryRun = False,
    text_a: options.TextA = None,
    text_b: Annotated[
        str | None, Option(metavar="COLUMNS", help="The same for the second text, or for the catalogue.")
    ] = None,
    label: options.Intent = None,
    id: options.Id = None,
    fields: options.Fields = None,
    tables: options.Tables = None,
    encoding: options.Encoding = None,
    header: options.Header = None,
) -> None:
    """Label pairs or queries on a local page, or in Excel."""
    from pairwright import api

    run_or_estimate(
        dry_run,
        api.annotate,
        file,
        output=output,
        catalogue=catalogue,
        matcher=matcher,
        sample=sample,
        purpose=purpose,
        stratify=stratify,
        overlap=overlap,
        excel=() if excel is None else excel,
        sheets=sheets,
        page=not no_page,
        port=port,
        budget=budget,
        columns=options.columns(text_a, text_b, label, None, encoding, header, id, fields, tables),
    )
