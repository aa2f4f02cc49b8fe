"""One format for labelled queries, whichever command wrote or reads it."""

import json
from functools import partial
from pathlib import Path

import pandas as pd
import pytest

from pairwright import InputError, api
from pairwright.faq.queries import read_queries
from pairwright.search.documents import Query
from pairwright.tables.queries import holds_queries, open_queries
from tests.search.faq import ROWS, table
from tests.support import make_pairs, write_pairs

THINGS = ["kettle", "bicycle", "camera", "sofa"]


@pytest.fixture
def index():
    return api.index(table("faq", ROWS), retriever="bm25", output="faq")


def read(source, index, **options):
    assert holds_queries(source)
    return read_queries(open_queries(source), index.documents, "id", **options)


def served(text, match, labelled):
    return {
        "format_version": 1,
        "text": text,
        "match": match,
        "score": 0.5,
        "doubtful": False,
        "labelled": labelled,
    }


@pytest.mark.parametrize("extension", ["csv", "xlsx", "jsonl"])
@pytest.mark.parametrize(
    "others",
    [{}, {"intent": "delivery", "id": "7"}, {"answer": "a note", "label": 1}],
    ids=["alone", "intent", "pair"],
)
def test_corrected_search_output_is_labelled_queries(index, extension, others):
    name = "question" if others else "消息内容"
    asked = [{name: text, **others} for text in ("a stolen card", "money, please", "nice weather", "")]
    api.search(index, asked, top=2, output=f"out.{extension}")
    if extension == "jsonl":
        frame = pd.read_json("out.jsonl", lines=True)
    else:
        frame = (pd.read_csv if extension == "csv" else partial(pd.read_excel, engine="calamine"))(
            f"out.{extension}"
        )
    frame.loc[1:2, "match"] = ["delivery", None]
    save = {"csv": frame.to_csv, "xlsx": frame.to_excel}.get(extension)
    save(f"out.{extension}", index=False) if save else frame.to_json(
        "out.jsonl", orient="records", lines=True
    )
    expected = [("a stolen card", "lost_card"), ("money, please", "delivery"), ("nice weather", None)]
    assert read(f"out.{extension}", index) == read(frame, index) == expected


def test_a_query_that_failed_is_no_label(index, caplog):
    rows = [
        ("stolen card", "lost_card", None),
        ("late parcel", None, "not reached"),
        ("pay me", "refund", "failed"),
    ]
    file = table("out", [{"text": t, "match": m, "score": None, "error": e} for t, m, e in rows])
    assert read(file, index) == [("stolen card", "lost_card"), ("pay me", "refund")]
    assert "1 row with an error" in caplog.text


def test_a_match_may_name_an_entry_by_its_id_or_its_text_and_pandas_may_make_it_a_float():
    rows = [{"id": number, "text": f"order a {thing}"} for number, thing in enumerate(THINGS)]
    index = api.index(rows, retriever="bm25", output="faq")
    assert read(pd.DataFrame({"text": ["a", "b"], "match": [3, None]}), index) == [("a", "3"), ("b", None)]
    assert read([{"text": "c", "match": "Order a camera."}], index) == [("c", "2")]


def test_of_a_served_log_only_the_last_feedback_on_each_text_counts(index, caplog):
    rows = [
        served("pay me", "delivery", False),
        served("pay me", "lost_card", True),
        served("hello", None, True),
        served("pay me", "refund", True),
        served("pay me", "delivery", False),
        served("old offer", "removed_intent", True),
    ]
    assert read(table("log", rows), index) == [("pay me", "refund"), ("hello", None)]
    assert "removed_intent" in caplog.text
    assert read(table("log", rows[:1]), index, held_out=False) == []
    with pytest.raises(InputError, match="row 1 has format version 2"):
        read(table("log", [rows[1] | {"format_version": 2}]), index)


def test_wrong_alone_is_no_label_and_takes_back_only_the_answer_that_it_names(index):
    wrong = {"labelled": False, "wrong": True}
    rows = [
        served("pay me", "refund", True),
        served("pay me", "delivery", False) | wrong,
        served("it is late", "refund", True),
        served("it is late", "refund", False) | wrong,
        served("hello", "refund", False) | wrong,
    ]
    assert read(table("log", rows), index) == read(pd.DataFrame(rows), index) == [("pay me", "refund")]


@pytest.mark.parametrize(
    ("row", "queries", "preferring_pairs"),
    [
        ({"text": "a b", "match": "refund"}, True, True),
        ({"text": "a b", "intent": "refund"}, True, True),
        ({"question": "a b", "answer": "c d", "match": "refund"}, True, True),
        ({"question": "a b", "answer": "c d", "id": "refund"}, True, False),
        ({"question": "a b", "answer": "c d", "match": 0}, False, False),
        ({"text_a": "a b", "text_b": "c d", "label": 1, "id": 4}, False, False),
        ({"text": "a b"}, False, False),
    ],
)
def test_queries_are_told_from_pairs(row, queries, preferring_pairs):
    for source in (table("file", [row]), pd.DataFrame([row])):
        assert (holds_queries(source), holds_queries(source, prefer_pairs=True)) == (
            queries,
            preferring_pairs,
        )


def test_a_query_is_paired_with_its_nearest_entries_and_its_answer(index):
    queries = [Query("stolen card", "refund"), Query("late parcel", None)]
    pairs = index.labelled_pairs(queries, 1)
    assert [(p.text_a, p.fields["key"], p.label, p.group) for p in pairs] == [
        ("stolen card", "lost_card", 0, "1"), ("stolen card", "refund", 1, "1"),
        ("late parcel", "delivery", 0, "2"),
    ]  # fmt: skip
    assert pairs[0].text_b == "my card was stolen"
    both = index.labelled_pairs([*queries[:1], Query("stolen card", "lost_card")], 1)
    assert [(p.fields["key"], p.label) for p in both] == [("lost_card", 1), ("refund", 1)]
    assert [p.fields["key"] for p in index.pairs([text for text, _ in queries], 1)] == [
        "lost_card",
        "delivery",
    ]


def test_audit_finds_conflicts_leaks_and_matches_that_the_catalogue_lacks(cli):
    answers = [("pay me", "refund"), ("Pay me!", "delivery"), ("hello", ""), ("I lost my card", "lost")]
    dev = table("dev", [{"text": text, "match": match} for text, match in answers])
    test = table("test", [{"text": "Hello.", "match": None}, {"text": "order 0", "match": "refund-1"}])
    pairs = table("pairs", [{"text_a": "order 0", "text_b": "x"}])
    words = ["audit", dev, test, pairs, "--catalogue", table("faq", ROWS)]
    found = json.loads(cli(*words, "--json").out)
    first, second, _ = found["files"]
    assert (first["no_answer"], first["conflict_examples"], first["unknown_examples"]) == (1, [[1, 2]], [[4]])
    assert (first["in_catalogue"], first["keys_without_a_query"], second["classes"]) == (1, 2, {"refund": 1})
    assert [leak["examples"] for leak in found["leakage"]] == [[[3, 1]], [], [[2, 1]]]
    assert "with a match that the catalogue lacks: 1 (such as rows 4)" in cli(*words).out
    assert api.audit([dev])["files"][0]["classes"] == {"refund": 1, "delivery": 1, "lost": 1}
    only_pairs = cli("audit", write_pairs(Path("pairs.jsonl"), make_pairs(4)), "--catalogue", "faq.jsonl")
    assert only_pairs.code == 2 and "--catalogue is for labelled queries" in only_pairs.err


def test_a_prompt_is_tuned_on_labelled_queries(cli, provider):
    faq = table("faq", [{"id": thing, "text": f"order a {thing}"} for thing in THINGS])
    dev = table(
        "dev", [{"text": f"order {n} of the {THINGS[n % 4]}", "match": THINGS[n % 4]} for n in range(32)]
    )
    words = ["prompts", "tune", "qwen:qwen-plus", dev, "--prompt", "intent", "--shots", 0, "-o", "tuned"]
    refused = cli(*words)
    assert refused.code == 2 and "Name their FAQ with --catalogue" in refused.err
    words += ["--catalogue", faq, "--retriever", "bm25"]
    assert cli(*words, "--dry-run").code == 0 and not provider.requests
    result = cli(*words)
    assert result.code == 0 and "Made 96 pairs of the 32 queries" in result.err
    assert ("order 0 of the kettle", "order a kettle") in provider.bought
