from pathlib import Path

import pandas as pd
import pytest

from pairwright import api
from pairwright.linkage.schema_matching import choose_columns
from pairwright.tables.memory import memory_table
from tests.linkage.jobs import write_csv
from tests.support import read_jsonl

BRANCHES = [
    {
        "id": f"b{n}",
        "name": f"Sunrise Learning Centre branch {n}",
        "note": "day care",
        "phone": f"773-555-{n:04}",
    }
    for n in range(40)
]


@pytest.mark.parametrize(
    "other",
    [
        {"name": "Kowalski and Daughters", "note": "", "phone": "+1 (312) 867 5309"},
        {"name": "Kowalski and Daughters", "note": "licence DX-4471/B of the county board", "phone": ""},
    ],
)
def test_a_shared_phone_number_or_code_finds_a_pair_whose_names_differ(other):
    ours = [{"id": "a", "name": "Sunrise Learning Centre dx4471b", "note": "day care", "phone": "867-5309"}]
    columns = api.Columns(fields="name,note,phone")
    pool = api.mine(ours, [*BRANCHES, {"id": "wanted", **other}], candidates=4, columns=columns)
    assert "wanted" in set(pool["id_b"]) and set(pool["id_a"]) == {"a"} and len(pool) <= 6
    assert len(api.label("tfidf", pool, columns=columns)) == len(pool)


def test_mine_keeps_the_ids_of_texts(cli):
    write_csv("a.csv", [{"id": "q1", "text": "red sofa"}, {"id": "q2", "text": "blue kettle"}])
    write_csv("b.csv", [{"id": "e1", "text": "a kettle in blue"}, {"id": "e2", "text": "sofa, in red"}])
    assert (
        cli("mine", "a.csv", "b.csv", "--retriever", "bm25", "--candidates", 1, "-o", "out.jsonl").code == 0
    )
    near = [
        (row["id_a"], row["id_b"]) for row in read_jsonl(Path("out.jsonl")) if row["found_as"] == "neighbour"
    ]
    assert near == [("q1", "e2"), ("q2", "e1")]


def test_ids_are_found_as_pandas_or_an_input_method_writes_them():
    table = [{"id": "101", "name": "red sofa"}, {"id": "102", "name": "blue kettle"}]
    truth = write_csv("t.csv", [{"id_a": "101.0", "id_b": "１０１"}, {"id_a": "102.0", "id_b": "102"}])
    assert api.link(table, table, matcher="tfidf", truth=truth).attrs["report"]["f1"] == 1


def test_a_block_compares_only_equal_values_however_they_are_typed(cli):
    cities = ("New York", "Boston", "")
    write_csv("a.csv", [{"name": "Corner Deli", "city": city} for city in cities])
    write_csv(
        "b.csv", [{"name": "Corner Deli", "town": city} for city in ("ＢＯＳＴＯＮ", "new-york", "Salem")]
    )
    words = "--matcher", "tfidf", "--text-a", "name", "--block", "city=town", "--all-matches"
    result = cli("link", "a.csv", "b.csv", *words, "-o", "out.jsonl")
    rows = [(row["left_city"], row["right_town"]) for row in read_jsonl(Path("out.jsonl")) if row["score"]]
    assert (
        rows == [("New York", "new-york"), ("Boston", "ＢＯＳＴＯＮ")] and "1 row with no value" in result.err
    )
    assert api.dedup("a.csv", block="city", columns=api.Columns(text_a="name"))["cluster"].is_unique


def test_columns_pair_by_name_or_by_their_values_and_ids_are_left_out():
    names = [
        f"{city}{brand}贸易公司" for city in ("北京", "上海") for brand in ("华信", "恒源", "宏远", "嘉瑞")
    ]
    phones, counted = [f"1380013{n * 37:04}" for n in range(8)], range(1, 9)
    ours = pd.DataFrame({"序号": counted, "客户名称": names, "手机": phones, "City": "x", "备注": "已回访"})
    theirs = pd.DataFrame({"no": counted, "tel": phones[::-1], "city": "y", "firm_id": phones, "公司": names})
    tables = [memory_table(ours), memory_table(theirs)]
    assert choose_columns(tables, api.Columns(), left_out=(), name_one_field=True).fields == [
        "客户名称=公司",
        "手机=tel",
        "City=city",
    ]
