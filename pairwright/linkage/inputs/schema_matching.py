"""Proposing `--fields`: which columns describe a record, and which column of the other table is the same."""

import math
from collections.abc import Collection
from itertools import product

from pairwright.core.errors import InputError
from pairwright.core.progress import log
from pairwright.core.tables.columns import listing
from pairwright.core.tables.names import ID_NAMES, names_an_id, plain_name
from pairwright.core.tables.sides import field_value
from pairwright.core.tables.table import Table
from pairwright.features.comparing.terms import terms_of
from pairwright.features.preparing.field_types import field_type
from pairwright.features.preparing.values import prepare

_FEWEST_ROW_NUMBERS = 5
_LEAST_OVERLAP = 0.1


def propose_fields(tables: list[Table], left_out: Collection[str]) -> list[str]:
    """As `--fields` takes them. `left_out` names columns that must not be compared."""
    usable = [_usable_columns(table, set(map(plain_name, left_out))) for table in tables]
    pairs = {name: name for name in usable[0]} if len(tables) == 1 else _paired(*usable)
    if not pairs:
        has = " ".join(f"{table.name} has {listing(table.columns)}." for table in tables)
        cause = "No column of one table is like a column of the other" if tables[1:] else "No column fits"
        raise InputError(f"{cause}. {has} Name the columns with --fields, as in --fields name=title,price.")
    fields = [_spec(a) if a == b else f"{_spec(a)}={_spec(b)}" for a, b in pairs.items()]
    unused = [
        f" Not compared in {table.name}: {listing(rest)}."
        for table, used in zip(tables, (pairs, pairs.values()), strict=False)
        if (rest := [column for column in table.columns if column not in used])
    ]
    log.info(f"No --fields were given, so it uses --fields {','.join(fields)}.{''.join(unused)}")
    return fields


def _spec(column: str) -> str:
    """Columns are found without their punctuation too."""
    return column.replace("=", " ").replace(",", " ")


def _usable_columns(table: Table, left_out: set[str]) -> dict[str, list[str]]:
    """Each column that is filled, and holds neither ids nor row numbers, with its values."""
    rows, columns = list(table.rows()), {}
    if not rows:
        raise InputError(f"{table.name} is empty: it has no rows.")
    for column in table.columns:
        is_id = plain_name(column) in (*ID_NAMES, *left_out) or names_an_id(column)
        if is_id or any(isinstance(row.get(column), dict | bytes) for _, row in rows):
            continue
        values = [value for number, row in rows if (value := field_value(table.name, number, row, column))]
        if values and not _are_row_numbers(values):
            columns[column] = values
    return columns


def _are_row_numbers(values: list[str]) -> bool:
    counted = (values == [str(n) for n in range(first, first + len(values))] for first in (0, 1))
    return len(values) >= _FEWEST_ROW_NUMBERS and any(counted)


def _paired(left: dict[str, list[str]], right: dict[str, list[str]]) -> dict[str, str]:
    """First by name, and then by the overlap of their values, in the left table's order."""
    named = {plain_name(column): column for column in right}
    pairs = {column: named.pop(plain_name(column)) for column in left if plain_name(column) in named}
    ours = {column: _terms(values) for column, values in left.items() if column not in pairs}
    theirs = {column: _terms(values) for column, values in right.items() if column not in pairs.values()}
    overlaps = {
        (a, b): len(ours[a] & theirs[b]) / math.sqrt(max(len(ours[a]) * len(theirs[b]), 1))
        for a, b in product(ours, theirs)
    }
    for a, b in sorted(overlaps, key=lambda pair: -overlaps[pair]):
        if overlaps[a, b] >= _LEAST_OVERLAP and a not in pairs and b not in pairs.values():
            pairs[a] = b
    return {column: pairs[column] for column in left if column in pairs}


def _terms(texts: list[str]) -> set[str]:
    """Numbers, dates and codes count whole, so that they overlap with no text."""
    values = [prepare(text) for text in dict.fromkeys(texts)]
    if field_type(values) in ("text", "chinese"):
        return {term for value in values for term in terms_of([value])}
    return {f"={value.compact}" for value in values}
