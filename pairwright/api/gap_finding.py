"""The messages of a log that an FAQ does not cover."""

import os
from typing import TYPE_CHECKING, Any, overload

from pairwright.api.searching import IndexLike
from pairwright.core.run import Run
from pairwright.matchers.loading import MatcherLike, as_matcher, named_paths
from pairwright.search.index import Index
from pairwright.storage.outputs import check_not_input
from pairwright.tables.columns import Columns
from pairwright.tables.formats.writer import check_output
from pairwright.tables.listing import Listing
from pairwright.tables.output import RowOutput
from pairwright.tables.reader import Source

if TYPE_CHECKING:
    from pandas import DataFrame


@overload
def gaps(index: IndexLike, log: Source, *, output: str | os.PathLike[str], **options: Any) -> int: ...
@overload
def gaps(index: IndexLike, log: Source, *, output: None = None, **options: Any) -> "DataFrame": ...
def gaps(  # type: ignore[misc]
    index: IndexLike,
    log: Source,
    *,
    output: str | os.PathLike[str] | None = None,
    teacher: MatcherLike | None = None,
    budget: float | None = None,
    columns: Columns | None = None,
    retry_failed: bool = False,
) -> "int | DataFrame":
    """Group the unmatched and doubtful rows. Returns the groups' count, or without `output` the rows.

    A `teacher` checks whether each group has an answer, and an LLM drafts a standard question for those that
    have none. A stop raises `StoppedEarly`, and a teacher that answers nothing `InputError`. `output` still
    gets every row first.
    """
    from pairwright.faq.gaps import ADDED_COLUMNS, write_gaps

    out, matcher = RowOutput(output), None if teacher is None else as_matcher(teacher)
    if out.path:
        check_output(out.path)
        check_not_input(out.path, [index, log, *named_paths(matcher)])
    source = Listing(log, columns)
    source.check_fits_in(out.path, added=ADDED_COLUMNS)
    with Run(budget=budget, retry_failed=retry_failed) as run:
        count = write_gaps(
            index if isinstance(index, Index) else Index.load(index), source, out, matcher, run
        )
    return count if out.path else out.frame
