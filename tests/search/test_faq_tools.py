"""The FAQ files of MaxKB and FastGPT."""

import csv
from pathlib import Path

import openpyxl
import pytest

from pairwright import InputError, api
from pairwright.faq.catalogue import read_catalogue
from pairwright.tables.listing import Listing

MAXKB = [
    (
        "分段标题（选填）",
        "分段内容（必填，问题答案，最长不超过4096个字符）",
        "问题（选填，单元格内一行一个）",
    ),
    (
        "Section title (optional)",
        "Section content (required, question answer, no more than 4096 characters)",
        "Question (optional, one per line in the cell)",
    ),
    ("分段标题", "分段内容", "问题"),
]
SECTIONS = [
    ("停车", "地下二层。", "车停哪里\n有没有车位"),
    ("", "八点到十点。", "几点开门；几点关门"),
    ("能带宠物吗", "不能。", ""),
    ("须知", "请勿吸烟。", ""),
    ("须知", "请勿拍照。", ""),
]
KEY_OF = {
    "车停哪里": "车停哪里", "有没有车位": "车停哪里", "几点开门；几点关门": "几点开门；几点关门",
    "能带宠物吗": "能带宠物吗", "请勿吸烟。": "请勿吸烟。", "请勿拍照。": "请勿拍照。",
}  # fmt: skip


def saved(extension, *sheets):
    path = Path(f"faq.{extension}")
    if extension == "csv":
        with path.open("w", encoding="utf-8-sig", newline="") as out:
            csv.writer(out).writerows(sheets[0])
        return path
    book = openpyxl.Workbook()
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def keys(path, **flags):
    return {
        each.text: each.key for each in read_catalogue(Listing(path, api.Columns(**flags)), with_names=True)
    }


@pytest.mark.parametrize("extension", ["csv", "xlsx"])
@pytest.mark.parametrize("header", MAXKB)
def test_maxkbs_lines_are_questions_and_a_title_stands_in_for_none(header, extension):
    assert keys(saved(extension, [header, *SECTIONS])) == KEY_OF
    assert list(keys(saved(extension, [header, SECTIONS[2]]))) == ["能带宠物吗"]


def test_maxkb_has_a_sheet_for_each_document():
    path = saved("xlsx", [MAXKB[0], *SECTIONS[:2]], [MAXKB[0], *SECTIONS[2:]])
    assert keys(path) == KEY_OF
    (found,) = api.index(path, retriever="bm25", output="faq").search(["有没有车位"])
    assert (found.match, found.hits[0].entry[MAXKB[0][1]]) == ("车停哪里", "地下二层。")


def test_a_flag_still_chooses_maxkbs_column():
    path = saved("csv", [MAXKB[0], SECTIONS[0]])
    assert keys(path, text_a="分段标题") == dict.fromkeys(["停车", "车停哪里", "有没有车位"], "停车")


def test_a_question_with_two_answers_is_named(caplog):
    keys(saved("csv", [MAXKB[0], SECTIONS[0], ("", "路边。", "车停哪里")]))
    assert "faq.csv, row 4: a standard question comes again with another answer" in caplog.text


@pytest.mark.parametrize("extension", ["csv", "xlsx"])
@pytest.mark.parametrize(
    "header", [("q", "a", "indexes"), ("q", "a", "indexes", "", ""), ("q", "a", "index", "index", "index")]
)
def test_fastgpts_further_cells_are_similar_questions(header, extension):
    rows = [
        ("Can I park?", "On level 2."),
        ("Opening hours", "8 to 10.", "Opening hours\n8 to 10.", "1. open late?\n2. a; b", "when to come"),
        ("Pets", "No.", "dogs"),
    ]
    assert keys(saved(extension, [header, *rows])) == {
        "Can I park?": "Can I park?",
        **dict.fromkeys(["Opening hours", "open late?", "a; b", "when to come"], "Opening hours"),
        **dict.fromkeys(["Pets", "dogs"], "Pets"),
    }


@pytest.mark.parametrize("header", [("q", "a"), ("q", "a", "indexes")])
def test_fastgpts_file_without_indexes(header):
    assert keys(saved("csv", [header, ("Pets", "No.")])) == {"Pets": "Pets"}


def test_either_tools_columns_may_be_reordered_added_to_or_left_out():
    rows = [("a", "indexes", "q", "owner"), ("No.", "dogs\nNo.", "Pets", "desk")]
    assert keys(saved("csv", rows)) == {"Pets": "Pets", "dogs": "Pets"}
    rows = [row[:0:-1] for row in (MAXKB[0], SECTIONS[0], SECTIONS[2])]
    assert list(keys(saved("csv", rows))) == ["车停哪里", "有没有车位", "不能。"]


def test_other_ragged_rows_still_stop():
    with pytest.raises(InputError, match="row 2: 4 fields, where the table has 3 columns"):
        keys(saved("csv", [("question", "answer", "notes"), ("a", "b", "c", "d")]))
