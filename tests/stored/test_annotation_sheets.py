"""Folders of `annotate` with sheets that were handed out, in format versions 1 and 2.

In `gold`, Li's and Wang's sheets and Qian's conflicts are imported, and Zhao's sheet is blank. On the page,
Li and Qian each changed a yes into a no. `links` was made with --sample 3 --fields name=title,price.
"""

import shutil
from pathlib import Path

import pytest

from tests.annotate.support import Person, fill, pool, project, rows_of, start, write_cells

LI, ZHAO, CONFLICTS = "out/sheet-Li.xlsx", "out/sheet-Zhao.xlsx", "out/conflicts.xlsx"


@pytest.fixture
def restore(database):
    def copy(name):
        shutil.copytree(Path(__file__).parent / name, "out")
        database("out/annotations.sql", "out/annotations.sqlite")

    return copy


@pytest.mark.parametrize("version", [1, 2])
def test_sheets_import_again_without_reverting_a_correction(restore, version):
    restore(f"annotation_sheets_{version}/gold")
    assert start(pool(12))["annotators"] == {"Li": 4, "Wang": 4}
    before, events = project().labelled(), project().store.events()
    disputed, second, third, corrected = (row["item"] for row in rows_of(LI))
    assert [before[item] for item in (disputed, second, third, corrected)] == ["0", "1", "1", "0"]
    start("pool.jsonl", sheets=[LI, "out/sheet-Wang.xlsx", CONFLICTS])
    assert project().store.events() == events

    write_cells(LI, second, label="no")
    for item in (third, corrected):
        write_cells(LI, item, label=None)
    blank = fill(ZHAO, lambda row: "yes")
    start("pool.jsonl", sheets=[LI, ZHAO])
    del before[third]
    assert project().labelled() == before | {second: "0"} | {row["item"]: "1" for row in blank}


def test_the_items_on_a_sheet_of_version_1_come_last(restore):
    restore("annotation_sheets_1/gold")
    start(pool(12), sample=12)
    asked = [item.id for item in Person("Sun").label()]
    assert asked[2:] == [row["item"] for row in rows_of(ZHAO)][::-1]


@pytest.mark.parametrize("opened_first", [False, True])
def test_a_sheet_of_version_1_imports_without_the_flags_that_made_it(restore, opened_first):
    restore("annotation_sheets_1/links")
    if opened_first:
        start("out/joined.csv", sample=3)
    for _ in range(2):
        summary = start("out/joined.csv", sheets=LI)
        assert (summary["labelled"], summary["items"]) == (3, 3)
