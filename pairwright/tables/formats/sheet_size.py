"""The library reads a sheet as a full rectangle, so one far cell could take all the memory."""

import re
from collections.abc import Iterator
from zipfile import ZipFile

from xlsxwriter.utility import xl_cell_to_rowcol, xl_col_to_name

from pairwright.core.errors import InputError
from pairwright.tables.formats.text import check_unpacked_size
from pairwright.tables.formats.xlsx_parts import SHEET, xml_pieces

_MOST_EMPTY_CELLS = 5_000_000
_MOST_EMPTY_TO_ONE_FILLED = 20
_WIDE = 256  # Many columns take longer to read than many rows, so a wider sheet gets a tenth of the limit.

_XLSX_CELL = re.compile(rb"""<(?:\w+:)?c\s[^>]*?\br=["']([A-Z]{1,3})(\d{1,10})["'][^>]*(?<!/)>(?!</)""")
_ODS_TAG = re.compile(rb"<table:(table|table-row|(?:covered-)?table-cell)(\s[^>]*|/?)>")
_ODS_REPEATS = re.compile(rb'-repeated="(\d{1,10})"')

Place = tuple[int, int]
"""A row from 1, and a column from 0."""


def check_size(name: str, book: ZipFile) -> None:
    parts = book.infolist()
    check_unpacked_size(name, sum(p.file_size for p in parts), sum(p.compress_size for p in parts))
    for part in book.namelist():
        if SHEET.fullmatch(part):
            _check_cells(name, _xlsx_cells(book, part))
        elif part == "content.xml":
            _check_cells(name, _ods_cells(book, part))


def _check_cells(name: str, cells: Iterator[Place]) -> None:
    filled, lowest, rightmost = 0, (0, 0), (0, -1)
    for cell in cells:
        filled += 1
        lowest = cell if cell[0] > lowest[0] else lowest
        rightmost = cell if cell[1] > rightmost[1] else rightmost
    width = rightmost[1] + 1
    limit = _MOST_EMPTY_CELLS // (10 if width > _WIDE else 1)
    if width * lowest[0] - filled > max(limit, _MOST_EMPTY_TO_ONE_FILLED * filled):
        far = sorted({f"{xl_col_to_name(column)}{row}" for row, column in (lowest, rightmost)})
        raise InputError(
            f"{name}: a sheet is almost empty, but reaches to {' and '.join(far)}, which is too large "
            "to read. Delete the cells that stand far from the table."
        )


def _xlsx_cells(book: ZipFile, part: str) -> Iterator[Place]:
    columns: dict[bytes, int] = {}
    for piece in xml_pieces(book, part):
        for letters, row in _XLSX_CELL.findall(piece):
            if letters not in columns:
                columns[letters] = xl_cell_to_rowcol(f"{letters.decode()}1")[1]
            yield int(row), columns[letters]


def _ods_cells(book: ZipFile, part: str) -> Iterator[Place]:
    row = column = 0
    for piece in xml_pieces(book, part):
        for tag, attributes in _ODS_TAG.findall(piece):
            repeats = int(found[1]) if (found := _ODS_REPEATS.search(attributes)) else 1
            if tag == b"table":
                row = 0
            elif tag == b"table-row":
                row, column = row + repeats, 0
            else:
                column += repeats
                if b"value-type" in attributes:
                    yield row, column - 1
