import math
import random
from dataclasses import replace

import bm25s
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.feature_extraction.text import TfidfVectorizer

from pairwright import InputError, Pair, load
from pairwright.baselines.cosines import GramCosines
from pairwright.baselines.lexical import fingerprint
from pairwright.core.term_weights import CorpusStatistics, dot
from pairwright.core.text import tokenize
from tests.support import make_pairs

TEXTS = [
    "花呗怎么还款",
    "花呗如何还款呢",
    "借呗的利息怎么算",
    "how do I repay repay my loan",
    "repay the loan",
    "iPhone 15 手机壳",
]
PAIRS = [Pair(a, b) for a in TEXTS for b in TEXTS]


def test_bm25_is_that_of_bm25s_over_the_querys_own_score():
    index = bm25s.BM25(method="lucene")
    index.index([tokenize(text, "word") for text in TEXTS], show_progress=False)
    rows = [index.get_scores(tokenize(text, "word")) for text in TEXTS]
    expected = [score / row[own] for own, row in enumerate(rows) for score in row]
    assert load("bm25").score(PAIRS).scores == pytest.approx(expected, abs=1e-6)


def test_tfidf_is_that_of_scikit_learn():
    vectors = TfidfVectorizer(analyzer=lambda text: tokenize(text, "char"), sublinear_tf=True).fit_transform(
        TEXTS
    )
    assert load("tfidf").score(PAIRS).scores == pytest.approx((vectors @ vectors.T).toarray().ravel())


def test_levenshtein_counts_characters_and_ignores_case_and_width():
    scores = (
        load("levenshtein").score([("kitten", "sitting"), ("怎么还款", "如何还款"), ("ＡＢＣ", "abc")]).scores
    )
    assert scores == pytest.approx([4 / 7, 0.5, 1])


@pytest.mark.parametrize("kind", ["bm25", "tfidf", "levenshtein", "jaccard", "vsm"])
def test_chinese_needs_no_spaces_and_symbols_do_no_harm(kind):
    near, far, symbols = load(kind).score([TEXTS[:2], (TEXTS[0], "今天天气很好"), ("？？", "？？")]).scores
    assert (near >= 0.2, far, symbols) == (True, 0, pytest.approx(1))


def test_levenshtein_on_hospital_names():
    pairs = [
        ("内蒙古锡林郭勒盟多伦县县医院", "多伦县医院"),
        ("绵阳市四零四医院", "四川绵阳404医院"),
        ("邓州市人民医院", "南召县人民医院"),
    ]
    assert load("levenshtein").score(pairs).scores == pytest.approx([5 / 14, 3 / 9, 4 / 7])


def test_jaccard_reads_sets_and_vsm_counts():
    pairs = [("red red sofa", "Red chair, sofa, bed")]
    assert load("jaccard").score(pairs).scores == pytest.approx([2 / 4])
    assert load("vsm").score(pairs).scores == pytest.approx([(2 + 1) / (5 * 4) ** 0.5])


def test_a_simhash_bit_goes_to_the_heavier_term():
    red, sofa = fingerprint({"red": 1}), fingerprint({"sofa": 1})
    assert len(red) == 64 and 16 < (red != sofa).sum() < 48
    assert (fingerprint({"red": 2, "sofa": 1}) == red).all()
    assert (fingerprint({"red": 1, "sofa": 1}) == red & sofa).all()


def test_simhash_agrees_on_bits_as_the_angle_of_tfidf_predicts():
    generator = random.Random(0)
    words = [f"w{number}" for number in range(40)]
    pairs = [tuple(" ".join(generator.sample(words, 21)) for _ in "ab") for _ in range(200)]
    angles = np.arccos(load("tfidf,tokens=word").score(pairs).scores)
    assert load("simhash").score(pairs).scores.mean() == pytest.approx(1 - angles.mean() / np.pi, abs=0.03)


def test_corpus_statistics_are_frozen_after_the_first_input():
    matcher = load("bm25")
    first = matcher.score(PAIRS).scores[1]
    assert matcher.score([PAIRS[1], *make_pairs(50)]).scores[0] == first


def test_majority_gives_the_commonest_class():
    pairs = [
        replace(pair, label=label)
        for pair, label in zip(make_pairs(3), ["neutral", "neutral", "entailment"], strict=True)
    ]
    assert load("majority").fit(pairs).score(pairs).predicted == ["neutral"] * 3
    with pytest.raises(InputError, match="named classes"):
        load("bm25").fit(pairs)


def test_a_column_gives_its_answers_and_their_cost():
    cells = [("yes", 0.01), ("0.2", "0.02"), ("", ""), ("unsure", 0.04)]
    pairs = [Pair("a", "b", fields={"llm": answer, "usd": cost}) for answer, cost in cells]
    scores = load("column:llm,cost=usd").score(pairs)
    assert scores.predicted == [1, 0, None, None]
    assert (scores.usage.cost, scores.usage.currency) == (pytest.approx(0.07), "USD")
    assert load("column:llm").score(pairs).usage.cost is None


@given(
    st.lists(
        st.tuples(*[st.text("ab Ａß_-中文字1é", min_size=1, max_size=9).filter(str.strip)] * 2), min_size=1
    )
)
def test_cosines_in_bulk_are_those_of_each_pair(pairs):
    corpus = CorpusStatistics.of([a for a, _ in pairs], "char")
    for (a, b), found in zip(pairs, GramCosines(corpus).of(*zip(*pairs, strict=True)), strict=True):
        has_letters = all(any(map(str.isalnum, text)) for text in (a, b))
        assert found == pytest.approx(
            dot(corpus.tfidf(a), corpus.tfidf(b)) if has_letters else math.nan, nan_ok=True
        )
