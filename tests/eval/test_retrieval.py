"""`compare --corpus`, against ir_measures and SciPy."""

import json
from pathlib import Path

import ir_measures
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from pairwright import InputError, Run, api
from pairwright.eval.retrieval import METRICS, query_metrics
from pairwright.eval.retrieval_comparison import compare_indexes
from pairwright.eval.retrieval_report import write_retrieval_report
from pairwright.eval.statistics import measure_means, paired_means
from tests.eval.test_report_page import MARKUP, visit  # noqa: F401
from tests.search.corpus import write_beir, write_documents
from tests.search.faq import table
from tests.support import BI, read_jsonl

THEIRS = [ir_measures.parse_measure(name) for name in ("nDCG@10", "R@10", "R@100", "RR@10")]
BEIR = ("--corpus", "beir/corpus.jsonl", "--qrels", "beir/qrels/test.tsv", "-o", "report")
KEYS = st.integers(0, 130).map(str)


def by_ir_measures(qrels, run):
    found = ir_measures.calc_aggregate(THEIRS, qrels, run)
    return pytest.approx([found[each] for each in THEIRS], abs=1e-9)


def report_of(folder="report"):
    return json.loads(Path(folder, "report.json").read_bytes())


@given(
    st.permutations(list(map(str, range(120)))),
    st.integers(1, 120),
    st.dictionaries(KEYS, st.integers(-1, 3), min_size=1),
)
def test_a_querys_metrics_equal_those_of_ir_measures(order, count, grades):
    run = {"q": {key: -float(rank) for rank, key in enumerate(order[:count])}}
    assert query_metrics([order[:count]], [grades])[0].tolist() == by_ir_measures({"q": grades}, run)


def test_indexes_and_matchers_get_the_figures_of_ir_measures(cli):
    qrels = write_beir()
    api.index("beir", retriever=BI, output="index")
    api.index("beir/corpus.jsonl", passages=False, retriever="bm25", output="faq")
    ended = cli(
        "compare", "beir/queries.jsonl", "index", "faq", BI, "bm25,tokens=char", *BEIR, "--fail-under", 0.99
    )
    report, hits = report_of(), dict(list(pd.read_parquet("report/predictions.parquet").groupby("matcher")))
    assert ended.code == 1 and report["recommendation"]["sentence"] in ended.out
    assert [row["name"] for row in report["matchers"]] == [
        "index",
        "faq",
        "all-MiniLM-L6-v2",
        "bm25,tokens=char",
        "bm25",
    ]
    for row in report["matchers"]:
        assert [row["metrics"][name] for name in METRICS] == by_ir_measures(qrels, hits[row["name"]])
        assert all(low < row["metrics"][name] < high for name, (low, high) in row["intervals"].items())
        assert row["seconds_per_query"] > 0 and row["cost"]["per_1000_queries"] > 0
    assert report["notes"][0].endswith("one pair at a time, so it reorders the best 100 hits of index.")
    assert "No passage is judged relevant for 1 query" in report["warnings"][0]

    api.search("index", "beir", top=100, output="out.jsonl")
    ends = ["", *(f"_{rank}" for rank in range(2, 101))]
    run = {
        row["_id"]: {row[f"match{n}"]: row[f"score{n}"] for n in ends}
        for row in read_jsonl(Path("out.jsonl"))
    }
    assert list(report["matchers"][0]["metrics"].values()) == by_ir_measures(qrels, run)


def test_intervals_and_paired_tests_agree_with_scipy_and_widen_for_dependent_queries():
    chance = np.random.default_rng(0)
    first = chance.random(200)
    second = first - chance.normal(0.02, 0.2, 200)
    assert paired_means(first, second).p_value == pytest.approx(
        stats.ttest_rel(first, second).pvalue, abs=0.02
    )
    assert paired_means(first, first).p_value == 1
    expected = stats.ttest_1samp(first, 0).confidence_interval()
    assert measure_means(first[:, None], ["x"]).intervals["x"] == pytest.approx(expected, abs=0.005)
    copies = measure_means(np.repeat(first, 9)[:, None], ["x"], np.repeat(np.arange(200), 9))
    assert copies.intervals["x"] == pytest.approx(expected, abs=0.005)


def test_an_llm_is_estimated_stopped_resumed_and_priced(cli, provider):
    write_beir(queries=4)
    words = ("compare", "beir/queries.jsonl", "openai:m,price_in=1,price_out=1,currency=USD", *BEIR)
    estimate = cli(*words, "--dry-run")
    assert not provider.billed and not Path("report").exists()
    assert cli(*words, "--budget", 1e-9).code == 3
    assert [row["standing"] for row in report_of()["matchers"]] == ["unranked", "best"]
    for _ in range(2):
        assert cli(*words, "--hour-price", 0).code == 0
        assert estimate.out.split()[1] == str(provider.billed)
        row = report_of()["matchers"][0]
        assert row["cost"]["per_1000_queries"] >= 0.999 * 250 * provider.bill(1, 1) and not row["failed"]


def test_qrels_that_name_files_rank_files():
    queries = table("q", [{"id": 1, "text": "zebras committee nine"}, {"id": 2, "text": "parcel"}])
    qrels = table("qrels", [{"qid": 1, "doc": "hours.txt"}, {"qid": 2, "doc": "guide.md"}])
    report = api.compare(queries, ["bm25"], corpus=write_documents(), qrels=qrels, output="report")
    assert pd.read_parquet("report/predictions.parquet").doc_id.tolist() == [
        "notes/minutes.txt",
        "hours.txt",
        "guide.md",
    ]
    assert report["matchers"][0]["metrics"]["mrr@10"] == 0.75
    (worst,) = report["matchers"][0]["worst_queries"]
    assert [hit["source"] for hit in worst["hits"]] == ["notes/minutes.txt:3", "hours.txt:1"]


def test_wrong_uses_are_named():
    write_beir(passages=9, queries=3)
    other, job = api.index(write_documents(), retriever="bm25", output="other"), {"output": "report"}
    for more, error in (
        ({"corpus": "beir"}, "Give both"),
        ({}, "An index is measured on queries over a corpus"),
        (
            {"corpus": "beir", "qrels": "beir"},
            "index is an index of another corpus: it has no id such as 'd0'",
        ),
        ({"corpus": "beir", "qrels": "beir", "seeds": 2}, "--seeds is for labelled pairs"),
    ):
        with pytest.raises(InputError, match=error):
            api.compare("beir", [other], **job, **more)


@pytest.mark.parametrize(
    ("language", "title"), [("en", "held-out written queries"), ("zh", "留出的生成查询")]
)
def test_the_page_names_written_queries_and_shows_the_worst_with_their_hits(visit, tmp_path, language, title):  # noqa: F811
    rows = [{"_id": "a", "text": f"{MARKUP} sofa"}, {"_id": "b", "text": "couch"}]
    index = api.index(table("kb", rows), retriever="bm25", output="index")
    queries, qrels = {"1": f"sofa {MARKUP}", "2": "couch"}, {"1": {"b": 1}, "2": {"b": 1}}
    report = compare_indexes(
        {"ours": index}, queries, qrels, Run(), name="q", written=True, language=language
    )
    write_retrieval_report(Path("index"), report)
    page = visit(tmp_path / "index/report.html")
    assert title in page.title() and "--qrels" in page.locator(".warnings").inner_text()
    assert [
        each.startswith(f"sofa {MARKUP}") for each in page.locator(".long > summary").all_inner_texts()
    ] == [True]
    assert page.locator(".passages td.text").all_inner_texts() == [
        f"{MARKUP} sofa\nkb.jsonl, row 1",
        "couch\nkb.jsonl, row 2",
    ]
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
