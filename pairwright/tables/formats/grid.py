"""From rows of cells to a table: finds the header, or names the columns of a file that has none."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import islice
from statistics import median
from typing import Any

from pairwright.core.errors import InputError
from pairwright.core.usage import counted
from pairwright.tables.columns import Columns, NoTextColumns, header_strength, listing, names_a_list
from pairwright.tables.formats.delimited import Cells
from pairwright.tables.labels import could_be_label, listed_labels, parse_label, parse_scale
from pairwright.tables.names import ID_LIKE, is_name_like, sounds_like_a_header
from pairwright.tables.similar import is_fastgpt_header, is_ragged_header
from pairwright.tables.table import Notice, Row, Table, distinct_names
from pairwright.tables.twins import holds_only_twins

_MOST_TITLE_ROWS = 20
_MOST_LIST_TITLE_ROWS = 5
_NUMBER = re.compile(r"[\W_]*\d[\d\W_]*([eE][+-]?\d+)?")
"""Also with signs and separators, as amounts, dates and phone numbers have."""
_CODE = re.compile(r"\d.*|[A-Za-z]{1,3}[\W_]?\d[\w-]+")
_NO_VALUE = {"", "-", "--", "—", "?", "na", "n/a", "#n/a", "nan", "null", "none", "unknown", "无", "未知"}
_YES_OR_NO = {"yes", "no", "true", "false", "是", "否"}
_LEAST_SHARE_OF_NUMBERS = 0.9


def grid_table(name: str, cells: Callable[[], Cells], given: Columns, *, lone_texts: bool = False) -> Table:
    """`cells` yields the rows that are not blank. With `lone_texts`, one column of texts is enough."""
    head = list(islice(cells(), 200))
    if not head:
        raise InputError(f"{name} is empty.")
    rows = [row for _, row in head]
    is_list = lone_texts and max(map(_filled, rows)) == 1
    notes: list[str] = []
    start, has_header = _find_header(name, head, given, lone_texts, is_list, notes)
    if start:
        notes.append(
            f"{name}: the table starts at row {head[start][0]}; what stands above is taken as a title."
        )
    is_ragged = has_header and is_ragged_header(rows[start])
    if is_ragged:
        width = max(_width([row]) for _, row in cells())
        columns = distinct_names(map(_text, _padded(rows[start], width)[:width]))
    elif has_header:
        columns = _header_names(rows[start:])
    elif is_list:
        columns = [*(f"column_{position}" for position in range(1, _width(rows))), "text"]
        if given.header is None and is_name_like(first := max(map(_text, rows[0]))):
            notes.append(
                f"{name}: the first row, '{first}', is read as a text. If it is a header, give --header."
            )
    elif lone_texts and (given.text_a or "").isdecimal() and not given.text_b:
        columns = [f"column_{position}" for position in range(1, _width(rows[start:]) + 1)]
    else:
        columns = _positional_names(name, rows[start:], given, lone_texts, notes)

    def numbered_rows() -> Iterator[tuple[int, Row]]:
        for number, row in islice(cells(), start + has_header, None):
            if is_ragged and len(row) > 1:
                row = _padded(row, len(columns))
            if len(row) < len(columns) or _filled(row[len(columns) :]):
                width = max(_width([row]), min(len(row), len(columns)))
                raise InputError(
                    f"{name}, row {number}: {counted(width, 'field')}, where the table has "
                    f"{counted(len(columns), 'column')}."
                )
            yield number, dict(zip(columns, row, strict=False))

    return Table(
        name,
        columns,
        numbered_rows,
        "the lines above its header" if start else None,
        notices=list(map(Notice, notes)),
    )


def _find_header(
    name: str,
    head: Sequence[tuple[int, list[Any]]],
    given: Columns,
    lone_texts: bool,
    is_list: bool,
    notes: list[str],
) -> tuple[int, bool]:
    """The index of the table's first row, and whether that is a header."""
    rows = [row for _, row in head]
    top = rows[: _MOST_LIST_TITLE_ROWS if is_list else _MOST_TITLE_ROWS]
    start = next((i for i, row in enumerate(top) if _filled(row) > 1), 0)
    if given.header is False:
        return 0, False
    strengths = [
        max(header_strength(row, given), 2 * (lone_texts and names_a_list(row, given))) for row in top
    ]
    if is_fastgpt_header(top[start]):
        return start, True
    for index, strength in enumerate(strengths):
        # A row such as "left, right" is data if a row as full stands above it. No title is narrower
        # than a list, so there only its place tells it from a text.
        widest = all(_filled(row) < _filled(rows[index]) for row in rows[:index])
        if strength == 3 or (strength == 2 and (widest or is_list)):
            return index, True
    if given.header or strengths[start]:
        return start, True
    if is_list:  # A blank row sets a title apart.
        after_gap = [i for i in range(1, len(top)) if head[i][0] > head[i - 1][0] + 1]
        usual = [i for i in (0, *after_gap[:1]) if sounds_like_a_header([*map(_text, rows[i])])]
        usual = usual or [i for i in (0, *after_gap[:1]) if has_word_above_numbers(rows[i:])]
        start, guessed = usual[-1] if usual else 0, bool(usual)
    else:
        guessed = _looks_like_header(rows[start:], given)
    if guessed:
        notes.append(f"{name}: row {head[start][0]} is read as the header. If it is data, give --no-header.")
    return start, guessed


def _text(cell: Any) -> str:
    return "" if cell is None else str(cell).strip()


def _padded(row: Sequence[Any], width: int) -> list[Any]:
    return [*row, *[""] * (width - len(row))]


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
    if first == [str(index) for index in range(len(first))]:  # As pandas names columns.
        return True
    if has_word_above_numbers(rows):
        return True
    is_label = _label_test(given)
    for cell, values in zip(first, below, strict=True):
        if cell and _mostly(is_label, values):
            return not (is_label(cell) or _is_number(cell)) and all(map(is_name_like, filter(None, first)))
    if sounds_like_a_header(first):
        return True
    # Two cells alone may be texts, such as "old address" and "new address".
    if holds_only_twins(first) and (len(first) > 3 or all("_" in cell for cell in first)):
        return True
    if not all(below) or not all(map(is_name_like, first)):
        return False
    return not (given.text_a or "").isdecimal() and all(
        len(cell) < 0.7 * median(map(len, values)) for cell, values in zip(first, below, strict=True)
    )


def has_word_above_numbers(rows: Sequence[Sequence[Any]]) -> bool:
    for index, cell in enumerate(map(_text, rows[0])):
        values = [value for value in _column(rows[1:], index) if value.casefold() not in _NO_VALUE]
        numbers = list(filter(_NUMBER.fullmatch, values))
        is_label = cell.casefold() in _YES_OR_NO and all(map(could_be_label, numbers))
        if _is_word(cell) and not is_label and len(numbers) >= _LEAST_SHARE_OF_NUMBERS * len(values) > 0:
            return True
    return False


def _is_word(cell: str) -> bool:
    """Or a few words, as in "price (USD)". A code such as A-102 and a mark such as N/A are values."""
    if len(cell) > 40 or len(cell.split()) > 5 or not any(map(str.isalpha, cell)):
        return False
    return not (
        cell.casefold() in _NO_VALUE or _CODE.fullmatch(cell) or _is_number(cell) or listed_labels(cell)
    )


def _label_test(given: Columns) -> Callable[[str], bool]:
    return partial(could_be_label, scale=parse_scale(given.scale))


def _is_number(cell: str) -> bool:
    return isinstance(parse_label(cell), float) and not cell.isalpha()


def _width(rows: Sequence[Sequence[Any]]) -> int:
    """The first row's width, without trailing columns that hold nothing."""
    return max(index + 1 for index in range(len(rows[0])) if _column(rows, index))


def _header_names(rows: Sequence[Sequence[Any]]) -> list[str]:
    return distinct_names(map(_text, rows[0][: _width(rows)]))


def _positional_names(
    name: str, rows: Sequence[Sequence[Any]], given: Columns, lone_texts: bool, notes: list[str]
) -> list[str]:
    values = [_column(rows, index) for index in range(_width(rows))]
    labels = [i for i, column in enumerate(values) if _mostly(_label_test(given), column)]
    texts = [
        i for i, column in enumerate(values) if i not in labels and not _mostly(ID_LIKE.fullmatch, column)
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
        wanted, flags = (
            ("column holds", "--text-a 1") if lone_texts else ("two columns hold", "--text-a 1 --text-b 2")
        )
        raise NoTextColumns(
            f"{name}: cannot tell which {wanted} the texts. It has {counted(len(names), 'column')}, and "
            f"its first row is {listing([_text(cell)[:30] for cell in rows[0]])}. "
            f"Give names or positions, as in {flags}"
            + (", and --header if that row is the header." if given.header is None else ".")
        )
    names[texts[0]], names[texts[1]] = "text_a", "text_b"
    if len(labels) == 1 and labels[0] not in texts:
        names[labels[0]] = "label"
    hint = " If the first row is a header, give --header." if given.header is None else ""
    notes.append(f"{name} is read without a header, as: {', '.join(names[:30])}.{hint}")
    return names
