"""A folder remembers the flags with which it was filled, so that a later command need not repeat them."""

import hashlib
import os
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from pairwright.annotate.task import Flags, Purpose, Reading, Task
from pairwright.core.errors import InputError, check_positive
from pairwright.core.progress import log
from pairwright.matchers.base import Matcher
from pairwright.search.index import Index
from pairwright.tables.columns import Columns
from pairwright.tables.reader import Source, display_name
from pairwright.tables.results import REVIEW_FILE

_OF_TEXTS = ("text_a", "text_b", "fields")
_OF_BYTES = ("encoding", "sheet", "header")
"""These may not fit a new file of the same name, and would then misread it."""
_COLUMN_FLAGS = (*_OF_TEXTS, "label", "id", *_OF_BYTES)


@dataclass(frozen=True)
class Request:
    source: Source
    catalogue: Source | None
    matcher: Matcher | Index | None
    columns: Columns
    purpose: Purpose | None
    sample: int | None
    stratify: bool | None
    overlap: float | None
    imports: bool

    def __post_init__(self) -> None:
        if self.sample is not None:
            check_positive("--sample", self.sample)
        if self.overlap is not None and not 0 <= self.overlap <= 1:
            raise InputError(f"--overlap is a share from 0 to 1, not {self.overlap}.")
        if self.purpose not in (None, "gold", "review"):
            raise InputError(f"--purpose is gold or review, not {self.purpose}.")


def with_remembered(request: Request, earlier: Task | None) -> Request:
    """A flag that is given wins. Those that name columns are remembered for each file."""
    if earlier is None:
        return request
    flags, name = earlier.flags or Flags(), display_name(request.source)
    reading, given = flags.readings.get(name, Reading()), _column_flags(request.columns)
    lacks_tables = reading.has_tables and not request.columns.tables
    outdated = {
        *(_OF_TEXTS if given.keys() & _OF_TEXTS or lacks_tables else ()),
        *(_OF_BYTES if _digest(request.source) != reading.digest else ()),
    }
    columns = {flag: value for flag, value in reading.columns.items() if flag not in {*given, *outdated}}
    others: dict[str, Any] = {
        flag: value
        for flag in ("sample", "overlap")
        if getattr(request, flag) is None and (value := getattr(flags, flag)) is not None
    }
    if taken := columns | others:
        log.info(f"As before in this folder: {' '.join(_spelled(*each) for each in taken.items())}.")
    return replace(
        request,
        columns=replace(request.columns, **columns),
        purpose=request.purpose or (earlier.purpose if name in (earlier.name, *flags.readings) else None),
        **others,
    )


def flags_of(request: Request, earlier: Task | None) -> Flags:
    readings = earlier.flags.readings if earlier and earlier.flags else {}
    return Flags(
        sample=request.sample,
        overlap=request.overlap,
        readings=readings | {display_name(request.source): _reading(request)},
    )


def asks_nothing_new(request: Request, earlier: Task) -> bool:
    """Whether the folder's items will do as they are. Then no matcher, catalogue or table need be named.

    Those three are not remembered: a folder must not choose what is opened, or where a key is sent.
    """
    flags, now = earlier.flags or Flags(), _reading(request)
    if request.matcher is not None or request.columns.tables or request.stratify is not None:
        return False
    asked = display_name(request.source), request.purpose, request.sample
    before = flags.readings.get(earlier.name, Reading())
    if (
        asked != (earlier.name, earlier.purpose, flags.sample)
        or before.columns | now.columns != before.columns
    ):
        return False
    if request.catalogue is not None and (not now.catalogue or now.catalogue != before.catalogue):
        return False
    needs_more = before.has_matcher or before.has_tables or earlier.kind == "queries" or not earlier.flags
    if not needs_more or _file(request.source).name == REVIEW_FILE:
        return False
    return request.imports or (bool(now.digest) and now.digest == before.digest)


def _reading(request: Request) -> Reading:
    return Reading(
        columns=_column_flags(request.columns),
        digest=_digest(request.source),
        catalogue=_digest(request.catalogue),
        has_matcher=request.matcher is not None,
        has_tables=bool(request.columns.tables),
    )


def _column_flags(columns: Columns) -> dict[str, Any]:
    values = {flag: getattr(columns, flag) for flag in _COLUMN_FLAGS}
    return {flag: value for flag, value in values.items() if value is not None}


def _spelled(flag: str, value: object) -> str:
    if isinstance(value, bool):
        return f"--{flag}" if value else f"--no-{flag}"
    return f"--{flag.replace('_', '-')} {','.join(value) if isinstance(value, list) else value}"


def _file(source: Source | None) -> Path:
    if not isinstance(source, str | os.PathLike):
        return Path()
    return Path(source, REVIEW_FILE) if Path(source).is_dir() else Path(source)


def _digest(source: Source | None) -> str:
    """Empty for what is no readable file. The reader then says why."""
    if (path := _file(source)).is_file():
        with suppress(OSError), path.open("rb") as stream:
            return hashlib.file_digest(stream, "sha256").hexdigest()
    return ""
