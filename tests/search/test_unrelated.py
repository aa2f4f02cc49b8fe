"""A query that shares neither words nor meaning with the catalogue gets no match."""

from functools import cache
from pathlib import Path

import numpy as np
import pytest

from pairwright import api, load
from tests.search.faq import ROWS, texts_file
from tests.support import BI, column

ENGLISH = [row for row in ROWS if row["text"].isascii()]
CHINESE = [
    {"intent": intent, "text": text}
    for intent, texts in {
        "密码": ["怎样修改密码", "密码忘记了"],
        "退款": ["怎么申请退款", "退款多久到账"],
        "物流": ["快递到哪了", "什么时候发货"],
    }.items()
    for text in texts
]
NONSENSE = ["asdfgh", "qwerty zxcv", "730914", "???", "。。。", "jazz guitars"]
MULTILINGUAL = "bi:sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"

opened = cache(load)


def matches(index, queries):
    return [found.match for found in index.search(queries)]


@pytest.mark.parametrize("learn", [True, False])
@pytest.mark.parametrize(
    ("rows", "retriever", "related"),
    [
        (ENGLISH, "bm25", {"card gone": "lost_card"}),
        (CHINESE, "bm25", {"退款进度": "退款"}),
        (ENGLISH, BI, {"reimbursement": "refund", "shipment delayed": "delivery"}),
        (CHINESE, MULTILINGUAL, {"把钱还我": "退款", "forgot my password": "密码"}),
    ],
    ids=["en-bm25", "zh-bm25", "en-dense", "zh-dense"],
)
def test_nonsense_has_no_match_and_a_paraphrase_has_one(rows, retriever, related, learn):
    index = api.index(rows, retriever=opened(retriever), learn=learn, output="faq")
    unrelated = [*NONSENSE, "魑魅魍魉", "大熊猫吃竹子"]
    assert matches(index, unrelated) == [None] * len(unrelated)
    assert matches(index, related) == list(related.values())


def test_a_catalogue_of_both_languages_refuses_nonsense_in_both():
    index = api.index(ROWS, retriever=opened(BI), output="faq")
    assert matches(index, ["asdfgh", "魑魅魍魉", "明天天气", "地址写错"]) == [None, None, None, "修改地址"]


def test_it_does_not_depend_on_the_models_range_of_cosines(monkeypatch):
    retriever = load(BI)
    vectors = retriever.vectors

    def all_alike(texts):
        found, cut = vectors(texts)
        return np.c_[found, np.full(len(found), 3)].astype(np.float32) / np.float32(10**0.5), cut

    monkeypatch.setattr(retriever, "vectors", all_alike)
    index = api.index(ENGLISH, retriever=retriever, output="faq")
    assert (retriever.embed(NONSENSE) @ retriever.embed(["I want a refund"]).T).min() > 0.85
    assert matches(index, [*NONSENSE, "reimbursement"]) == [None] * len(NONSENSE) + ["refund"]


def test_a_misspelt_or_inflected_word_is_a_shared_word():
    index = api.index(ENGLISH, retriever="bm25", output="faq")
    assert matches(index, ["refnd", "refunded", "whereismyparcel"]) == ["refund", "refund", "delivery"]


def test_shared_stop_words_are_enough_only_where_no_model_can_judge():
    assert matches(api.index(ENGLISH, retriever=opened(BI), output="faq"), ["where is my package"]) == [
        "delivery"
    ]
    assert matches(api.index(ENGLISH, retriever="bm25", output="faq"), ["where is my package"]) == [
        "delivery"
    ]
    assert matches(api.index(ENGLISH, retriever=opened(BI), output="faq"), ["a theorem of Euler"]) == [None]


def test_search_leaves_the_match_and_the_entry_empty_and_keeps_the_score(cli):
    api.index(ENGLISH, retriever="bm25", output="faq")
    assert cli("search", "faq", texts_file("asked", ["asdfgh"]), "--top", 2, "-o", "out.jsonl").code == 0
    for name in ("match", "match_2", "entry_answer", "error"):
        assert column(Path("out.jsonl"), name) == [None]
    assert column(Path("out.jsonl"), "score") != [None]


def test_a_released_index_gives_nonsense_no_match():
    (found,) = api.load_index(Path(__file__).parents[1] / "stored" / "faq_index_1").search(["asdfgh"])
    assert found.match is None and found.hits
