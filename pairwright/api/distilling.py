"""The main job: a teacher labels a pool, a student learns from the labels, and a report compares them."""

import os
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from pairwright.api.command import Outputs, command
from pairwright.core.errors import InputError, check_positive
from pairwright.core.installation import require
from pairwright.core.metrics import DecisionMetric
from pairwright.core.progress import log
from pairwright.core.text import Language
from pairwright.demo.sample import write_sample, write_sample_documents, write_sample_faq, write_sample_tables
from pairwright.distill.settings import (
    CANDIDATE,
    EDITS,
    HISTORY,
    INDEX,
    LABELS,
    POOL,
    PREVIOUS,
    QUERIES,
    RETRIEVER,
    ROUNDS,
    STUDENT,
    SUBFOLDERS,
    TEACHING,
    CorpusSettings,
    DistillSettings,
)
from pairwright.eval.pages import REPORT_FILES
from pairwright.matchers.base import Matcher
from pairwright.matchers.capabilities import UsesPool
from pairwright.matchers.fitting import fit_and_save
from pairwright.matchers.loading import MatcherLike, as_matcher
from pairwright.matchers.sides import with_fields_of
from pairwright.tables.columns import Columns
from pairwright.tables.listing import Listing
from pairwright.tables.output import RowOutput
from pairwright.tables.reader import PairFile, Source, named, named_sources
from pairwright.tables.results import REVIEW_FILE
from pairwright.tables.rules import RulesLike, read_rules
from pairwright.tables.splits import read_pool, read_splits

if TYPE_CHECKING:
    from pandas import DataFrame

TRAINING_SECONDS = 900.0
DEMO_TEACHER = "local:google/flan-t5-base,prompt=intent"
DEMO_STUDENT = "auto,base=none"  # The base-size step would double the download.


@command(output=partial(Outputs.matcher, may_replace=["matcher"]))
def train(
    matcher: MatcherLike,
    pairs: Source,
    *,
    output: str | os.PathLike[str],
    dev: Source | None = None,
    budget: float | None = None,
    columns: Columns | None = None,
    pool: Source | None = None,
) -> Matcher:
    """Fit the matcher, choose its threshold on `dev`, save it in `output`, and return it.

    For `bi:` with `loss=simcse`, `pairs` may be a list of texts. `auto` and `features` also learn from the
    unlabelled pairs in `pool`.
    """
    learner = as_matcher(matcher)
    splits, _ = read_splits(
        train=pairs,
        dev=dev,
        columns=with_fields_of(columns, learner),
        main="train",
        labelled=learner.capabilities.learns_from != "texts",
        matches_suffice=learner.capabilities.learns_from == "matches",
    )
    if pool is not None:
        if not isinstance(learner, UsesPool):
            raise InputError(f"{learner.name} cannot learn from unlabelled pairs, so it takes no --pool.")
        learner.use_pool(
            read_pool(PairFile(pool, with_fields_of(columns, learner), main=False), splits.dev).pairs
        )
    return fit_and_save(learner, splits.train, splits.dev, Path(output), budget)


def _versioned_folder(outputs: Outputs, folder: Path) -> None:
    outputs.folder(folder, SUBFOLDERS)


def _distill_folder(outputs: Outputs, folder: Path) -> None:
    with_index, update = outputs.arguments["catalogue"] is not None, outputs.arguments["update"]
    _versioned_folder(outputs, folder)
    outputs.file(folder / LABELS)
    versions = [folder, folder / PREVIOUS, folder / CANDIDATE] if update else [folder]
    if outputs.arguments["corpus"] is not None:
        outputs.file(folder / QUERIES)
        for version in versions:
            for name in (*REPORT_FILES, HISTORY, TEACHING):
                outputs.file(version / name)
            outputs.matcher(version / RETRIEVER)
            outputs.index(version / INDEX)
        return
    outputs.file(folder / ROUNDS)
    outputs.file(folder / EDITS)
    outputs.file(folder / REVIEW_FILE, may_replace=["gold"])  # A new review keeps every correction.
    if with_index:
        outputs.file(folder / POOL)
    for version in versions:
        for name in (*REPORT_FILES, HISTORY):
            outputs.file(version / name)
        outputs.matcher(version / STUDENT, may_replace=["student", "retriever"])
        if with_index or update:
            outputs.index(version / INDEX, may_replace=["student", "retriever"])


@command(output=_distill_folder)
def distill(
    pool: Source | None = None,
    *,
    teacher: MatcherLike | None = None,
    output: str | os.PathLike[str],
    student: MatcherLike | None = None,
    dev: Source | None = None,
    test: Source | None = None,
    gold: Source | Sequence[Source] | None = None,
    catalogue: Source | None = None,
    retriever: MatcherLike | None = None,
    budget: float | None = None,
    max_labels: int | None = None,
    select: Literal["active", "random"] | None = None,
    metric: DecisionMetric | None = None,
    currency: str | None = None,
    hour_price: float | None = None,
    language: Language | None = None,
    columns: Columns | None = None,
    retry_failed: bool = False,
    update: bool = False,
    never_match: RulesLike | None = None,
    corpus: Source | None = None,
    writer: MatcherLike | None = None,
    qrels: Source | None = None,
    time: float | None = None,
) -> dict[str, Any]:
    """Write `labels.jsonl`, `student/`, `review.xlsx` and the report into `output`, and return the report.

    With a `catalogue`, `pool` holds texts, which are paired with its entries, and `index/` is written too.
    If the budget runs out, the student learns from what was bought, and then `StoppedEarly` is raised.
    With `update`, the new labels join those in `output`, and the result replaces what is there if it is no
    worse. The teacher, the student and `never_match` are then those of the last run, unless they are given.
    Each rule in `never_match` is two words, as `"Java,JavaScript"` or a tuple, or a file of such lines.

    With a `corpus`, it writes `queries.jsonl`, `retriever/` and `index/` instead. `pool` then holds real
    queries, if there are any, and those that `qrels` judges are only measured on. `writer` writes more, and
    is the teacher by default. `student` is the reranker. `time` is the most seconds to train.
    """
    from pairwright.distill.in_use import InUse, open_in_use
    from pairwright.distill.pipeline import run_pipeline
    from pairwright.distill.student import StudentSteps
    from pairwright.distill.subject import PairSubject
    from pairwright.faq.learning import FaqSubject

    if corpus is None:
        _refuse("needs --corpus", writer=writer, qrels=qrels, time=time)
        if pool is None:
            raise InputError("Name a file of pairs to label, or passages with --corpus.")
    else:
        _refuse(
            "cannot be used with --corpus, which is measured by --qrels", dev=dev, test=test, metric=metric
        )
        _refuse(
            "cannot be used with --corpus",
            catalogue=catalogue,
            gold=gold,
            select=select,
            never_match=never_match,
        )
    dev, test, catalogue, corpus, qrels = (
        None if source is None else named(source, role)
        for role, source in {
            "dev": dev,
            "test": test,
            "catalogue": catalogue,
            "corpus": corpus,
            "qrels": qrels,
        }.items()
    )
    holds: Any = "passages" if corpus is not None else None if catalogue is None else "catalogue"
    in_use = open_in_use(Path(output), columns, holds=holds) if update else InUse()
    teacher = as_matcher(in_use.teacher() if teacher is None else teacher)
    shared: dict[str, Any] = {
        "teacher": teacher, "folder": Path(output), "student": student, "retriever": retriever,
        "budget": budget, "max_labels": max_labels, "currency": currency, "hour_price": hour_price,
        "retry_failed": retry_failed, "language": language,
    }  # fmt: skip
    if corpus is not None:
        from pairwright.distill.corpus.steps import CorpusSteps

        told = CorpusSettings(
            **shared, corpus=corpus, queries=None if pool is None else named(pool, "queries"), qrels=qrels,
            writer=None if writer is None else as_matcher(writer), columns=columns,
            seconds=TRAINING_SECONDS if time is None else time,
        )  # fmt: skip
        return run_pipeline(told, in_use, partial(CorpusSteps, told))
    assert pool is not None
    if catalogue is None:
        learners = map(as_matcher, filter(None, [student, in_use.student]))
        columns = with_fields_of(columns, teacher, *learners)
    settings = DistillSettings(
        **shared, pool=named(pool, "pool"), dev=dev, test=test, gold=named_sources(gold, "gold"),
        catalogue=catalogue, select=select, metric=metric, columns=columns,
        never_match=None if never_match is None else read_rules(never_match),
    )  # fmt: skip
    subject = PairSubject if catalogue is None else FaqSubject
    return run_pipeline(settings, in_use, partial(StudentSteps, settings, subject))


def _refuse(cause: str, **arguments: object) -> None:
    for name, value in arguments.items():
        if value is not None:
            raise InputError(f"--{name.replace('_', '-')} {cause}.")


@command(folder=_versioned_folder)
def restore(folder: str | os.PathLike[str], *, candidate: bool = False) -> None:
    """Put back the version that the last update of `folder` replaced. A second call undoes that.

    With `candidate`, put in use the update that was not taken instead.
    """
    from pairwright.distill.folder import restore_version

    restore_version(Path(folder), candidate=candidate)


@command(output=partial(Outputs.folder, subfolders=["sample"]))
def demo(*, output: str | os.PathLike[str] = "pairwright-demo") -> dict[str, Any]:
    """A local LLM labels customer messages, and a student learns from it. Returns the report."""
    require("The demo", "torch", "transformers")
    folder = Path(output)
    pool, dev, test = write_sample(folder / "sample")
    write_sample_faq(folder / "sample")
    write_sample_documents(folder / "sample")
    write_sample_tables(folder / "sample")
    log.info(
        f"The demo runs this. Its first run downloads about 1 GB.\n  pairwright distill {pool} "
        f"--teacher {DEMO_TEACHER} --student {DEMO_STUDENT} --dev {dev} --test {test} "
        f"--select random -o {folder}"
    )
    return distill(
        pool, teacher=DEMO_TEACHER, student=DEMO_STUDENT, dev=dev, test=test, select="random", output=folder
    )


@command(output=Outputs.rows)
def mine(
    texts: Source,
    catalogue: Source | None = None,
    *,
    output: str | os.PathLike[str] | None = None,
    retriever: MatcherLike | None = None,
    candidates: int = 5,
    columns: Columns | None = None,
    ray: str | None = None,
) -> "int | DataFrame":
    """Pair each text with its nearest, in `catalogue` or else among the texts.

    Returns the pairs' count, or without `output` the pairs.
    """
    from pairwright.faq import mining

    out = RowOutput(output)
    check_positive("--candidates", candidates)
    source = Listing(texts, columns)
    faq = None if catalogue is None else Listing(catalogue, columns, second=True)
    for table in (tables := list(filter(None, (source, faq)))):
        table.check_fits_in(out.path)
    count = mining.mine(
        tables,
        out,
        retriever=retriever,
        candidates=candidates,
        id_flag=columns.id if columns else None,
        ray=ray,
    )
    return count if out.path else out.frame
