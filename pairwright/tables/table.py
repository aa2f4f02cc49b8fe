"""Named columns and numbered rows, from a file or from memory."""

import logging
import math
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any, NamedTuple

from pairwright.core.errors import InputError
from pairwright.core.progress import log
from pairwright.core.records import Field
from pairwright.core.scores import EXACT_IN_A_FLOAT
from pairwright.core.text import is_blank

MAX_ROW_CHARACTERS = 1_000_000
FEWEST_ROWS_IN_BULK, FEWEST_BYTES_IN_BULK = 10_000, 500_000
"""Fewer are read before pyarrow is even imported."""

Row = dict[str, Any]
RowNumber = int | str
"""What messages call a row: as an editor or a spreadsheet numbers it, by its pandas index, or else from 0."""


class Notice(NamedTuple):
    """What the user should hear about a reading, if that reading is the one that is used."""

    text: str
    is_warning: bool = False


def announce(notices: Iterable[Notice]) -> None:
    for notice in notices:
        log.log(logging.WARNING if notice.is_warning else logging.INFO, notice.text)


@dataclass(frozen=True)
class RowsInBulk:
    """Rows that can also be read column by column, which is many times faster."""

    one_by_one: Callable[[], Iterator[tuple[RowNumber, Row]]]
    blocks: Callable[[], Iterator[Any]]
    """Each is a `blocks.Block`."""

    def __call__(self) -> Iterator[tuple[RowNumber, Row]]:
        return self.one_by_one()


@dataclass(frozen=True)
class Table:
    name: str
    columns: list[str]
    rows: Callable[[], Iterator[tuple[RowNumber, Row]]]
    """Reads the file anew on each call."""
    unread: str | None = None
    """What else the file holds, which an output would not keep, such as "the lines above its header"."""
    index: Any = None
    """The index of a pandas DataFrame."""
    to_pandas: Callable[[], Any] | None = None
    """Gives a table in memory with its own dtypes. Its columns are the first of `columns`."""
    in_memory: bool = False
    fields: tuple[Field, ...] = ()
    """Where it was made from records."""
    questions: tuple[str, ...] = ()
    """Of a labelling tool's export: the columns of answers. There, an empty cell is a row with no label."""
    graded: bool = False
    """Whether it was made from pairs whose labels are grades, and so are scaled already."""
    from_dedupe: bool = False
    """Whether it is dedupe's training file. Its records are as the user's script cleaned them, ids too."""
    notices: Sequence[Notice] = ()
    """On how it was opened. They have not been announced."""

    def with_notice(self, text: str, *, is_warning: bool = False) -> "Table":
        return replace(self, notices=[*self.notices, Notice(text, is_warning)])


def distinct_names(names: Iterable[str]) -> list[str]:
    """A name that comes again gets a number, and an empty one its position."""
    seen: Counter[str] = Counter()
    distinct = []
    for position, given in enumerate(names, 1):
        name = given or f"column_{position}"
        seen[name] += 1
        distinct.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
    return distinct


def clean_text(text: str) -> str:
    """Without the invisible differences that editors and spreadsheets introduce."""
    return unicodedata.normalize("NFC", text).replace("\xa0", " ").strip()


def cell_text(file: str, number: RowNumber, row: Mapping[str, Any], column: str) -> str:
    value = row.get(column)
    if isinstance(value, str):
        return "" if is_blank(value) else clean_text(value)
    if isinstance(value, list | dict | bytes):
        raise InputError(f"{file}, row {number}: '{column}' holds a {type(value).__name__}, not text.")
    if isinstance(value, float) and math.isinf(value):
        raise InputError(f"{file}, row {number}: '{column}' holds a number that is too large to read.")
    return "" if value is None or value != value else without_exponent(value)  # pandas writes a gap as NaN.


def field_value(file: str, number: RowNumber, row: Mapping[str, Any], column: str) -> str:
    """A list, such as a paper's authors, is joined by commas."""
    if isinstance(value := row.get(column), list):
        return ", ".join(filter(None, (cell_text(file, number, {column: each}, column) for each in value)))
    return cell_text(file, number, row, column)


def cell_number(cell: object) -> float | None:
    """Excel may have saved it with a decimal comma."""
    try:
        number = float(str(cell).replace(",", "."))
    except ValueError:
        return None
    return number if math.isfinite(number) else None


def is_true(cell: object) -> bool:
    """pandas writes 1.0 in a column that has empty cells."""
    return str(cell).strip().casefold() in ("true", "1", "1.0")


def whole_number(value: float) -> int:
    """Beyond a float's precision, only 15 digits are known. The rest are zeros, as Excel shows them."""
    return int(value) if abs(value) < EXACT_IN_A_FLOAT else int(Decimal(f"{value:.15g}"))


def without_exponent(value: object) -> str:
    """As `str`, which would write a long whole number as 1.1e+17."""
    if type(value) is float and value.is_integer() and abs(value) >= EXACT_IN_A_FLOAT:
        return str(whole_number(value))
    return str(value)


def too_long(name: str, number: RowNumber) -> InputError:
    return InputError(f"{name}, row {number}: longer than the limit of {MAX_ROW_CHARACTERS:,} characters.")
