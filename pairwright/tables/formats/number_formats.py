"""Leading zeros, which a workbook keeps in a cell's number format and not in its value."""

import io
import operator
import re
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from functools import lru_cache
from itertools import islice
from zipfile import ZipFile, is_zipfile

from pairwright.tables.formats.xlsx_parts import own_number_formats

_TOKEN = re.compile(r'"[^"]*"|\[[^]]*]|[\\_*].|General|.', re.IGNORECASE | re.DOTALL)
_CONDITION = re.compile(r"\[(<=|>=|<|>|=)(\d{1,18})]")
_HOLDS = {"<=": operator.le, ">=": operator.ge, "<": operator.lt, ">": operator.gt, "=": operator.eq}
_DIGIT_PLACES = ("0", "#", "?", "general")
_NOT_OF_A_CODE = set(".,%/@ebdhmsy")
"""They belong to amounts, fractions, dates and texts."""

Padding = Callable[[int], str]
RowFormats = Iterator[tuple[int, dict[int, str]]]


def cell_formats(content: io.BytesIO, sheet: str, last_row: int) -> RowFormats:
    """Each row's number, and its formats by their columns from 0.

    They take far longer to read than the values, so there are none unless some format pads.
    """
    return (_xlsx_formats if is_zipfile(content) else _xls_formats)(content, sheet, last_row)


def _any_pads(codes: Iterable[str]) -> bool:
    return any(padding for code in codes for _, padding in _sections(code))


def _xls_formats(content: io.BytesIO, sheet: str, last_row: int) -> RowFormats:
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


def _xlsx_formats(content: io.BytesIO, sheet: str, last_row: int) -> RowFormats:
    if not _any_pads(own_number_formats(ZipFile(content)).values()):
        return
    import openpyxl

    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="openpyxl")  # About what it would lose in saving.
        with closing(openpyxl.load_workbook(content, read_only=True, data_only=True)) as book:
            book[sheet].reset_dimensions()  # Some programs write a wrong size.
            for number, row in enumerate(book[sheet].iter_rows(max_row=last_row), 1):
                numbers = (cell for cell in row if type(cell.value) in (int, float))
                yield number, {cell.column - 1: cell.number_format for cell in numbers}


def padded(value: int, code: str) -> str | None:
    """As Excel shows it under a format such as 00000 or 000-0000. None under a format that adds no zeros."""
    for condition, padding in _sections(code) if value >= 0 else ():
        if condition is None or _HOLDS[condition[1]](value, int(condition[2])):
            return padding(value) if padding else None
    return None


@lru_cache(maxsize=256)
def _sections(code: str) -> list[tuple[re.Match[str] | None, Padding | None]]:
    sections: list[list[str]] = [[]]
    for token in _TOKEN.findall(code):
        if token == ";":
            sections.append([])
        else:
            sections[-1].append(token)
    return [(next(filter(None, map(_CONDITION.fullmatch, each)), None), _padding(each)) for each in sections]


def _padding(tokens: list[str]) -> Padding | None:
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
