"""Choosing what to compare: which columns describe a row, and which column of the other table is the same."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from itertools import product

import numpy as np
import pyarrow.compute as pc
from rapidfuzz.fuzz import token_set_ratio

from pairwright.candidates.fields import FieldColumn
from pairwright.core.errors import InputError
from pairwright.core.progress import log
from pairwright.core.records import JOINED_BY
from pairwright.core.threads import in_threads
from pairwright.features.terms import terms_of
from pairwright.features.values import prepare
from pairwright.linkage import column_names as names
from pairwright.tables.blocks import Texts, as_numbers, as_texts, first_repeat, is_filled, matching
from pairwright.tables.columns import Columns, find_column, listing, names_a_lone_text
from pairwright.tables.loading import whole_block
from pairwright.tables.names import ID_LIKE, ID_NAMES, names_an_id, plain_name
from pairwright.tables.results import DEDUP_RESULT, added_by_dedup
from pairwright.tables.table import Table

Cells = Mapping[str, Texts]
"""Each column of a table, with a value for every row."""

_LEAST_OVERLAP, _LEAST_CONTAINED = 0.1, 0.5
_FEWEST_ROW_NUMBERS = 5
_VALUES_COMPARED = 5000
_ROWS_CHECKED, _ALIKE = 200, 70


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
        for each, keys in zip(cells, _own_keys(cells, named), strict=True)
    ]
    texts = list(map(_text_of_list, usable))
    if texts[0] and texts[-1] and any(len(each) > 1 for each in usable):
        return replace(given, text_a=_spec(texts[0]), text_b=_spec(texts[-1]))
    if len(tables) == 1 and len(usable[0]) == 1 and not names.is_utterance(*usable[0]):
        # A name is less sure to be a repeat where the address is missing than where none was asked for.
        empty = [name for name in tables[0].columns if name not in (*cells[0], *DEDUP_RESULT.all, *left_out)]
        usable[0] |= dict.fromkeys(empty, as_texts([]))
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
    if not len(block := whole_block(table)):
        raise InputError(f"{table.name} is empty: it has no rows.")
    hidden = set(map(plain_name, [*left_out, *added_by_dedup(table.columns)]))
    flat = [
        name for name, cells in block.cells.items() if not (isinstance(cells, list) and _is_nested(cells))
    ]
    shown = [name for name in flat if plain_name(name) not in hidden]
    texts = zip(shown, in_threads(block.texts, shown), strict=True)
    return {name: values for name, values in texts if is_filled(values).any()}


def _is_nested(cell: object) -> bool:
    return isinstance(cell, dict | bytes) or (isinstance(cell, list) and any(map(_is_nested, cell)))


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
    # A column that is nearly empty fits any other by chance, and says little.
    filled = [{name: is_filled(values).mean() for name, values in cells.items()} for cells in (left, right)]
    for a, b in sorted(overlaps, key=lambda pair: -overlaps[pair] * filled[0][pair[0]] * filled[1][pair[1]]):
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


def _terms(texts: Texts) -> set[str]:
    """Numbers, dates and codes count whole, so that they overlap with no text.

    Of very many values, those with the lowest hashes are taken. So two columns give the same ones.
    """
    column = FieldColumn.of([texts])
    hashes = column.letters[1]
    lowest = np.argsort(hashes)[np.count_nonzero(hashes == 0) :][:_VALUES_COMPARED]
    if column.kind in ("text", "chinese"):
        return {term for text in column.normal.take(lowest).to_pylist() for term in terms_of([prepare(text)])}
    return {f"={text}" for text in column.letters[0].take(lowest).to_pylist()}


def _own_keys(tables: Sequence[Cells], named: Sequence[str | None]) -> list[set[str]]:
    """For each table, the columns that only number its rows. `named` has each table's `--id`.

    Such a key says nothing about the thing, whereas an identifier is evidence.
    """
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


def _is_key(column: str, values: Texts) -> bool:
    if plain_name(column) in ID_NAMES or (len(values) >= _FEWEST_ROW_NUMBERS and _count_up(values)):
        return True
    is_unnamed = column == "column_1" and matching(values, r"^\d+$").all()  # As pandas writes its index.
    return (is_unnamed or names.is_record_key(column)) and _are_unique(values)


def _likely_key(cells: Cells, taken: set[str]) -> str | None:
    columns = [column for column in cells if column not in taken]
    for column in columns if len(columns) > 1 else ():
        values = cells[column]
        leads = (
            column == columns[0]
            and names.may_be_key(column)
            and all(map(ID_LIKE.fullmatch, values[:_VALUES_COMPARED].to_pylist()))
        )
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
        return " ".join(
            values[row].as_py() for column, values in cells.items() if column != left_out
        ).casefold()

    places = pc.index_in(ours[key], theirs[twin]).fill_null(-1).to_numpy()
    pairs = [(row, places[row]) for row in np.flatnonzero(places >= 0)[:_ROWS_CHECKED]]
    alike = sum(token_set_ratio(rest(ours, key, a), rest(theirs, twin, b)) >= _ALIKE for a, b in pairs)
    return 2 * alike > len(pairs)


def _are_unique(values: Texts) -> bool:
    return first_repeat(values) is None and 2 * is_filled(values).sum() > len(values)


def _count_up(values: Texts) -> bool:
    filled = values.filter(is_filled(values))
    if 2 * len(filled) <= len(values) or (first := filled[0].as_py()) not in ("0", "1"):
        return False
    return filled.equals(as_numbers(np.arange(len(filled)) + int(first)).cast(filled.type))
