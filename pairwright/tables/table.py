"""Named columns and numbered rows, from a file or from memory."""

import math
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from pairwright.core.errors import InputError
from pairwright.core.text import is_blank
from pairwright.tables.numbers import without_exponent

MAX_ROW_CHARACTERS = 1_000_000

Row = dict[str, Any]


@dataclass(frozen=True)
class Table:
    name: str
    columns: list[str]
    rows: Callable[[], Iterator[tuple[int, Row]]]
    """Reads the file anew on each call. Rows are numbered as an editor or a spreadsheet shows them.

    In memory, they are numbered from 0.
    """
    unread: str | None = None
    """What else the file holds, which an output would not keep, such as "the lines above its header"."""
    index: Any = None
    """The index of a pandas DataFrame."""
    to_pandas: Callable[[], Any] | None = None
    """Gives a table in memory with its own dtypes. Its columns are the first of `columns`."""
    in_memory: bool = False
    fields: tuple[str, ...] = ()
    """Where it was made from records: their field names."""
    questions: tuple[str, ...] = ()
    """Of a labelling tool's export: the columns of answers. There, an empty cell is a row with no label."""
    graded: bool = False
    """Whether it was made from pairs whose labels are grades, and so are scaled already."""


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


def cell_text(file: str, number: int, row: Mapping[str, Any], column: str) -> str:
    value = row.get(column)
    if isinstance(value, str):
        return "" if is_blank(value) else clean_text(value)
    if isinstance(value, list | dict | bytes):
        raise InputError(f"{file}, row {number}: '{column}' holds a {type(value).__name__}, not text.")
    if isinstance(value, float) and math.isinf(value):
        raise InputError(f"{file}, row {number}: '{column}' holds a number that is too large to read.")
    return "" if value is None or value != value else without_exponent(value)  # pandas writes a gap as NaN.


def too_long(name: str, number: int) -> InputError:
    return InputError(f"{name}, row {number}: longer than the limit of {MAX_ROW_CHARACTERS:,} characters.")
