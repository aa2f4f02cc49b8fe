"""What an xlsx file holds beside its values, which the reading library does not tell."""

import re
from collections.abc import Iterator
from xml.etree import ElementTree
from zipfile import ZipFile

SHEET = re.compile(r"xl/worksheets/[^/]+\.xml")
_STYLES = "xl/styles.xml"
_BARE_PART = re.compile(
    r".*(/|\.rels)|\[Content_Types]\.xml|docProps/.*|xl/(theme|printerSettings)/.*"
    r"|xl/(workbook|styles|sharedStrings|worksheets/[^/]+)\.xml"
)
_BEYOND_VALUES = re.compile(
    rb"<(?:\w+:)?(?:f|rPr|mergeCell|hyperlink|dataValidation|conditionalFormatting|autoFilter|definedName"
    rb'|sheetProtection)[\s/>]|<[^>]* (?:hidden="(?:1|true)"|t="e")'
)
_STYLE_IN_USE = re.compile(rb'<[^>]* s(?:tyle)?="(\d{1,9})"')
# General, whole numbers, dates and text.
_PLAIN_FORMATS = {str(number) for number in (0, 1, *range(14, 23), 45, 46, 47, 49)}
_DATE_FORMAT = re.compile(r"general|.*(yy|h]?:mm).*", re.IGNORECASE)


def holds_only_values(book: ZipFile) -> bool:
    """Column widths and the way that dates are shown do not count."""
    if not all(map(_BARE_PART.fullmatch, book.namelist())):
        return False
    used: set[int] = set()
    for part in book.namelist():
        if SHEET.fullmatch(part) or part in ("xl/workbook.xml", "xl/sharedStrings.xml"):
            for piece in xml_pieces(book, part):
                if _BEYOND_VALUES.search(piece):
                    return False
                used.update(map(int, _STYLE_IN_USE.findall(piece)))
    return used <= {0} or used <= _plain_styles(book)


def own_number_formats(book: ZipFile) -> dict[str, str]:
    """Those that are not built into Excel, by their ids."""
    if _STYLES not in book.namelist():
        return {}
    formats = ElementTree.fromstring(book.read(_STYLES)).findall("{*}numFmts/*")
    return {each.get("numFmtId", ""): each.get("formatCode", "") for each in formats}


def _plain_styles(book: ZipFile) -> set[int]:
    dates = {key for key, code in own_number_formats(book).items() if _DATE_FORMAT.fullmatch(code)}
    formats, styles = (
        _PLAIN_FORMATS | dates,
        ElementTree.fromstring(book.read(_STYLES)).findall("{*}cellXfs/*"),
    )

    def look(style: ElementTree.Element) -> object:
        return [style.get(key) for key in ("fontId", "fillId", "borderId")], [each.attrib for each in style]

    return {
        index
        for index, style in enumerate(styles)
        if style.get("numFmtId", "0") in formats and look(style) == look(styles[0])
    }


def xml_pieces(book: ZipFile, part: str) -> Iterator[bytes]:
    """The part's XML, cut only between tags."""
    with book.open(part) as stream:
        rest = b""
        while block := stream.read(2**20):
            cut = max(block.rfind(b"<"), 0)
            yield rest + block[:cut]
            rest = block[cut:]
        yield rest
