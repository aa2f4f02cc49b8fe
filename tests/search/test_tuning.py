"""Dev changes a setting only where it clearly shows a better one."""

import pytest

from pairwright import api, load
from tests.search.faq import ROWS
from tests.support import BI

ENDINGS = ["today", "again", "sir", "thanks", "quickly", "madam", "friend", "urgently"]
ANSWERED = {"stolen card": "lost_card", "late parcel": "delivery", "refund purchase": "refund"}
THINGS = [{"id": thing, "text": f"order a {thing}"} for thing in ("sofa", "kettle", "camera", "ladder")]
MISLEADING = [
    {"id": "cat", "text": "a small cat"},
    {"id": "sofa", "text": "a comfortable sofa"},
    {"id": "shop", "text": "please tell me about pets and beds"},
]
MISLED = {"tell me about kittens": "cat", "tell me about couches": "sofa"}


@pytest.fixture(scope="module")
def retriever():
    return load(BI)


def varied(answers, count):
    return [
        {"text": f"{text} {end}", "match": key} for end in ENDINGS[:count] for text, key in answers.items()
    ]


def matches(index, *queries):
    return [found.match for found in index.search(queries)]


def test_many_queries_move_the_fusion_away_from_words_that_mislead(retriever):
    tuned = api.index(MISLEADING, retriever=retriever, dev=varied(MISLED, 6), output="faq")
    assert (matches(tuned, *MISLED), tuned.threshold) == (["cat", "sofa"], None)


@pytest.mark.parametrize(
    "dev",
    [
        varied(MISLED, 1)[:1],
        varied(MISLED, 4),
        varied(MISLED, 1) * 20,
        varied(MISLED, 1) + varied({"small cat": "cat", "comfortable sofa": "sofa"}, 8),
        varied({"small cat": "cat", "comfortable sofa": "sofa"}, 8) + varied({"tell me about rain": ""}, 2),
        varied({"small cat": "cat"}, 1) + varied({"tell me about rain": ""}, 8),
    ],
    ids=["one", "few", "repeated", "few-gain", "few-without-answer", "few-with-answer"],
)
def test_too_little_evidence_changes_nothing(retriever, dev):
    plain, tuned = (
        api.index(MISLEADING, retriever=retriever, dev=rows, output="faq") for rows in (None, dev)
    )
    assert tuned._ranker.settings == plain._ranker.settings and tuned._ranker.unanswerable is None
    assert matches(tuned, *MISLED) == ["shop", "shop"]


def test_a_query_with_several_right_entries_counts_once_and_any_is_right(retriever, caplog):
    caplog.set_level("INFO", "pairwright")
    dev = varied(MISLED, 6) + varied(dict.fromkeys(MISLED, "shop"), 6)
    index = api.index(MISLEADING, retriever=retriever, dev=dev, output="faq")
    assert index._ranker.settings.weights == {"dense": 0.7, "bm25": 0.3}
    assert "12 dev queries" in caplog.text and "Accuracy on them: 100.0%" in caplog.text


def test_dev_sets_a_threshold_which_an_update_and_a_small_dev_keep():
    dev = varied(ANSWERED, 4) + varied({"birds come": "", "how do guitars work": ""}, 4)
    threshold = api.index(ROWS, retriever="bm25", dev=dev, output="faq").threshold
    assert threshold is not None
    for rows in (None, dev[:1], dev[:12]):
        index = api.index(ROWS[1:], update=True, dev=rows, output="faq")
        assert matches(index, "refund my purchase", "do jazz guitars work") == ["refund", None]
        assert index.threshold == threshold


def test_a_query_like_those_that_dev_leaves_unanswered_is_no_match_until_an_entry_covers_it():
    dev = varied(ANSWERED | {"money please": "refund"}, 8) + varied({"my card has a yearly fee": ""}, 8)
    api.index(ROWS, retriever="bm25", dev=dev, output="faq")
    fee, lost = api.load_index("faq").search(["my card was charged a yearly fee", "stolen card"])
    assert (fee.match, fee.hits[0].key, lost.match) == (None, "lost_card", "lost_card")
    renamed = [row | {"intent": row["intent"].upper()} for row in ROWS[:-1]]
    assert matches(api.index(renamed, update=True, output="faq"), "yearly fee for my card") == [None]
    added = [{"id": "fee", "intent": "fee", "text": text} for text in ("the yearly fee", "a fee for my card")]
    assert matches(api.index([*ROWS, *added], update=True, output="faq"), "yearly fee for my card") == ["fee"]


@pytest.mark.parametrize(("count", "bought", "stays"), [(2, False, True), (4, True, True), (8, True, False)])
def test_a_reranker_is_turned_off_only_if_many_queries_show_no_gain(provider, count, bought, stays):
    dev = [
        {"text": f"order {end} {row['id']}", "match": row["id"]} for end in ENDINGS[:count] for row in THINGS
    ]
    index = api.index(THINGS, retriever="bm25", reranker="openai:m", dev=dev, output="faq")
    asked = len(provider.requests)
    assert matches(index, "camera") == ["camera"]
    assert (asked > 0, len(provider.requests) > asked) == (bought, stays)
