"""Excel workbooks."""

import io
import zlib
from dataclasses import replace
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile, is_zipfile

from python_calamine import CalamineError, CalamineWorkbook

from pairwright.core.errors import InputError
from pairwright.core.progress import log
from pairwright.core.tables.table import Table
from pairwright.data.columns import Columns, header_strength, names_a_list
from pairwright.data.formats.grid import grid_table
from pairwright.data.formats.sheet_size import check_size
from pairwright.data.table import open_bytes


def workbook_table(path: Path, given: Columns, *, lone_texts: bool) -> Table:
    """The first sheet whose header names the texts, else the first that holds anything."""
    with open_bytes(path) as stream:
        content = io.BytesIO(stream.read())
    try:
        if is_zipfile(content):
            check_size(str(path), ZipFile(content))
        content.seek(0)
        book = CalamineWorkbook.from_filelike(content)
        sheets = {name: _rows(book.get_sheet_by_name(name)) for name in book.sheet_names}
    except (CalamineError, BadZipFile, zlib.error, RuntimeError) as error:
        raise InputError(f"{path} is not a readable workbook: {error}") from error
    filled = [name for name, rows in sheets.items() if rows]
    if not filled:
        raise InputError(f"{path} is empty.")

    def names_texts(name: str) -> bool:
        head = [row for _, row in sheets[name][:20]]
        return any(header_strength(r, given) >= 2 or (lone_texts and names_a_list(r, given)) for r in head)

    chosen = max(filled, key=names_texts)
    if len(filled) > 1:
        log.warning(f"{path} has {len(filled)} sheets with data. Only '{chosen}' is read.")
    rows = sheets[chosen]
    table = grid_table(str(path), lambda: iter(rows), given, lone_texts=lone_texts)
    return replace(table, unread="its other sheets") if len(filled) > 1 else table


def _rows(sheet: Any) -> list[tuple[int, list[Any]]]:
    if sheet.start is None:
        return []
    # The rows count from the top of the sheet, and the columns from the first that is used.
    return [
        (number, [_as_typed(cell) for cell in row])
        for number, row in enumerate(sheet.iter_rows(), 1)
        if row.count("") < len(row) and any(str(cell).strip() for cell in row)
    ]


def _as_typed(cell: Any) -> Any:
    """Excel keeps every number as a float: 7 must not come back as 7.0."""
    return int(cell) if isinstance(cell, float) and cell.is_integer() and abs(cell) < 2**53 else cell
