from pathlib import Path

import openpyxl
import pytest

from pairwright import InputError
from tests.annotate.support import QUERIES, fill, pool, project, read_csv, right, start, start_queries
from tests.search.faq import table, texts_file


def test_the_round_trip_with_two_people_and_a_conflict(cli):
    line = ["annotate", pool(20), "--overlap", 0.2, "-o", "out"]
    assert cli(*line, "--excel", "Li，王五").code == 0
    li = fill("out/sheet-Li.xlsx", right, lambda rows: rows[::-1])
    disputed = li[0]["item"]
    wang = fill("out/sheet-王五.xlsx", lambda r: int((right(r) == "是") != (r["item"] == disputed)))
    assert (len(li), len(wang)) == (12, 12)

    imports = ["--import", "out/sheet-Li.xlsx", "--import", "out/sheet-王五.xlsx"]
    said = cli(*line, *imports, "--excel", "Zhao").err
    assert "19 of 20" in said and "75%" in said and "1 conflict" in said
    (conflict,) = fill("out/conflicts.xlsx", right)
    assert conflict["item"] == disputed and "王五: " in conflict["answers"]
    assert "1 new or changed" in cli(*line, *imports, "--import", "out/conflicts.xlsx").err
    rows = read_csv("out/dev.csv") + read_csv("out/test.csv")
    assert len(rows) == 20 and all(row["label"] == str(1 - int(row["n"]) % 2) for row in rows)


def test_a_query_takes_an_option_a_key_or_an_entrys_text():
    start_queries(excel="Li")
    typed = QUERIES | {"parcel tracking": "Where is my parcel?", "what is the weather": "无答案"}
    rows = fill("out/sheet-Li.xlsx", lambda row: typed[row["text"]])
    assert "model" not in rows[0] and rows[0]["option_5"] == "无答案"
    start_queries(sheets="out/sheet-Li.xlsx")
    assert {r["text"]: r["match"] for r in read_csv("out/dev.csv") + read_csv("out/test.csv")} == QUERIES


def test_an_entry_with_a_number_for_a_key_is_offered_with_its_text():
    faq = table("faq", [{"id": 7, "text": "lost card"}, {"id": 8, "text": "refund"}])
    options = {"catalogue": faq, "matcher": "bm25"}
    start(texts_file("log", ["card", "money"]), excel="Li", **options)
    rows = fill("out/sheet-Li.xlsx", lambda row: row["option_1"] if row["text"] == "card" else 8)
    start("log.jsonl", sheets=["out/sheet-Li.xlsx"], **options)
    assert rows[0]["option_1"] == "7: lost card" and sorted(project().labelled().values()) == ["7", "8"]


def test_an_empty_label_is_no_label_and_a_note_is_kept():
    start_queries(excel="Li")
    fill("out/sheet-Li.xlsx", lambda row: None, lambda rows: [rows[0] | {"note": "ask sales"}, *rows[1:]])
    assert start_queries(sheets="out/sheet-Li.xlsx")["labelled"] == 0
    assert [(row["action"], row["note"]) for row in read_csv("out/history.csv")] == [("skip", "ask sales")]


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        (lambda rows: [rows[0], rows[1] | {"label": "maybe"}], "row 3: unknown label 'maybe'"),
        (lambda rows: [rows[0], rows[1] | {"item": rows[2]["item"]}], "row 3: 'text_a' is not the text"),
        (lambda rows: [rows[0], rows[1] | {"item": "i0"}], "row 3: this row is not one of those"),
        (lambda rows: [rows[0] | {"label": n} for n in (0, 1)], "row 3: an earlier row"),
    ],
)
def test_a_faulty_sheet_imports_nothing(change, complaint):
    start(pool(6), excel="Li")
    fill("out/sheet-Li.xlsx", right, change)
    with pytest.raises(InputError, match=complaint):
        start("pool.jsonl", sheets="out/sheet-Li.xlsx")
    assert project().labelled() == {}


def test_a_filled_sheet_is_never_written_over():
    start(pool(6), excel="Li")
    fill("out/sheet-Li.xlsx", lambda row: None, lambda rows: [rows[0] | {"label": "yes"}, *rows[1:]])
    filled = Path("out/sheet-Li.xlsx").read_bytes()
    assert start("pool.jsonl", excel="Li")["labelled"] == 1
    assert Path("out/sheet-Li-edited-1.xlsx").read_bytes() == filled


def test_text_stays_text():
    texts = ["=1+1", "<r>x</r>", "{=A1}", "http://example.com/a", "007", "x" * 40_000]
    start(table("odd", [{"text_a": text, "text_b": f"{text} 1"} for text in texts]), excel="=Li")
    sheet = openpyxl.load_workbook("out/sheet-_Li.xlsx")["labels"]
    assert {cell.value for cell in sheet["B"][1:]} == {text[:32_767] for text in texts}
    assert {cell.data_type for row in sheet for cell in row if cell.value} == {"s"}
