"""Scoring and labelling pairs, and measuring matchers and data."""

import json
import sys
from typing import Annotated, Literal

from typer import Argument, Exit, Option

from pairwright.cli import flags
from pairwright.cli.verdict import print_audit, print_retrieval_verdict, print_verdict
from pairwright.core.errors import InputError, MissingKey


def match(
    spec: flags.Spec,
    text_a: str,
    text_b: str,
    show_prompt: Annotated[
        bool,
        Option(
            "--show-prompt", help="Print exactly what is sent, then send it. With --dry-run, nothing is sent."
        ),
    ] = False,
    explain: flags.Explain = False,
    *,
    spending: flags.Spending,
    fields: flags.Fields = None,
) -> None:
    """Decide whether two texts match, and print the answer as JSON.

    A record is a JSON object, or a text such as "name: kettle | brand: Norvo".
    """
    from pairwright import api, load
    from pairwright.core.records import json_record

    matcher, a, b = load(spec), json_record(text_a) or text_a, json_record(text_b) or text_b
    if show_prompt:
        print(*api.render_prompt(matcher, a, b, fields=fields), sep="\n\n", end="\n\n", flush=True)
    try:
        answer = spending.run(api.match, matcher=matcher, text_a=a, text_b=b, fields=fields, explain=explain)
        print(json.dumps(answer, ensure_ascii=False))
    except MissingKey as error:
        if not show_prompt:
            raise
        print(f"Nothing was sent. {error}", file=sys.stderr)


def label(
    spec: flags.Spec,
    pairs: Annotated[str, Argument(metavar="PAIRS", help="A file of pairs.")],
    output: flags.MaybeFile = None,
    explain: flags.Explain = False,
    *,
    spending: flags.SpendingWithRetry,
    retry_bare: Annotated[
        bool, Option("--retry-bare", help="Buy again the stored answers that have no log-probabilities.")
    ] = False,
    ray: flags.Ray = None,
    columns: flags.PairFlags,
) -> None:
    """Add score, predicted and error to every row of a file."""
    from pairwright import api

    done = spending.run(
        api.label,
        matcher=spec,
        pairs=pairs,
        output=output,
        explain=explain,
        retry_bare=retry_bare,
        ray=ray,
        columns=columns.for_api(),
    )
    assert isinstance(done, api.Labelled)
    if done.failed == done.rows:
        advice = " --retry-failed asks the model again." if done.usage.calls or done.usage.reused else ""
        raise InputError(f"No row got a label. See the column 'error' in {output}.{advice}")


def compare(
    test: Annotated[
        str, Argument(metavar="TEST", help="A file of labelled pairs, or with --corpus of queries.")
    ],
    specs: Annotated[
        list[str], Argument(metavar="SPEC...", help="Specs or saved folders, or with --corpus also indexes.")
    ],
    output: flags.MaybeFolder = None,
    corpus: Annotated[
        str | None, Option(metavar="PASSAGES", help="Measure how well each searches this table or folder.")
    ] = None,
    qrels: Annotated[
        str | None, Option(metavar="FILE", help="With --corpus: the passages that answer each query.")
    ] = None,
    dev: flags.Dev = None,
    train: Annotated[
        str | None, Option(metavar="FILE", help="Labelled pairs to fit the specs to first.")
    ] = None,
    *,
    spending: flags.SpendingWithRetry,
    reporting: flags.ReportFlags,
    top: Annotated[int, Option(metavar="K", help="Where pairs have groups: the k of NDCG and recall.")] = 10,
    margin: Annotated[
        float, Option(metavar="X", help="How far behind the best a cheaper matcher may be.")
    ] = 0.02,
    volume: Annotated[int, Option(metavar="N", help="The number of pairs to give costs for.")] = 1_000_000,
    seeds: Annotated[
        int, Option(metavar="N", help="Train with this many seeds, and report the mean and spread.")
    ] = 1,
    by: Annotated[
        str | None, Option(metavar="COLUMN", help="Also give the figures for each value of this column.")
    ] = None,
    fail_under: Annotated[
        float | None,
        Option(metavar="X", help="Exit with 1 if the first matcher's headline metric is under X."),
    ] = None,
    columns: flags.LabelledPairFlags,
) -> None:
    """Report on the accuracy, speed and cost of several matchers."""
    from pairwright import api

    report = spending.run(
        api.compare,
        test=test,
        matchers=specs,
        output=output,
        corpus=corpus,
        qrels=qrels,
        dev=dev,
        train=train,
        top=top,
        margin=margin,
        volume=volume,
        seeds=seeds,
        by=by,
        fail_under=fail_under,
        columns=columns.for_api(),
        **vars(reporting),
    )
    assert output
    (print_verdict if corpus is None else print_retrieval_verdict)(report, output)
    if guard := report.get("fail_under"):
        print(guard["sentence"])
        raise Exit(0 if guard["passed"] else 1)


def audit(
    files: Annotated[list[str], Argument(metavar="FILE...", help="Files of pairs, or of labelled queries.")],
    catalogue: Annotated[
        str | None, Option(metavar="FILE", help="The FAQ against which labelled queries are checked.")
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print the findings as JSON.")] = False,
    *,
    columns: flags.LabelledPairFlags,
) -> None:
    """Report class balance, duplicates, conflicts and leakage."""
    from pairwright import api

    findings = api.audit(files=files, catalogue=catalogue, columns=columns.for_api())
    if as_json:
        print(json.dumps(findings, ensure_ascii=False, indent=2))
    else:
        print_audit(findings)


def annotate(
    file: Annotated[
        str, Argument(metavar="FILE", help="Pairs or queries; or a result of distill, link, search or serve.")
    ],
    output: flags.MaybeFolder = None,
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
    *,
    spending: flags.Spending,
    columns: flags.PairOrQueryFlags,
) -> None:
    """Label pairs or queries on a local page, or in Excel."""
    from pairwright import api

    spending.run(
        api.annotate,
        source=file,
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
        columns=columns.for_api(),
    )
