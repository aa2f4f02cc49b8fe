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

DATES = [date(2024, 2, 29), datetime(2024, 3, 1, 14, 30, 5), time(9, 15), timedelta(hours=30)]


def rows_in(path):
    return [row for _, row in open_table(path, api.Columns()).rows()]


def copies():
    return sorted(Path().glob("*-original-*"))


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
    api.label("levenshtein", path, output=path)
    assert len(copies()) == (extension == "xlsx")
    kept = [*columns[:4], "input_score", "input_predicted"]
    assert [[row[name] for name in kept] for row in rows_in(path)] == [[*row.values()] for row in before]


def test_dates_and_times_stay_what_they_are_in_a_bare_workbook():
    workbook().save(path := Path("in.xlsx"))
    before = [cell.value for cell in openpyxl.load_workbook(path).active["C"]]
    for _ in range(2):
        api.label("levenshtein", path, output=path)
        assert [cell.value for cell in openpyxl.load_workbook(path).active["C"]] == before
    assert [row["when"] for row in rows_in(path)][:4] == DATES


@pytest.mark.parametrize(
    "edit",
    [
        lambda book: book.create_sheet().append(["notes"]),
        lambda book: book.create_sheet().append(["=1+1"]),
        lambda book: book.active.cell(7, 3, "=1+1"),
        lambda book: setattr(book.active["A2"], "comment", Comment("check", "me")),
        lambda book: setattr(book.active["A2"], "font", Font(bold=True)),
        lambda book: setattr(book.active["C7"], "number_format", "0.0%"),
        lambda book: setattr(book.active.row_dimensions[3], "hidden", True),
        lambda book: (book.active.insert_rows(1), book.active.cell(1, 1, "May")),
    ],
)
def test_a_workbook_that_is_written_over_is_kept_under_a_free_name(edit, caplog):
    edit(book := workbook())
    book.save(path := Path("in.xlsx"))
    before = path.read_bytes()
    Path("in-original-1.xlsx").write_text("mine")
    api.label("levenshtein", path, output="./in.xlsx")
    assert [each.read_bytes() for each in copies()] == [b"mine", before]
    assert "kept as in-original-2.xlsx" in caplog.text and "score" in rows_in(path)[0]


def test_no_copy_is_made_unless_the_input_is_replaced(cli):
    workbook().save(path := Path("in.xlsx"))
    before = path.read_bytes()
    for _ in range(2):
        api.label("levenshtein", path, output="out.xlsx")
    assert cli("label", "levenshtein", path, "-o", path, "--dry-run").code == 0
    assert cli("label", "levenshtein", path, "-o", path, "--text-a", "missing").code == 2
    assert not copies() and path.read_bytes() == before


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
def test_a_text_file_is_kept_where_it_holds_more_than_its_table(name, content, lost, caplog):
    Path(name).write_text(content)
    api.dedup(name, output=name)
    assert [each.read_text() for each in copies()] == ([content] if lost else [])
    assert (f"without {lost}" in caplog.text) == bool(lost)
