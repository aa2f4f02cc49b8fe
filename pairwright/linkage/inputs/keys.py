"""Telling a row's own key, which says nothing about the thing, from an identifier that is evidence."""

from collections.abc import Mapping, Sequence

from rapidfuzz.fuzz import token_set_ratio

from pairwright.linkage.inputs import column_names as names
from pairwright.tables.names import ID_LIKE, ID_NAMES, names_an_id, plain_name

Cells = Mapping[str, Sequence[str]]
"""Each column of a table, with a value for every row."""

_FEWEST_ROW_NUMBERS = 5
_ROWS_CHECKED, _ALIKE = 200, 70


def own_keys(tables: Sequence[Cells], named: Sequence[str | None]) -> list[set[str]]:
    """For each table, the columns that only number its rows. `named` has each table's `--id`."""
    sure = [
        {column for column, values in cells.items() if column == name or _is_key(column, values)}
        for cells, name in zip(tables, named, strict=True)
    ]
    # A table has one key of its own. Beside it, a column such as member_id says who the row is about.
    guesses = [
        None if any(not _count_up(cells[key]) or plain_name(key) in ID_NAMES for key in keys)
        else _likely_key(cells, keys)
        for cells, keys in zip(tables, sure, strict=True)
    ]  # fmt: skip
    if len(tables) == 2:
        guesses = [
            None if guess and _is_shared(guess, tables[side], tables[1 - side]) else guess
            for side, guess in enumerate(guesses)
        ]
    elif guesses[0] and names.is_receipt_number(guesses[0]):
        guesses = [None]  # Two orders of the same thing are two orders.
    return [keys | {guess} if guess else keys for keys, guess in zip(sure, guesses, strict=True)]


def _is_key(column: str, values: Sequence[str]) -> bool:
    if plain_name(column) in ID_NAMES or (len(values) >= _FEWEST_ROW_NUMBERS and _count_up(values)):
        return True
    is_unnamed = column == "column_1" and all(map(str.isdecimal, values))  # As pandas writes its index.
    return (is_unnamed or names.is_record_key(column)) and _are_unique(values)


def _likely_key(cells: Cells, taken: set[str]) -> str | None:
    columns = [column for column in cells if column not in taken]
    for column in columns if len(columns) > 1 else ():
        values = cells[column]
        leads = column == columns[0] and names.may_be_key(column) and all(map(ID_LIKE.fullmatch, values))
        is_evidence = names.is_public_identifier(column) or names.is_phone(column)
        if (leads or names_an_id(column)) and not is_evidence and _are_unique(values):
            return column
    return None


def _is_shared(key: str, ours: Cells, theirs: Cells) -> bool:
    """Whether the other table has this column too, and equal values lead to rows that are alike."""
    twin = next((column for column in theirs if plain_name(column) == plain_name(key)), None)
    if twin is None:
        return False

    def rest(cells: Cells, left_out: str, row: int) -> str:
        return " ".join(values[row] for column, values in cells.items() if column != left_out).casefold()

    rows = {value: row for row, value in enumerate(theirs[twin])}
    pairs = [(row, rows[value]) for row, value in enumerate(ours[key]) if value in rows][:_ROWS_CHECKED]
    alike = sum(token_set_ratio(rest(ours, key, a), rest(theirs, twin, b)) >= _ALIKE for a, b in pairs)
    return 2 * alike > len(pairs)


def _are_unique(values: Sequence[str]) -> bool:
    filled = [value for value in values if value]
    return len(set(filled)) == len(filled) and 2 * len(filled) > len(values)


def _count_up(values: Sequence[str]) -> bool:
    filled = [value for value in values if value]
    counted = (all(value == str(n) for n, value in enumerate(filled, first)) for first in (0, 1))
    return 2 * len(filled) > len(values) and any(counted)
