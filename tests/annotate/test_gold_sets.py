import json
import random
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pairwright import api
from pairwright.annotate.gold import split_by_text, stratified_sample
from pairwright.annotate.store import Event
from pairwright.storage.digest import digest
from tests.annotate.support import QUERIES, Person, pool, project, read_csv, start, start_queries, truth
from tests.search.faq import ROWS, table, texts_file
from tests.support import write_jsonl


def label_at_once(count=None):
    opened = project()
    opened.record(Event(i.id, "Li", "label", truth(i)) for i in list(opened.items.values())[:count])


@given(st.lists(st.floats(allow_infinity=False), min_size=1, max_size=300), st.integers(1, 400))
def test_a_stratified_sample_has_its_size_and_stands_for_every_row(scores, size):
    indices, strata, weights = stratified_sample(np.array(scores), size, seed=1)
    assert len(set(indices)) == len(strata) == min(size, len(scores))
    assert weights.sum() == pytest.approx(len(scores)) and weights.min() >= 1


def test_weights_estimate_a_rare_share_without_bias():
    generator = np.random.default_rng(0)
    is_match = generator.random(4000) < 0.05
    scores = 2 * is_match + generator.normal(size=4000)
    draws = [stratified_sample(scores, 200, seed) for seed in range(300)]
    assert np.mean([w @ is_match[i] for i, _, w in draws]) == pytest.approx(is_match.sum(), rel=0.03)
    assert np.mean([is_match[i].mean() for i, _, _ in draws]) > 0.2


@given(st.lists(st.tuples(*[st.integers(0, 25).map(str)] * 2), min_size=1, max_size=60), st.integers(1, 60))
def test_dev_and_test_never_share_a_text(pairs, size):
    texts = {"dev": set(), "test": set(), None: set()}
    for pair, split in zip(pairs, split_by_text(pairs, [0] * len(pairs), size), strict=True):
        texts[split].update(pair)
    assert texts["dev"].isdisjoint(texts["test"])


def test_a_densely_joined_pool_loses_pairs_without_regard_to_their_label():
    generator = random.Random(0)
    pairs = [(f"q{n}", f"e{entry}") for n in range(1500) for entry in generator.sample(range(30), 3)]
    splits = list(split_by_text(pairs, [0] * len(pairs), len(pairs)))
    kept = Counter(row % 3 for row, split in enumerate(splits) if split)  # The first of three is the match.
    assert all(700 < count < 800 for count in kept.values())
    assert 0.9 < splits.count("dev") / splits.count("test") < 1.1


def test_a_gold_set_keeps_the_rows_and_can_be_used_at_once():
    start(pool(200), sample=60)
    label_at_once()
    summary = start("pool.jsonl")
    dev, test = read_csv("out/dev.csv"), read_csv("out/test.csv")
    assert (len(dev), len(test), list(dev[0])) == (30, 30, ["n", "text_a", "text_b", "label", "note"])
    assert all(row["label"] == str(1 - int(row["n"]) % 2) for row in dev + test)
    assert max(int(row["n"]) for row in dev + test) > 150
    assert summary["interval"]["metric"] == "f1" and 0 < summary["interval"]["margin"] < 0.2
    report = api.compare("out/test.csv", ["tfidf"], dev="out/dev.csv", output="report")
    assert report["matchers"][0]["metrics"]["accuracy"] > 0.9


@pytest.mark.parametrize("count", [37, None], ids=["in part", "whole"])
def test_rare_matches_are_sampled_by_strata_and_each_file_weighs_back_to_the_pool(count):
    start(pool(1000, every=50), sample=100)
    label_at_once(count)
    start("pool.jsonl")
    for name in ("dev", "test"):
        rows = read_csv(f"out/{name}.csv")
        assert {row["stratum"] for row in rows} == set("01234")
        assert sum(float(row["weight"]) for row in rows) == pytest.approx(1000)
        assert sum(float(row["weight"]) for row in rows if row["label"] == "1") == pytest.approx(20)
        assert sum(row["label"] == "1" for row in rows) > 0.15 * len(rows)


def test_low_lexical_scores_alone_are_not_taken_for_rare_matches():
    words = [[digest([n, k]) for k in range(5)] for n in range(200)]  # One word in three is shared.
    rows = [{"text_a": " ".join(each[:3]), "text_b": " ".join(each[2:])} for each in words]
    start(table("paraphrases", rows), sample=40)
    start("paraphrases.jsonl", sample=40, matcher="tfidf", output="trusted")
    assert not project().task.sample.stratum_sizes and project(folder="trusted").task.sample.stratum_sizes


def test_a_random_sample_with_few_matches_says_so():
    start(pool(1000, every=50), sample=100, stratify=False)
    label_at_once()
    assert start("pool.jsonl")["should_stratify"] and "weight" not in read_csv("out/test.csv")[0]


def test_a_sample_grows_and_no_row_changes_sides():
    start(pool(300), sample=40)
    label_at_once()
    narrow, before = start("pool.jsonl")["interval"], read_csv("out/test.csv")
    grown = start(pool(320), sample=160)
    assert (grown["items"], grown["labelled"]) == (160, 40)
    assert grown["interval"]["final_margin"] == pytest.approx(narrow["margin"] / 2)
    label_at_once()
    assert start("pool.jsonl", sample=10)["interval"]["margin"] < narrow["margin"]
    assert read_csv("out/test.csv")[:20] == before


def test_the_page_is_told_nothing_of_a_models_answer_or_an_earlier_label():
    rows = [
        {"text_a": f"a {n}", "text_b": f"b {n}", "label": 1, "score": 0.731, "weight": 2} for n in range(60)
    ]
    start(write_jsonl(Path("scored.jsonl"), rows), sample=40, stratify=True)
    person = Person("Li")
    assert set(person.view["item"]) == {"id", "choices", "votes", "note", "fields"}
    assert "0.731" not in json.dumps(person.view)
    person.label(answer=lambda item: "0")
    start("scored.jsonl")
    row = read_csv("out/test.csv")[0]
    assert (row["label"], row["input_label"], row["input_weight"]) == ("0", "1", "2")


def test_queries_become_text_and_match_which_index_takes_as_dev():
    log = texts_file("log", [*QUERIES, "My card is lost!", "I lost my card", ""])
    assert start_queries(log)["items"] == len(QUERIES)
    person = Person("Li")
    assert [choice["label"] for choice in person.view["item"]["choices"]] == [
        *sorted({row["intent"] for row in ROWS}), "",
    ]  # fmt: skip
    person.label()
    start_queries(log)
    rows = read_csv("out/dev.csv") + read_csv("out/test.csv")
    assert {row["text"]: row["match"] for row in rows} == QUERIES
    api.index("faq.jsonl", retriever="bm25", dev="out/test.csv", output="index")


def test_a_label_whose_key_left_the_catalogue_is_asked_again_and_not_forgotten():
    start_queries()
    Person("Li").label()
    fewer = table("fewer", [row for row in ROWS if row["intent"] != "refund"])
    assert start("log.jsonl", catalogue=fewer, matcher="bm25")["labelled"] == len(QUERIES) - 1
    item = Person("Li").item
    assert item.texts == ["please refund my money"] and "refund" not in item.suggestions
    assert start_queries()["labelled"] == len(QUERIES)


def test_records_are_read_back_with_the_same_flag():
    rows = [
        {"name_a": f"kettle {n}", "name_b": f"kettle no {n}", "price_a": "007", "price_b": ""}
        for n in range(8)
    ]
    columns = api.Columns(fields="name,price")
    start(write_jsonl(Path("records.jsonl"), rows), columns=columns)
    person = Person("Li")
    name, price = person.view["item"]["fields"]
    assert [text for text, differs in name[2] if differs] == ["no"] and price == (
        "price",
        [("007", False)],
        [],
    )
    person.label()
    start("records.jsonl", columns=columns)
    assert read_csv("out/test.csv")[0]["price_a"] == "007"
    assert len(api.label("tfidf", "out/test.csv", columns=columns)) == 4


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ("other.jsonl -o out", "another file"),
        ("pool.jsonl --stratify -o out", "drawn already"),
        ("pool.jsonl --purpose review --matcher tfidf -o out", "holds a gold set of pairs"),
        ("pool.jsonl --purpose review -o new", "--matcher"),
        ("pool.jsonl --stratify --sample 10 -o new", "40 or more"),
        ("pool.jsonl --sample 0 -o new", "--sample"),
        ("pool.jsonl --overlap 2 -o new", "--overlap"),
        ("pool.jsonl --excel Li,li -o new", "different names"),
        ("log.jsonl -o new", "--catalogue"),
        ("out/test.csv -o out", "also an input"),
        ("out -o new", "review.xlsx"),
        ("missing.csv -o new", "missing.csv"),
    ],
)
def test_bad_usage_is_refused_and_changes_nothing(cli, line, complaint):
    start(pool(20))
    label_at_once()
    start("pool.jsonl")
    texts_file("log", QUERIES)
    write_jsonl(Path("other.jsonl"), [{"text_a": "a", "text_b": "b"}])
    before = Path("out/annotations.sqlite").read_bytes()
    result = cli("annotate", *line.split(), "--no-page")
    assert result.code == 2 and complaint in result.err
    assert Path("out/annotations.sqlite").read_bytes() == before and not Path("new").exists()
