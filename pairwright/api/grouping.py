"""Grouping a table's rows: as duplicates, or by topic."""

import os
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, overload

from pairwright.core.errors import check_positive
from pairwright.core.matchers.loading import MatcherLike, as_matcher, named_paths
from pairwright.core.runs.run import Run
from pairwright.data.columns import Columns
from pairwright.data.listing import Listing
from pairwright.data.output import RowOutput
from pairwright.data.reader import Source, with_fields_of
from pairwright.data.rewriting import check_rewrite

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
) -> "int | DataFrame":
    """Add each row's cluster of duplicates. Returns the clusters' count, or without `output` the rows.

    A stop raises `StoppedEarly`, and a matcher that answers no pair `InputError`. `output` still gets every
    row first. Without `output`, call again to get the rows: the ledger keeps every answer that was paid for.
    """
    from pairwright.linkage.dedup import dedup_table

    check_positive("--candidates", candidates)
    inputs = named_paths(matcher, retriever)
    if matcher is not None:
        columns = with_fields_of(columns, matcher := as_matcher(matcher))
    source = read_for_output(texts, columns, out := RowOutput(output), inputs)
    with Run(budget=budget, retry_failed=retry_failed) as run:
        count = dedup_table(source, out, run, matcher=matcher, retriever=retriever, candidates=candidates)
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
        check_rewrite(out.path, rows, columns, inputs)
    source = Listing(rows, columns)
    source.check_fits_in(out.path)
    return source
