"""Joining two tables whose texts differ."""

import os
from typing import TYPE_CHECKING, Any, overload

from pairwright.core.errors import InputError, check_positive
from pairwright.core.matchers.loading import MatcherLike, as_matcher, named_paths
from pairwright.core.runs.run import Run
from pairwright.core.storage.outputs import check_not_input
from pairwright.data.columns import Columns
from pairwright.data.formats.writer import check_output
from pairwright.data.listing import Listing
from pairwright.data.output import RowOutput
from pairwright.data.reader import Source, with_fields_of

if TYPE_CHECKING:
    from pandas import DataFrame


@overload
def link(left: Source, right: Source, *, output: str | os.PathLike[str], **options: Any) -> int: ...
@overload
def link(left: Source, right: Source, *, output: None = None, **options: Any) -> "DataFrame": ...
def link(  # type: ignore[misc]
    left: Source,
    right: Source,
    *,
    matcher: MatcherLike,
    output: str | os.PathLike[str] | None = None,
    one_to_one: bool = False,
    all_matches: bool = False,
    retriever: MatcherLike | None = None,
    candidates: int = 10,
    budget: float | None = None,
    columns: Columns | None = None,
    retry_failed: bool = False,
) -> "int | DataFrame":
    """Write each left row beside its best match, and then the unmatched right rows.

    Returns the links' count, or without `output` the rows.

    A stop raises `StoppedEarly`, and a matcher that answers no pair `InputError`. `output` still gets every
    row first. Without `output`, call again to get the rows: the ledger keeps every answer that was paid for.
    """
    from pairwright.linkage.link import Keep, link_tables

    if path := (out := RowOutput(output)).path:
        check_output(path)
        check_not_input(path, [left, right, *named_paths(matcher, retriever)])
    check_positive("--candidates", candidates)
    if one_to_one and all_matches:
        raise InputError("Give --one-to-one or --all-matches, not both.")
    keep: Keep = "one-to-one" if one_to_one else "all" if all_matches else "best"
    columns = with_fields_of(columns, matcher := as_matcher(matcher))
    a, b = Listing(left, columns), Listing(right, columns, second=True)
    a.check_fits_in(path, added=len(b.columns) + 2)
    b.check_fits_in(path, added=len(a.columns) + 2)
    with Run(budget=budget, retry_failed=retry_failed) as run:
        count = link_tables(
            a, b, out, run, matcher=matcher, retriever=retriever, candidates=candidates, keep=keep
        )
    return count if path else out.frame
