"""Joining two tables whose texts differ."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, overload

from pairwright.api.writing import writing
from pairwright.core.errors import InputError
from pairwright.core.text import Language
from pairwright.linkage.settings import Keep, LinkageSettings
from pairwright.matchers.loading import MatcherLike
from pairwright.storage.outputs import check_not_input
from pairwright.tables.columns import Columns
from pairwright.tables.output import RowOutput
from pairwright.tables.reader import Source, named, named_sources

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
    settings.check_outputs((out := RowOutput(output)).path, [left, right])
    if out.path:
        check_not_input(out.path, [left, right])
    with writing(save):
        count = link_tables(named(left, "left"), named(right, "right"), out, settings, keep)
    return count if out.path else out.frame
