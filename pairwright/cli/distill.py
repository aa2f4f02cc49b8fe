from typing import Annotated, Literal

from typer import Argument, Option

from pairwright.cli import options
from pairwright.cli.spending import run_or_estimate
from pairwright.cli.verdict import print_index_verdict, print_update, print_verdict


def distill(
    pool: Annotated[
        str, Argument(metavar="POOL", help="A file of unlabelled pairs; with --catalogue, of texts.")
    ],
    teacher: Annotated[
        str | None,
        Option(
            metavar="SPEC", help="Who labels the pool, such as qwen:qwen-plus. --update may leave it out."
        ),
    ] = None,
    output: options.MaybeFolder = None,
    student: Annotated[
        str | None, Option(metavar="SPEC", help="Who learns. By default auto, which tries several kinds.")
    ] = None,
    dev: options.Dev = None,
    test: Annotated[
        str | None,
        Option(metavar="FILE", help="Labelled pairs or queries to report on. Without them: agreement."),
    ] = None,
    gold: Annotated[
        list[str] | None,
        Option(
            metavar="FILE",
            help="Labelled pairs or queries to learn from too, such as a corrected review.xlsx. Repeatable.",
        ),
    ] = None,
    catalogue: Annotated[
        str | None, Option(metavar="FILE", help="An FAQ to pair the texts with. Its index is written too.")
    ] = None,
    retriever: options.Retriever = None,
    update: Annotated[
        bool, Option("--update", help="Add to what the folder holds, and replace that if it is no worse.")
    ] = False,
    budget: options.Budget = None,
    dry_run: options.DryRun = False,
    retry_failed: options.RetryFailed = False,
    max_labels: Annotated[int | None, Option(metavar="N", help="Label at most this many pairs.")] = None,
    select: Annotated[
        Literal["active", "random"] | None,
        Option(help="Let the student pick the pairs in rounds (usually the default), or sample them."),
    ] = None,
    metric: options.Metric = None,
    language: options.Language = None,
    currency: options.Currency = None,
    hour_price: options.HourPrice = None,
    text_a: options.TextA = None,
    text_b: options.TextB = None,
    label: options.Label = None,
    scale: options.Scale = None,
    group: options.Group = None,
    id: options.Id = None,
    fields: options.Fields = None,
    tables: options.Tables = None,
    encoding: options.Encoding = None,
    header: options.Header = None,
) -> None:
    """Have a teacher label a pool, train a student, and compare them."""
    from pairwright import api

    report = run_or_estimate(
        dry_run,
        api.distill,
        pool,
        teacher=teacher,
        output=output,
        student=student,
        dev=dev,
        test=test,
        gold=gold,
        catalogue=catalogue,
        retriever=retriever,
        update=update,
        budget=budget,
        retry_failed=retry_failed,
        max_labels=max_labels,
        select=select,
        metric=metric,
        language=language,
        currency=currency,
        hour_price=hour_price,
        columns=options.columns(text_a, text_b, label, group, encoding, header, id, fields, tables, scale),
    )
    assert output
    if catalogue:
        print_index_verdict(report, output)
        print(f"The index: {output / 'index'}")
    else:
        print_update(report, output)
        print_verdict(report, output)
    print(f"The student: {output / 'student'}")
    print(f"The labels most worth checking: {output / 'review.xlsx'}")
