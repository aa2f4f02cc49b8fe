"""Answering a table of queries from an index."""

import os
from typing import TYPE_CHECKING, Any, overload

from pairwright.api.grouping import read_for_output
from pairwright.core.errors import check_positive
from pairwright.core.run import Run
from pairwright.search.index import Index
from pairwright.tables.columns import Columns
from pairwright.tables.output import RowOutput
from pairwright.tables.reader import Source

if TYPE_CHECKING:
    from pandas import DataFrame

IndexLike = str | os.PathLike[str] | Index


@overload
def search(index: IndexLike, queries: Source, *, output: str | os.PathLike[str], **options: Any) -> int: ...
@overload
def search(index: IndexLike, queries: Source, *, output: None = None, **options: Any) -> "DataFrame": ...
def search(  # type: ignore[misc]
    index: IndexLike,
    queries: Source,
    *,
    output: str | os.PathLike[str] | None = None,
    top: int = 1,
    budget: float | None = None,
    columns: Columns | None = None,
    retry_failed: bool = False,
) -> "int | DataFrame":
    """Add `match`, `score`, `doubtful` and the entry to each row.

    Returns how many match, or without `output` the rows.

    A stop raises `StoppedEarly`, and a reranker that answers no query `InputError`. `output` still gets every
    row first. Without `output`, call again to get the rows: the ledger keeps every answer that was paid for.
    """
    from pairwright.faq.indexing import search_table

    check_positive("--top", top)
    source = read_for_output(queries, columns, out := RowOutput(output), [index])
    with Run(budget=budget, retry_failed=retry_failed) as run:
        count = search_table(index if isinstance(index, Index) else Index.load(index), source, out, run, top)
    return count if out.path else out.frame
