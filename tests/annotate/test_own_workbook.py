import openpyxl

from tests.annotate.support import fill, start_queries


def test_an_import_warns_of_a_persons_sheet_but_not_of_the_catalogue(caplog):
    start_queries(excel="Li")
    fill(name := "out/sheet-Li.xlsx", lambda row: "refund")
    assert start_queries(sheets=name)["labelled"] == 5 and "sheets with data" not in caplog.text
    book = openpyxl.load_workbook(name)
    book.create_sheet("more").append(["my own rows"])
    book.save(name)
    start_queries(sheets=name)
    assert "2 sheets with data" in caplog.text
