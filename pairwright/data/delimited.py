"""CSV and TSV, whatever the separator and the quoting."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from pairwright.core.errors import InputError
from pairwright.data.formulas import unguard
from pairwright.data.table import MAX_ROW_CHARACTERS, read_lines

Cells = Iterator[tuple[int, list[Any]]]

_SEPARATORS = "\t,;|"
_EXCEL_HINT = re.compile(r"sep=(.)\s*")


def delimited_cells(path: Path, encoding: str, *, lone_texts: bool = False) -> Callable[[], Cells]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_CHARACTERS))
    head = [line for line in islice(read_lines(path, encoding), 200) if line.strip()]
    hint = _EXCEL_HINT.fullmatch(head[0]) if head else None
    separator = hint[1] if hint else max(_SEPARATORS, key=partial(_regularity, head))
    if lone_texts and not hint and 2 * _regularity(head, separator) <= sum(1 for _ in csv.reader(head)):
        separator = "\x1f"  # One column, whose texts may hold any usual separator unquoted.
    quoted = separator != "\t" or _uses_quoting(path, encoding)
    return partial(_cells, path, encoding, separator, quoted)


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
