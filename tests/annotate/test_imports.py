"""Sheets and the page together: no label is replaced, reverted or lost unseen."""

import shutil
from pathlib import Path

import openpyxl
import pytest

from pairwright import InputError
from pairwright.annotate.page.session import Session
from pairwright.annotate.workbook import names_in
from tests.annotate.support import (
    QUERIES,
    Person,
    fill,
    pool,
    project,
    read_csv,
    right,
    rows_of,
    start,
    start_queries,
    write_cells,
)
from tests.search.faq import ROWS, table, texts_file

LI, WANG, CONFLICTS = "out/sheet-Li.xlsx", "out/sheet-Wang.xlsx", "out/conflicts.xlsx"


def label_after(sheet, item):
    start("pool.jsonl", sheets=sheet)
    return project().labelled().get(item)


@pytest.fixture
def item():
    """Li's sheet says yes to it and to three others, and is imported."""
    start(pool(4), excel="Li")
    first = fill(LI, lambda row: "yes")[0]["item"]
    assert label_after(LI, first) == "1"
    return first


@pytest.fixture
def conflict():
    start(pool(2), overlap=1)
    for name, label in (("Li", "1"), ("Wang", "0")):
        disputed = Person(name, Session(project(1))).decide(label)
    start("pool.jsonl", excel="Zhao")
    return disputed.id


def test_a_cell_counts_only_when_it_has_changed(item, caplog):
    Person("Li").correct(item, "0")
    assert label_after(LI, item) == "0"
    write_cells(LI, item, label="是", note="looked again")
    assert label_after(shutil.copy(LI, "sent again.xlsx"), item) == label_after(LI, item) == "0"
    assert project().labels.note(item) == "looked again"
    for typed, label in (("no", "0"), ("yes", "1"), ("no", "0"), ("yes", "1")):
        write_cells(LI, item, label=typed)
        with caplog.at_level("INFO", "pairwright"):
            assert label_after(LI, item) == label
    assert "replace the same person's earlier one: 1." in caplog.text


def test_a_label_that_was_undone_on_the_page_stays_undone(item):
    Person("Li").undo()
    assert start("pool.jsonl", sheets=LI)["labelled"] == 3


def test_an_emptied_cell_is_taken_back_but_a_deleted_row_is_not(item, cli):
    write_cells(LI, item, label="no")
    assert label_after(LI, item) == "0"
    fill(LI, lambda row: None if row["item"] == item else row["label"], lambda rows: rows[:-1])
    assert (
        "taken back, since their cells were emptied: 1."
        in cli("annotate", "pool.jsonl", "--import", LI, "-o", "out").err
    )
    assert len(read_csv("out/dev.csv") + read_csv("out/test.csv")) == 3
    assert Person("Li").item.id == item
    write_cells(LI, item, label="no")
    assert label_after(LI, item) == "0"


def test_an_emptied_cell_leaves_a_label_that_the_page_gave(item):
    Person("Li").correct(item, "0")
    write_cells(LI, item, label=None)
    assert label_after(LI, item) == "0"


def test_a_blank_or_older_copy_of_a_sheet_reverts_nothing(cli):
    start(pool(6), excel="Li")
    first, second = (row["item"] for row in fill(shutil.copy(LI, "monday.xlsx"), lambda row: "yes")[:2])
    assert label_after("monday.xlsx", first) == "1"
    write_cells(shutil.copy("monday.xlsx", "friday.xlsx"), first, label="no")
    write_cells("friday.xlsx", second, label=None)
    for name in ("friday.xlsx", "monday.xlsx", shutil.copy("monday.xlsx", "backup.xlsx"), LI):
        assert label_after(name, first) == "0"
        assert len(project().labelled()) == 5 and second not in project().labelled()
    said = cli("annotate", "pool.jsonl", "--import", "monday.xlsx", "-o", "out").err
    assert "another copy of the sheet has changed them: 2." in said


def test_a_note_can_be_changed_and_removed():
    start(pool(2), excel="Li")
    item = rows_of(LI)[0]["item"]
    for label, note in ((None, "ask"), (None, "ask sales"), (None, None), (None, "a"), (1, "b"), (1, None)):
        write_cells(LI, item, label=label, note=note)
        assert label_after(LI, item) == (label and "1")
        assert project().labels.note(item) == (note or "")


def test_a_settlement_from_a_sheet_can_be_corrected_and_taken_back(conflict):
    fill(CONFLICTS, lambda row: "yes")
    assert label_after(CONFLICTS, conflict) == "1"
    fill(CONFLICTS, lambda row: None)
    assert label_after(CONFLICTS, conflict) is None and project().conflicts() == [conflict]
    fill(CONFLICTS, lambda row: "yes")
    assert label_after(CONFLICTS, conflict) == "1"
    Person("Zhao").correct(conflict, "0")
    assert label_after(CONFLICTS, conflict) == "0"


def test_the_second_of_two_different_settlements_is_told_and_it_stays_a_conflict(conflict):
    zhao, qian = Person("Zhao", queue="conflicts"), Person("Qian", queue="conflicts")
    zhao.decide("1")
    shown = qian.view["seen"]
    qian.decide("0")
    assert qian.view["notice"] == {"kind": "disputed"} and project().conflicts() == [conflict]
    settled = [(v["annotator"], v["label"]) for v in qian.view["item"]["votes"] if v["settles"]]
    assert settled == [("Zhao", "1"), ("Qian", "0")]
    assert qian.send("decide", item=conflict, label="0", seen=shown) == qian.view  # Its reply was lost.
    qian.decide("0")
    assert project().labelled() == {conflict: "0"}
    assert [row["final"]["label"] for row in zhao.send("mine")["rows"]] == ["0"]


def test_two_equal_settlements_are_no_conflict(conflict):
    people = [Person(name, queue="conflicts") for name in ("Zhao", "Qian")]
    for person in people:
        person.decide("1")
    assert "notice" not in people[1].view and project().labelled() == {conflict: "1"}


def test_a_sheet_does_not_overrule_a_settlement_that_it_did_not_show(conflict, cli):
    Person("Qian", queue="conflicts").decide("0")
    fill(CONFLICTS, lambda row: "yes")
    said = cli("annotate", "pool.jsonl", "--import", CONFLICTS, "--excel", "Zhao", "-o", "out").err
    assert "Conflicts that stay" in said and project().conflicts() == [conflict]
    assert "Qian: no" in fill(CONFLICTS, lambda row: "yes")[0]["answers"]
    assert label_after(CONFLICTS, conflict) == "1"


def test_a_correction_does_not_overrule_a_settlement(conflict):
    Person("Zhao", queue="conflicts").decide("1")
    Person("Wang").correct(conflict, "0", note="only a note")
    assert project().labelled() == {conflict: "1"}
    shown = Person("Wang", queue="mine").send("next", item=conflict)["item"]["votes"]
    assert [(each["annotator"], each["label"]) for each in shown] == [("Zhao", "1")]
    (li := Person("Li")).correct(conflict, "0")
    assert li.view["notice"] == {"kind": "reopened"} and project().conflicts() == [conflict]


def test_a_filled_sheet_is_read_before_excel_replaces_it():
    start(pool(12), sample=8, overlap=0, excel="Li,Wang")
    fill(LI, right), fill(WANG, right)
    assert start("pool.jsonl", sample=12, sheets=LI, excel="Li,Wang")["annotators"] == {"Li": 4, "Wang": 4}
    assert [len(rows_of(name)) for name in (LI, WANG)] == [2, 2]
    assert start("pool.jsonl", sheets=[WANG, "out/sheet-Wang-edited-1.xlsx"])["labelled"] == 8


def test_a_faulty_sheet_is_not_replaced_and_a_blank_one_is_named(cli):
    start(pool(4), excel="Li")
    assert "sheet-Li.xlsx holds no label" in cli("annotate", "pool.jsonl", "--import", LI, "-o", "out").err
    fill(LI, lambda row: "maybe")
    before = Path(LI).read_bytes()
    with pytest.raises(InputError, match=r"row 2: unknown label 'maybe'.*correct it, or move it"):
        start("pool.jsonl", excel="Li")
    assert Path(LI).read_bytes() == before


def test_an_imported_key_that_left_the_catalogue_is_asked_again_on_a_new_sheet():
    start_queries(excel="Li")
    fill(LI, lambda row: QUERIES[row["text"]] or "no answer")
    start_queries(sheets=LI)
    fewer = table("fewer", [row for row in ROWS if row["intent"] != "refund"])
    start("log.jsonl", catalogue=fewer, matcher="bm25", excel="Li")
    assert [row["text"] for row in rows_of(LI)] == ["please refund my money"]


def test_items_that_are_out_on_a_sheet_come_last():
    def items(name):
        return [row["item"] for row in rows_of(name)]

    start(pool(12), sample=8, overlap=0)
    third = Person("Zhao")
    start("pool.jsonl", excel="Li,Wang")
    li, wang = items(LI), items(WANG)
    start("pool.jsonl", sample=12)
    third.view = third.send("next")
    assert third.view["holders"] == []
    new = [item.id for item in third.label(4)]
    assert {*new}.isdisjoint(li + wang) and (third.item.id, third.view["holders"]) == (wang[-1], ["Wang"])
    for _ in new:
        third.undo()

    start("pool.jsonl", excel="Zhao")
    assert items("out/sheet-Zhao.xlsx")[:6] == [*new, wang[-1], li[-1]]
    start("pool.jsonl", excel="Wang,Li,Zhao")
    assert (items(LI), items(WANG), items("out/sheet-Zhao.xlsx")) == (li, wang, new)


def test_a_newcomer_gets_a_share_when_everything_is_out():
    start(pool(9), overlap=0, excel="Li,Wang")
    start("pool.jsonl", excel="Li,Wang,Zhao")
    assert [row["item"] for row in rows_of("out/sheet-Zhao.xlsx")] == [*project().items][:-4:-1]


@pytest.mark.parametrize(
    ("typed", "names"),
    [
        *((f"张三{between}李四", ["张三", "李四"]) for between in ("、", "，", "；", "; ", "/", " ", "　")),
        ("Li Wei, 张 三、", ["Li Wei", "张 三"]),
    ],
)
def test_names_are_parted_as_people_type_them(typed, names):
    assert names_in(typed) == names


def drop_down(name):
    sheet = openpyxl.load_workbook(name)["labels"]
    (validation,) = sheet.data_validations.dataValidation
    return [cell.value for cell in sheet[validation.formula1.replace("$", "")][0]]


def test_the_drop_down_of_a_conflict_offers_the_disputed_labels():
    faq = table("faq", [{"text": f"topic {letter}", "intent": letter} for letter in "abcdefghij"])
    start(texts_file("log", ["about a topic"]), catalogue=faq, matcher="bm25", overlap=1)
    (item,) = project().items.values()
    unlikely = sorted(set("abcdefghij") - set(item.suggestions))[:2]
    for name, label in zip(("Li", "Wang"), unlikely, strict=True):
        Person(name, Session(project(1))).decide(label)
    start("log.jsonl", excel="Zhao")
    assert drop_down(CONFLICTS) == [*unlikely, *sorted(item.suggestions), "no answer"]


def test_the_drop_down_keeps_a_class_with_a_comma_whole():
    row = {
        "text_a": "a",
        "text_b": "b",
        "teacher": "no, never",
        "student": "maybe",
        "doubt": 1,
        "label": None,
    }
    start(table("review", [row]), excel="Li")
    assert drop_down(LI) == ["maybe", "no, never"]


def test_a_row_labelled_in_the_review_is_not_asked_again_and_follows_its_cell():
    def review(label):
        rows = [{"text_a": "a", "text_b": b, "teacher": 1, "student": 0, "doubt": 1} for b in "bc"]
        return table("review", [rows[0] | {"label": label}, rows[1] | {"label": None}])

    start(review("no"), overlap=1, excel="Li")
    assert [row["text_b"] for row in rows_of(LI)] == ["c"]
    assert [item.texts for item in Person("Wang", Session(project(1))).label()] == [["a", "c"]]
    for label, written in (("yes", ["1", "0"]), (None, ["0"])):
        start(review(label))
        assert [row["label"] for row in read_csv("out/gold.csv")] == written
