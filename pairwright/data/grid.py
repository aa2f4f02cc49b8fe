"""From rows of cells to a table: finds the header, or names the columns of a file that has none."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from statistics import median
from typing import Any

from pairwright.core.errors import InputError
from pairwright.core.progress import log
from pairwright.data.columns import Columns, header_strength, names_a_list
from pairwright.data.delimited import Cells
from pairwright.data.labels import is_binary
from pairwright.data.table import Row, Table

_MOST_TITLE_ROWS = 20
_MOST_LIST_TITLE_ROWS = 5
_NAME_LIKE = re.compile(r"[\w #.-]{1,30}")
_ID_LIKE = re.compile(r"[A-Za-z_-]{0,8}[\d._-]+|[0-9a-f-]{16,}")


def grid_table(name: str, cells: Callable[[], Cells], given: Columns, *, lone_texts: bool = False) -> Table:
    """`cells` yields the rows that are not blank. With `lone_texts`, one column of texts is enough."""
    head = list(islice(cells(), 200))
    if not head:
        raise InputError(f"{name} is empty.")
    rows = [row for _, row in head]
    strengths = [header_strength(row, given) for row in rows[:_MOST_TITLE_ROWS]]
    if lone_texts:
        strengths = [max(s, 2 * names_a_list(row, given)) for s, row in zip(strengths, rows, strict=False)]
    is_list = lone_texts and max(map(_filled, rows)) == 1
    start = next((i for i, row in enumerate(rows[:_MOST_TITLE_ROWS]) if _filled(row) > 1), 0)
    # A row such as "left, right" is data if a row as full stands above it.
    named = [
        index
        for index, strength in enumerate(strengths)
        if strength == 3
        or (strength == 2 and all(_filled(row) < _filled(rows[index]) for row in rows[:index]))
    ]
    if is_list:  # No title is narrower than a list, so only its place tells it from a text.
        named = [index for index, strength in enumerate(strengths[:_MOST_LIST_TITLE_ROWS]) if strength > 1]
    if named:
        start, has_header = named[0], True
    else:
        has_header = bool(strengths[start]) or (not is_list and _looks_like_header(rows[start:], given))
    if start:
        log.info(f"{name}: the table starts at row {head[start][0]}; what stands above is taken as a title.")
    if has_header:
        columns = _header_names(rows[start:])
    elif is_list:
        columns = [*(f"column_{position}" for position in range(1, _width(rows))), "text"]
    elif lone_texts and (given.text_a or "").isdecimal() and not given.text_b:
        columns = [f"column_{position}" for position in range(1, _width(rows[start:]) + 1)]
    else:
        columns = _positional_names(name, rows[start:], given)

    def numbered_rows() -> Iterator[tuple[int, Row]]:
        for number, row in islice(cells(), start + has_header, None):
            if len(row) < len(columns) or (len(row) > len(columns) and _filled(row[len(columns) :])):
                raise InputError(
                    f"{name}, row {number}: {len(row)} fields, where {len(columns)} are expected."
                )
            yield number, dict(zip(columns, row, strict=False))

    return Table(name, columns, numbered_rows, "the lines above its header" if start else None)


def _text(cell: Any) -> str:
    return "" if cell is None else str(cell).strip()


def _filled(row: Sequence[Any]) -> int:
    return sum(bool(_text(cell)) for cell in row)


def _column(rows: Sequence[Sequence[Any]], index: int) -> list[str]:
    return [text for row in rows if index < len(row) and (text := _text(row[index]))]


def _mostly(test: Callable[[str], object], values: Sequence[str]) -> bool:
    return sum(bool(test(value)) for value in values) > len(values) / 2


def _looks_like_header(rows: Sequence[Sequence[Any]], given: Columns) -> bool:
    """Judges a first row that holds no known name by how it differs from the rows below."""
    first = [_text(cell) for cell in rows[0]]
    below = [_column(rows[1:], index) for index in range(len(first))]
    for cell, values in zip(first, below, strict=True):
        if _mostly(is_binary, values):
            return not is_binary(cell) and all(_NAME_LIKE.fullmatch(name) for name in first if name)
    if (given.text_a or "").isdecimal() or not all(below):
        return False
    return all(
        _NAME_LIKE.fullmatch(cell) and len(cell) < 0.7 * median(map(len, values))
        for cell, values in zip(first, below, strict=True)
    )


def _width(rows: Sequence[Sequence[Any]]) -> int:
    """The first row's width, without trailing columns that hold nothing."""
    return max(index + 1 for index in range(len(rows[0])) if _column(rows, index))


def _header_names(rows: Sequence[Sequence[Any]]) -> list[str]:
    seen: Counter[str] = Counter()
    names = []
    for position, cell in enumerate(rows[0][: _width(rows)], 1):
        name = _text(cell) or f"column_{position}"
        seen[name] += 1
        names.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
    return names


def _positional_names(name: str, rows: Sequence[Sequence[Any]], given: Columns) -> list[str]:
    values = [_column(rows, index) for index in range(_width(rows))]
    labels = [i for i, column in enumerate(values) if _mostly(is_binary, column)]
    texts = [
        i for i, column in enumerate(values) if i not in labels and not _mostly(_ID_LIKE.fullmatch, column)
    ]
    if len(values) - len(labels) == 2:
        texts = [i for i in range(len(values)) if i not in labels]
    elif len(texts) == 3 and not labels:  # One of the three may hold named classes.
        labels = [i for i in texts if len(set(values[i])) <= min(5, len(values[i]) // 3)]
        texts = [i for i in texts if i not in labels]
    names = [f"column_{position}" for position in range(1, len(values) + 1)]
    if given.text_a and given.text_b and given.text_a.isdecimal() and given.text_b.isdecimal():
        texts = [int(position) - 1 for position in (given.text_a, given.text_b)]
    if len(texts) != 2 or not all(0 <= index < len(names) for index in texts):
        raise InputError(
            f"{name} has no header, and {len(names)} column(s) in which two texts cannot be told apart. "
            "Give their positions, as in --text-a 1 --text-b 2."
        )
    names[texts[0]], names[texts[1]] = "text_a", "text_b"
    if len(labels) == 1 and labels[0] not in texts:
        names[labels[0]] = "label"
    log.info(f"{name} has no header. Its columns are read as: {', '.join(names)}.")
    return names
