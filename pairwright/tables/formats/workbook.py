"""Excel and OpenDocument workbooks, read as a spreadsheet shows them."""

import io
import operator
import re
import warnings
import zlib
from collections.abc import Callable, Container, Iterable, Iterator
from contextlib import closing
from dataclasses import replace
from functools import lru_cache
from itertools import chain, islice
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError
from xml.parsers import expat
from zipfile import BadZipFile, ZipFile, is_zipfile

from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum
from xlsxwriter.utility import xl_cell_to_rowcol, xl_col_to_name

from pairwright.core.errors import InputError
from pairwright.tables.columns import Columns, header_strength, listing, names_a_list
from pairwright.tables.formats.grid import grid_table
from pairwright.tables.formats.text import check_unpacked_size, open_bytes
from pairwright.tables.similar import maxkb_columns
from pairwright.tables.table import Table, whole_number

_ANNOTATORS_CATALOGUE = ["option", "example", "reply"]
"""Heads the second sheet that `annotate --excel` writes. People look things up there, and it is no data."""

_MOST_EMPTY_CELLS = 5_000_000
_MOST_EMPTY_TO_ONE_FILLED = 20
_WIDE = 256  # Many columns take longer to read than many rows, so a wider sheet gets a tenth of the limit.
_XLSX_STYLES, _ODS_CONTENT = "xl/styles.xml", "content.xml"

_TOKEN = re.compile(r'"[^"]*"|\[[^]]*]|[\\_*].|General|.', re.IGNORECASE | re.DOTALL)
_CONDITION = re.compile(r"\[(<=|>=|<|>|=)(\d{1,18})]")
_HOLDS = {"<=": operator.le, ">=": operator.ge, "<": operator.lt, ">": operator.gt, "=": operator.eq}
_DIGIT_PLACES = ("0", "#", "?", "general")
_NOT_OF_A_CODE = set(".,%/@ebdhmsy")
"""They belong to amounts, fractions, dates and texts."""
_SHOWN_AS_AN_AMOUNT = re.compile(r"\d[.,/:]\d|\d[eE][+-]|%")

_SheetRows = list[tuple[int, list[Any]]]
_Place = tuple[int, int]
"""A row from 1, and a column from 0."""
_Padding = Callable[[int], str]
_Formats = Iterator[tuple[int, dict[int, str]]]
"""Each row's number, and its number formats by their columns."""


def workbook_table(path: Path, given: Columns, *, lone_texts: bool) -> Table:
    with open_bytes(path) as stream:
        content = io.BytesIO(stream.read())
    try:
        if is_zipfile(content):
            _check_size(str(path), ZipFile(content))
        content.seek(0)
        book = CalamineWorkbook.from_filelike(content)
        hidden = [each.name for each in book.sheets_metadata if each.visible != SheetVisibleEnum.Visible]
        visible = {name: book.get_sheet_by_name(name) for name in book.sheet_names if name not in hidden}
        sheets = {name: rows for name, sheet in visible.items() if (rows := _rows(sheet))}
    except InputError:
        raise
    except (CalamineError, BadZipFile, zlib.error, expat.ExpatError, RuntimeError, ValueError) as error:
        raise InputError(f"{path} is not a readable workbook: {error}") from error
    if not sheets:
        advice = (
            f" Hidden sheets are not read: unhide {listing(hidden)} if the data is there." if hidden else ""
        )
        raise InputError(f"{path} is empty.{advice}")
    if "labels" in sheets and "catalogue" in sheets and sheets["catalogue"][0][1] == _ANNOTATORS_CATALOGUE:
        del sheets["catalogue"]
    first, *further = _choose_sheets(path, sheets, given, lone_texts)
    for name in (first, *further):
        _restore_zeros(path, content, visible[name], sheets[name])
    rows = [*sheets[first], *chain.from_iterable(sheets[name][1:] for name in further)]
    table = grid_table(str(path), lambda: iter(rows), given, lone_texts=lone_texts)
    if len(sheets) > 1 + len(further) and not given.sheet:
        text = f"{path} has {len(sheets)} sheets with data. Only {listing([first, *further])} is read."
        table = table.with_notice(text, is_warning=True)
    return replace(table, unread="any formulas, formatting and other sheets")


def _choose_sheets(path: Path, sheets: dict[str, _SheetRows], given: Columns, lone_texts: bool) -> list[str]:
    """The named sheet, else the one whose header names the texts. MaxKB spreads one FAQ over many."""
    if given.sheet:
        wanted = [given.sheet, *map(str.strip, given.sheet.split(","))]
        found = [name for name in sheets if name in wanted]
        if len(sheets) > 1 and not found:
            raise InputError(f"--sheet names no sheet of {path}, which has {listing(list(sheets))}.")
        sheets = {name: sheets[name] for name in found} or sheets
    tops = {name: [row for _, row in rows[:20]] for name, rows in sheets.items()}
    widths = {name: [len(row) - row.count("") for row in top] for name, top in tops.items()}
    headers = {name: tops[name][each.index(max(each))] for name, each in widths.items()}

    def names_texts(row: list[Any]) -> bool:
        return header_strength(row, given) >= 2 or (lone_texts and names_a_list(row, given))

    named = [name for name in sheets if names_texts(headers[name])]
    named = named or [name for name in sheets if any(map(names_texts, tops[name]))][:1]
    chosen = [name for name in named if len(sheets[name]) > 1] or named[:1]
    if not chosen:
        width = max(next(iter(widths.values())))
        first, *alike = (name for name in sheets if max(widths[name]) == width)
        chosen = [first, *(name for name in alike if len(sheets[name]) > 1)]
    header = headers[chosen[0]]
    is_one_faq = maxkb_columns(header) and all(tops[name][0] == header for name in chosen)
    if len(chosen) > 1 and not is_one_faq:
        raise InputError(
            f"{path}: the sheets {listing(chosen)} could each be meant. Choose one with --sheet."
        )
    return chosen


def _rows(sheet: Any) -> _SheetRows:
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


def _check_size(name: str, book: ZipFile) -> None:
    """The library reads a sheet as a full rectangle, so one far cell could take all the memory."""
    parts = book.infolist()
    check_unpacked_size(name, sum(p.file_size for p in parts), sum(p.compress_size for p in parts))
    for part in book.namelist():
        if part.startswith("xl/worksheets/") and part.endswith(".xml"):
            _check_cells(name, _xlsx_cells(book, part))
        elif part == _ODS_CONTENT:
            _check_cells(name, ((rows[-1], columns[-1]) for _, rows, columns, _ in _ods_cells(book)))


def _check_cells(name: str, cells: Iterator[_Place]) -> None:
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


def _xml_events(book: ZipFile, part: str, *, with_text: bool = False) -> Iterator[tuple[str, dict[str, str]]]:
    """Each opening tag, without its prefix, and its attributes. A text comes as the tag `#text`."""
    events: list[tuple[str, dict[str, str]]] = []
    parser = expat.ParserCreate()
    parser.StartElementHandler = lambda tag, attributes: events.append((tag.rpartition(":")[2], attributes))
    if with_text:
        parser.CharacterDataHandler = lambda text: events.append(("#text", {"text": text}))
    with book.open(part) as stream:
        while block := stream.read(2**16):
            parser.Parse(block)
            yield from events
            events.clear()


def _xlsx_cells(book: ZipFile, part: str) -> Iterator[_Place]:
    """Those that hold a value. Unlike openpyxl, this makes no object for each empty cell and row."""
    place = None
    for tag, attributes in _xml_events(book, part):
        if tag == "c":
            place = attributes.get("r")
        elif place and tag in ("v", "is"):
            letters = place.rstrip("0123456789")
            yield int(place[len(letters) :]), _column_index(letters)


@lru_cache(maxsize=1024)
def _column_index(letters: str) -> int:
    if not (letters.isascii() and letters.isalpha() and len(letters) <= 3):
        raise ValueError(f"'{letters[:20]}' is no column")
    return int(xl_cell_to_rowcol(f"{letters.upper()}1")[1])


def _ods_cells(book: ZipFile) -> Iterator[tuple[str, range, range, str]]:
    """Those that hold a value: the sheet, the rows and columns that it is repeated in, and the text shown."""
    sheet, rows, columns, is_filled = "", range(1), range(0), False
    shown: list[str] = []
    for tag, attributes in chain(_xml_events(book, _ODS_CONTENT, with_text=True), [("table", {})]):
        if is_filled and tag in ("table", "table-row", "table-cell", "covered-table-cell"):
            yield sheet, rows, columns, shown[-1].strip()
            is_filled = False
        if tag == "table":
            sheet, rows = attributes.get("table:name", ""), range(1)
        elif tag == "table-row":
            count = max(int(attributes.get("table:number-rows-repeated", 1)), 1)
            rows, columns = range(rows.stop, rows.stop + count), range(0)
        elif tag in ("table-cell", "covered-table-cell"):
            count = max(int(attributes.get("table:number-columns-repeated", 1)), 1)
            columns = range(columns.stop, columns.stop + count)
            is_filled, shown = "office:value-type" in attributes, [""]
        elif is_filled and tag == "p":  # A comment's paragraphs come before the cell's own.
            shown.append("")
        elif is_filled and tag == "#text":
            shown[-1] += attributes["text"]


def _restore_zeros(path: Path, content: io.BytesIO, sheet: Any, rows: _SheetRows) -> None:
    """A number that its format pads with zeros becomes the text that the spreadsheet shows."""
    numbers = {number: row for number, row in rows if int in map(type, row)}
    if not numbers:
        return
    if not is_zipfile(content):
        formats, show = _xls_formats(content, sheet.name, max(numbers)), _padded
    elif _ODS_CONTENT in ZipFile(content).namelist():
        formats, show = _ods_texts(content, sheet.name, numbers), _if_padded
    else:
        formats, show = _xlsx_formats(content, sheet.name, max(numbers)), _padded
    try:
        for number, codes in formats:
            row = numbers.get(number, [])
            for column, code in codes.items():
                at = column - sheet.start[1]
                if 0 <= at < len(row) and type(row[at]) is int:
                    row[at] = show(row[at], code) or row[at]
    except (KeyError, IndexError, OSError, TypeError, ValueError, ParseError, expat.ExpatError) as error:
        raise InputError(
            f"{path}: its number formats cannot be read ({error}). Save it again in Excel."
        ) from error


def _ods_texts(content: io.BytesIO, sheet: str, wanted: Container[int]) -> _Formats:
    """In place of the formats, since an OpenDocument file stores each cell as it is shown too."""
    for name, rows, columns, shown in _ods_cells(ZipFile(content)):
        if name == sheet and "0" in shown:
            yield from ((number, dict.fromkeys(columns, shown)) for number in rows if number in wanted)


def _if_padded(value: int, code: str) -> str | None:
    digits = "".join(filter(str.isdecimal, code))
    has_zeros = digits != str(value) and digits == str(value).zfill(len(digits))
    return code if has_zeros and not _SHOWN_AS_AN_AMOUNT.search(code) else None


def _any_pads(codes: Iterable[str]) -> bool:
    return any(padding for code in codes for _, padding in _sections(code))


def _xls_formats(content: io.BytesIO, sheet: str, last_row: int) -> _Formats:
    import xlrd

    options = {"formatting_info": True, "on_demand": True, "logfile": io.StringIO()}
    try:
        with xlrd.open_workbook(file_contents=content.getvalue(), **options) as book:
            codes = [book.format_map[style.format_key].format_str or "" for style in book.xf_list]
            rows = book.sheet_by_name(sheet).get_rows() if _any_pads(codes) else ()
            for number, row in enumerate(islice(rows, last_row), 1):
                yield number, {column: codes[cell.xf_index] for column, cell in enumerate(row)}
    except (xlrd.XLRDError, xlrd.compdoc.CompDocError) as error:
        raise ValueError(error) from error


def _xlsx_formats(content: io.BytesIO, sheet: str, last_row: int) -> _Formats:
    """They take far longer to read than the values, so there are none unless some format pads."""
    parts = ZipFile(content)
    styles = _xml_events(parts, _XLSX_STYLES) if _XLSX_STYLES in parts.namelist() else ()
    if not _any_pads(attributes.get("formatCode", "") for _, attributes in styles):
        return
    import openpyxl

    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="openpyxl")  # About what it would lose in saving.
        with closing(openpyxl.load_workbook(content, read_only=True, data_only=True)) as book:
            book[sheet].reset_dimensions()  # Some programs write a wrong size.
            for number, row in enumerate(book[sheet].iter_rows(max_row=last_row), 1):
                numbers = (cell for cell in row if type(cell.value) in (int, float))
                yield number, {cell.column - 1: cell.number_format for cell in numbers}


def _padded(value: int, code: str) -> str | None:
    """As Excel shows it under a format such as 00000 or 000-0000. None under a format that adds no zeros."""
    for condition, padding in _sections(code) if value >= 0 else ():
        if condition is None or _HOLDS[condition[1]](value, int(condition[2])):
            return padding(value) if padding else None
    return None


@lru_cache(maxsize=256)
def _sections(code: str) -> list[tuple[re.Match[str] | None, _Padding | None]]:
    sections: list[list[str]] = [[]]
    for token in _TOKEN.findall(code):
        if token == ";":
            sections.append([])
        else:
            sections[-1].append(token)
    return [(next(filter(None, map(_CONDITION.fullmatch, each)), None), _padding(each)) for each in sections]


def _padding(tokens: list[str]) -> _Padding | None:
    # Colours, conditions and spacing show nothing of the number.
    shown = [token for token in tokens if token[0] not in "[_*"]
    places = [at for at, token in enumerate(shown) if token.lower() in _DIGIT_PLACES]
    if not places or _NOT_OF_A_CODE.intersection(map(str.lower, shown)):
        return None
    literals = [token[1:] if token[0] == "\\" else token.strip('"') for token in shown]
    has_zero_in_front = "0" in "".join(literals[: places[0]]) or any(shown[at] == "0" for at in places[:-1])

    def padding(value: int) -> str:
        parts, digits = list(literals), list(str(value))
        for at in reversed(places):
            parts[at] = digits.pop() if digits else "0" if shown[at] == "0" else ""
        parts[places[0]] = "".join(digits) + parts[places[0]]
        return "".join(parts).strip()

    return padding if has_zero_in_front else None
