import json
from datetime import date, datetime, time, timedelta
from pathlib import Path

import openpyxl
import pytest
from openpyxl.comments import Comment
from openpyxl.styles import Font

from pairwright import api
from pairwright.tables.formats.writer import write_rows
from pairwright.tables.reader import open_table
from pairwright.tables.rewriting import what_a_rewrite_loses

DATES = [date(2024, 2, 29), datetime(2024, 3, 1, 14, 30, 5), time(9, 15), timedelta(hours=30)]
FORMATTING = "its formulas, comments or formatting"


def rows_in(path):
    return [row for _, row in open_table(path, api.Columns()).rows()]


def workbook():
    book = openpyxl.Workbook()
    book.active.append(["text_a", "text_b", "when"])
    for value in [*DATES, True, 7]:
        book.active.append(['say t="e"', "<f>", value])
    return book


@pytest.mark.parametrize("extension", ["csv", "tsv", "jsonl", "json", "xlsx", "parquet", "csv.gz"])
def test_labelling_a_plain_file_in_place_keeps_every_value(extension):
    path, columns = Path(f"in.{extension}"), ["id", "text_a", "text_b", "label", "score", "predicted"]
    cells = [("007", "=a\xa0b", "甲 ", "-", 0.25, "x"), ("8", "", "b", "neutral", 3.5, "y")]
    write_rows(path, columns, [dict(zip(columns, row, strict=True)) for row in cells])
    before = rows_in(path)
    assert what_a_rewrite_loses(path, None) is None
    api.label("levenshtein", path, output=path)
    kept = [*columns[:4], "input_score", "input_predicted"]
    assert [[row[name] for name in kept] for row in rows_in(path)] == [[*row.values()] for row in before]


def test_dates_and_times_stay_what_they_are_in_a_bare_workbook():
    workbook().save(path := Path("in.xlsx"))
    before = [cell.value for cell in openpyxl.load_workbook(path).active["C"]]
    for _ in range(2):
        assert what_a_rewrite_loses(path, None) is None
        api.label("levenshtein", path, output=path)
        assert [cell.value for cell in openpyxl.load_workbook(path).active["C"]] == before
    assert [row["when"] for row in rows_in(path)][:4] == DATES


@pytest.mark.parametrize(
    ("edit", "lost"),
    [
        (lambda book: book.create_sheet().append(["notes"]), "its other sheets"),
        (lambda book: book.create_sheet().append(["=1+1"]), FORMATTING),
        (lambda book: book.active.cell(7, 3, "=1+1"), FORMATTING),
        (lambda book: setattr(book.active["A2"], "comment", Comment("check", "me")), FORMATTING),
        (lambda book: setattr(book.active["A2"], "font", Font(bold=True)), FORMATTING),
        (lambda book: setattr(book.active["C7"], "number_format", "0.0%"), FORMATTING),
        (lambda book: setattr(book.active.row_dimensions[3], "hidden", True), FORMATTING),
        (
            lambda book: (book.active.insert_rows(1), book.active.cell(1, 1, "May")),
            "the lines above its header",
        ),
    ],
)
def test_what_a_workbook_would_lose(edit, lost):
    edit(book := workbook())
    book.save("in.xlsx")
    assert what_a_rewrite_loses(Path("in.xlsx"), None) == lost


@pytest.mark.parametrize(
    ("name", "content", "lost"),
    [
        ("a.csv", "March\ntext_a,text_b\nx,y\n", "the lines above its header"),
        ("a.csv", "March\ntext\nx\n", "the lines above its header"),
        ("a.csv", "text\nx\n", None),
        ("a.json", json.dumps({"v": 1, "data": [{"text": "x"}]}), "the other keys of its JSON object"),
        (
            "a.json",
            json.dumps({"v": 1, "data": [{"text": "x"}]}, indent=1),
            "the other keys of its JSON object",
        ),
    ],
)
def test_what_a_text_file_would_lose(name, content, lost):
    Path(name).write_text(content)
    assert what_a_rewrite_loses(Path(name), None) == lost
