"""CSV and TSV, whatever the separator and the quoting."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from pairwright.core.errors import InputError
from pairwright.tables.columns import Columns, header_strength, names_a_list, names_a_lone_text
from pairwright.tables.formats.text import read_lines
from pairwright.tables.names import is_name_like, sounds_like_a_header
from pairwright.tables.similar import is_fastgpt_header
from pairwright.tables.table import MAX_ROW_CHARACTERS

Cells = Iterator[tuple[int, list[Any]]]

_SEPARATORS = "\t,;|"
_ONE_COLUMN = "\x1f"  # Its texts may hold any usual separator unquoted.
_EXCEL_HINT = re.compile(r"sep=(.)\s*")
# Cells that already start with apostrophes get one more, so that reading undoes writing exactly.
_LIKE_A_FORMULA = re.compile(r"'*(?:\s*[=+\-@]|[\t\r])")
_NUMBER = re.compile(r"[+-]?(\d+(\.\d*)?|\.\d+)([eE][+-]?\d+)?")


class Dialect(NamedTuple):
    path: Path
    encoding: str
    separator: str
    quoted: bool

    def cells(self) -> Cells:
        return _cells(*self)


def dialect_of(path: Path, encoding: str, given: Columns, *, lone_texts: bool = False) -> Dialect:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_CHARACTERS))
    head = [line for line in islice(read_lines(path, encoding), 200) if line.strip()]
    hint = _EXCEL_HINT.fullmatch(head[0]) if head else None
    separator = hint[1] if hint else max(_SEPARATORS, key=partial(_fit, head, given))
    if lone_texts and not hint:
        separator = header_separator(head, given) or (_ONE_COLUMN if _is_list(head, separator) else separator)
    quoted = separator != "\t" or _uses_quoting(path, encoding)
    return Dialect(path, encoding, separator, quoted)


def header_separator(head: list[str], given: Columns) -> str | None:
    """The separator of a header of several columns. Below one, rows that do not fit are errors."""
    for line in head[:5] if given.header is not False else ():
        readings = {each: [cell.strip().strip('"') for cell in line.split(each)] for each in _SEPARATORS}
        separator = max(readings, key=lambda each: len(readings[each]))
        cells = [cell for cell in readings[separator] if cell]
        known = names_a_list(cells, given) or header_strength(cells, given) > 1 or sounds_like_a_header(cells)
        if is_fastgpt_header(cells):
            return separator
        if known and all(is_name_like(cell) and len(cell.split()) < 4 for cell in cells):
            return separator if len(cells) > 1 else None
    return None


def _is_list(head: list[str], separator: str) -> bool:
    """Whether the separator is part of the texts."""
    if head and names_a_lone_text(head[:1]) and separator not in head[0]:
        return True
    rows = list(csv.reader(head, delimiter=separator))
    # In prose, a space follows a comma. In a table whose rows differ in width, it does not.
    split = sum(len(row) > 1 and not row[1].startswith(" ") for row in rows)
    return 2 * _regularity(head, separator) <= len(rows) and split <= 0.8 * len(rows)


def _fit(head: list[str], given: Columns, separator: str) -> tuple[bool, int]:
    """A header that names both texts decides. The texts below it may hold any separator."""
    first = [cell.strip().strip('"') for line in head[:1] for cell in line.split(separator)]
    return header_strength(first, given) > 1, _regularity(head, separator)


def _regularity(head: list[str], separator: str) -> int:
    """How many rows share the commonest width, if `separator` splits them."""
    # Rows of tab-separated text often hold stray quotes, which would hide their tabs.
    quotings: Any = (csv.QUOTE_MINIMAL, csv.QUOTE_NONE) if separator == "\t" else (csv.QUOTE_MINIMAL,)
    readings = (csv.reader(head, delimiter=separator, quoting=q, skipinitialspace=True) for q in quotings)
    return max(
        max(Counter(len(row) for row in rows if len(row) > 1).values(), default=0) for rows in readings
    )


def _uses_quoting(path: Path, encoding: str) -> bool:
    """Tab-separated files come with CSV's quoting, and with quotes as plain text. The whole file decides."""

    def widths(quoted: bool) -> Counter[int]:
        return Counter(len(cells) for _, cells in _cells(path, encoding, "\t", quoted))

    if not any('"' in line for line in read_lines(path, encoding)):
        return False
    plain = widths(False)
    try:
        quoted = widths(True)
    except InputError:
        return False
    # If every line is a whole row as it stands, then quotes that join lines are text.
    return len(plain) > 1 or quoted == plain


def _cells(path: Path, encoding: str, separator: str, quoted: bool) -> Cells:
    reader = csv.reader(
        read_lines(path, encoding),
        delimiter=separator,
        quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
        skipinitialspace=separator != "\t",
        strict=True,
    )
    number = 1
    try:
        for cells in reader:
            if any(map(str.strip, cells)):
                yield number, [unguard(cell) for cell in cells]
            number = reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"{path}, row {number}: a quoted field is not closed properly, or is too long ({error})."
        ) from None


def _needs_guard(cell: str) -> bool:
    return bool(_LIKE_A_FORMULA.match(cell)) and not _NUMBER.fullmatch(cell)


def guard(cell: str) -> str:
    """Spreadsheets run a cell that starts like a formula. An apostrophe in front keeps it text."""
    return f"'{cell}" if _needs_guard(cell) else cell


def unguard(cell: str) -> str:
    return cell[1:] if cell[:1] == "'" and _needs_guard(cell[1:]) else cell
