"""A value means the same however it is spelled: in comparisons, blocks, candidates, repeats and search."""

import random
from datetime import date, timedelta
from pathlib import Path

import pandas as pd
import pytest

from pairwright import api, load
from tests.linkage.jobs import TEACHER, teach
from tests.loopback.model import pairs_in

COLUMNS = api.Columns(fields="name,price,day")


def payments(*rows):
    names = [f"{name}_{side}" for name in ("name", "price", "day") for side in ("left", "right")]
    return pd.DataFrame([("Acme", "Acme", *row) for row in rows], columns=names)


@pytest.fixture(scope="module")
def model():
    chance, rows, labels = random.Random(0), [], []
    for number in range(300):
        price, day = chance.uniform(100, 9000), date(2023, 1, 1) + timedelta(chance.randrange(500))
        ratio, gap = [(1.003, 1), (chance.uniform(1.3, 3), 1), (1.003, chance.randrange(25, 200))][number % 3]
        rows.append((f"{price:.2f}", f"{price * ratio:.2f}", str(day), str(day + timedelta(gap))))
        labels.append(int(number % 3 == 0))
    return load("features", seed=0).fit(payments(*rows).assign(label=labels))


def scores(model, *rows):
    return api.label(model, payments(*rows), columns=COLUMNS)["score"].tolist()


def test_every_spelling_of_a_date_or_a_price_gets_one_score(model):
    days = ["2024-03-04", "March 4, 2024", "04/03/2024", "3/4/24", "2024年3月4日", "2024-03-04 00:00:00"]
    prices = ["2400.50", "2 400,50 €", "2'400.5", "CHF 2400.50", "$2,400.50"]
    found = {scores(model, ("2400", price, "2024-03-03", day))[0] for day in days for price in prices}
    assert len(found) == 1 and found.pop() > 0.5


def test_a_column_decides_which_part_is_the_day(model):
    for other, meant in (("03/25/2024", "2024-03-08"), ("25/03/2024", "2024-08-03")):
        days = ("03/08/2024", meant, other)
        first, second, _ = scores(model, *(("2400", "2407", "2024-03-07", day) for day in days))
        assert first == second and (first > 0.5) == (meant == "2024-03-08")


@pytest.mark.parametrize("prices", [("2400", "twice that"), ("on request", "on request")])
def test_a_price_that_cannot_be_read_is_no_evidence(model, prices):
    row = api.label(
        model, payments((*prices, "2024-03-03", "2024-03-04")), columns=COLUMNS, explain=True
    ).iloc[0]
    assert row["score"] < 0.5 and "price cannot be read" in row["explanation"]


def test_a_released_model_reads_other_spellings_too():
    stored = load(Path(__file__).parents[1] / "stored/release_18f2c4b/records-features")

    def score(a, b):
        return api.match(stored, {"name": "Norvo K1234", "price": a}, {"name": "Norvo K1234", "price": b})[
            "score"
        ]

    assert score("2 400,5", "CHF 4'801") == score("2400.5", "4801") != score("2400.5", "2400.5")


def test_units_and_traditional_characters_link_and_the_teacher_sees_the_spellings(provider, monkeypatch):
    sizes = {"250 ml": "0.25 L", "500 ml": "0.5 L", "2500 ml": "2.5 L", "5000 ml": "5 L"}
    brands = {"华丰酱油": "華豐醬油", "东兴陈醋": "東興陳醋", "龙凤药酒": "龍鳳藥酒"}
    rows = [(f"{a} {x}", f"{b} {y}") for a, b in brands.items() for x, y in sizes.items()]
    left, right = (pd.DataFrame({"name": names}) for names in zip(*rows, strict=True))
    teach(monkeypatch, {name: number for number, row in enumerate(rows) for name in row})
    for how in ({}, {"teacher": TEACHER, "max_labels": 40}):
        assert list(api.link(left, right, **how)[["left_name", "right_name"]].itertuples(index=False)) == rows
    assert all(
        b.removeprefix("name: ") in set(right["name"])
        for body in provider.requests
        for _, b in pairs_in(body)
    )


def test_repeats_are_exact_whatever_their_spelling():
    rows = [
        ("广东华丰电机", "2023-03-24", "2400.50", "02134", "+86 138 0013 8000"),
        ("廣東華豐電機", "24/03/2023", "2.400,50", "2134", "13800138000"),
        ("广东华丰电机", "2023-03-25", "2400.50", "02134", "13800138000"),
    ]
    marked = api.dedup(pd.DataFrame(rows, columns=["name", "date", "amount", "zip", "phone"]))
    assert marked["cluster"].tolist() == [1, 1, 2]


def test_a_block_parts_what_differs_in_a_symbol_and_joins_what_differs_in_spelling():
    sizes = ["1.5 m", "15 m", "150 cm", "A+", "A-", "-18", "18"]
    marked = api.dedup(
        pd.DataFrame({"name": "black cable", "size": sizes}), block="size", columns=api.Columns(text_a="name")
    )
    assert marked["cluster"].tolist() == [1, 2, 1, 3, 4, 5, 6]


def test_a_traditional_query_finds_a_simplified_question():
    index = api.index(["怎么开发票", "账号被锁定了", "退货运费谁承担"], retriever="bm25", output="index")
    assert [each.match for each in index.search(["開發票", "賬號被鎖定", "退貨運費"])] == [
        "怎么开发票",
        "账号被锁定了",
        "退货运费谁承担",
    ]


def test_flats_of_one_estate_do_not_crowd_out_each_others_repeats(provider, monkeypatch):
    flats = [(block, room) for block in (1, 2, 3) for room in (301, 302, 401, 402, 501, 502)]
    forms = ("江苏省南京市江宁区青禾路18号{}栋{}室", "南京青禾路18号{}-{}")
    flat_of = {form.format(*flat): flat for form in forms for flat in flats}
    teach(monkeypatch, flat_of)
    marked = api.dedup(pd.DataFrame({"地址": list(flat_of)}), teacher=TEACHER)
    assert (
        marked["cluster"][:18].tolist() == marked["cluster"][18:].tolist() and marked["cluster"].max() == 18
    )


def test_a_group_that_was_never_a_candidate_is_listed_as_missed():
    rows = pd.DataFrame({"id": list("abc"), "name": ["red sofa", "冰箱", "red sofas"]})
    report = api.dedup(rows, truth=rows[["id"]].assign(group=[1, 1, 2])).attrs["report"]
    assert [(each["left_id"], each["right_id"]) for each in report["worst_missed"]] == [("a", "b")]


def test_a_column_is_not_paired_with_one_that_is_nearly_empty(caplog):
    shops = [f"{name}面馆" for name in "青白云翠蓝东"]
    left = pd.DataFrame({"name": shops, "area": "江宁区"})
    right = pd.DataFrame(
        {"name": shops, "alias": ["江宁区书屋", *[""] * 5], "region": ["江宁区", "东山街道", "南站商圈"] * 2}
    )
    with caplog.at_level("INFO", "pairwright"):
        api.link(left, right)
    assert "--fields name,area=region." in caplog.text
