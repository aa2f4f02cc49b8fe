"""Values within a cell, which a dotted path such as `data.left` or `annotations.0.result` names."""

import ast
import json
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any

from pairwright.core.records import parse_fields
from pairwright.tables.columns import Columns
from pairwright.tables.results import Layout
from pairwright.tables.table import Row, RowNumber, Table

Getter = Callable[[Row], Any]

_ROWS_LOOKED_AT = 200
_INDEX = re.compile(r"\[(\d{1,9})]")


def unpacked(cell: Any) -> Any:
    """A list or an object, also where a CSV file or a workbook spells it as JSON or as Python does."""
    if not isinstance(cell, str):
        return cell.tolist() if hasattr(cell, "tolist") else cell
    if cell[:1] + cell[-1:] not in ("[]", "{}"):
        return cell
    try:
        return json.loads(cell)
    except (ValueError, RecursionError):
        try:
            return ast.literal_eval(cell)
        except (SyntaxError, TypeError, ValueError, RecursionError, MemoryError):
            return cell


def value_at(path: str, within: Any) -> Any:
    """None where there is none. A key may hold dots itself, and a list's items are numbered from 0."""
    within = unpacked(within)
    if isinstance(within, list):
        within = {str(index): item for index, item in enumerate(within)}
    if not isinstance(within, Mapping):
        return None
    if path in within:
        value = within[path]
        return value if isinstance(value, str) else unpacked(value)
    key = max((key for key in within if path.startswith(f"{key}.")), key=lambda k: len(str(k)), default=None)
    return None if key is None else value_at(path.removeprefix(f"{key}."), within[key])


def first_rows(table: Table) -> list[Row]:
    return [row for _, row in islice(table.rows(), _ROWS_LOOKED_AT)]


def with_columns(table: Table, added: Mapping[str, Getter]) -> Table:
    """The table keeps all of its own columns, so that an output does too."""
    if not added:
        return table
    notices = list(table.notices)
    layout = Layout(table.columns, list(added), notices)

    def rows() -> Iterator[tuple[RowNumber, Row]]:
        for number, row in table.rows():
            yield number, layout.row(row, {name: get(row) for name, get in added.items()})

    return replace(table, columns=layout.columns, rows=rows, notices=notices)


def with_named_paths(table: Table, given: Columns) -> Table:
    """With a column for each path that a flag names, and that some row has."""
    flags = filter(None, (given.text_a, given.text_b, given.label, given.group, given.id))
    names = [part.strip() for flag in flags for part in flag.split(",")]
    names += [name for field in parse_fields(given.fields) for name in field]
    paths = {name: _INDEX.sub(r".\1", name) for name in names if name not in table.columns}
    added = {
        name: partial(value_at, path)
        for name, path in paths.items()
        if any(path.startswith(f"{column}.") for column in table.columns)
        and any(value_at(path, row) is not None for _, row in table.rows())
    }
    return with_columns(table, added)


def keys_within(table: Table, column: str) -> list[str]:
    """Those of the objects in the column, in any row."""
    cells = (unpacked(row.get(column)) for _, row in table.rows())
    return list({str(key): None for cell in cells if isinstance(cell, Mapping) for key in cell})
