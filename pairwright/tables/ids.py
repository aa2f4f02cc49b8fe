"""The one rule for ids, a table's id column, and files that name rows by their ids.

`1`, `1.0` and `１` are one id, and so are `1e+16` and its seventeen digits. Leading zeros count where they
tell two ids of a table apart. Otherwise `7` finds `007`, since spreadsheets and pandas drop them.
"""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, partial
from itertools import product
from pathlib import Path

from pairwright.core.errors import InputError
from pairwright.core.records import Field
from pairwright.tables.columns import Columns, NoTextColumns, SideColumns, find_column, listing
from pairwright.tables.loading import loaded, whole_block
from pairwright.tables.names import (
    ID_NAMES,
    LABEL_NAMES,
    by_plain_name,
    names_an_id,
    plain_name,
    usual_column,
)
from pairwright.tables.table import Row, RowNumber, Table, cell_number, cell_text, whole_number
from pairwright.tables.twins import find_twins

_WITH_FRACTION = re.compile(r"(-?[0-9]+)\.00?")
_WITH_EXPONENT = re.compile(r"[1-9](?:[.,][0-9]+)?([eE])\+[0-9]{2}")
_PADDING = re.compile(r"^0+(?=[0-9]+$)")
_ROUNDED_TO_15_DIGITS = re.compile(r"[0-9]{15}0+")
_MAY_HAVE_A_KEY = r"[^!-~]|\.0|\+"
_NUMBERED_TWINS = (("id1", "id2"), ("qid1", "qid2"))
_SOURCE = "source_dataset"
"""Splink's column for the table that a record is from."""
_SAVE_AS_TEXT = "Save the ids as text."


def id_text(file: str, number: RowNumber, row: Row, column: str) -> str:
    """An id as it is shown. In pandas, one missing value turns a column of whole numbers into floats."""
    value = row.get(column)
    if isinstance(value, float) and value.is_integer():
        return str(whole_number(value))
    return cell_text(file, number, row, column)


def id_key(name: str) -> str:
    """Equal for two spellings of one id."""
    name = unicodedata.normalize("NFKC", name).strip()
    if whole := _WITH_FRACTION.fullmatch(name):
        return whole[1]
    if _WITH_EXPONENT.fullmatch(name) and (number := cell_number(name)) and number.is_integer():
        return str(whole_number(number))
    return name


def unpadded_key(name: str) -> str:
    """Also equal where a number has lost its leading zeros."""
    return _PADDING.sub("", id_key(name))


def _rounded(digits: int, name: str) -> str:
    key = id_key(name)
    return f"{float(key):.{digits - 1}e}" if key.isdecimal() else key


_ROUNDINGS = {"e": partial(_rounded, 15), "E": partial(_rounded, 6)}
"""What is sure of a number with an exponent: pandas writes `e`, and Excel writes `E` into a CSV file."""


class KnownIds:
    """Finds ids as another file spells them."""

    def __init__(self, names: Iterable[str]) -> None:
        self._names = dict.fromkeys(filter(None, names))
        self._groups: dict[Callable[[str], str], dict[str, list[str]]] = {}

    def fitting(self, name: str) -> list[str]:
        """The known ids that `name` may mean. It names a row only if there is exactly one."""
        if name in self._names:
            return [name]
        rounded = _WITH_EXPONENT.fullmatch(name)
        if rounded and len(alike := self._like(name, _ROUNDINGS[rounded[1]])) > 1:
            return alike
        return self._like(name, id_key) or self._like(name, unpadded_key)

    def _like(self, name: str, key: Callable[[str], str]) -> list[str]:
        if key not in self._groups:
            groups = self._groups[key] = defaultdict(list)
            for known in self._names:
                groups[key(known)].append(known)
        return self._groups[key].get(key(name), [])

    def doubt(self, name: str) -> str:
        """Why a number names no row. Empty for a plainly unknown id."""
        if len(fitting := self.fitting(name)) > 1:
            return f"It could be '{fitting[0]}' or '{fitting[1]}'. {_SAVE_AS_TEXT}"
        if _WITH_EXPONENT.fullmatch(name) or _ROUNDED_TO_15_DIGITS.fullmatch(name):
            return f"Excel or pandas may have rounded it. {_SAVE_AS_TEXT}"
        return ""


class Ids:
    """A table's ids, by which other files name its rows."""

    def __init__(
        self, table: Table, column: str | None, side: SideColumns | None = None, fields: Sequence[Field] = ()
    ) -> None:
        """`side` reads each row's text, and `fields` are those that it spells out. A text names a row too."""
        self.table, self.column, self._side, self.fields = loaded(table), column, side, fields

    @cached_property
    def of_row(self) -> list[str]:
        return [self._id(*each) for each in self.table.rows()]

    @cached_property
    def texts(self) -> list[str]:
        return [self._text(*each) for each in self.table.rows()]

    def id_and_text(self, row: int) -> tuple[str, str]:
        numbered = whole_block(self.table).row(row)
        return self._id(*numbered), self._text(*numbered)

    def describe(self, row: int) -> str:
        return next(filter(None, self.id_and_text(row)), "")

    def _id(self, number: RowNumber, row: Row) -> str:
        return id_text(self.table.name, number, row, self.column) if self.column else ""

    def _text(self, number: RowNumber, row: Row) -> str:
        return self._side.read(self.table.name, number, row)[0] if self._side else ""

    @cached_property
    def repeat(self) -> tuple[int, int] | None:
        """The first two rows that have one id."""
        if self.column is None:
            return None
        from pairwright.tables.blocks import first_repeat, rewritten

        return first_repeat(rewritten(whole_block(self.table).texts(self.column), _MAY_HAVE_A_KEY, id_key))

    def check_unique(self) -> None:
        if self.repeat:
            (first, second), numbers = self.repeat, [number for number, _ in self.table.rows()]
            raise InputError(
                f"{self.table.name}, row {numbers[second]}: the id '{self.of_row[second]}' is also in row "
                f"{numbers[first]}. Make the ids unique, or name another column with --id."
            )

    @cached_property
    def known(self) -> KnownIds:
        return KnownIds(self.of_row)

    @cached_property
    def _rows(self) -> dict[str, int]:
        self.check_unique()
        return {name: row for row, name in enumerate(self.of_row)}

    def row(self, name: str, place: str, column: str) -> int:
        """`place` is the file and row that give the id, in `column`."""
        if self.column is None:
            raise InputError(
                f"{place} names rows by their ids, but no id column is found in {self.table.name} among "
                f"{listing(self.table.columns)}. Name it with --id."
            )
        rows, fitting = self._rows, self.known.fitting(name)
        if len(fitting) != 1:
            cause = self.known.doubt(name) or f"'{column}' must hold values of its column '{self.column}'."
            raise InputError(f"{place}: the id '{name}' is not in {self.table.name}. {cause}")
        return rows[fitting[0]]


def id_column(table: Table, given: Columns, *, right: bool, strict: bool = False) -> str | None:
    """The column that `--id` names, or else the one with a usual name."""
    named = find_column(table.name, table.columns, "--id", given.id_of(right=right), strict=strict)
    return named or usual_column(table.columns, ID_NAMES)


def own_id_columns(tables: Sequence[Table], given: Columns, mentioned: Sequence[str]) -> list[str | None]:
    """For the one or two tables of a command. `mentioned` are the columns of the files that name rows."""
    named_after = _named_after(mentioned, tables[0].columns, tables[-1].columns)
    found: list[str | None] = []
    for side, table in enumerate(tables):
        must_fit = "=" in (given.id or "") or not usual_column(table.columns, ID_NAMES)
        if column := id_column(table, given, right=bool(side), strict=must_fit):
            found.append(column)
            continue
        # A column such as customer_id may refer to another table, so it counts only if it is unique.
        own = {*map(plain_name, mentioned), *(plain_name(each[side]) for each in named_after)}
        guesses = [each for each in table.columns if plain_name(each) in own]
        guesses += filter(names_an_id, table.columns)
        found.append(next((each for each in guesses if not Ids(table, each).repeat), None))
    return found


def _named_after(columns: Sequence[str], left: Sequence[str], right: Sequence[str]) -> list[Field]:
    """The columns of a left and a right table that have twins among `columns`."""
    spelled = " ".join(map(plain_name, columns))
    some = ([each for each in side if plain_name(each) in spelled] for side in (left, right))
    return [field for a, b in product(*some) if find_twins(columns, field := Field(a, b))]


def twin_ids(columns: Sequence[str]) -> list[tuple[str, str]]:
    """Two columns that hold ids, whatever the tables call theirs. Splink's are named `unique_id`."""
    return [twins for name in ("id", "unique_id") for twins in find_twins(columns, Field.named(name))]


def id_columns(file: Table, given: Columns, ids: Sequence[Ids], *, strict: bool) -> tuple[str, str] | None:
    """The two columns of ids in a file of pairs. If `strict`, it is known to have them."""
    flags = (("--text-a", given.text_a), ("--text-b", given.text_b))
    left, right = (find_column(file.name, file.columns, flag, name, strict=strict) for flag, name in flags)
    by_name, own = by_plain_name(file.columns), Field(ids[0].column or "id", ids[-1].column or "id")
    id_like = [each for each in file.columns if names_an_id(each) and plain_name(each) != "id"]
    labels = (*LABEL_NAMES, plain_name(given.label or ""))
    rest = [each for each in file.columns if plain_name(each) not in labels]
    usual = [tuple(map(plain_name, own)), *_NUMBERED_TWINS]
    choices = [
        *([(left, right)] if left and right else []),
        *find_twins(file.columns, own),
        *((by_name[a], by_name[b]) for a, b in usual if a != b and a in by_name and b in by_name),
        *twin_ids(file.columns),
        *((some[0], some[1]) for some in (id_like, rest if strict else []) if len(some) == 2),
    ]
    if choices and (left or choices[0][0]) != (right or choices[0][1]):
        return left or choices[0][0], right or choices[0][1]
    if strict:
        flags_too = ", or give --text-a and --text-b" if given.tables else ""
        raise NoTextColumns(
            f"{file.name}: cannot tell which two columns hold the ids. Its columns are "
            f"{listing(file.columns)}. Name them left_id and right_id{flags_too}."
        )
    return None


class IdPairs:
    """A file in which each row names two rows by their ids. The left table is side 0, and the right one 1."""

    def __init__(self, file: Table, columns: tuple[str, str], ids: Sequence[Ids]) -> None:
        self._file, self._columns, self._ids = file, columns, (ids[0], ids[-1])
        sources = find_twins(file.columns, Field.named(_SOURCE)) if len(ids) > 1 else []
        self._source_columns = sources[0] if sources else ()
        self._side_of = self._sides_of_sources() if sources else {}

    def named(self, number: RowNumber, row: Row, *, both: bool = False) -> list[tuple[int, int]]:
        """The side and the row of each id, the left one first. Unless `both` are needed, one may be empty."""
        place = f"{self._file.name}, row {number}"
        found = [
            (side, self._ids[side].row(name, place, column))
            for column, (side, name) in zip(
                self._columns, self._cells(number, row, self._side_of), strict=True
            )
            if name or both
        ]
        return sorted(found, key=lambda each: each[0])

    def _cells(self, number: RowNumber, row: Row, side_of: dict[str, int]) -> Iterable[tuple[int, str]]:
        sources = self._sources(number, row) if side_of else ["", ""]
        for usual_side, (source, column) in enumerate(zip(sources, self._columns, strict=True)):
            yield side_of.get(source, usual_side), id_text(self._file.name, number, row, column)

    def _sources(self, number: RowNumber, row: Row) -> list[str]:
        return [cell_text(self._file.name, number, row, column) for column in self._source_columns]

    def _sides_of_sources(self) -> dict[str, int]:
        """Splink may put either table first in a row. A source is known by its name, or else by its ids."""
        file = self._file
        names = sorted({name for each in file.rows() for name in self._sources(*each)} - {""})
        if len(names) < 2:
            return {}
        if len(names) > 2:
            raise InputError(f"{file.name} names the sources {listing(names)}. Keep the rows of two of them.")
        orders = [dict(zip(names, sides, strict=True)) for sides in ((0, 1), (1, 0))]

        def is_named(order: dict[str, int]) -> bool:
            return any(
                plain_name(name) in _aliases(self._ids[side].table, side) for name, side in order.items()
            )

        def finds_ids(order: dict[str, int]) -> bool:
            cells = (cell for each in file.rows() for cell in self._cells(*each, order))
            return all(self._ids[side].known.fitting(name) for side, name in cells if name)

        fitting = list(filter(is_named, orders)) or list(filter(finds_ids, orders)) or orders[:1]
        if len(fitting) > 1:
            raise InputError(
                f"{file.name}: cannot tell which of the sources {listing(names)} is the left table. "
                f"In {listing(self._source_columns)}, write left and right in their place."
            )
        return fitting[0]


def _aliases(table: Table, side: int) -> set[str]:
    """What a file of Splink's may call the table."""
    first_row = next(table.rows(), (0, {}))[1]
    names = [Path(table.name).name.partition(".")[0], str(first_row.get(_SOURCE, ""))]
    word = ("left", "right")[side]
    return set(map(plain_name, [*names, word, f"df_{word}", f"__splink__input_table_{side}"]))
