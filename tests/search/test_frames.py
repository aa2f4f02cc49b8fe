from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from pairwright import InputError, StoppedEarly, api
from tests.search.faq import ROWS, table
from tests.support import read_jsonl

TEXTS = ["I lost my card", "i lost my  card", None, "where is my parcel", "地址错了"]
LABELS = ["e", "d", "c", "a", "a"]


def call(name, source, faq, tiny_bert, **options):
    if name == "link":
        return api.link(source, faq, matcher="tfidf", **options)
    if name == "search":
        return api.search(api.index(faq, retriever="bm25", output="faq"), source, top=2, **options)
    retriever = f"bi:{tiny_bert}" if name == "cluster" else "bm25"
    return getattr(api, name)(source, retriever=retriever, **options)


@pytest.mark.parametrize("given", ["file", "frame"])
@pytest.mark.parametrize("name", ["link", "dedup", "cluster", "search", "mine"])
def test_without_output_the_files_rows_come_back_as_a_frame(name, given, tiny_bert):
    rows = [{"id": f"q{number}", "text": text} for number, text in enumerate(TEXTS)]
    sources = table("asked", rows), table("catalogue", ROWS)
    assert isinstance(call(name, *sources, tiny_bert, output="out.jsonl"), int)
    if given == "frame":
        sources = pd.DataFrame(rows, index=LABELS), pd.DataFrame(ROWS)
    files = set(Path().iterdir())
    frame, written = call(name, *sources, tiny_bert), read_jsonl(Path("out.jsonl"))
    assert frame.astype(object).where(frame.notna(), None).to_dict("records") == written
    assert list(frame.columns) == list(written[0]) and set(Path().iterdir()) == files
    keeps_index = given == "frame" and name not in ("link", "mine")
    assert list(frame.index) == (LABELS if keeps_index else list(range(len(written))))


def test_dev_queries_may_be_a_frame():
    dev = pd.DataFrame({"text": ["stolen card", "sunny weather"], "intent": ["lost_card", None]})
    index = api.index(pd.DataFrame(ROWS), retriever="bm25", dev=dev, output="faq")
    assert [found.match for found in index.search(dev["text"])] == ["lost_card", None]


def test_after_a_stop_the_same_call_gives_the_rows_and_buys_nothing_twice(provider):
    texts = table("texts", [{"text": text} for text in ("red sofa", "a red sofa", "my kettle", "odd kettle")])
    options = {"matcher": "qwen:qwen-plus", "retriever": "bm25"}
    with pytest.raises(StoppedEarly):
        api.dedup(texts, budget=0, **options)
    frame, bought = api.dedup(texts, **options), len(provider.requests)
    assert list(frame["cluster"]) == [1, 1, 2, 2]
    assert api.dedup(texts, budget=0, **options).equals(frame) and len(provider.requests) == bought


@pytest.mark.parametrize(
    "make",
    [list, iter, pd.Series, pa.array, lambda texts: pd.Series(texts, index=LABELS, dtype="string")]
    + [lambda texts, gap=gap: [text or gap for text in texts] for gap in (np.nan, pd.NA)],
)
def test_an_index_searches_any_iterable_and_a_missing_text_is_empty(make):
    index = api.index(table("faq", ROWS), retriever="bm25", output="faq")
    found = index.search(make(TEXTS))
    assert found == index.search([text or "" for text in TEXTS]) and found[2].error == "the text is empty"


@pytest.mark.parametrize("queries", ["one text", pd.DataFrame({"text": TEXTS}), pa.table({"text": TEXTS})])
def test_an_index_refuses_one_text_or_a_whole_table(queries):
    with pytest.raises(InputError, match="is a list of texts"):
        api.index(table("faq", ROWS), retriever="bm25", output="faq").search(queries)
