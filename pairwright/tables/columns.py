"""The column flags, finding the columns that they name, and telling a header from data."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from pairwright.core.errors import InputError
from pairwright.core.pair import Record
from pairwright.core.records import BETWEEN_FIELDS, JOINED_BY, Field, parse_fields, parse_record, record_text
from pairwright.tables.labels import parse_scale
from pairwright.tables.names import (
    ID_NAMES,
    INTENT_NAMES,
    KNOWN,
    LONE_TEXT_NAMES,
    NEVER_TEXTS,
    TEXT_NAMES,
    names_an_id,
    plain_name,
)
from pairwright.tables.results import SEARCH_RESULT
from pairwright.tables.similar import names_similar_questions
from pairwright.tables.table import Row, RowNumber, Table, cell_text, field_value
from pairwright.tables.twins import find_twins, twin_fields
from pairwright.tables.values import settler


@dataclass(frozen=True, kw_only=True)
class Columns:
    """How to read a file, where the guess needs help. Columns go by name, or by position from 1."""

    text_a: str | None = None
    text_b: str | None = None
    label: str | None = None
    group: str | None = None
    id: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    """The sheet to read of a workbook. For several workbooks, give their sheets with commas between."""
    header: bool | None = None
    """Whether the first row names the columns. None leaves it to the guess."""
    fields: Sequence[str] | None = None
    """Makes each side a record of these fields. `name=title` joins columns of different names."""
    tables: tuple[Any, Any] | None = None
    """The left and the right table, in which a file of ids finds its records."""
    scale: str | tuple[float, float] | None = None
    """The lowest and the highest grade, as `(0, 5)` or `"0:5"`. Labels are then read as grades."""
    of_trained_matcher: bool = field(default=False, repr=False)
    """Whether `fields` come from a matcher and not from a flag. A table with none of them is read as texts.

    Without any, the matcher was trained on plain texts, and is given no records.
    """

    def __post_init__(self) -> None:
        for role in ("text_a", "text_b", "label", "group", "id"):
            if (name := getattr(self, role)) is not None:  # A DataFrame's column may be named by a number.
                object.__setattr__(self, role, str(name))
        if isinstance(self.fields, str):
            object.__setattr__(self, "fields", self.fields.replace("，", ",").split(","))
        elif self.fields is not None:
            object.__setattr__(self, "fields", list(map(str, self.fields)))
        object.__setattr__(self, "scale", parse_scale(self.scale))
        if self.tables is not None and not (isinstance(self.tables, tuple | list) and len(self.tables) == 2):
            raise InputError("--tables takes two tables, as in --tables left.csv,right.csv.")
        if parse_fields(self.fields) and (self.text_a or self.text_b) and not self.tables:
            raise InputError("Give --fields, or --text-a and --text-b, but not both.")

    def id_of(self, *, right: bool) -> str | None:
        """`id` may name a column for each table, as LEFT=RIGHT."""
        return self.id and self.id.split("=", 1)[-1 if right else 0]


@dataclass(frozen=True)
class SideColumns:
    """Where a row has one text, or one record."""

    texts: Sequence[str] = ()
    """Their cells are joined."""
    record: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """Or else each field's name, with its one column or those that `+` joins."""
    spelled_fields: Sequence[Field] = ()
    """A text that spells out a record of these gets that record."""

    @property
    def columns(self) -> list[str]:
        return [*self.texts, *(column for columns in self.record.values() for column in columns)]

    def read(self, file: str, number: RowNumber, row: Row) -> tuple[str, Record | None]:
        if self.record:
            record = {
                name: " ".join(filter(None, [field_value(file, number, row, each) for each in columns]))
                for name, columns in self.record.items()
            }
            return record_text(record), record
        text = BETWEEN_FIELDS.join(filter(None, [cell_text(file, number, row, each) for each in self.texts]))
        return text, parse_record(text, self.spelled_fields)


def side_reader(table: Table, side: SideColumns) -> Callable[[RowNumber, Row], tuple[str, Record | None]]:
    """As `side.read`. A field's ambiguous dates and numbers are settled by the rest of its column."""

    def column(name: str) -> Iterator[str]:
        return ((side.read(table.name, *each)[1] or {})[name] for each in table.rows())

    settlers = {name: settler(partial(column, name)) for name in side.record}

    def read(number: RowNumber, row: Row) -> tuple[str, Record | None]:
        text, record = side.read(table.name, number, row)
        return text, {name: settlers[name](value) for name, value in (record or {}).items()}

    return read if settlers else partial(side.read, table.name)


class NoTextColumns(InputError):
    """A table has no two columns that plainly hold the sides of pairs. It may be a list."""


def listing(columns: Sequence[str]) -> str:
    return ", ".join(f"'{column}'" for column in columns[:30])


def find_column(
    file: str, columns: Sequence[str], flag: str, wanted: str | None, *, strict: bool
) -> str | None:
    if wanted is None or wanted in columns:
        return wanted
    if wanted.isdecimal() and 1 <= int(wanted) <= len(columns):
        return columns[int(wanted) - 1]
    found = next((column for column in columns if plain_name(column) == plain_name(wanted)), None)
    if found is None and strict:
        raise InputError(f"{file} has no column '{wanted}' ({flag}). Its columns are {listing(columns)}.")
    return found


def find_columns(
    file: str, columns: Sequence[str], flag: str, wanted: str | None, *, strict: bool
) -> list[str]:
    """One column, or several with commas between them. Empty unless all are found."""
    if wanted is None:
        return []
    parts = [wanted] if wanted in columns else [part.strip() for part in wanted.split(",")]
    if len(parts) > 1 and (whole := find_column(file, columns, flag, wanted, strict=False)) and "," in whole:
        return [whole]
    found = [find_column(file, columns, flag, part, strict=strict) for part in parts]
    return list(filter(None, found)) if all(found) else []


def record_columns(
    table: Table, fields: Sequence[Field], *, right: bool, flag: str = "--fields"
) -> SideColumns:
    """Of a table with one record in each row. It may call a field by the other side's name."""
    record = {}
    for each in fields:
        own, other = each[::-1] if right else each
        columns = columns_named(table, own) or columns_named(table, other)
        record[each.left] = columns or [str(find_column(table.name, table.columns, flag, own, strict=True))]
        check_not_repeated(table, columns)
    return SideColumns(record=record)


def columns_named(table: Table, name: str) -> list[str]:
    """One column, or those that `+` joins. Empty unless all are found."""
    for parts in [[name]] if name in table.columns else [name.split(JOINED_BY), [name]]:
        found = [find_column(table.name, table.columns, "", part, strict=False) for part in parts]
        if all(found):
            return list(filter(None, found))
    return []


def check_not_repeated(table: Table, columns: Sequence[str]) -> None:
    for column in columns:
        if f"{column} (2)" in table.columns:
            raise InputError(f"{table.name}: two columns are named '{column}'. Rename one of them.")


def header_strength(cells: Sequence[Any], given: Columns) -> int:
    """3 if the cells name both texts, 2 if in words that could also be texts, 1 for some known name."""
    names = {plain_name(cell) for cell in cells if isinstance(cell, str)}
    named = {
        plain_name(name)
        for flag in filter(None, (given.text_a, given.text_b, given.label))
        for name in (flag, *flag.split(","))
        if not name.strip().isdigit()
    }
    if _names_records([cell for cell in cells if isinstance(cell, str)], given):
        return 3
    if any(a in names and b in names for a, b in NEVER_TEXTS) or len(names & named) > 1:
        return 3
    if any(a in names and b in names for a, b in TEXT_NAMES):
        return 2
    # A lone `a` or `match` in a row of data is a text or a label, not a column's name.
    return int(any(name in named or (name in KNOWN and len(name) > 1 and name != "match") for name in names))


def _names_records(cells: Sequence[str], given: Columns) -> bool:
    if given.tables and sum(map(names_an_id, cells)) > 1:
        return True
    return any(find_twins(cells, each) for each in parse_fields(given.fields)) or (
        len(twin_fields(cells)) > 1
    )


def names_a_lone_text(cells: Sequence[Any]) -> bool:
    return any(isinstance(cell, str) and plain_name(cell) in LONE_TEXT_NAMES for cell in cells)


def names_a_list(cells: Sequence[Any], given: Columns) -> bool:
    """Whether the cells could head a table that has one text in each row."""
    names = {plain_name(cell) for cell in cells if isinstance(cell, str)}
    if given.text_a and not given.text_a.isdecimal() and plain_name(given.text_a) in names:
        return True
    of_fields = [name for each in parse_fields(given.fields) for name in each]
    if any(plain_name(part) in names for name in of_fields for part in (name, *name.split(JOINED_BY))):
        return True
    if SEARCH_RESULT.fit(cells) or (len(names) == 2 and plain_name(str(cells[-1])) == "match"):
        return True
    if len(names) > 1 and any(isinstance(cell, str) and names_similar_questions(cell) for cell in cells):
        return True
    return names_a_lone_text(cells) or (len(names) > 1 and not names.isdisjoint(ID_NAMES + INTENT_NAMES))
