"""Texts that differ only in a symbol, in searching, linking and de-duplicating."""

import random
from pathlib import Path

import pytest

from pairwright import api
from tests.search.faq import table, texts_file
from tests.support import column, read_jsonl

OUT = Path("out.jsonl")
FORMS = [
    "C++",
    "C#",
    "C",
    "1.5 m",
    "15 m",
    "1-5 m",
    "1/5 m",
    "1 5 m",
    "-18",
    "18",
    "+18",
    "18%",
    "$18",
    "€18",
    "A+",
    "A-",
]
TEXTS = [*FORMS, *(f"手册 {form}" for form in FORMS), "c#?", "Paris to Rome", "Rome to Paris"]


def shuffled(texts, seed):
    return random.Random(seed).sample(texts, len(texts))


@pytest.mark.parametrize("reranker", [None, "tfidf", "majority"])
@pytest.mark.parametrize("key", ["id", "intent"])
@pytest.mark.parametrize("retriever", ["bm25", "tiny"])
def test_a_query_finds_its_own_text(retriever, key, reranker):
    retriever = Path(__file__).parents[1] / "stored/version_1/onnx-bi" if retriever == "tiny" else retriever
    rows = [{key: str(TEXTS.index(text)), "text": text} for text in shuffled(TEXTS, 0)]
    index = api.index(table("faq", rows), retriever=retriever, reranker=reranker, output="faq")
    for top in (1, 3):
        assert [found.hits[0].text for found in index.search(TEXTS, top=top)] == TEXTS


def test_the_own_text_is_found_among_more_equals_than_are_retrieved():
    texts = [f"C{'+' * count} guide" for count in range(80)]
    index = api.index(texts_file("faq", texts), retriever="bm25", output="faq")
    assert [found.match for found in index.search([texts[-1], "my guide to C++"])] == [texts[-1], texts[2]]


def test_a_dev_query_that_differs_from_an_entry_in_a_symbol_is_kept(cli):
    faq = table("faq", [{"id": "a", "text": "C# guide"}, {"id": "b", "text": "red sofa"}])
    dev = table("dev", [{"id": "a", "text": text} for text in ("C++ guide", "c# guide?")])
    assert "dev.jsonl: 1 row also" in cli("index", faq, "--retriever", "bm25", "--dev", dev, "-o", "faq").err


@pytest.mark.parametrize("candidates", [1, 10])
@pytest.mark.parametrize("one_to_one", [False, True])
@pytest.mark.parametrize("matcher", ["tfidf", "bm25", "jaccard"])
def test_a_row_is_linked_to_its_own_text(matcher, one_to_one, candidates):
    files = texts_file("left", TEXTS), texts_file("right", shuffled(TEXTS, 1))
    api.link(*files, matcher=matcher, one_to_one=one_to_one, candidates=candidates, output=OUT)
    assert column(OUT, "right_text") == TEXTS


@pytest.mark.parametrize(
    ("candidates", "matcher"), [(1, "tfidf,threshold=0.3"), (10, "tfidf,threshold=0.3"), (10, None)]
)
def test_a_row_is_linked_to_the_variant_with_its_symbols(candidates, matcher):
    right = ["C++ guide", "C# guide", "C guide"]
    left = [f"{text}s" for text in reversed(right)]
    files = texts_file("left", left), texts_file("right", right)
    api.link(*files, matcher=matcher, candidates=candidates, output=OUT)
    assert column(OUT, "right_text") == right[::-1]


@pytest.mark.parametrize("seed", range(3))
def test_dedup_merges_near_repeats_but_never_texts_whose_symbols_differ(seed):
    forms = [form for form in FORMS if form not in ("C", "18")] + ["10²"]
    base = "the quick brown fox jumps over the lazy dog beside the handbook of"
    shapes = [f"{base} {{}} today", f"{base} {{}} today?", f"So {base} {{}} today"]
    rows = shuffled([{"text": shape.format(form), "form": form} for form in forms for shape in shapes], seed)
    api.dedup(table("texts", rows), candidates=40, output=OUT, columns=api.Columns(text_a="text"))
    found = {(row["cluster"], row["form"]) for row in read_jsonl(OUT)}
    assert len(found) == len(forms) == len({cluster for cluster, _ in found})


def test_dedup_ignores_how_a_telephone_number_is_grouped_whichever_similarity_is_named():
    texts = texts_file("texts", ["Acme 555-123-4567", "Acme (555) 123 4567", "C++ guide", "C# guide"])
    assert api.dedup(texts, output=OUT) == 3
    assert api.dedup(texts, matcher="tfidf", output=OUT) == 3
