"""Grouping a table's rows: as duplicates, or by topic."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, overload

from pairwright.api.writing import writing
from pairwright.core.text import Language
from pairwright.linkage.settings import LinkageSettings
from pairwright.matchers.loading import MatcherLike, named_paths
from pairwright.storage.outputs import check_not_input
from pairwright.tables.columns import Columns
from pairwright.tables.formats.writer import check_output
from pairwright.tables.listing import Listing
from pairwright.tables.output import RowOutput
from pairwright.tables.reader import Source, named, named_sources, tables_of

if TYPE_CHECKING:
    from pandas import DataFrame


@overload
def dedup(texts: Source, *, output: str | os.PathLike[str], **options: Any) -> int: ...
@overload
def dedup(texts: Source, *, output: None = None, **options: Any) -> "DataFrame": ...
def dedup(  # type: ignore[misc]
    texts: Source,
    *,
    output: str | os.PathLike[str] | None = None,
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
    settings.check_outputs((out := RowOutput(output)).path, [texts])
    if out.path:
        check_output(out.path)
        check_not_input(out.path, tables_of(columns))
    with writing(save):
        count = dedup_table(named(texts), out, settings)
    return count if out.path else out.frame


@overload
def cluster(texts: Source, *, output: str | os.PathLike[str], **options: Any) -> int: ...
@overload
def cluster(texts: Source, *, output: None = None, **options: Any) -> "DataFrame": ...
def cluster(  # type: ignore[misc]
    texts: Source,
    *,
    output: str | os.PathLike[str] | None = None,
    retriever: MatcherLike | None = None,
    columns: Columns | None = None,
) -> "int | DataFrame":
    """Add each row's topic and its keywords. Returns the topics' count, or without `output` the rows."""
    from pairwright.linkage.cluster import cluster_table

    source = read_for_output(texts, columns, out := RowOutput(output), named_paths(retriever))
    count = cluster_table(source, out, retriever)
    return count if out.path else out.frame


def read_for_output(
    rows: Source, columns: Columns | None, out: RowOutput, inputs: Iterable[object]
) -> Listing:
    """For an output that keeps all the rows and columns, and so may replace their file."""
    if out.path:
        check_output(out.path)
        check_not_input(out.path, [*inputs, *tables_of(columns)])
    source = Listing(rows, columns)
    source.check_fits_in(out.path)
    return source
