"""Scoring and labelling pairs, and measuring matchers and data."""

import os
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from pairwright.api.command import Outputs, command, dry_run
from pairwright.core.checks import blank_error
from pairwright.core.errors import InputError, check_positive
from pairwright.core.metrics import DecisionMetric
from pairwright.core.pair import Pair
from pairwright.core.progress import log
from pairwright.core.run import Run, is_dry_run
from pairwright.core.text import Language
from pairwright.core.usage import Estimate, spending
from pairwright.eval.comparison import (
    DEFAULT_MARGIN,
    DEFAULT_TOP,
    DEFAULT_VOLUME,
    ReportSettings,
    check_metric,
)
from pairwright.eval.costs import Rates
from pairwright.eval.pages import REPORT_FILES
from pairwright.eval.pipeline import run_comparison
from pairwright.faq.queries import KeyFinder
from pairwright.llm_match.matcher import LlmMatcher
from pairwright.matchers.base import Matcher
from pairwright.matchers.dry_run import end_dry_run
from pairwright.matchers.labelling import Labelled, ResultLayout, check_explains, label_rows
from pairwright.matchers.loading import MatcherLike, as_matcher
from pairwright.matchers.sides import Side, fields_for, read_pair, with_fields_of
from pairwright.search.base import BaseIndex
from pairwright.search.folder import is_saved_index
from pairwright.search.index import Index
from pairwright.storage.atomic import check_writable
from pairwright.tables.audit import audit_files
from pairwright.tables.columns import Columns
from pairwright.tables.output import RowOutput
from pairwright.tables.reader import PairFile, Source, named, named_sources
from pairwright.tables.splits import read_splits

if TYPE_CHECKING:
    from pandas import DataFrame


@command()
def match(
    matcher: MatcherLike,
    text_a: Side,
    text_b: Side,
    *,
    budget: float | None = None,
    fields: Sequence[str] | None = None,
    explain: bool = False,
) -> dict[str, Any]:
    """What `label` would add to this pair's row: `score`, `predicted`, `error` and the matcher's extras.

    A record has `fields`; by default those that the matcher was trained on, or else all its keys.
    """
    pair = _pair(judge := as_matcher(matcher), text_a, text_b, fields)
    check_explains(judge, explain)
    with Run(budget=budget) as run:
        end_dry_run(run, lambda: [(judge, [pair])])
        scores = judge.score([pair], run=run)
        run.raise_if_stopped()
    if not (judge.calibrated or judge.classes or judge.capabilities.uses_prompts):
        log.info(
            f"{judge.name} was never calibrated, so it used the default threshold of {judge.threshold:g}."
        )
    if judge.capabilities.costs_money and (spent := spending(scores.usage)):
        log.info(spent)
    return next(ResultLayout([], judge, scores, explain=explain).rows([pair], scores))


def render_prompt(
    matcher: MatcherLike, text_a: Side, text_b: Side, *, fields: Sequence[str] | None = None
) -> list[str]:
    """Exactly what an LLM matcher sends about this pair: one prompt, or two with `swap=true`."""
    judge = as_matcher(matcher)
    if not isinstance(judge, LlmMatcher):
        raise InputError(f"{judge.name} is no LLM, so it has no prompt.")
    return judge.render(_pair(judge, text_a, text_b, fields))


def _pair(judge: Matcher, a: Side, b: Side, fields: Sequence[str] | None) -> Pair:
    pair = read_pair(a, b, fields_for(judge, fields))
    if fault := blank_error(pair) or judge.training.record_errors([pair])[0]:
        raise InputError(f"Cannot match: {fault}.")
    if isinstance(judge, LlmMatcher):
        judge.read_examples_like([pair])
    return pair


@command(output=partial(Outputs.rows, may_replace=["pairs"]))
def label(
    matcher: MatcherLike,
    pairs: Source,
    *,
    output: str | os.PathLike[str] | None = None,
    budget: float | None = None,
    ray: str | None = None,
    columns: Columns | None = None,
    retry_failed: bool = False,
    retry_bare: bool = False,
    explain: bool = False,
) -> "Labelled | DataFrame":
    """Write the rows of `pairs` with `score`, `predicted` and `error` added. Without `output`, return them.

    If the run has to stop, every row is still written, and then `StoppedEarly` is raised.
    """
    written = RowOutput(output)
    with Run(budget=budget, retry_failed=retry_failed, retry_bare=retry_bare) as run:
        labeller = as_matcher(matcher)
        source = PairFile(pairs, with_fields_of(columns, labeller))
        stream = None
        if ray is not None:
            from pairwright.distributed.workers import stream_over_ray

            stream = partial(stream_over_ray, labeller, source, run, ray)
        summary = label_rows(labeller, source, written, run, stream, explain)
    return summary if written.path else written.frame


def estimate(
    matcher: MatcherLike,
    pairs: Source,
    *,
    budget: float | None = None,
    columns: Columns | None = None,
    retry_failed: bool = False,
    retry_bare: bool = False,
) -> Estimate:
    """What `label` would newly use up. It sends nothing, and needs no key."""
    return dry_run(
        label, matcher, pairs, budget=budget, columns=columns,
        retry_failed=retry_failed, retry_bare=retry_bare,
    )  # fmt: skip


def _report_folder(outputs: Outputs, folder: Path) -> None:
    outputs.folder(folder)
    for name in REPORT_FILES:
        outputs.file(folder / name)


@command(output=_report_folder)
def compare(
    test: Source,
    matchers: Sequence[MatcherLike | BaseIndex],
    *,
    output: str | os.PathLike[str],
    corpus: Source | None = None,
    qrels: Source | None = None,
    dev: Source | None = None,
    train: Source | None = None,
    budget: float | None = None,
    metric: DecisionMetric | None = None,
    top: int = DEFAULT_TOP,
    currency: str | None = None,
    hour_price: float | None = None,
    columns: Columns | None = None,
    retry_failed: bool = False,
    margin: float = DEFAULT_MARGIN,
    volume: int = DEFAULT_VOLUME,
    seeds: int = 1,
    by: str | None = None,
    fail_under: float | None = None,
    language: Language | None = None,
) -> dict[str, Any]:
    """Write the report into `output`, and return it. `majority` and `bm25` are added if they are missing.

    A cheaper matcher is advised only if it is shown to be within `margin` of the best, and saves enough on
    `volume` pairs. Whatever trains is trained `seeds` times. `by` names a column that slices the figures.
    With `fail_under`, the report's `["fail_under"]["passed"]` says whether the first matcher reaches it.
    If the run has to stop, the report covers what was answered, and then `StoppedEarly` is raised.

    With a `corpus`, `test` holds queries, and indexes and matchers are measured against `qrels`.
    """
    if isinstance(matchers, str):
        raise InputError("`matchers` is a list of specs, not one spec.")
    check_metric(metric)
    check_positive("--seeds", seeds)
    settings = ReportSettings(
        language=language, margin=margin, volume=volume, top=top, by=by, fail_under=fail_under
    )
    Rates.settle(currency, hour_price)
    if corpus is not None or qrels is not None:
        from pairwright.eval.retrieval_pipeline import run_retrieval_comparison

        if corpus is None or qrels is None:
            raise InputError(
                "--corpus names the passages, and --qrels those that answer each query. Give both."
            )
        given = {
            "--dev": dev is not None, "--train": train is not None, "--metric": metric, "--by": by,
            "--seeds": seeds != 1, "--top": top != DEFAULT_TOP, "--margin": margin != DEFAULT_MARGIN,
            "--volume": volume != DEFAULT_VOLUME,
        }  # fmt: skip
        if flag := next(filter(given.get, given), None):
            raise InputError(f"{flag} is for labelled pairs, so it does not go with --corpus.")
        with Run(budget=budget, retry_failed=retry_failed) as run:
            return run_retrieval_comparison(
                test, matchers, corpus, qrels, Path(output), run, columns=columns, settings=settings,
                currency=currency, hour_price=hour_price,
            )  # fmt: skip
    systems = [_as_pair_matcher(each) for each in matchers]
    columns = with_fields_of(columns, *systems)
    splits, notes = read_splits(test=test, dev=dev, train=train, columns=columns, main="test")
    with Run(budget=budget, retry_failed=retry_failed) as run:
        return run_comparison(
            systems, splits, Path(output), run, test=test, others={"dev": dev, "train": train}, notes=notes,
            metric=metric, seeds=seeds, settings=settings, currency=currency, hour_price=hour_price,
        )  # fmt: skip


def _as_pair_matcher(given: MatcherLike | BaseIndex) -> Matcher:
    if isinstance(given, BaseIndex) or (not isinstance(given, Matcher) and is_saved_index(Path(given))):
        raise InputError("An index is measured on queries over a corpus. Give --corpus and --qrels.")
    return as_matcher(given)


def audit(
    files: Sequence[Source], *, catalogue: Source | None = None, columns: Columns | None = None
) -> dict[str, Any]:
    """`files`: each one's class balance, duplicates and conflicting labels. `leakage`: what two share.

    A file holds pairs or labelled queries. Queries are also checked against the `catalogue`, if there is one.
    """
    if isinstance(files, str):
        raise InputError("`files` is a list of files, not one file.")
    faq = None if catalogue is None else KeyFinder.of_catalogue(named(catalogue, "catalogue"), columns)
    return audit_files(named_sources(files, "audited"), faq, columns)


def _annotation_folder(outputs: Outputs, folder: Path) -> None:
    """It is not claimed, since several people label in it at once."""
    from pairwright.annotate.results import FILES

    check_writable(folder, folder=True)
    for name in FILES:
        outputs.file(folder / name)


@command(output=_annotation_folder)
def annotate(
    source: Source,
    *,
    output: str | os.PathLike[str],
    catalogue: Source | None = None,
    matcher: MatcherLike | Index | None = None,
    sample: int | None = None,
    purpose: Literal["gold", "review"] | None = None,
    stratify: bool | None = None,
    overlap: float | None = None,
    excel: str | Sequence[str] = (),
    sheets: Source | Sequence[Source] | None = None,
    page: bool = True,
    port: int = 8001,
    budget: float | None = None,
    columns: Columns | None = None,
) -> dict[str, Any]:
    """Serve the labelling page until interrupted, write the labels into `output`, and return a summary.

    `excel` names people who get a workbook each, and `sheets` are such workbooks, filled in. With either,
    or without `page`, it returns at once. `output` remembers `sample`, `overlap`, `purpose` and `columns`.
    """
    from pairwright.annotate.flags import Request
    from pairwright.annotate.pipeline import annotate_into
    from pairwright.annotate.workbook import annotators_of

    names, filled = annotators_of(excel), named_sources(sheets, "sheet")
    if isinstance(matcher, str | os.PathLike):
        matcher = Index.load(matcher) if is_saved_index(Path(matcher)) else as_matcher(matcher)
    assert isinstance(matcher, Matcher | Index | None)
    request = Request(
        source=named(source), catalogue=catalogue, matcher=matcher, columns=columns or Columns(),
        purpose=purpose, sample=sample, stratify=stratify, overlap=overlap, imports=bool(filled),
    )  # fmt: skip
    serves = page and not (names or filled or is_dry_run())
    return annotate_into(
        Path(output), request, sheets=filled, excel=names, port=port if serves else None, budget=budget
    )
