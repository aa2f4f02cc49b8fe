"""Choosing what to compare: which columns describe a row, and which column of the other table is the same."""

import math
from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import product

from pairwright.core.errors import InputError
from pairwright.core.progress import log
from pairwright.core.records import JOINED_BY
from pairwright.features.comparing.terms import terms_of
from pairwright.features.preparing.field_types import field_type
from pairwright.features.preparing.values import prepare
from pairwright.linkage.inputs import column_names as names
from pairwright.linkage.inputs.keys import Cells, own_keys
from pairwright.tables.columns import Columns, find_column, listing, names_a_lone_text
from pairwright.tables.names import plain_name
from pairwright.tables.results import DEDUP_RESULT, added_by_dedup
from pairwright.tables.table import Table, field_value

_LEAST_OVERLAP, _LEAST_CONTAINED = 0.1, 0.5


def choose_columns(
    tables: Sequence[Table], given: Columns, *, left_out: Collection[str], name_one_field: bool
) -> Columns:
    """`given`, with the fields of whole rows, or with the text of a list of texts.

    A single column is read as a plain text, unless `name_one_field`.
    """
    cells = [_filled_columns(table, left_out) for table in tables]
    named = [
        find_column(table.name, table.columns, "--id", given.id_of(right=bool(side)), strict=False)
        for side, table in enumerate(tables)
    ]
    usable = [
        {column: values for column, values in each.items() if column not in keys}
        for each, keys in zip(cells, own_keys(cells, named), strict=True)
    ]
    texts = list(map(_text_of_list, usable))
    if texts[0] and texts[-1] and any(len(each) > 1 for each in usable):
        return replace(given, text_a=_spec(texts[0]), text_b=_spec(texts[-1]))
    if len(tables) == 1 and len(usable[0]) == 1 and not names.is_utterance(*usable[0]):
        # A name is less sure to be a repeat where the address is missing than where none was asked for.
        empty = [name for name in tables[0].columns if name not in (*cells[0], *DEDUP_RESULT.all, *left_out)]
        usable[0] |= dict.fromkeys(empty, ())
    pairs = [([name], [name]) for name in usable[0]] if len(tables) == 1 else _paired(*usable)
    if not pairs:
        has = " ".join(f"{table.name} has {listing(table.columns)}." for table in tables)
        cause = "No column of one table is like a column of the other" if tables[1:] else "No column fits"
        raise InputError(f"{cause}. {has} Name the columns with --fields, as in --fields name=title,price.")
    if all(len(each) == 1 for each in usable) and not name_one_field:
        return replace(given, text_a=_spec(*pairs[0][0]), text_b=_spec(*pairs[0][1]))
    fields = [_spec(*a) if a == b else f"{_spec(*a)}={_spec(*b)}" for a, b in pairs]
    unused = [
        f" Not compared in {table.name}: {listing(rest)}."
        for side, table in enumerate(tables)
        if (rest := [column for column in table.columns if not any(column in each[side] for each in pairs)])
    ]
    log.info(f"It compares --fields {','.join(fields)}.{''.join(unused)}")
    return replace(given, fields=fields)


def _spec(*columns: str) -> str:
    """Columns are found without their punctuation too."""
    return JOINED_BY.join(column.replace("=", " ").replace(",", " ") for column in columns)


def _filled_columns(table: Table, left_out: Collection[str]) -> Cells:
    rows, columns = list(table.rows()), {}
    if not rows:
        raise InputError(f"{table.name} is empty: it has no rows.")
    hidden = set(map(plain_name, [*left_out, *added_by_dedup(table.columns)]))
    for column in table.columns:
        if plain_name(column) in hidden or any(isinstance(row.get(column), dict | bytes) for _, row in rows):
            continue
        if any(values := [field_value(table.name, number, row, column) for number, row in rows]):
            columns[column] = values
    return columns


def _text_of_list(columns: Cells) -> str | None:
    """The column of a log or a list of questions. Beside a name or a title, a `text` is only one field."""
    found = list(filter(names.is_utterance, columns))
    if not found and not any(map(names.is_heading, columns)):
        found = list(filter(names.is_body, columns))
    if len(columns) == 1:
        found = list(columns)
    return found[0] if len(found) == 1 else None


def _paired(left: Cells, right: Cells) -> list[tuple[list[str], list[str]]]:
    """First by name, and then by the overlap of their values, in the left table's order."""
    named = {plain_name(column): column for column in right}
    pairs = {column: named.pop(plain_name(column)) for column in left if plain_name(column) in named}
    if len(pairs) == len(left) == len(right):
        return [([a], [b]) for a, b in pairs.items()]
    ours, theirs = ({column: _terms(values) for column, values in cells.items()} for cells in (left, right))
    overlaps = {
        (a, b): len(ours[a] & theirs[b]) / math.sqrt(max(len(ours[a]) * len(theirs[b]), 1))
        for a, b in product(ours, theirs)
    }
    for a, b in sorted(overlaps, key=lambda pair: -overlaps[pair]):
        # Texts that match by meaning alone share no terms.
        fits = overlaps[a, b] >= _LEAST_OVERLAP or (names_a_lone_text([a]) and names_a_lone_text([b]))
        if fits and a not in pairs and b not in pairs.values():
            pairs[a] = b
    if len(left) == len(right) == 1:
        pairs = dict(zip(left, right, strict=True))
    lefts = _with_parts({b: a for a, b in pairs.items()}, ours, theirs)
    rights = _with_parts(pairs, theirs, ours)
    return [(lefts[pairs[a]], rights[a]) for a in left if a in pairs]


def _with_parts(
    partners: dict[str, str], own: dict[str, set[str]], other: dict[str, set[str]]
) -> dict[str, list[str]]:
    """For each paired column of the other table, this table's columns that it holds.

    A full name holds both a first name and a surname, though only one of them was paired with it.
    """
    homes = {column: partner for partner, column in partners.items()}
    for column, terms in own.items():
        if column not in homes and partners:
            # What the paired column says already is no further part.
            held = {each: len(terms & other[each] - own[paired]) for each, paired in partners.items()}
            if held[home := max(held, key=held.__getitem__)] > _LEAST_CONTAINED * len(terms):
                homes[column] = home
    return {partner: [column for column in own if homes.get(column) == partner] for partner in partners}


def _terms(texts: Sequence[str]) -> set[str]:
    """Numbers, dates and codes count whole, so that they overlap with no text."""
    values = [prepare(text) for text in dict.fromkeys(texts) if text]
    if field_type(values) in ("text", "chinese"):
        return {term for value in values for term in terms_of([value])}
    return {f"={value.compact}" for value in values}
