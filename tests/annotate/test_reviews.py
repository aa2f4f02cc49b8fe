from pathlib import Path

import openpyxl
import pytest

from pairwright import InputError, api, load
from pairwright.distill.gold import read_gold
from tests.annotate.support import QUERIES, Person, pool, project, read_csv, start, start_queries
from tests.search.faq import ROWS, table, texts_file
from tests.support import make_pairs, write_jsonl, write_pairs


def test_a_distill_folder_is_reviewed_by_doubt_and_the_result_is_its_gold(provider, caplog):
    settings = {"teacher": "qwen:qwen-plus", "student": "bm25", "output": "run", "select": "random"}
    settings["dev"] = write_pairs(Path("dev.jsonl"), make_pairs(40))
    api.distill(write_pairs(Path("pool.jsonl"), make_pairs(40, start=100), labelled=False), **settings)
    book = openpyxl.load_workbook("run/review.xlsx")
    rows = list(book.active.values)[1:]
    book.active.cell(len(rows) + 1, 6, "否")
    book.save("run/review.xlsx")

    assert start("run")["labelled"] == 1
    person = Person("Li")
    assert person.view["item"]["answer"] == str(rows[0][2])
    seen = person.label(3, answer=lambda item: "1")
    assert [item.texts[0] for item in seen] == [row[0] for row in rows[:3]]
    start("run")
    gold = read_gold(["out/gold.csv"], None, load("tfidf"), [], [])
    assert {pair.text_a: pair.label for pair in gold.pairs.values()} == {
        **{row[0]: 1 for row in rows[:3]}, rows[-1][0]: 0,
    }  # fmt: skip
    assert gold.unbiased == []
    with caplog.at_level("INFO", "pairwright"):
        api.distill("pool.jsonl", gold="out/gold.csv", **settings)
    assert "Gold labels from gold.csv: 4." in caplog.text
    with pytest.raises(InputError, match="fair gold set"):
        start("run", purpose="gold", output="other")


def test_a_review_of_named_classes_offers_them():
    rows = [
        {"text_a": "a", "text_b": name, "teacher": name, "student": "neutral", "doubt": 0.5, "label": None}
        for name in ("entailment", "contradiction")
    ]
    start(write_jsonl(Path("review.jsonl"), rows))
    person = Person("Li")
    assert [each["label"] for each in person.view["item"]["choices"]] == [
        "contradiction",
        "entailment",
        "neutral",
    ]
    person.label(answer=lambda item: "neutral")
    start("review.jsonl")
    assert [row["label"] for row in read_csv("out/gold.csv")] == ["neutral"] * 2


def test_a_matchers_answers_on_any_pairs_are_reviewed_from_the_threshold_outwards():
    start(pool(30), purpose="review", matcher="tfidf", sample=10)
    scores = api.label("tfidf", "pool.jsonl").assign(gap=lambda frame: (frame.score - 0.5).abs())
    items = project().items.values()
    gaps = [abs(float(item.hints["score"]) - 0.5) for item in items]
    assert gaps == pytest.approx(sorted(scores.gap)[:10], abs=2e-3)


def test_the_result_of_link_is_reviewed_and_keeps_its_ids():
    left = [
        {"id": "007", "name": "red kettle 2L"},
        {"id": "008", "name": "blue sofa"},
        {"id": "9", "name": "zzz"},
    ]
    right = [{"id": "a", "name": "blue sofa"}, {"id": "b", "name": "red kettle 2L steel"}]
    api.link(table("left", left), table("right", right), matcher="tfidf", output="joined.csv")
    start("joined.csv")
    person = Person("Li")
    assert [field[0] for field in person.view["item"]["fields"]] == ["name"]
    assert [item.row["left_id"] for item in person.label(answer=lambda item: "1")][:2] == ["007", "008"]
    start("joined.csv")
    assert read_csv("out/gold.csv")[0] == {
        "left_id": "007", "left_name": "red kettle 2L", "right_id": "b", "right_name": "red kettle 2L steel",
        "label": "1", "note": "",
    }  # fmt: skip


@pytest.mark.parametrize("with_ids", [True, False], ids=["ids", "no ids"])
def test_a_rejected_candidate_is_reviewed_and_link_then_follows_the_label(with_ids):
    left = [{"name": "blue sofa", "price": 2}, {"name": "red kettle 2L", "price": 1}]
    right = [{"title": "blue sofa", "price": 2}, {"title": "water boiler, kettle style, steel", "price": 1}]
    for rows in (left, right) if with_ids else ():
        for number, row in enumerate(rows, 1):
            row["id"] = number
    tables = table("left", left), table("right", right)
    options = {"matcher": "tfidf", "columns": api.Columns(fields="name=title,price")}
    api.link(*tables, explain=True, output="joined.csv", **options)
    start("joined.csv")
    rejected, linked = sorted(Person("Li").label(answer=lambda item: "1"), key=lambda item: item.answer)
    assert rejected.fields == [("name / title", left[1]["name"], right[1]["title"]), ("price", "1", "1")]
    assert (rejected.answer, rejected.hints["status"], linked.answer) == ("0", "rejected", "1")
    start("joined.csv")
    assert api.link(*tables, gold="out/gold.csv", output="again.csv", **options) == 2


@pytest.mark.parametrize("name", ["found.csv", "found.xlsx", "found.jsonl"])
def test_the_result_of_search_is_reviewed_with_the_index(name):
    api.index(table("faq", ROWS), retriever="bm25", output="index")
    log = table("log", [{"what they said": text} for text in QUERIES])
    found = api.search("index", log).set_index("what they said")
    api.search("index", log, output=name, top=2)
    with pytest.raises(InputError, match="its index with --matcher"):
        start(name)
    start(name, matcher="index")
    seen = Person("Li").label()
    answered = [item for item in seen if item.answer]
    assert all(item.answer == item.suggestions[0] == found.match[item.texts[0]] for item in answered)
    scores = [found.score[item.texts[0]] for item in answered if "doubtful" not in item.hints]
    assert scores == sorted(scores) and len(answered) >= 4
    start(name, matcher="index")
    assert {row["text"]: row["match"] for row in read_csv("out/gold.csv")} == QUERIES


def served(text, match, score, *, doubtful=False, labelled=False):
    return {
        "format_version": 1, "text": text, "match": match, "score": score, "doubtful": doubtful,
        "labelled": labelled,
    }  # fmt: skip


def test_the_log_of_serve_is_reviewed_and_next_weeks_adds_to_it():
    rows = [
        served("my card is lost", "lost_card", 0.9),
        served("parcel tracking", "delivery", None, labelled=True),
        served("parcel tracking", "refund", 0.5),
        served("please refund my money", "refund", 0.4),
        served("what is the weather", "delivery", 0.45, doubtful=True),
    ]
    start_queries(table("served", rows))
    seen = Person("Li").label()
    assert [(item.texts[0], item.answer) for item in seen] == [
        ("parcel tracking", "delivery"), ("what is the weather", "delivery"),
        ("please refund my money", "refund"), ("my card is lost", "lost_card"),
    ]  # fmt: skip
    start_queries(table("served", [rows[0], served("收货地址写错了", None, 0.1)]))
    assert [item.answer for item in Person("Li").label()] == [""]
    start_queries("served.jsonl")
    assert {row["text"]: row["match"] for row in read_csv("out/gold.csv")} == QUERIES

    start_queries("served.jsonl", purpose="gold", output="fair")
    assert all(item.answer is None for item in project(folder="fair").items.values())
    with pytest.raises(InputError, match="format version 2"):
        start_queries(table("served", [rows[0] | {"format_version": 2}]))


def test_a_plain_log_can_be_reviewed_with_the_catalogues_answers():
    start_queries(texts_file("log", QUERIES), purpose="review")
    answers = {item.texts[0]: item.answer for item in project().items.values()}
    assert answers["please refund my money"] == "refund"


def test_a_standard_question_is_offered_once_with_its_similar_ones_and_its_answer():
    faq = [
        {"标准问": "怎么退款", "相似问": "钱能退吗##我要退钱", "答案": "点击退款"},
        {"标准问": "怎么改地址", "相似问": "地址填错了", "答案": "联系客服"},
    ]
    start(texts_file("log", ["可以退钱吗"]), catalogue=table("faq", faq), matcher="bm25", purpose="review")
    choices = Person("Li").view["item"]["choices"]
    assert [each["label"] for each in choices] == ["怎么退款", "怎么改地址", ""]
    assert choices[0]["detail"] == "钱能退吗 / 我要退钱 / 点击退款"
