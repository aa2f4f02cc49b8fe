"""An FAQ gives the same index in every layout that teams keep it in."""

from pathlib import Path

import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pairwright import InputError, api
from pairwright.tables.similar import split_cells
from tests.search.faq import table, texts_file
from tests.support import read_jsonl

FAQ = {
    "怎样修改密码": ["登录口令忘了", "想换一个口令", "账号进不去"],
    "快递到哪里了": ["包裹几天能送来", "物流没有更新"],
    "怎样注销账户": ["以后不想再用", "删掉我的资料"],
    "有没有优惠券": [],
}
KEY_OF = {text: question for question, similar in FAQ.items() for text in (question, *similar)}


def in_one_cell(separator, header="相似问"):
    rows = [[q, separator.join(similar), f"{q}的答案", "常见"] for q, similar in FAQ.items()]
    return [["标准问", header, "答案", "分类"], *rows]


def one_to_a_row(merged):
    rows = [
        [None, text, None, None] if merged and place else [q, text, f"{q}的答案", "常见"]
        for q, similar in FAQ.items()
        for place, text in enumerate(similar or [None])
    ]
    return [["标准问", "扩展问", "答案", "分类"], *rows]


def in_columns(*headers):
    rows = [[q, *[*similar, None, None, None][:3], f"{q}的答案", "常见"] for q, similar in FAQ.items()]
    return [["标准问", *headers, "答案", "分类"], *rows]


LAYOUTS = {
    **{repr(each): in_one_cell(each) for each in ("\n", "\r\n", "##", " || ", ";", "；", "；\n")},
    "a note in the header": in_one_cell("##", "相似问题（多个用##分隔）"),
    "a title above": [["客服知识库"], [], *in_one_cell("\n", "Alternatives")],
    "rows": one_to_a_row(merged=False),
    "merged rows": one_to_a_row(merged=True),
    "columns": in_columns("相似问1", "相似问2", "相似问三"),
    "columns of one name": in_columns("相似问", "相似问", "相似问"),
    "a merged header": in_columns("相似问法", None, None),
}


def workbook(rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save("faq.xlsx")
    return "faq.xlsx"


def indexed(catalogue, **options):
    index = api.index(catalogue, retriever="bm25", output="faq", **options)
    return {each.text: each.key for each in index.documents if each.role == "entry"}


@pytest.mark.parametrize("rows", LAYOUTS.values(), ids=LAYOUTS)
def test_each_similar_question_finds_its_standard_question_with_the_answer(rows):
    assert indexed(workbook(rows)) == KEY_OF
    index = api.load_index("faq")
    assert index._ranker.retrieval.intents
    for question, found in zip(KEY_OF.values(), index.search(KEY_OF), strict=True):
        assert (found.match, found.doubtful) == (question, False)
        assert found.hits[0].entry == {"标准问": question, "答案": f"{question}的答案", "分类": "常见"}


def test_the_command_says_what_it_read_and_what_it_did_not(cli):
    said = cli("index", workbook(LAYOUTS["rows"]), "--retriever", "bm25", "-o", "faq").err
    assert "4 standard questions, and 7 similar questions from '扩展问'" in said
    assert "not searched, but returned with each hit: '答案', '分类'" in said
    assert cli("search", "faq", texts_file("asked", ["口令忘了"]), "-o", "out.jsonl").code == 0
    (row,) = read_jsonl(Path("out.jsonl"))
    assert (row["match"], row["entry_答案"]) == ("怎样修改密码", "怎样修改密码的答案")


@pytest.mark.parametrize(
    "further",
    [
        [7, "pay", "use a card", "A"], [None, "pay", "use a card", None], [7, None, "use a card", None],
        [None, None, "use a card", None], [8, "pay", "use a card", "A"], [8, None, "use a card", None],
    ],
)  # fmt: skip
def test_the_match_is_the_id_of_the_standard_question(further):
    header = ["id", "Standard question", "Similar questions", "Answer"]
    rows = [header, [7, "pay", "settle up", "A"], further, [9, "quit", "leave", "B"]]
    assert indexed(workbook(rows)) == {
        "pay": "7",
        "settle up": "7",
        "use a card": "7",
        "quit": "9",
        "leave": "9",
    }


def test_one_question_with_two_ids_and_two_answers_stays_two_entries(caplog):
    rows = [["id", "question", "alternatives", "answer"], [1, "pay", "by card", "A"], [2, "pay", "cash", "B"]]
    found = indexed(workbook(rows))
    assert (found["by card"], found["cash"]) == ("1", "2") and "several answers" in caplog.text


@pytest.mark.parametrize(
    ("rows", "complaint"),
    [
        ([[None, "by card", "A"], ["pay", "cash", "A"]], "row 2: the text is empty"),
        ([["pay", "by card", "A"], [None, "leave", "B"]], "row 3: the text is empty"),
        ([["pay", "by card", "A"], [None, None, "A"]], "row 3: the text is empty"),
    ],
)
def test_a_row_that_continues_no_question_is_named(rows, complaint):
    with pytest.raises(InputError, match=complaint):
        indexed(workbook([["question", "alternatives", "answer"], *rows]))


@pytest.mark.parametrize("make", [pd.DataFrame, lambda rows: table("faq", rows)])
def test_a_cell_may_hold_a_list(make):
    rows = [
        {"question": "pay", "variants": ["a card; or cash", "bill"]},
        {"question": "quit", "variants": None},
    ]
    assert indexed(make(rows)) == {"pay": "pay", "a card; or cash": "pay", "bill": "pay", "quit": "quit"}


def test_the_variants_of_a_product_are_no_similar_questions():
    assert indexed([{"name": "sofa", "variants": "red;blue"}]) == {"sofa": "sofa"}


def test_a_semicolon_is_text_where_something_else_separates():
    assert split_cells(["a; b##C###d", "e", "f;g", "h"], one_cell_each=True)[::2] == [
        ["a; b", "C#", "d"],
        ["f", "g"],
    ]
    assert split_cells(["a; b", "c", "d"], one_cell_each=False)[0] == ["a; b"]


@given(
    st.lists(st.lists(st.text("ab问？, ", min_size=1).map(str.strip).filter(bool)), min_size=1),
    st.sampled_from(["\n", "##", "||", ";", "；"]),
)
def test_joined_questions_are_split_again(questions, separator):
    assert split_cells([separator.join(each) for each in questions], one_cell_each=True) == questions


def test_a_column_of_similar_questions_is_split_also_where_it_is_the_text():
    rows = LAYOUTS["'##'"][:-1]
    found = indexed(workbook(rows), columns=api.Columns(text_a="相似问", label="标准问"))
    assert found == {text: key for text, key in KEY_OF.items() if text != key}


def test_an_update_learns_a_new_similar_question_and_no_learn_still_finds_it():
    edited = [*LAYOUTS["rows"], ["有没有优惠券", "能便宜点吗", None, None]]
    for learn in (True, False):
        api.index(workbook(LAYOUTS["rows"]), retriever="bm25", learn=learn, output="faq")
        index = api.index(workbook(edited), update=True, output="faq")
        (found,) = index.search(["能不能便宜点"])
        assert (found.hits[0].entry["答案"], bool(index._ranker.retrieval.intents)) == (
            "有没有优惠券的答案",
            learn,
        )


def test_a_similar_question_settles_its_own_query_against_the_classifier():
    late = [f"my parcel is late {end}" for end in ("again", "now", "today", "still", "sadly", "too")]
    rows = [
        {"question": "where is my parcel", "alternatives": late},
        {"question": "refund", "alternatives": ["money back", "repay me", "my parcel is late"]},
    ]
    index = api.index(rows, retriever="bm25", output="faq")
    index._ranker.settings.threshold = 2
    exact, near = index.search(["My parcel is late!", "my parcel is so late"])
    assert (exact.match, near.match, near.hits[0].key) == ("refund", None, "where is my parcel")
