"""The report of `distill --catalogue` is about the index."""

import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pairwright import api
from pairwright.faq.report import IndexAnswers, at_precision
from pairwright.search.documents import Query
from tests.search.faq import table, texts_file

HINTS = {"sofa": "cushion", "kettle": "boiling", "camera": "shutter", "ladder": "climbing"}
MARKUP = "<img src=x>"
FAQ = [{"id": f"faq-{thing}", "text": f"about my {thing}"} for thing in HINTS]
LOG = [f"ticket {n} about {hint} and my {thing}" for n in range(20) for thing, hint in HINTS.items()]
RIGHT = [{"text": f"{hint} my q{n}", "match": f"faq-{thing}"} for n in "abc" for thing, hint in HINTS.items()]
WRONG = [
    {"text": f"cushion {MARKUP}", "match": "faq-kettle"},
    {"text": "cushion zz", "match": "faq-kettle"},
    {"text": "boiling zz", "match": "faq-sofa"},
    {"text": "shutter zz", "match": ""},
]


@pytest.fixture
def distill(cli, provider):
    def distill(*words):
        files = texts_file("log", LOG), "--catalogue", table("faq", FAQ), "--retriever", "bm25"
        result = cli(
            "distill", *files, "--teacher", "qwen:qwen-plus", "--student", "tfidf", *words, "-o", "run"
        )
        assert result.code == 0, result.err
        return result.out, json.loads(Path("run/report.json").read_bytes())

    return distill


@pytest.mark.parametrize(
    ("language", "opening"), [("en", "The index answers 75.0%"), ("zh", "索引答对了 16 条")]
)
def test_the_page_and_the_terminal_lead_with_the_index(distill, browser, language, opening):
    said, report = distill("--test", table("test", RIGHT + WRONG), "--language", language)
    index = report["index"]
    assert (index["measured_on"], index["queries"], index["accuracy"]) == ("test", 16, 0.75)
    assert index["interval"] == pytest.approx([0.505, 0.898], abs=1e-3)
    api.index("faq.jsonl", retriever="bm25", output="alone")
    found = api.load_index("alone").search([row["text"] for row in RIGHT + WRONG])
    right = [(each.match or "") == row["match"] for each, row in zip(found, RIGHT + WRONG, strict=True)]
    assert index["catalogue_alone"]["accuracy"] == sum(right) / 16 < 0.75
    assert [(row["key"], row["queries"], row["wrong"]) for row in index["by_intent"][:2]] == [
        ("faq-kettle", 5, 2),
        ("faq-sofa", 4, 1),
    ]
    assert [(row["keys"], row["queries"]) for row in index["confused"]] == [
        (["faq-kettle", "faq-sofa"], [2, 1])
    ]
    assert said.startswith(opening) and opening in Path("run/report.md").read_text().split("\n\n")[1]
    page = browser.new_page(viewport={"width": 390, "height": 800})
    page.goto(Path("run/report.html").absolute().as_uri())
    assert page.inner_text("p").startswith(opening) and MARKUP in page.inner_text("#index-confused")
    assert page.locator("img").count() == 0 and page.evaluate("document.documentElement.scrollWidth") <= 390


def test_a_query_with_several_right_entries_counts_once_and_any_is_right(distill):
    others = [{"text": row["text"].upper(), "match": "faq-ladder"} for row in RIGHT[:3]]
    index = distill("--test", table("test", [*others, *RIGHT, RIGHT[0]]))[1]["index"]
    assert (index["queries"], index["accuracy"], index["confused"]) == (12, 1, [])
    assert [row["queries"] for row in index["by_intent"]] == [3] * 4


def test_a_reranker_that_is_off_is_neither_stored_nor_said_to_pay(distill):
    said, report = distill()
    assert (report["index"]["reranks"], report["break_even"]) == (False, [])
    assert api.load_index("run/index")._ranker.reranker is None and not Path("run/index/reranker").exists()
    assert "pays for" not in Path("run/report.md").read_text()
    assert said.startswith("The index agrees with the teacher") and "This is not accuracy" in said


@given(st.lists(st.tuples(st.integers(0, 9), st.sampled_from("aaaaab")), min_size=1, max_size=60))
def test_the_share_at_a_precision_is_the_most_that_any_threshold_gives(hits):
    found = [api.Found(hits=[api.Hit(key=key, score=score, text="", entry={})]) for score, key in hits]
    answers = IndexAnswers([Query("", "a")] * len(hits), found)
    for row in at_precision(answers, answers):
        cuts = ([key for score, key in hits if score >= cut] for cut, _ in hits)
        sizes = [len(keys) for keys in cuts if keys.count("a") / len(keys) >= row["target"]]
        assert row["answered"] == max(sizes, default=0)
