import json
from pathlib import Path

import numpy as np
import pytest

from pairwright import InputError, api, load
from pairwright.candidates import vectors
from pairwright.candidates.ranking import reciprocal_rank_fusion
from pairwright.storage.migrations import VERSIONS
from tests.search.faq import ROWS, table, texts_file
from tests.support import BI, column, read_jsonl

QUERIES = {
    "a thief has my wallet": "lost_card",
    "my package never showed up": "delivery",
    "地址写错": "修改地址",
}
THINGS = [{"id": thing, "text": f"order a {thing}"} for thing in ("sofa", "kettle", "camera", "ladder")]


def matches(index, *queries):
    return [found.match for found in index.search(queries)]


def test_an_faq_answers_by_meaning_and_keeps_the_rows_and_columns_of_the_queries(cli):
    assert cli("index", table("faq", ROWS), "--retriever", BI, "-o", "faq").code == 0
    rows = [{"query": text, "score": "old"} for text in [*QUERIES, ""]]
    assert cli("search", "faq", table("asked", rows), "--top", 2, "-o", "out.jsonl").code == 0
    *answered, blank = read_jsonl(Path("out.jsonl"))
    assert [row["match"] for row in answered] == list(QUERIES.values())
    assert (answered[0]["entry_answer"], answered[0]["input_score"]) == ("About lost_card", "old")
    assert all(row["score"] >= row["score_2"] and row["match"] != row["match_2"] for row in answered)
    assert (blank["match"], blank["error"]) == (None, "the text is empty")


@pytest.mark.parametrize(
    ("columns", "answer"), [(["id", "text"], "refund-1"), (["text"], "give me my money back")]
)
def test_without_intents_the_match_is_the_id_or_else_the_text(columns, answer):
    catalogue = table("faq", [{name: row[name] for name in columns} for row in ROWS])
    index = api.index(catalogue, retriever="bm25", output="faq")
    assert matches(index, "money back", "zzz") == [answer, None]


def test_an_intent_is_found_by_its_name_unless_learning_is_off():
    rows = [*ROWS, {"id": "x", "intent": "exchangeRate", "text": "how many euros for a dollar"}]
    for learn, found in ((True, "exchangeRate"), (False, None)):
        index = api.index(table("faq", rows), retriever="bm25", learn=learn, output="faq")
        assert matches(index, "exchange rate") == [found]


def test_an_update_embeds_only_new_texts_and_a_new_intent_is_found_at_once(monkeypatch):
    retriever = load(BI)
    api.index(table("faq", ROWS), retriever=retriever, output="faq")
    embed, seen = type(retriever).embed_documents, []
    monkeypatch.setattr(
        type(retriever), "embed_documents", lambda self, texts: seen.extend(texts) or embed(self, texts)
    )
    edited = [row for row in ROWS if row["intent"] != "refund"]
    edited[0] = edited[0] | {"text": "my card is gone", "answer": "Call us"}
    edited.append({"id": "new", "intent": "pin", "text": "I forgot my secret code"})
    api.index(table("faq", edited), update=True, output="faq")
    assert sorted(seen) == ["I forgot my secret code", "my card is gone", "pin"]
    new, changed, removed = api.load_index("faq").search(
        ["can't recall my code", "card gone", "refund"], top=9
    )
    assert (new.match, changed.hits[0].entry["answer"]) == ("pin", "Call us")
    assert {hit.key for hit in removed.hits} == {"pin", "lost_card", "delivery", "修改地址"}


def test_a_first_place_in_one_ranking_beats_two_low_places():
    rankings = {"dense": [1, 2, 3, 4, 9], "bm25": [5, 6, 7, 8, 9]}
    assert reciprocal_rank_fusion(rankings, {"dense": 0.5, "bm25": 0.5})[:2] == [1, 5]
    assert reciprocal_rank_fusion(rankings, {"bm25": 1.0})[:5] == [5, 6, 7, 8, 9]


def test_an_llm_reranks_and_a_spent_budget_leaves_every_row_marked(provider, cli):
    api.index(table("faq", THINGS), retriever="bm25", reranker="qwen:qwen-plus", output="faq")
    asked = texts_file("asked", ["order a kettle kettle or sofa", "order a boat"])
    assert cli("search", "faq", asked, "--budget", 0, "-o", "out.jsonl").code == 3
    assert all(column(Path("out.jsonl"), "error")) and not provider.requests
    assert cli("search", "faq", asked, "-o", "out.jsonl").code == 0
    assert column(Path("out.jsonl"), "match") == ["sofa", None]


def test_a_large_catalogue_is_searched_through_a_saved_graph(tiny_bert, monkeypatch):
    monkeypatch.setattr(vectors, "MOST_WITHOUT_A_GRAPH", 2)
    built = api.index(table("faq", ROWS), retriever=f"bi:{tiny_bert}", output="知识库")
    # Earlier releases let usearch write the file itself.
    built._ranker.retrieval.dense.graph.save("by_path.usearch")
    assert Path("知识库/graph.usearch").read_bytes() == Path("by_path.usearch").read_bytes()
    assert api.load_index("知识库").search(["my parcel"], top=3) == built.search(["my parcel"], top=3)
    points = np.random.default_rng(0).normal(size=(500, 32)).astype(np.float32)
    points /= np.linalg.norm(points, axis=1, keepdims=True)
    assert [near[0] for near in vectors.VectorIndex(points).nearest(points, 3)] == list(range(500))


@pytest.mark.parametrize(
    ("rows", "words", "complaint"),
    [
        ([ROWS[0], ROWS[1] | {"text": " "}], [], "faq.jsonl, row 2: the text is empty"),
        ([ROWS[0], ROWS[1] | {"id": "", "intent": ""}], [], "row 2: 'intent' is empty"),
        ([{"one": "a", "two": "b"}], [], "Name it with --text-a"),
        (ROWS, ["--label", "topic"], "no column 'topic'"),
        (ROWS, ["--retriever", "levenshtein"], "cannot retrieve"),
        (ROWS, ["--dev", "dev.jsonl"], "dev.jsonl, row 1: the catalogue has no 'refunds'. Did you mean"),
        (ROWS, ["--update"], "--update keeps"),
    ],
)
def test_bad_input_is_named_and_the_old_index_stays(rows, words, complaint, cli):
    api.index(table("old", THINGS), retriever="bm25", output="faq")
    table("dev", [{"text": "pay me", "intent": "refunds"}])
    retriever = [] if "--retriever" in words else ["--retriever", "bm25"]
    result = cli("index", table("faq", rows), *retriever, "-o", "faq", *words)
    assert result.code == 2 and complaint in result.err
    assert matches(api.load_index("faq"), "sofa") == ["sofa"]


def test_a_damaged_or_newer_index_is_named():
    api.index(table("faq", ROWS), retriever="bm25", output="faq")
    Path("faq/intent_weights.npy").write_bytes(b"")
    with pytest.raises(InputError, match="faq is damaged"):
        api.load_index("faq")
    Path("faq/index.json").write_text(json.dumps({"format_version": VERSIONS["index.json"] + 1}))
    with pytest.raises(InputError, match="Upgrade pairwright"):
        api.load_index("faq")
