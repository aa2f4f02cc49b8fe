"""Doubtful matches, and `gaps`."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

from pairwright import api, load
from pairwright.serve.query_log import QueryLog
from tests.loopback import model
from tests.search.faq import ROWS, table, texts_file
from tests.support import BI, column, read_jsonl

STORED = Path(__file__).parents[1] / "stored"
WEATHER = [f"{start} sunny weather forecast" for start in ("good", "local", "bright", "quick", "full", "big")]
MUSIC = [f"{start} jazz guitar music" for start in ("loud", "soft", "old", "slow")]
COVERED = ["my card got stolen", "I want my money back", "track the parcel"]
LOG = [*MUSIC, *COVERED, *WEATHER, WEATHER[0], ""]
VAGUE = "want jazz guitars, banjos, harps, kazoos, ukuleles"
OUT = Path("gaps.jsonl")


@pytest.fixture(scope="module")
def retriever():
    return load(BI)


@pytest.fixture
def gaps(cli):
    api.index(table("faq", ROWS), retriever="bm25", output="faq")
    return lambda *words: cli("gaps", "faq", texts_file("log", LOG), "-o", OUT, *words)


def by_group(*names):
    return list(dict.fromkeys(tuple(row[name] for name in names) for row in read_jsonl(OUT)))


def drafting(body):
    if "standard question" in body["messages"][0]["content"]:
        is_weather = "weather" in body["messages"][-1]["content"]
        return model.completion(
            body, 'Question: "Will it be sunny?"\nAnswer: Yes' if is_weather else "Music\nAnswer: No"
        )


@pytest.mark.parametrize("dense", [True, False], ids=["embeddings", "bm25"])
@pytest.mark.parametrize("columns", [("text", "intent"), ("text", "id")], ids=["intents", "ids"])
def test_nonsense_is_doubtful_or_unmatched_and_a_paraphrase_is_not(retriever, dense, columns):
    rows = [{name: row[name] for name in columns} for row in (ROWS if "intent" in columns else ROWS[1::4])]
    index = api.index(rows, retriever=retriever if dense else "bm25", output="faq")
    strange = index.search(["asdfgh", "明天天气", "sunny weather forecast"])
    assert all(found.doubtful or found.match is None for found in strange)
    assert all(found.match and not found.doubtful for found in index.search(COVERED))
    assert index.threshold is None and strange[0].match is None
    assert api.load_index("faq").search(["asdfgh"]) == index.search(["asdfgh"])


def test_search_marks_a_doubtful_match_and_keeps_it(cli):
    api.index(table("faq", ROWS), retriever="bm25", output="faq")
    result = cli("search", "faq", texts_file("asked", [VAGUE, COVERED[0], ""]), "-o", "out.jsonl")
    assert column(Path("out.jsonl"), "doubtful") == [True, False, False]
    assert "2 with a match. Doubtful among them: 1." in result.err


def test_a_released_index_gives_the_same_columns_and_gaps_leaves_it_unchanged():
    shutil.copytree(STORED / "version_1" / "index", "old")
    index = api.load_index("old")
    assert "doubtful" not in api.search(index, ["asdfgh"]).columns
    assert "asdfgh" in list(api.gaps(index, ["asdfgh"])["text"])
    assert index._ranker.settings == api.load_index("old")._ranker.settings


def test_uncovered_messages_are_grouped_and_the_largest_group_is_first(retriever):
    log = pd.DataFrame({"message": LOG, "day": range(len(LOG))})
    index = api.index(ROWS, retriever=retriever, output="faq")
    frame = api.gaps(index, log, columns=api.Columns(text_a="message"))
    groups = [sorted(rows["message"]) for _, rows in frame.groupby("cluster")]
    assert groups == [sorted([*WEATHER, WEATHER[0]]), sorted(MUSIC)]
    assert list(frame["cluster_size"]) == [7] * 7 + [4] * 4
    assert [LOG[day] for day in frame["day"]] == list(frame["message"])
    first = frame.iloc[0]
    assert "weather" in first["keywords"] and set(first["examples"].split(" | ")) < set(WEATHER)
    assert first["nearest_text"] == next(row["text"] for row in ROWS if row["intent"] == first["nearest"])


@pytest.mark.parametrize(("texts", "groups"), [(COVERED, 0), (["asdfgh"], 1), (["？？", "zzz", "zzz"], None)])
def test_a_log_with_few_gaps_or_none(texts, groups):
    index = api.index(ROWS, retriever="bm25", output="faq")
    count = api.gaps(index, texts, output=OUT)
    assert groups in (count, None) and sorted(column(OUT, "text")) == sorted(
        t for t in texts if t not in COVERED
    )


def test_feedback_in_a_served_log_overrules_the_index():
    rows = [
        (WEATHER[0], "refund", False), (WEATHER[0], "delivery", True),
        (COVERED[0], "lost_card", False), (COVERED[0], None, True),
        (MUSIC[0], "refund", False), (MUSIC[0], "refund", False), (COVERED[1], None, True),
    ]  # fmt: skip
    log = table("log", [{"format_version": 1, "text": t, "match": m, "labelled": f} for t, m, f in rows])
    frame = api.gaps(api.index(ROWS, retriever="bm25", output="faq"), log)
    assert sorted(frame["text"]) == sorted([COVERED[0], COVERED[1], MUSIC[0], MUSIC[0]])


def test_an_answer_that_is_only_called_wrong_is_a_gap_and_no_further_message():
    log, index = QueryLog(Path("log.jsonl"), None), api.index(ROWS, retriever="bm25", output="faq")
    for text, found in zip(COVERED, index.search(COVERED), strict=True):
        log.add_query(text, found)
    log.add_feedback(COVERED[0], "lost_card", wrong=True)
    log.add_feedback(COVERED[1], "delivery", wrong=True)  # The index has stopped giving that answer.
    assert list(api.gaps(index, log.path)["text"]) == [COVERED[0]]


def test_a_teacher_checks_each_group_and_drafts_its_question(gaps, provider):
    provider.behave = drafting
    estimate = gaps("--teacher", "qwen:qwen-plus", "--dry-run")
    assert estimate.code == 0 and not provider.requests and not OUT.exists()
    result = gaps("--teacher", "qwen:qwen-plus")
    assert by_group("verdict", "draft") == [("gap", "Will it be sunny?"), ("mixed", None)]
    assert f"calls          {len(provider.requests)} " in estimate.out and "Will it be sunny?" in result.err
    bought = len(provider.requests)
    assert gaps("--teacher", "qwen:qwen-plus", "--budget", 0).code == 0 and len(provider.requests) == bought


def test_a_group_that_an_entry_answers_gets_no_draft(gaps, provider, monkeypatch):
    refunds = [row["text"] for row in ROWS if row["intent"] in ("refund", "delivery")]
    monkeypatch.setattr(model, "is_match", lambda message, entry: message in MUSIC and entry in refunds)
    provider.behave = drafting
    assert gaps("--teacher", "qwen:qwen-plus,prompt=intent,pack=2").code == 0
    weather, music = by_group("verdict", "covered_by", "draft")
    assert weather == ("gap", None, "Will it be sunny?")
    assert music in (("covered", "refund", None), ("covered", "delivery", None))


def test_a_budget_finishes_the_largest_group_first_and_the_rerun_resumes(gaps, provider):
    provider.behave = drafting
    teacher = "qwen:qwen-plus,price_in=1000,price_out=1000"
    assert gaps("--teacher", teacher, "--budget", 2.2).code == 3
    assert by_group("draft") == [("Will it be sunny?",), (None,)]
    assert provider.bill(1000, 1000) <= 2.2 and "not reached" in column(OUT, "teacher_error")[-1]
    assert gaps("--teacher", teacher).code == 0 and by_group("verdict") == [("gap",), ("mixed",)]
    assert len({str(body["messages"]) for body in provider.requests}) == len(provider.requests)


def test_a_failed_call_is_no_verdict(gaps, provider):
    provider.behave = lambda body: model.completion(body, "It depends.")
    result = gaps("--teacher", "qwen:qwen-plus")
    assert result.code == 2 and "answered no group" in result.err and by_group("verdict") == [(None,)]


def test_a_teacher_that_is_no_llm_checks_and_drafts_nothing(gaps):
    assert gaps("--teacher", "tfidf").code == 0 and by_group("verdict", "draft") == [("gap", None)]


def test_chinese_messages_get_a_chinese_request_for_a_draft(provider):
    def behave(body):
        if "标准问" in body["messages"][0]["content"]:
            return model.completion(body, "标准问：明天天气怎么样？\n答案：是")

    provider.behave = behave
    frame = api.gaps(api.index(ROWS, retriever="bm25", output="faq"), ["明天天气"], teacher="qwen:qwen-plus")
    assert list(frame["draft"]) == ["明天天气怎么样？"]
