"""A pool of pairs, from texts."""

import os
from typing import TYPE_CHECKING, Any, overload

from pairwright.core.errors import check_positive
from pairwright.matchers.loading import MatcherLike, named_paths
from pairwright.storage.outputs import check_not_input
from pairwright.tables.columns import Columns
from pairwright.tables.formats.writer import check_output
from pairwright.tables.listing import Listing
from pairwright.tables.output import RowOutput
from pairwright.tables.reader import Source

if TYPE_CHECKING:
    from pandas import DataFrame


@overload
def mine(*sources: Source | None, output: str | os.PathLike[str], **options: Any) -> int: ...
@overload
def mine(*sources: Source | None, output: None = None, **options: Any) -> "DataFrame": ...
def mine(  # type: ignore[misc]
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

    if path := (out := RowOutput(output)).path:
        check_output(path)
        check_not_input(path, [texts, catalogue, *named_paths(retriever)])
    check_positive("--candidates", candidates)
    source = Listing(texts, columns)
    faq = None if catalogue is None else Listing(catalogue, columns, second=True)
    for table in (tables := list(filter(None, (source, faq)))):
        table.check_fits_in(path)
    count = mining.mine(
        tables,
        out,
        retriever=retriever,
        candidates=candidates,
        id_flag=columns.id if columns else None,
        ray=ray,
    )
    return count if path else out.frame
