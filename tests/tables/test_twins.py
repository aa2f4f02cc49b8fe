"""Twin columns under any two markers."""

import re
from pathlib import Path

import pytest

from pairwright import InputError, api
from pairwright.api import Columns
from pairwright.core.records import Field
from pairwright.tables.listing import Listing
from pairwright.tables.reader import PairFile
from pairwright.tables.twins import find_twins, guess_twins


def texts(header, *rows, **flags):
    Path("p.csv").write_text("\n".join([header, *rows]), encoding="utf-8")
    return [(pair.text_a, pair.text_b) for pair in PairFile("p.csv", Columns(**flags))]


@pytest.mark.parametrize(
    ("left", "right"),
    [
        ("ltable_{}", "rtable_{}"), ("{}_x", "{}_y"), ("{}_l", "{}_r"), ("source_{}", "target_{}"),
        ("abt.{}", "buy.{}"), ("Amazon {}", "Google {}"), ("{} (crm)", "{} (erp)"), ("{}_2019", "{}_2020"),
        ("甲方{}", "乙方{}"), ("{}（左）", "{}（右）"), ("美团{}", "点评{}"),
    ],
)  # fmt: skip
@pytest.mark.parametrize("fields", [("name", "city"), ("名称", "电话")])
def test_any_two_markers_with_and_without_fields(left, right, fields):
    first, second = fields
    header = ",".join([left.format(first), right.format(first), right.format(second), left.format(second)])
    expected = [(f"{first}: Acme | {second}: Rome", f"{first}: Acme Ltd | {second}: Roma")]
    assert texts(header, "Acme,Acme Ltd,Roma,Rome", fields=fields) == expected
    assert texts(f"{header},label", "Acme,Acme Ltd,Roma,Rome,1") == expected


def test_an_output_is_read_as_its_input_was():
    before = texts("web_name,web_weight,app_name,app_weight,label", "tea,1 kg,green tea,2 kg,1")
    api.label("levenshtein", "p.csv", output="out.csv")
    assert before == [("name: tea | weight: 1 kg", "name: green tea | weight: 2 kg")]
    assert [(pair.text_a, pair.text_b) for pair in PairFile("out.csv")] == before


def test_markers_that_name_a_side_outrank_the_order_of_the_columns():
    assert find_twins(["name_r", "name_l"], Field.named("name")) == [("name_l", "name_r")]
    assert find_twins(["目标名称", "源名称"], Field.named("名称")) == [("源名称", "目标名称")]


def test_the_markers_with_the_most_fields_win():
    columns = ["owner_name", "web_name", "app_name", "web_city", "app_city"]
    assert find_twins(columns, Field.named("name")) == [("web_name", "app_name")]


def test_a_field_may_have_another_name_on_the_right_or_name_both_columns():
    assert texts("abt.name,buy.title", "tv,telly", fields="name=title") == [("name: tv", "name: telly")]
    assert texts("ours,theirs", "tv,telly", fields="ours=theirs") == [("ours: tv", "ours: telly")]


def test_one_twin_field_is_two_plain_texts():
    assert texts("id,source_text,target_text,label", "1,a,b,1") == [("a", "b")]


@pytest.mark.parametrize(
    "header",
    [
        "first_name,last_name,first_seen,last_seen",
        "created_at,updated_at,created_by,updated_by",
        "pos_x,pos_y,speed_x,speed_y",
        "billing_address,shipping_address,billing_city,shipping_city",
        "user_name,product_name,user_code,product_code",
        "customer,address1,address2,city",
        "unique_id_l,source_dataset_l,unique_id_r,source_dataset_r",
        "web_name,app_name,shop_name,label",
        "left_brand,left_name,right_brand,right_title",
    ],
)
def test_an_ordinary_file_has_no_twins_to_read(header):
    Path("p.csv").write_text(f"{header}\na,b,c,1\n")
    with pytest.raises(InputError, match="cannot tell which two columns"):
        PairFile("p.csv", Columns(header=True))


def test_rows_of_similar_texts_are_no_header():
    rows = ["old address,new address", "my name,your name"]
    assert len(texts(*rows)) == 2 and not guess_twins(["red shoe", "blue shoe", "red hat", "blue hat"])


def test_files_with_usual_texts_are_read_without_the_twins_beside_them():
    assert texts("name_1,name_2,city_1,city_2", "a,b,c,d") == [("a", "b")]
    assert texts("name_1,name_2,city_1,city_2", "a,b,c,d", fields="city") == [("city: c", "city: d")]
    assert texts("text_a,text_b,x_name,y_name", "name: a,name: b,c,d", fields="name") == [
        ("name: a", "name: b")
    ]
    assert not find_twins(["question1", "question2", "author_name", "editor_name"], Field.named("name"))
    assert not find_twins(["name", "own_name", "other_name"], Field.named("name"))
    Path("a.csv").write_text("text,web_name,app_name,web_city,app_city\na,b,c,d,e\n")
    assert Listing("a.csv", None).texts == ["a"]


def test_the_advice_about_twins_works(cli):
    Path("p.csv").write_text("web_name,app_name,web_city,app_city,web_phone,label\na,b,c,d,e,1\n")
    said = cli("audit", "p.csv")
    advice = re.search(r"--fields (\S+)\.", said.err)[1]
    assert (said.code, advice) == (2, "name,city") and cli("audit", "p.csv", "--fields", advice).code == 0
    with pytest.raises(InputError, match=r"'web_name', 'app_name' and in .* Rename"):
        texts("web_name,app_name,shop_name", "a,b,c", fields="name")
    assert texts("web_name,app_name,shop", "a,b,c", fields="name") == [("name: a", "name: b")]
