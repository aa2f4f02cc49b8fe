"""Labelling by people."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

from pairwright.core.errors import InputError, check_positive
from pairwright.matchers.base import Matcher
from pairwright.matchers.dry_run import is_dry_run
from pairwright.matchers.loading import MatcherLike, as_matcher
from pairwright.search.index import Index
from pairwright.storage.atomic import check_writable
from pairwright.storage.outputs import check_not_input
from pairwright.tables.columns import Columns
from pairwright.tables.reader import Source, named, named_sources, tables_of

_LONGEST_NAME = 60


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
    from pairwright.annotate.results import FILES
    from pairwright.annotate.workbook import names_in, sheet_name
    from pairwright.search.storage import is_saved_index

    if sample is not None:
        check_positive("--sample", sample)
    if overlap is not None and not 0 <= overlap <= 1:
        raise InputError(f"--overlap is a share from 0 to 1, not {overlap}.")
    if purpose not in (None, "gold", "review"):
        raise InputError(f"--purpose is gold or review, not {purpose}.")
    names = names_in(excel) if isinstance(excel, str) else [each.strip() for each in excel]
    files = {sheet_name(name).casefold() for name in names if 0 < len(name) <= _LONGEST_NAME}
    if len(files) < len(names):
        raise InputError(
            "--excel takes short, different names with commas between them, as in --excel Li,Wang."
        )
    folder, filled = Path(output), named_sources(sheets, "sheet")
    check_writable(folder, folder=True)
    for name in FILES:
        check_not_input(folder / name, [source, catalogue, *filled, *tables_of(columns)])
    if isinstance(matcher, str | os.PathLike):
        matcher = Index.load(matcher) if is_saved_index(Path(matcher)) else as_matcher(matcher)
    assert isinstance(matcher, Matcher | Index | None)
    request = Request(
        named(source),
        catalogue,
        matcher,
        columns or Columns(),
        purpose,
        sample,
        stratify,
        overlap,
        bool(filled),
    )
    serves = page and not (names or filled or is_dry_run())
    return annotate_into(
        folder, request, sheets=filled, excel=names, port=port if serves else None, budget=budget
    )
