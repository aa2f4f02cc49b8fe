"""A workbook is read as Excel shows it."""

import sys
from pathlib import Path
from zipfile import ZipFile

import openpyxl
import pytest
import xlwt

from pairwright import InputError, api
from pairwright.tables.columns import Columns
from pairwright.tables.listing import Listing
from pairwright.tables.reader import PairFile, open_table

HEADER = ("text_a", "text_b", "code")


def save(*cells, corner="A1"):
    """Each cell is a number and its format."""
    book = openpyxl.Workbook()
    book.active.append(HEADER)
    for row, (value, code) in enumerate(cells, 2):
        book.active.append(("a", "b", value))
        book.active.cell(row, 3).number_format = code
    start = book.active[corner]
    book.active.move_range(f"A1:C{len(cells) + 1}", rows=start.row - 1, cols=start.column - 1)
    book.save("in.xlsx")
    return "in.xlsx"


def codes(path):
    return [row["code"] for _, row in open_table(path, Columns()).rows()]


@pytest.mark.parametrize("state", ["hidden", "veryHidden"])
def test_a_hidden_sheet_is_neither_read_nor_lost(state, caplog):
    book = openpyxl.Workbook()
    for row in [HEADER[:2], ("old", "pair")]:
        book.active.append(row)
    book.active.sheet_state, book.active = state, book.create_sheet("new")
    book.save(path := Path("in.xlsx"))
    with pytest.raises(InputError, match="unhide 'Sheet'"):
        PairFile(path)
    book["new"].append(("a new text", "its twin"))
    book.save(path)
    assert [pair.text_a for pair in PairFile(path)] == ["a new text"] and "sheets" not in caplog.text
    api.label("levenshtein", path, output=path)
    assert openpyxl.load_workbook("in-original-1.xlsx")["Sheet"]["A2"].value == "old"


def with_sheets(**sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save("in.xlsx")
    return book


@pytest.mark.parametrize("header", [[HEADER[:2]], []], ids=["a header", "none"])
def test_two_sheets_of_pairs_stop_until_one_is_named_or_hidden(header):
    book = with_sheets(May=[*header, ("a", "bb"), ("c", "d")], June=[*header, ("e", "ff"), ("g", "h")])
    with pytest.raises(InputError, match=r"'May', 'June' could each be meant. Choose one with --sheet"):
        PairFile("in.xlsx")
    assert [pair.text_a for pair in PairFile("in.xlsx", Columns(sheet="May"))] == ["a", "c"]
    assert [pair.text_a for pair in PairFile("in.xlsx", Columns(sheet="April,June"))] == ["e", "g"]
    with pytest.raises(InputError, match=r"--sheet names no sheet of in\.xlsx, which has 'May', 'June'"):
        PairFile("in.xlsx", Columns(sheet="July"))
    book["May"].sheet_state = "hidden"
    book.save("in.xlsx")
    assert [pair.text_a for pair in PairFile("in.xlsx")] == ["e", "g"]


def test_a_legend_and_an_empty_template_are_no_second_table():
    legend = [("column", "meaning"), ("name", "as on the invoice")]
    with_sheets(legend=legend, blank=[("id", "name")], rows=[("id", "name"), (1, "Acme")])
    assert Listing("in.xlsx", None).texts == ["Acme"]


SHOWN = [
    (7, "000", "007"),
    (2134, "00000", "02134"),
    (123456, "00000", "123456"),
    (0, "00", "00"),
    (2134, "000000_ ;[Red]\\-000000\\ ", "002134"),
    (2134, "[$-804]000000;@", "002134"),
    (12345678, "000\\-00\\-0000", "012-34-5678"),
    (42, '"INV-"0000', "INV-0042"),
    (612345678, '0#" "##" "##" "##" "##', "06 12 34 56 78"),
    (2155550100, "\\0General", "02155550100"),
    (2134, "[<=99999]00000;00000\\-0000", "02134"),
    (21341234, "[<=99999]00000;00000\\-0000", "02134-1234"),
    (-7, "000", -7),
    (1.5, "000", 1.5),
    (7, "General", 7),
    (7, "0_ ", 7),
    (1200, "#,##0", 1200),
    (12, '0.00" kg"', 12),
    (1, "00%", 1),
    (7, "# ??/100", 7),
    (True, "00", True),
]


@pytest.mark.parametrize("corner", ["A1", "C4"])
def test_leading_zeros_in_a_format_survive_and_amounts_stay_numbers(corner):
    assert codes(save(*(cell[:2] for cell in SHOWN), corner=corner)) == [cell[2] for cell in SHOWN]


def test_leading_zeros_survive_in_an_xls_file():
    book = xlwt.Workbook()
    sheet = book.add_sheet("pairs")
    for row, (value, code, _) in enumerate([("code", "General", None), *SHOWN]):
        for column, cell in enumerate((*HEADER[:2], value)):
            sheet.write(row + 2, column + 1, cell, xlwt.easyxf(num_format_str=code))
    book.save("in.xls")
    assert codes("in.xls") == [cell[2] for cell in SHOWN]


def test_leading_zeros_survive_in_an_ods_file():
    shown = [(2134, "02134"), (42, "INV-0042"), (1200, "1,200"), (0, "0.00"), (12, "12.00 kg"), (10, "10")]
    text = '<table:table-cell office:value-type="string"{}><text:p>{}</text:p></table:table-cell>'
    number = (
        '<table:table-cell office:value-type="float" office:value="{}">'
        "<office:annotation><text:p>0</text:p></office:annotation><text:p>{}</text:p></table:table-cell>"
    )
    rows = ["".join(text.format("", name) for name in HEADER)]
    rows += [text.format(' table:number-columns-repeated="2"', "a") + number.format(*cell) for cell in shown]
    sheet = "".join(f"<table:table-row><table:table-cell/>{row}</table:table-row>" for row in rows)
    with ZipFile("in.ods", "w") as book:
        book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        book.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        book.writestr(
            "content.xml",
            '<office:document-content><table:table table:name="pairs"><table:table-row '
            f'table:number-rows-repeated="2"><table:table-cell/></table:table-row>{sheet}</table:table>'
            "</office:document-content>",
        )
    assert codes("in.ods") == ["02134", "INV-0042", 1200, 0, 12, 10]


@pytest.mark.parametrize("extension", ["csv", "jsonl", "xlsx", "parquet"])
def test_codes_and_long_numbers_reach_every_output_as_excel_shows_them(extension):
    source = save((2134, "00000"), (1.10101199003071e17, "General"), (9.87654321098765e19, "0"))
    api.label("levenshtein", source, output=f"out.{extension}")
    assert list(map(str, codes(f"out.{extension}"))) == [
        "02134",
        "110101199003071000",
        "98765432109876500000",
    ]


def test_excel_shows_every_digit_of_a_number_that_was_written():
    api.label("levenshtein", [dict(zip(HEADER, ("a", "b", 6901234567892), strict=True))], output="out.xlsx")
    sheet = openpyxl.load_workbook("out.xlsx").active
    assert (sheet["C2"].value, sheet["C2"].number_format) == (6901234567892, "0")
    assert sheet.column_dimensions["C"].width > 15


def test_the_formats_of_cells_are_read_only_where_one_pads(monkeypatch):
    source = save((7, "#,##0.0"), (8, "0_ "))
    monkeypatch.setitem(sys.modules, "openpyxl", None)
    assert codes(source) == [7, 8]
