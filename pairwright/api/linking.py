"""Joining two tables whose texts differ, and grouping one table's rows as duplicates or by topic."""

import os
from collections.abc import Collection, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from pairwright.api.command import Outputs, command
from pairwright.core.errors import InputError
from pairwright.core.text import Language
from pairwright.linkage.settings import Keep, LinkageSettings
from pairwright.matchers.loading import MatcherLike
from pairwright.tables.columns import Columns
from pairwright.tables.listing import Listing
from pairwright.tables.output import RowOutput, report_paths
from pairwright.tables.reader import Source, named, named_sources

if TYPE_CHECKING:
    from pandas import DataFrame


def _rows_and_report(outputs: Outputs, path: Path, may_replace: Collection[str] = ()) -> None:
    outputs.rows(path, may_replace=may_replace)
    for report in report_paths(path):
        outputs.file(report)


@command(output=_rows_and_report, save=Outputs.matcher)
def link(
    left: Source,
    right: Source,
    *,
    matcher: MatcherLike | None = None,
    output: str | os.PathLike[str] | None = None,
    one_to_one: bool = False,
    all_matches: bool = False,
    retriever: MatcherLike | None = None,
    candidates: int = 10,
    budget: float | None = None,
    columns: Columns | None = None,
    retry_failed: bool = False,
    teacher: MatcherLike | None = None,
    max_labels: int | None = None,
    save: str | os.PathLike[str] | None = None,
    gold: Source | Sequence[Source] | None = None,
    truth: Source | None = None,
    block: str | Sequence[str] | None = None,
    rivals: bool | None = None,
    explain: bool = False,
    language: Language | None = None,
    ray: str | None = None,
) -> "int | DataFrame":
    """Write each left row beside its best match, and then the unmatched right rows.

    It may be given a `teacher` or a `matcher`. Returns the links' count, or without `output` the rows.
    With `teacher` or `truth`, a report is written beside `output`, or is the rows' `attrs["report"]`.

    A stop raises `StoppedEarly`, and a matcher that answers no pair `InputError`. `output` still gets every
    row first. Without `output`, call again to get the rows: the ledger keeps every answer that was paid for.
    """
    from pairwright.linkage.link import link_tables

    if one_to_one and all_matches:
        raise InputError("Give --one-to-one or --all-matches, not both.")
    keep: Keep = "one-to-one" if one_to_one else "all" if all_matches else "best"
    settings = LinkageSettings(
        matcher=matcher, teacher=teacher, retriever=retriever, candidates=candidates, collective=rivals,
        block=block, max_labels=max_labels, gold=named_sources(gold, "gold"),
        truth=None if truth is None else named(truth, "truth"), save=None if save is None else Path(save),
        explain=explain, language=language, ray=ray, budget=budget, retry_failed=retry_failed,
        columns=columns or Columns(),
    )  # fmt: skip
    out = RowOutput(output)
    count = link_tables(named(left, "left"), named(right, "right"), out, settings, keep)
    return count if out.path else out.frame


@command(output=partial(_rows_and_report, may_replace=["texts", "into"]), save=Outputs.matcher)
def dedup(
    texts: Source,
    *,
    output: str | os.PathLike[str] | None = None,
    into: Source | None = None,
    matcher: MatcherLike | None = None,
    retriever: MatcherLike | None = None,
    candidates: int = 5,
    budget: float | None = None,
    columns: Columns | None = None,
    retry_failed: bool = False,
    teacher: MatcherLike | None = None,
    max_labels: int | None = None,
    save: str | os.PathLike[str] | None = None,
    gold: Source | Sequence[Source] | None = None,
    truth: Source | None = None,
    block: str | Sequence[str] | None = None,
    average_linkage: bool | None = None,
    explain: bool = False,
    language: Language | None = None,
    ray: str | None = None,
) -> "int | DataFrame":
    """Add each row's cluster of duplicates. Returns the clusters' count, or without `output` the rows.

    `into` is an earlier result. Its rows come first, and keep their clusters.
    With `teacher` or `truth`, a report is written beside `output`, or is the rows' `attrs["report"]`.

    A stop raises `StoppedEarly`, and a matcher that answers no pair `InputError`. `output` still gets every
    row first. Without `output`, call again to get the rows: the ledger keeps every answer that was paid for.
    """
    from pairwright.linkage.dedup import dedup_table

    settings = LinkageSettings(
        matcher=matcher, teacher=teacher, retriever=retriever, candidates=candidates,
        collective=average_linkage, block=block, max_labels=max_labels, gold=named_sources(gold, "gold"),
        truth=None if truth is None else named(truth, "truth"), save=None if save is None else Path(save),
        explain=explain, language=language, ray=ray, budget=budget, retry_failed=retry_failed,
        columns=columns or Columns(),
    )  # fmt: skip
    out = RowOutput(output)
    count = dedup_table(named(texts), out, settings, None if into is None else named(into, "marked"))
    return count if out.path else out.frame


@command(output=partial(Outputs.rows, may_replace=["texts"]))
def cluster(
    texts: Source,
    *,
    output: str | os.PathLike[str] | None = None,
    retriever: MatcherLike | None = None,
    columns: Columns | None = None,
) -> "int | DataFrame":
    """Add each row's topic and its keywords. Returns the topics' count, or without `output` the rows."""
    from pairwright.linkage.cluster import cluster_table

    source, out = Listing(texts, columns), RowOutput(output)
    source.check_fits_in(out.path)
    count = cluster_table(source, out, retriever)
    return count if out.path else out.frame
