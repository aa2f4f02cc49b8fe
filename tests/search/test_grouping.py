import random
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pairwright import api, load
from pairwright.candidates import topics
from pairwright.candidates.terms import TfidfVectors, nearest_by_terms
from pairwright.core.scores import plain_scores
from tests.search.faq import INTENTS, texts_file
from tests.support import BI, column, read_jsonl, start

OUT = Path("out.jsonl")


def clusters_given(links, count, candidates=20):
    """The representative of each of `count` texts, under a matcher that accepts just `links`."""
    matcher = load("levenshtein", threshold=0.5)
    # Digits would keep the texts apart, whatever the matcher says.
    names = [f"text {first}{second}ber" for first in "bcdfghjklmp" for second in "aeiouyrwlhn"][:count]

    def score(pair):
        return links.get((names.index(pair.text_a), names.index(pair.text_b)), 0)

    matcher.score_batch = lambda pairs: plain_scores(list(map(score, pairs)))
    texts = texts_file("texts", names)
    api.dedup(texts, matcher=matcher, candidates=candidates, output=OUT)
    return [names.index(text) for text in column(OUT, "representative")]


def test_exact_and_near_repeats_share_a_cluster_and_no_row_is_lost(cli):
    near = "how do I reset the password of my account"
    texts = [
        "花呗怎么还款",
        near,
        "",
        "learn C++ fast",
        near.upper(),
        f"{near}s",
        "花呗怎么还款？",
        "",
        "lost card",
    ]
    result = cli("dedup", texts_file("texts", texts), "-o", OUT)
    assert result.code == 0 and "Exact repeats: 1. Near ones: 2." in result.err
    assert column(OUT, "text") == texts
    assert column(OUT, "cluster") == [2, 1, 3, 4, 1, 1, 2, 5, 6]
    assert column(OUT, "is_representative") == [1, 1, 1, 1, 0, 0, 0, 1, 1]


@pytest.mark.parametrize("size", [2, 3, 5])
@pytest.mark.parametrize("bridge", [0.6, 0.9])
def test_one_link_does_not_chain_two_clusters(size, bridge):
    links = {pair: 0.95 for first in (0, size) for pair in combinations(range(first, first + size), 2)}
    found = clusters_given(links | {(size - 1, size): bridge}, 2 * size)
    assert len(set(found[:size])) == len(set(found[size:])) == 1 and found[0] != found[-1]


@given(st.sets(st.sampled_from(list(combinations(range(7), 2)))))
def test_every_text_matches_its_representative(pairs):
    found = clusters_given(dict.fromkeys(pairs, 1.0), 7)
    for text, centre in enumerate(found):
        assert found[centre] == centre and (text == centre or (min(text, centre), max(text, centre)) in pairs)


def test_a_cluster_much_larger_than_the_candidates_stays_whole():
    assert len(set(clusters_given(dict.fromkeys(combinations(range(120), 2), 1.0), 120, candidates=3))) == 1


def test_a_spent_budget_leaves_exact_repeats_found_and_the_rest_marked(provider, cli):
    texts = texts_file("texts", ["red sofa", "Red  sofa", "a red sofa"])
    words = ("dedup", texts, "--matcher", "qwen:qwen-plus", "--retriever", "bm25", "-o", OUT)
    assert cli(*words, "--budget", 0).code == 3
    assert column(OUT, "cluster") == [1, 1, 2] and all(column(OUT, "error"))
    assert cli(*words).code == 0
    assert column(OUT, "cluster") == [1, 1, 1] and len(provider.requests) == 1


@pytest.mark.parametrize("words", [("dedup", "--matcher"), ("cluster", "--retriever")])
def test_an_exported_model_loads_in_a_fresh_process(words):
    exported = Path(__file__).parents[1] / "stored/version_1/onnx-bi"
    with start(*words, exported, texts_file("texts", ["a red sofa", "my sofa"]), "-o", OUT) as process:
        assert (process.communicate()[1].count("Wrote 2 rows"), process.returncode) == (1, 0)


def test_pruned_search_by_terms_finds_a_near_copy_among_many_texts_that_share_its_words():
    generator = random.Random(0)
    words = ["".join(generator.choices("abcdefghij", k=5)) for _ in range(150)]
    texts = [" ".join(generator.sample(words, 7)) for _ in range(2000)]
    terms = TfidfVectors(texts)
    found = nearest_by_terms(terms.transform([text[6:] for text in texts[:200]]), terms.matrix, 1)
    assert np.sum(found[:, 0] == found[:, 1]) > 0.97 * 200


def test_topics_are_found_without_their_number_and_are_named(cli):
    groups = {intent: INTENTS[intent] for intent in ("lost_card", "refund", "delivery")}
    texts = [
        f"{text}{ending}"
        for some in groups.values()
        for text in some
        for ending in ("", ", please", " today")
    ]
    assert cli("cluster", texts_file("texts", [*texts, ""]), "--retriever", BI, "-o", OUT).code == 0
    *rows, blank = read_jsonl(OUT)
    for first, word in ((0, "card"), (12, "refund"), (24, "parcel")):
        ours = {row["cluster"] for row in rows[first : first + 12]}
        assert ours.isdisjoint(row["cluster"] for row in rows[:first])
        assert word in rows[first]["keywords"] and rows[first]["representative"] in texts[first : first + 12]
    assert (blank["cluster"], blank["error"]) == (None, "the text is empty")


@pytest.mark.parametrize(("count", "each"), [(1, 1), (1, 2), (3, 40), (9, 40)])
def test_well_separated_topics_are_recovered_also_beyond_the_graph(count, each, monkeypatch):
    monkeypatch.setattr(topics, "_MOST_IN_THE_GRAPH", 200)
    points = np.repeat(np.eye(32)[:count], each, axis=0) + np.random.default_rng(0).normal(
        0, 0.05, (count * each, 32)
    )
    found = topics.find_topics(["text"] * len(points), points.astype(np.float32))
    assert sorted(topic.members for topic in found) == np.arange(count * each).reshape(count, each).tolist()
