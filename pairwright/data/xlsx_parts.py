"""What an xlsx file holds beside its values, which the reading library does not tell."""

import re
from collections.abc import Iterator
from xml.etree import ElementTree
from zipfile import ZipFile

from pairwright.core.errors import InputError
from pairwright.data.table import check_unpacked_size

_MOST_EMPTY_CELLS = 5_000_000
_MOST_EMPTY_TO_ONE_FILLED = 20

_SHEET = re.compile(r"xl/worksheets/[^/]+\.xml")
_FILLED_CELL = re.compile(rb"""<(?:\w+:)?c\s[^>]*?\br=["']([A-Z]{1,7})(\d{1,10})["'][^>]*(?<!/)>(?!</)""")
_BARE_PART = re.compile(
    r".*(/|\.rels)|\[Content_Types]\.xml|docProps/.*|xl/(theme|printerSettings)/.*"
    r"|xl/(workbook|styles|sharedStrings|worksheets/[^/]+)\.xml"
)
_BEYOND_VALUES = re.compile(
    rb"<(?:\w+:)?(?:f|rPr|mergeCell|hyperlink|dataValidation|conditionalFormatting|autoFilter|definedName"
    rb'|sheetProtection)[\s/>]|<[^>]* (?:hidden="(?:1|true)"|t="e")'
)
_STYLE_IN_USE = re.compile(rb'<[^>]* s(?:tyle)?="(\d{1,9})"')
_PLAIN_FORMATS = {str(number) for number in (0, *range(14, 23), 45, 46, 47, 49)}  # General, dates and text.
_DATE_FORMAT = re.compile(r"general|.*(yy|h]?:mm).*", re.IGNORECASE)


def check_size(name: str, book: ZipFile) -> None:
    """A sheet is read as a full rectangle, so one far cell could take all the memory."""
    parts = book.infolist()
    check_unpacked_size(name, sum(p.file_size for p in parts), sum(p.compress_size for p in parts))
    for part in filter(_SHEET.fullmatch, book.namelist()):
        filled, lowest, rightmost = 0, (0, b""), (0, b"", 0)
        for piece in _pieces(book, part):
            cells = _FILLED_CELL.findall(piece)
            filled += len(cells)
            lowest = max([lowest, *((int(row), column) for column, row in cells)])
            rightmost = max([rightmost, *((len(c), c, int(row)) for c, row in dict(cells).items())])
        width = sum((letter - 64) * 26**place for place, letter in enumerate(reversed(rightmost[1])))
        if width * lowest[0] - filled > max(_MOST_EMPTY_CELLS, _MOST_EMPTY_TO_ONE_FILLED * filled):
            far = sorted({f"{lowest[1].decode()}{lowest[0]}", f"{rightmost[1].decode()}{rightmost[2]}"})
            raise InputError(
                f"{name}: a sheet is almost empty, but reaches to {' and '.join(far)}, which is too large "
                "to read. Delete the cells that stand far from the table."
            )


def holds_only_values(book: ZipFile) -> bool:
    """Column widths and the way that dates are shown do not count."""
    if not all(map(_BARE_PART.fullmatch, book.namelist())):
        return False
    used: set[int] = set()
    for part in book.namelist():
        if _SHEET.fullmatch(part) or part in ("xl/workbook.xml", "xl/sharedStrings.xml"):
            for piece in _pieces(book, part):
                if _BEYOND_VALUES.search(piece):
                    return False
                used.update(map(int, _STYLE_IN_USE.findall(piece)))
    return used <= {0} or used <= _plain_styles(book)


def _plain_styles(book: ZipFile) -> set[int]:
    root = ElementTree.fromstring(book.read("xl/styles.xml"))
    formats = _PLAIN_FORMATS | {
        each.get("numFmtId", "")
        for each in root.findall("{*}numFmts/*")
        if _DATE_FORMAT.fullmatch(each.get("formatCode", ""))
    }
    styles = root.findall("{*}cellXfs/*")

    def look(style: ElementTree.Element) -> object:
        return [style.get(key) for key in ("fontId", "fillId", "borderId")], [each.attrib for each in style]

    return {
        index
        for index, style in enumerate(styles)
        if style.get("numFmtId", "0") in formats and look(style) == look(styles[0])
    }


def _pieces(book: ZipFile, part: str) -> Iterator[bytes]:
    """The part's XML, cut only between tags."""
    with book.open(part) as stream:
        rest = b""
        while block := stream.read(2**20):
            cut = max(block.rfind(b"<"), 0)
            yield rest + block[:cut]
            rest = block[cut:]
        yield rest
