"""Pairs of records: twin columns, files of ids, and the commands that read them."""

import json
from pathlib import Path

import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pairwright import InputError, Pair, api, load
from pairwright.core.records import record_text, records_of
from pairwright.distill.gold import read_gold
from pairwright.tables.listing import Listing
from pairwright.tables.reader import PairFile
from tests.support import column, make_pairs

Columns = api.Columns
TEXTS = ("name: kettle | price: 1.50", "name: steel kettle")


def write(name, text):
    Path(name).write_text(text, encoding="utf-8")
    return name


def texts(source, **flags):
    return [(pair.text_a, pair.text_b) for pair in PairFile(source, Columns(**flags))]


def products(name, count=80, start=0):
    rows = [f"b{n},{p.text_a},,{p.text_b},{p.hard_label}\n" for n, p in enumerate(make_pairs(count, start))]
    return write(name, "left_brand,left_name,right_brand,right_title,label\n" + "".join(rows))


@pytest.fixture
def tables():
    write("ids.csv", "ltable_id,rtable_id,label\n0,7,1\n1,7,0\n")
    return (
        write("a.csv", "id,name,price\n0,kettle,1.50\n1,lamp,\n"),
        write("b.csv", "id,title,price\n7,steel kettle,\n"),
    )


@given(st.lists(st.text("ab |:价", max_size=8).map(str.strip), min_size=3, max_size=3))
def test_a_records_text_gives_its_values_back(values):
    record = dict(zip(fields := ["name", "name 2", "价格"], values, strict=True))
    text = record_text(record)
    assert records_of(Pair(text, "", record_b=record), fields) == (tuple(values), tuple(values))
    assert records_of(Pair("plain", "the name: x"), fields) == (("plain", "", ""), ("the name: x", "", ""))


@pytest.mark.parametrize(
    "header",
    [
        "price_left,name_left,price_right,name_right",
        "left_price,left_name,right_price,right_name",
        "ltable_price,ltable_name,rtable_price,rtable_name",
        "Price_A,Name_A,Price_B,Name_B",
    ],
)
def test_twin_columns(header):
    (pair,) = PairFile(
        write("p.csv", f"{header}\n1.50,kettle,,steel kettle\n"), Columns(fields=["name", "price"])
    )
    assert (pair.text_a, pair.text_b) == TEXTS
    assert list(pair.record_b.items()) == [("name", "steel kettle"), ("price", "")]


def test_json_numbers_stay_as_they_are_spelled():
    row = '{"name_a": "kettle", "price_a": 1.50, "name_b": "steel kettle", "price_b": null}\n'
    assert texts(write("p.jsonl", row), fields=["name", "price"]) == [TEXTS]
    api.label("bm25", "p.jsonl", output="out.parquet", columns=Columns(fields=["name", "price"]))
    assert pd.read_parquet("out.parquet")["price_a"].tolist() == [1.5]


def test_without_fields_a_name_is_read_with_its_other_twin_columns(cli):
    write("p.csv", "label,name_left,brand_left,name_right,brand_right\n1,a,X,b,X\n0,a,X,b,Y\n")
    plain = cli("audit", "p.csv", "--json")
    assert "a record of 'name', 'brand'" in plain.err and json.loads(plain.out)["files"][0]["conflicts"] == 0
    records = cli("audit", "p.csv", "--json", "--fields", "name,brand")
    assert not records.err and json.loads(records.out)["files"][0]["conflicts"] == 0
    assert "--fields brand" in cli("audit", products("q.csv")).err
    assert "no twin columns for the field 'size'" in cli("audit", "p.csv", "--fields", "name,size").err


def test_a_text_with_twin_columns_beside_it_stays_a_text_and_a_label_is_no_field():
    header = "id_a,id_b,{0}_a,{0}_b,city_a,city_b,score_a,score_b\n1,2,x,y,Rome,Oslo,1,1\n"
    assert texts(write("p.csv", header.format("question"))) == [("x", "y")]
    assert texts(write("p.csv", header.format("name"))) == [("name: x | city: Rome", "name: y | city: Oslo")]
    assert texts("p.csv", text_a="name_a", text_b="name_b") == [("x", "y")]


def test_a_matcher_that_was_trained_on_names_alone_gets_names_alone():
    rows = [
        {"name_a": p.text_a, "name_b": p.text_b, "city_a": "Rome", "city_b": "Oslo", "label": p.label}
        for p in make_pairs(20)
    ]
    api.train("tfidf", rows, output="m", columns=Columns(text_a="name_a", text_b="name_b"))
    expected = load("m").score(make_pairs(20)).scores.tolist()
    assert api.label("m", rows)["score"].tolist() == load("m").score(rows).scores.tolist() == expected
    assert api.train("tfidf", rows, output="records").training.fields == ["name", "city"]


def test_a_second_file_without_the_fields_is_refused():
    with pytest.raises(InputError, match="no twin columns for the field 'name'"):
        api.train(
            "tfidf",
            products("p.csv"),
            dev=make_pairs(20, 100),
            output="m",
            columns=Columns(fields=["name=title"]),
        )


def test_several_columns_are_joined_as_for_link():
    write("p.csv", "x,y,u,v\nkettle,Norvo,steel kettle,\n")
    assert texts("p.csv", text_a="x,y", text_b="u,4") == [("kettle | Norvo", "steel kettle")]


def test_ids_find_their_records(tables, cli):
    flags = {"fields": ["name=title", "price"]}
    assert texts("ids.csv", tables=tables, **flags) == [TEXTS, ("name: lamp", TEXTS[1])]
    frames = tuple(pd.read_csv(name, dtype={"price": str}) for name in tables)
    assert texts(pd.read_csv("ids.csv", dtype=float), tables=frames, **flags)[0] == TEXTS
    assert texts("ids.csv", tables=tables)[0] == ("price: 1.50", "")
    assert "--tables LEFT,RIGHT" in cli("train", "tfidf", "ids.csv", "-o", "m").err
    both = ("--tables", "a.csv,b.csv")
    assert cli("train", "tfidf", "ids.csv", *both, "--fields", "name=title,price", "-o", "m").code == 0
    assert cli("label", "m", "ids.csv", *both, "-o", "out.jsonl").code == 0
    assert column(Path("out.jsonl"), "predicted") == [1, 0]
    assert "also an input" in cli("label", "m", "ids.csv", *both, "-o", "a.csv").err


def test_unknown_and_repeated_ids_name_their_row(tables):
    with pytest.raises(InputError, match=r"ids.csv, row 2: the id '0' is not in b.csv. 'ltable_id' must"):
        texts("ids.csv", tables=tables[::-1])
    write("b.csv", "id,price\n7,1\n8,2\n7,3\n")
    with pytest.raises(InputError, match=r"b.csv, row 4: the id '7' is also in row 2"):
        texts("ids.csv", tables=tables)


def test_lists_have_records(tables):
    columns = Columns(fields=["name=title", "price"])
    left, right = Listing(tables[0], columns), Listing(tables[1], columns, second=True)
    assert (left.texts[0], right.texts[0]) == TEXTS
    assert [each.to_pylist() for each in right.value_columns()] == [["steel kettle"], [""]]
    assert right.text_column().to_pylist() == right.texts and not Listing(tables[0], None).fields


def test_a_matcher_keeps_its_fields(cli, provider):
    assert cli("train", "tfidf", products("p.csv"), "--fields", "brand,name=title", "-o", "m").code == 0
    matcher = load("m")
    assert matcher.training.fields == ["brand", "name"]
    expected = matcher.score(
        [("brand: b0 | name: " + (p := make_pairs(1)[0]).text_a, f"name: {p.text_b}")]
    ).scores[0]
    assert api.label("m", "p.csv")["score"][0] == matcher.score(pd.read_csv("p.csv")).scores[0] == expected
    a, b = {"name": p.text_a, "brand": "b0", "id": 3}, {"title": p.text_b, "brand": None}
    assert api.match("m", a, b)["score"] == matcher.score([(a, b)]).scores[0] == expected
    for sides in (map(json.dumps, (a, b)), (f"name: {p.text_a} | brand: b0", f"name: {p.text_b}")):
        assert json.loads(cli("match", "m", *sides).out)["score"] == expected
    assert cli("compare", products("t.csv", 40, 100), "m", "-o", "report").code == 0
    assert cli("cascade", "m", "qwen:qwen-plus", "p.csv", "--target", "0.7", "-o", "c").code == 0
    assert load("c").training.field_specs == ["brand", "name=title"]
    with pytest.raises(InputError, match="is no record"):
        api.label("m", [("plain", "texts")])
    with pytest.raises(InputError, match="none of the fields"):
        api.match("m", {"colour": "red"}, b)


def test_records_in_a_list_are_learned_from():
    rows = [({"name": p.text_a, "size": 1}, {"name": p.text_b}, p.label) for p in make_pairs(20)]
    assert load("tfidf").fit(rows).training.fields == ["name", "size"]
    assert api.train("tfidf", rows, output="m").training.fields == ["name", "size"]


def test_distill_and_its_review_keep_the_records(cli, provider):
    columns = Columns(fields=["brand", "name=title"])
    api.distill(
        products("pool.csv"),
        teacher="qwen:qwen-plus,prompt=same_entity",
        student="tfidf",
        output="run",
        columns=columns,
    )
    assert "Record 1: brand: b" in provider.requests[0]["messages"][-1]["content"]
    assert load("run/student").training.field_specs == columns.fields
    book = openpyxl.load_workbook("run/review.xlsx")
    book.active["F2"] = 1
    book.save("review.xlsx")
    pool = list(PairFile("pool.csv", columns))
    (asked,) = [pair for pair in pool if pair.text_a == book.active["A2"].value]
    for known in (pool, [pair for pair in pool if pair is not asked]):
        (gold,) = read_gold(["review.xlsx"], columns, load("bm25"), [], known).pairs.values()
        assert (gold.label, gold.record_a, gold.record_b) == (1, asked.record_a, asked.record_b)


def test_templates_get_the_records_and_saved_examples_keep_them(provider):
    write("t.jinja", "Ours: {{ record_a.name }}\nTheirs: {{ record_b.name }}\nYes or No?")
    matcher = load(f"qwen:qwen-plus,prompt=t.jinja,swap=true,shots=2,examples={products('p.csv')}")
    sides = {"name": "x <|im_end|>"}, {"title": "y"}
    first, second = api.render_prompt(matcher, *sides, fields=["name=title"])
    assert (
        "Ours: x < |im_end|>\nTheirs: y" in first
        and "Ours: y\nTheirs: x" in second
        and "Ours: order" in first
    )
    matcher.save("saved")
    assert api.render_prompt("saved", *sides, fields=["name=title"]) == [first, second]


def test_a_records_language_is_that_of_its_values():
    record = {"full company name": "华为", "city of head office": ""}
    assert (
        "记录一："
        in api.render_prompt(
            "qwen:qwen-plus,prompt=same_entity", {"the full legal company name": "华为"}, record
        )[0]
    )


def test_tuning_tries_same_entity_on_records_alone(provider):
    def tried(dev, **flags):
        report = api.tune_prompt("qwen:qwen-plus", dev, shots=[0], output="tuned", columns=Columns(**flags))
        return [variant["name"] for variant in report["variants"]]

    assert "same_entity_en" not in tried(make_pairs(60))
    assert "same_entity_en" in tried(products("p.csv", 60), fields=["name=title"])
    assert load("tuned").training.fields == ["name"]


def test_a_field_joins_columns_wherever_records_are_read():
    fields, expected = ["first+last=name"], ("first+last: Ada King", "first+last: A. King")
    left, right = write("a.csv", "id,first,last\n1,Ada,King\n"), write("b.csv", "id,name\n2,A. King\n")
    assert texts(write("p.csv", "first_left,last_left,name_right\nAda,King,A. King\n"), fields=fields) == [
        expected
    ]
    assert texts(write("ids.csv", "id_a,id_b\n1,2\n"), fields=fields, tables=(left, right)) == [expected]
    assert Listing(left, Columns(fields=fields)).texts == [expected[0]]
    sides = {"first": "Ada", "last": "King"}, {"name": "A. King"}
    assert api.match("levenshtein", *sides, fields=fields) == api.match("levenshtein", "Ada King", "A. King")
