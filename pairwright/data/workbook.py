"""Excel workbooks."""

import io
from collections.abc import Callable
from pathlib import Path
from typing import Any

from python_calamine import CalamineError, CalamineWorkbook

from pairwright.core.errors import InputError
from pairwright.core.progress import log
from pairwright.data.columns import Columns, header_strength
from pairwright.data.delimited import Cells
from pairwright.data.table import open_bytes


def workbook_cells(path: Path, given: Columns) -> Callable[[], Cells]:
    """The first sheet whose header names two texts, else the first that holds anything."""
    with open_bytes(path) as stream:
        content = io.BytesIO(stream.read())
    try:
        book = CalamineWorkbook.from_filelike(content)
        sheets = {name: _rows(book.get_sheet_by_name(name)) for name in book.sheet_names}
    except CalamineError as error:
        raise InputError(f"{path} is not a readable workbook: {error}") from error
    filled = [name for name, rows in sheets.items() if rows]
    if not filled:
        raise InputError(f"{path} is empty.")
    chosen = max(
        filled, key=lambda name: any(header_strength(row, given) >= 2 for _, row in sheets[name][:20])
    )
    if len(filled) > 1:
        log.warning(f"{path} has {len(filled)} sheets with data. Only '{chosen}' is read.")
    rows = sheets[chosen]
    return lambda: iter(rows)


def _rows(sheet: Any) -> list[tuple[int, list[Any]]]:
    cells = sheet.to_python(skip_empty_area=False)
    first_column = sheet.start[1] if sheet.start else 0
    return [
        (number, [_as_typed(cell) for cell in row[first_column:]])
        for number, row in enumerate(cells, 1)
        if any(str(cell).strip() for cell in row)
    ]


def _as_typed(cell: Any) -> Any:
    """Excel keeps every number as a float: 7 must not come back as 7.0."""
    return int(cell) if isinstance(cell, float) and cell.is_integer() and abs(cell) < 2**53 else cell
