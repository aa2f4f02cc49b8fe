"""An index of passages, through the command, Python and HTTP."""

import shutil
from pathlib import Path

import bm25s
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pairwright import InputError, api, load
from pairwright.candidates import bm25, vectors
from pairwright.candidates.ranking import standardised
from pairwright.search.documents import Document
from pairwright.search.fusion import Candidates
from tests.search.corpus import FILLER, THINGS, write_beir, write_documents
from tests.search.faq import ROWS, table, texts_file
from tests.search.test_damaged_folders import check_every_damage
from tests.serve.running import serving
from tests.support import BI, CROSS, new_page, read_jsonl

EXPORT = Path(__file__).parents[1] / "stored/release_18f2c4b/export"
LONG = [
    {"_id": "end", "text": f"{FILLER * 60}Our kitten sleeps on the sofa and purrs. "},
    {"_id": "none", "text": FILLER * 3},
    {"_id": "other", "text": "Interest rates rose in March."},
]


def keys(index, query, top=10):
    return [hit.key for hit in index.search([query], top=top)[0].hits]


def test_a_folder_is_searched_by_words_and_by_meaning_and_each_hit_names_its_source(cli):
    assert cli("index", write_documents(), "--retriever", BI, "-o", "docs/index").code == 0
    asked = texts_file("asked", ["when do I get reimbursed", "电子发票", "zebra", ""])
    assert cli("search", "docs/index", asked, "--top", 2, "-o", "out.jsonl").code == 0
    *rows, blank = read_jsonl(Path("out.jsonl"))
    assert [row["source"] for row in rows] == ["guide.md:16", "guide.md:20", "notes/minutes.txt:3"]
    assert rows[0]["match"] == "guide.md#refunds" and rows[0]["source_2"] not in (None, rows[0]["source"])
    assert rows[0]["entry_text"] == "The money reaches your card in a week."
    assert (blank["match"], blank["error"]) == (None, "the text is empty")


@pytest.mark.parametrize("limit", ["", ",max_length=24"])
def test_the_retriever_reads_the_end_of_a_long_passage_and_cuts_nothing(limit, caplog):
    index = api.index(table("kb", LONG), retriever=BI + limit, output="index")
    assert " ".join(index.windows(0)) == LONG[0]["text"].strip() and "cut" not in caplog.text
    assert keys(api.load_index("index").with_fusion({"dense": 1}), "a young cat")[0] == "end"
    assert "kitten" in index.excerpt("kittens", 0) and len(index.excerpt("kittens", 0)) <= 1000


def test_in_chinese_similar_terms_count_too_and_an_update_embeds_only_the_new_ones(tiny_bert, monkeypatch):
    texts = ["海边的夕阳", "山间的小路", "超市里的水果"]
    api.index(
        table("kb", [{"_id": text, "text": text} for text in texts[:2]]),
        retriever=f"bi:{tiny_bert}",
        output="index",
    )
    kind, seen = type(retriever := api.load_index("index").retriever), []
    embed = kind.embed_queries
    monkeypatch.setattr(kind, "embed_queries", lambda self, texts: seen.extend(texts) or embed(self, texts))
    api.index(table("kb", [{"_id": text, "text": text} for text in texts]), update=True, output="index")
    assert seen and set(seen) <= set(bm25.passage_terms(texts[2])) - {"的"}

    index, asked = api.load_index("index"), retriever.embed_queries(["海", "水"])
    (found,) = index.candidates(["海 水"])
    nearest = [
        (retriever.embed_queries(bm25.passage_terms(texts[row])) @ asked.T).max(axis=0) for row in found.rows
    ]
    assert index.weights == {"bm25": 1, "dense": 1, "terms": 1}
    assert found.signals["terms"] == pytest.approx(standardised(np.sum(nearest, axis=1)), abs=0.1)


def test_an_export_splits_what_it_cannot_hold(caplog):
    index = api.index(table("kb", LONG), retriever=EXPORT, output="index")
    assert len(index.windows(0)) > 4 and not any(index.retriever.cuts_documents(index.windows(0)))
    assert index.retriever.cuts_documents([LONG[0]["text"]]) == [True]


@given(
    st.lists(st.lists(st.sampled_from(THINGS), min_size=1, max_size=9).map(" ".join), min_size=1, max_size=9)
)
def test_bm25_scores_as_bm25s_does(texts):
    ours, theirs, query = bm25.Bm25.of(texts), bm25s.BM25(k1=0.9, b=0.75), f"{texts[0]} lamp"
    theirs.index([text.split() for text in texts], show_progress=False)
    expected = theirs.get_scores(query.split())
    assert ours.scores(ours.query(query), np.arange(len(texts))) == pytest.approx(expected, abs=1e-5)
    assert sorted(ours.best(ours.query(query), 9)) == np.flatnonzero(expected).tolist()


@given(
    st.lists(st.tuples(*[st.integers(0, 4)] * 3), min_size=1, max_size=12),
    st.integers(1, 12),
    st.integers(1, 99),
)
def test_fusion_ignores_a_scores_scale_and_its_scores_fall_strictly(table, reranked, scale):
    def ranked(factor):
        words, meaning, judged = np.array(table).T
        scores = {"bm25": factor * words + 3, "dense": meaning, "reranker": judged[:reranked]}
        signals = {name: standardised(each).round(9) for name, each in scores.items()}
        return Candidates("", np.arange(len(table)), signals).ranked(dict.fromkeys(scores, 1))

    rows, scores = ranked(1)
    assert rows.tolist() == ranked(scale)[0].tolist() and (np.diff(scores.astype(np.float32)) < 0).all()
    assert set(rows[:reranked]) == set(range(min(reranked, len(table))))


def test_one_far_better_score_outweighs_a_slightly_better_rank():
    signals = {"bm25": standardised(np.array([1, 9, 0.9])), "dense": standardised(np.array([0.6, 0.5, 0.1]))}
    assert Candidates("", np.arange(3), signals).ranked({"bm25": 1, "dense": 1})[0].tolist() == [1, 0, 2]


@pytest.mark.parametrize(
    ("query", "counts"),
    [
        ("where is the kettle", 1 / 16),
        ("where is the kettle" + " lamp" * 7, 8 / 16),
        ("where is the kettle" + " lamp" * 20, 1),
        ("kettle", 1),
        ("kettle lamp 在哪", 1),
        ("where is the xr4021", 1),
    ],
)
def test_bm25_counts_less_for_a_short_question_unless_it_names_something_rare(query, counts):
    texts = [f"{words} {n}" for words in ("kettle lamp", "sofa tent") for n in range(100)]
    rows = [{"_id": str(n), "text": text} for n, text in enumerate([*texts, "xr4021"])]
    index = api.index(table("kb", rows), retriever=BI, output="index")
    (found,) = index.candidates([query], depth=len(rows))
    assert found.signals["bm25"].std() == pytest.approx(counts)


def test_the_graph_and_short_postings_of_a_large_corpus_find_the_same_best_passage(monkeypatch):
    rows = [{"_id": f"{a}-{b}", "text": f"{a} {a} and {b}"} for a in THINGS for b in THINGS if a != b]
    queries = [row["text"] for row in rows[::7]]
    monkeypatch.setattr(vectors, "MOST_WITHOUT_A_GRAPH", 10)
    monkeypatch.setattr(bm25, "_TEXTS_PER_TERM", 9)
    api.index(table("kb", rows), retriever=BI, output="index")
    assert Path("index/graph.usearch").exists()
    assert [each.match for each in api.load_index("index").search(queries)] == [
        row["_id"] for row in rows[::7]
    ]


def test_an_update_embeds_only_what_changed_and_keeps_the_reranker(monkeypatch):
    folder = write_documents()
    kind = type(api.index(folder, retriever=EXPORT, reranker="tfidf", output="docs/index").retriever)
    embed, seen = kind.embed_documents, []
    monkeypatch.setattr(kind, "embed_documents", lambda self, texts: seen.extend(texts) or embed(self, texts))
    (folder / "hours.txt").unlink()
    (folder / "new.txt").write_text("Gift cards never expire.")
    api.index(folder, update=True, output="docs/index")
    index = api.load_index("docs/index")
    assert seen == ["Gift cards never expire."] and index.reranker.spec.kind == "tfidf"
    assert keys(index, "gift cards")[0] == "new.txt" and "hours.txt" not in index.keys


def test_a_cross_encoder_reranks_by_the_best_window():
    rows = [*LONG, {"_id": "words", "text": "Where does it say kitten? Sleep, kitten, where does it end."}]
    index = api.index(table("kb", rows), retriever="bm25", reranker=CROSS, output="index")
    query = "what furniture does our kitten sleep on"
    assert keys(index.without_reranker(), query) == ["words", "end"] and keys(index, query) == [
        "end",
        "words",
    ]


def test_an_llm_reranks_ten_hits_within_its_budget_and_as_estimated(cli, provider):
    write_beir(queries=3)
    assert (
        cli("index", "beir", "--retriever", "bm25", "--reranker", "qwen:qwen-plus", "-o", "index").code == 0
    )
    job = {"index": "index", "queries": "beir", "top": 30, "output": "out.jsonl"}
    estimate = api.dry_run(api.search, **job)
    assert cli("search", "index", "beir", "--budget", 1e-9, "-o", "out.jsonl").code == 3
    assert all(row["error"] and not row["match"] for row in read_jsonl(Path("out.jsonl")))
    api.search(**job)
    assert 0 < provider.billed == estimate.calls <= 30
    assert all(row["entry_text"].endswith(row["text"].split()[-1]) for row in read_jsonl(Path("out.jsonl")))


def test_a_flag_says_what_a_table_holds_and_an_faqs_tools_refuse_passages(cli):
    short = texts_file("short", ["a red sofa", "a blue tent"])
    assert cli("index", short, "--passages", "--retriever", "bm25", "-o", "index").code == 0
    assert api.load_index("index").search(["tent", "zzz"])[0].hits[0].source == "short.jsonl, row 2"
    assert api.index(table("kb", LONG), passages=False, retriever="bm25", output="faq").flags_doubts
    refused = cli("gaps", "index", short, "-o", "gaps.csv")
    assert refused.code == 2 and "index is an index of passages" in refused.err
    with pytest.raises(InputError, match="--dev and --no-learn are for an FAQ"):
        api.index(write_documents(), dev=short, output="index")


def test_passages_never_replace_examples_that_were_paid_for():
    faq = api.index(table("faq", ROWS), retriever="bm25", output="faq")
    example = Document(key="lost_card", text="a thief took it", role="example")
    faq.rebuilt([*faq.documents, example], retired=[]).save("run/index")
    assert any(each.role == "example" for each in api.load_index("run/index").documents)
    with pytest.raises(InputError, match="holds examples that were paid for"):
        api.index(write_documents(), retriever="bm25", output="run/index")


def test_a_damaged_index_names_the_file():
    api.index(write_documents(), retriever=EXPORT, output="index")
    check_every_damage("index", api.load_index, [each for each in Path("index").iterdir() if each.is_file()])
    shutil.rmtree("index/retriever")
    with pytest.raises(InputError, match="retriever is missing"):
        api.load_index("index")


def test_the_service_and_its_page_name_each_hits_source(browser):
    api.index(write_documents(), retriever="bm25", output="index")
    with serving("index", "--log", "log.jsonl") as server:
        reply = server.client.post("/search", json={"query": "parcel money", "top": 5}).json()
        assert sorted(hit["source"] for hit in reply["hits"]) == ["guide.md:16", "guide.md:8"]
        found = server.client.post("/entries", json={"query": "hours.txt"}).json()["entries"]
        assert found[0]["key"] == "hours.txt"
        assert server.client.post("/feedback", json={"query": "when", "match": "hours.txt"}).is_success
        page = new_page(browser)
        page.goto(server.url)
        page.locator("[name=query]").fill("send the parcel")
        page.locator("button[data-say=search]").click()
        assert page.locator(".question").first.inner_text() == "guide.md:8 Shop guide > Returns"


def test_a_catalogue_sums_standardised_scores():
    rows = [{"id": f"{a}-{b}", "text": f"{a} {a} and {b}"} for a in THINGS[:5] for b in THINGS[:5] if a != b]
    retriever, query = load(BI), "a bike beside the sofa"
    index = api.index(table("faq", rows), retriever=retriever, output="faq")
    words = bm25s.BM25()
    words.index([row["text"].split() for row in rows], show_progress=False)
    meaning = retriever.embed([row["text"] for row in rows]) @ retriever.embed([query])[0]
    totals = 0.7 * standardised(meaning) + 0.3 * standardised(words.get_scores(query.split()))
    assert keys(index, query, 5) == [rows[at]["id"] for at in np.argsort(-totals)[:5]]
