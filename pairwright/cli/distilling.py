"""The main job: a teacher labels a pool, a student learns from the labels, and a report compares them."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from pairwright.cli import flags
from pairwright.cli.verdict import print_index_verdict, print_retrieval_verdict, print_update, print_verdict


def train(
    spec: flags.Spec,
    pairs: Annotated[
        str, Argument(metavar="PAIRS", help="A file of labelled pairs; for loss=simcse, of texts.")
    ],
    output: flags.MaybeFolder = None,
    dev: flags.Dev = None,
    pool: Annotated[
        str | None, Option(metavar="FILE", help="Unlabelled pairs, on which auto teaches a faster kind.")
    ] = None,
    *,
    spending: flags.Spending,
    columns: flags.LabelledPairFlags,
) -> None:
    """Fit a matcher to labelled pairs, and save it."""
    from pairwright import api

    spending.run(
        api.train, matcher=spec, pairs=pairs, output=output, dev=dev, pool=pool, columns=columns.for_api()
    )


def distill(
    pool: Annotated[
        str | None,
        Argument(
            metavar="[POOL]",
            help="A file of unlabelled pairs; with --catalogue, of texts; with --corpus, of real queries.",
        ),
    ] = None,
    teacher: Annotated[
        str | None,
        Option(
            metavar="SPEC", help="Who labels the pool, such as qwen:qwen-plus. --update may leave it out."
        ),
    ] = None,
    output: flags.MaybeFolder = None,
    student: Annotated[
        str | None,
        Option(
            metavar="SPEC",
            help="Who learns. By default auto, which tries several kinds. With --corpus, the reranker.",
        ),
    ] = None,
    dev: flags.Dev = None,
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
    never_match: Annotated[
        list[str] | None,
        Option(
            metavar="A,B",
            help="Two words that never match, such as Java,JavaScript, or a file of them. Repeatable.",
        ),
    ] = None,
    catalogue: Annotated[
        str | None, Option(metavar="FILE", help="An FAQ to pair the texts with. Its index is written too.")
    ] = None,
    corpus: Annotated[
        str | None,
        Option(
            metavar="PASSAGES",
            help="A table or a folder of documents, for which to teach a retriever and an index.",
        ),
    ] = None,
    writer: Annotated[
        str | None,
        Option(metavar="SPEC", help="The LLM that writes queries for --corpus. By default the teacher."),
    ] = None,
    qrels: Annotated[
        str | None,
        Option(
            metavar="FILE", help="Which passages answer which queries. Those queries are only measured on."
        ),
    ] = None,
    time: Annotated[
        float | None, Option(metavar="SECONDS", help="The most time to train with --corpus. By default 900.")
    ] = None,
    retriever: flags.Retriever = None,
    update: Annotated[
        bool, Option("--update", help="Add to what the folder holds, and replace that if it is no worse.")
    ] = False,
    *,
    spending: flags.SpendingWithRetry,
    max_labels: Annotated[int | None, Option(metavar="N", help="Label at most this many pairs.")] = None,
    select: Annotated[
        Literal["active", "random"] | None,
        Option(help="Let the student pick the pairs in rounds (usually the default), or sample them."),
    ] = None,
    reporting: flags.ReportFlags,
    columns: flags.LabelledPairFlags,
) -> None:
    """Have a teacher label a pool, train a student, and compare them. Or teach a search of passages."""
    from pairwright import api

    report = spending.run(
        api.distill,
        pool=pool,
        teacher=teacher,
        output=output,
        student=student,
        dev=dev,
        test=test,
        gold=gold,
        never_match=never_match,
        catalogue=catalogue,
        corpus=corpus,
        writer=writer,
        qrels=qrels,
        time=time,
        retriever=retriever,
        update=update,
        max_labels=max_labels,
        select=select,
        columns=columns.for_api(),
        **vars(reporting),
    )
    assert output
    if corpus:
        print_update(report, output)
        print_retrieval_verdict(report, output)
        print(f"The index: {output / 'index'}\nThe retriever: {output / 'retriever'}")
        return
    if catalogue:
        print_index_verdict(report, output)
        print(f"The index: {output / 'index'}")
    else:
        print_update(report, output)
        print_verdict(report, output)
    print(f"The student: {output / 'student'}")
    print(f"The labels most worth checking: {output / 'review.xlsx'}")


def restore(
    folder: Annotated[str, Argument(metavar="DIR", help="A folder that `distill --update` changed.")],
    candidate: Annotated[
        bool, Option("--candidate", help="Put in use the update that was not taken, instead.")
    ] = False,
) -> None:
    """Put back the index or student that the last update replaced. A second restore undoes it."""
    from pairwright import api

    api.restore(folder, candidate=candidate)


def demo(output: flags.Folder = Path("pairwright-demo")) -> None:
    """Run the main job on a small sample. It needs no key."""
    from pairwright import api

    print_verdict(api.demo(output=output), output)


def mine(
    texts: flags.Texts,
    output: flags.File,
    catalogue: Annotated[
        str | None, Argument(metavar="[CATALOGUE]", help="Entries to pair the texts with.")
    ] = None,
    retriever: flags.Retriever = None,
    candidates: flags.Candidates = 5,
    ray: flags.Ray = None,
    *,
    columns: flags.CatalogueOrRecordFlags,
) -> None:
    """Make a pool of pairs that are worth labelling."""
    from pairwright import api

    api.mine(
        texts=texts,
        catalogue=catalogue,
        output=output,
        retriever=retriever,
        candidates=candidates,
        ray=ray,
        columns=columns.for_api(),
    )
