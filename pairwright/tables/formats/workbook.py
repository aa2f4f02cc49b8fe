"""Excel workbooks."""

import io
import zlib
from dataclasses import replace
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile, ZipFile, is_zipfile

from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from pairwright.core.errors import InputError
from pairwright.tables.columns import Columns, header_strength, listing, names_a_list
from pairwright.tables.formats.grid import grid_table
from pairwright.tables.formats.number_formats import cell_formats, padded
from pairwright.tables.formats.sheet_size import check_size
from pairwright.tables.formats.text import open_bytes
from pairwright.tables.table import Notice, Table, whole_number

SheetRows = list[tuple[int, list[Any]]]

_ANNOTATORS_CATALOGUE = ["option", "example", "reply"]
"""Heads the second sheet that `annotate --excel` writes. People look things up there, and it is no data."""


def workbook_table(path: Path, given: Columns, *, lone_texts: bool) -> Table:
    """The first visible sheet whose header names the texts, else the first that holds anything."""
    with open_bytes(path) as stream:
        content = io.BytesIO(stream.read())
    try:
        if is_zipfile(content):
            check_size(str(path), ZipFile(content))
        content.seek(0)
        book = CalamineWorkbook.from_filelike(content)
        hidden = [each.name for each in book.sheets_metadata if each.visible != SheetVisibleEnum.Visible]
        visible = {name: book.get_sheet_by_name(name) for name in book.sheet_names if name not in hidden}
        sheets = {name: rows for name, sheet in visible.items() if (rows := _rows(sheet))}
    except (CalamineError, BadZipFile, zlib.error, RuntimeError) as error:
        raise InputError(f"{path} is not a readable workbook: {error}") from error
    if not sheets:
        advice = (
            f" Hidden sheets are not read: unhide {listing(hidden)} if the data is there." if hidden else ""
        )
        raise InputError(f"{path} is empty.{advice}")

    if "labels" in sheets and "catalogue" in sheets and sheets["catalogue"][0][1] == _ANNOTATORS_CATALOGUE:
        del sheets["catalogue"]

    def names_texts(name: str) -> bool:
        head = [row for _, row in sheets[name][:20]]
        return any(header_strength(r, given) >= 2 or (lone_texts and names_a_list(r, given)) for r in head)

    chosen = max(sheets, key=names_texts)
    rows = sheets[chosen]
    _restore_zeros(path, content, visible[chosen], rows)
    table = grid_table(str(path), lambda: iter(rows), given, lone_texts=lone_texts)
    if len(sheets) > 1:
        text = f"{path} has {len(sheets)} sheets with data. Only '{chosen}' is read."
        table = replace(table, notices=[Notice(text, is_warning=True), *table.notices])
    return replace(table, unread="its other sheets") if len(sheets) > 1 or hidden else table


def _rows(sheet: Any) -> SheetRows:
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
    return whole_number(cell) if isinstance(cell, float) and cell.is_integer() else cell


def _restore_zeros(path: Path, content: io.BytesIO, sheet: Any, rows: SheetRows) -> None:
    """A number that its format pads with zeros becomes the text that Excel shows."""
    if not (with_numbers := {number: row for number, row in rows if int in map(type, row)}):
        return
    try:
        for number, formats in cell_formats(content, sheet.name, max(with_numbers)):
            row = with_numbers.get(number, [])
            for at, cell in enumerate(row):
                if type(cell) is int and (code := formats.get(sheet.start[1] + at)):
                    row[at] = padded(cell, code) or cell
    except (KeyError, IndexError, OSError, TypeError, ValueError, ParseError) as error:
        raise InputError(
            f"{path}: its number formats cannot be read ({error}). Save it again in Excel."
        ) from error
