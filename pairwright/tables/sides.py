"""One side of a pair, from several columns of its row, or from another table's row."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from pairwright.core.errors import InputError
from pairwright.core.pair import Record
from pairwright.core.progress import log
from pairwright.core.records import BETWEEN_FIELDS, parse_fields, parse_record, record_text, right_name
from pairwright.tables.columns import (
    Columns,
    TrainedColumns,
    by_plain_name,
    check_not_repeated,
    find_column,
    listing,
)
from pairwright.tables.names import ID_NAMES, LABEL_NAMES, names_an_id, plain_name
from pairwright.tables.numbers import whole_number
from pairwright.tables.table import Row, Table, cell_text
from pairwright.tables.twins import find_twins

Side = Callable[[int, Row], tuple[str, Record | None]]
"""From a row's number and cells to a text, and its record if it has one."""

_ID_TWINS = (("id1", "id2"), ("qid1", "qid2"))


def field_value(file: str, number: int, row: Mapping[str, Any], column: str) -> str:
    """A list, such as a paper's authors, is joined by commas."""
    if isinstance(value := row.get(column), list):
        return ", ".join(filter(None, (cell_text(file, number, {column: each}, column) for each in value)))
    return cell_text(file, number, row, column)


def record_side(file: str, columns: Mapping[str, str]) -> Side:
    """`columns` has each field's column."""

    def side(number: int, row: Row) -> tuple[str, Record]:
        record = {field: field_value(file, number, row, column) for field, column in columns.items()}
        return record_text(record), record

    return side


def text_side(file: str, columns: Sequence[str], fields: Sequence[str]) -> Side:
    """The columns' cells, joined. A text that spells out a record of `fields` gets that record."""

    def side(number: int, row: Row) -> tuple[str, Record | None]:
        text = BETWEEN_FIELDS.join(filter(None, (cell_text(file, number, row, each) for each in columns)))
        return text, parse_record(text, fields) if fields else None

    return side


def twin_columns(table: Table, fields: Sequence[str]) -> tuple[dict[str, str], dict[str, str]] | None:
    """Each field's column on the left, and on the right. None if the table has no field at all."""
    found = {field: find_twins(table.columns, field) for field in fields}
    if not any(found.values()):
        return None
    for field, twins in found.items():
        if not twins:
            raise no_twins(table, field)
        if len(twins) > 1:
            choices = " and in ".join(map(listing, twins))
            raise InputError(
                f"{table.name}: the field '{field}' is in {choices}. Rename one pair of columns."
            )
        check_not_repeated(table, twins[0])
    return {f: twins[0][0] for f, twins in found.items()}, {f: twins[0][1] for f, twins in found.items()}


def no_twins(table: Table, field: str) -> InputError:
    return InputError(
        f"{table.name} has no twin columns for the field '{field}' (--fields), such as '{field}_left' and "
        f"'{right_name(field)}_right'. Its columns are {listing(table.columns)}."
    )


def field_columns(table: Table, given: Columns, *, right: bool, flag: str = "--fields") -> dict[str, str]:
    """Each field's column, in a table with one record in each row. Empty where it is read as texts."""

    def find(name: str, *, strict: bool = False) -> str | None:
        return find_column(table.name, table.columns, flag, name, strict=strict)

    names = {f: (right_name(f), f) if right else (f, right_name(f)) for f in parse_fields(given.fields or ())}
    if (
        isinstance(given, TrainedColumns)
        and not given.tables
        and not any(find(a) or find(b) for a, b in names.values())
    ):
        return {}
    columns = {field: str(find(a) or find(b) or find(a, strict=True)) for field, (a, b) in names.items()}
    check_not_repeated(table, list(columns.values()))
    return columns


def id_columns(table: Table, given: Columns, *, strict: bool) -> tuple[str, str] | None:
    """The two columns of ids, in a table of pairs."""
    flags = (("--text-a", given.text_a), ("--text-b", given.text_b))
    left, right = (find_column(table.name, table.columns, flag, name, strict=strict) for flag, name in flags)
    by_name = by_plain_name(table.columns)
    ids = [each for each in table.columns if names_an_id(each) and plain_name(each) != "id"]
    labels = (*LABEL_NAMES, plain_name(given.label or ""))
    rest = [each for each in table.columns if plain_name(each) not in labels]
    choices = [
        *([(left, right)] if left and right else []),
        *find_twins(table.columns, "id"),
        *((by_name[a], by_name[b]) for a, b in _ID_TWINS if a in by_name and b in by_name),
        *((some[0], some[1]) for some in (ids, rest if strict else []) if len(some) == 2),
    ]
    if choices and (left or choices[0][0]) != (right or choices[0][1]):
        return left or choices[0][0], right or choices[0][1]
    if strict:
        raise InputError(
            f"{table.name}: cannot tell which two columns hold the ids for --tables. Its columns are "
            f"{listing(table.columns)}. Name them with --text-a and --text-b."
        )
    return None


def shared_fields(left: Table, right: Table, given: Columns) -> list[str]:
    """For `--tables` without `--fields`: the columns that both have, other than the id."""
    keys = {_key_column(left, given), _key_column(right, given)}
    if not (fields := [each for each in left.columns if each in right.columns and each not in keys]):
        raise InputError(
            f"{left.name} and {right.name} share no column. Join some, as in --fields name=title."
        )
    log.info(f"The fields are {listing(fields)}, which both tables have. --fields chooses others.")
    return fields


def looked_up_side(file: str, column: str, table: Table, given: Columns, *, right: bool) -> Side:
    """The record in `table` whose id is in `column`."""
    key, read = _key_column(table, given), record_side(table.name, field_columns(table, given, right=right))
    records: dict[str, tuple[int, tuple[str, Record | None]]] = {}
    for number, row in table.rows():
        if (name := id_text(table.name, number, row, key)) in records:
            raise InputError(
                f"{table.name}, row {number}: the id '{name}' is also in row {records[name][0]}."
            )
        if name:
            records[name] = number, read(number, row)

    def side(number: int, row: Row) -> tuple[str, Record | None]:
        if (name := id_text(file, number, row, column)) not in records:
            raise InputError(f"{file}, row {number}: the id '{name}' in '{column}' is not in {table.name}.")
        return records[name][1]

    return side


def _key_column(table: Table, given: Columns) -> str:
    by_name = by_plain_name(table.columns)
    named = find_column(table.name, table.columns, "--id", given.id, strict=False)
    if key := named or next((by_name[name] for name in ID_NAMES if name in by_name), None):
        return key
    raise InputError(
        f"{table.name}: no id column is found among {listing(table.columns)}. Name it with --id."
    )


def id_text(file: str, number: int, row: Row, column: str) -> str:
    """In pandas, one missing value turns a column of whole numbers into floats."""
    value = row.get(column)
    return (
        str(whole_number(value))
        if isinstance(value, float) and value.is_integer()
        else cell_text(file, number, row, column)
    )
