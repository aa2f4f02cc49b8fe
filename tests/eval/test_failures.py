"""Pairs that a matcher refuses or fails on count as wrong. Those that it was never asked about do not."""

import json
from pathlib import Path

import pytest

from pairwright import StoppedEarly, api
from pairwright.api import Columns
from tests.eval.recorded import compared, rows_of, wrong_on
from tests.loopback.model import pairs_in
from tests.loopback.server import Refusal
from tests.support import make_pairs, write_jsonl, write_pairs


def failing_on(numbers, otherwise=lambda n, label: label):
    return lambda n, label: None if n in numbers else otherwise(n, label)


def refusing(count):
    """The provider's filter refuses so many pairs in 100."""

    def behave(body):
        number = int(pairs_in(body)[0][0].split()[1])
        return Refusal(400, "data_inspection_failed") if number * 37 % 100 < count else None

    return behave


@pytest.mark.parametrize(
    ("language", "in_sentence", "in_card"),
    [
        ("en", "refused or failed on count as wrong", "Gives no answer on 12 of 100 pairs"),
        ("zh", "都按判错计算", "每 100 对中有 12 对没有作答"),
    ],
)
def test_an_llm_that_refuses_some_and_is_still_right_more_often_is_advised(
    provider, tmp_path, language, in_sentence, in_card
):
    provider.behave = refusing(12)
    rows = [
        {
            "text_a": pair.text_a,
            "text_b": pair.text_b,
            "label": pair.label,
            "old": pair.hard_label ^ (n % 10 < 3),
        }
        for n, pair in enumerate(make_pairs(200))
    ]
    report = compared(tmp_path, rows, "column:old", "qwen:qwen-plus", language=language)
    llm, advice = report["matchers"][1], report["recommendation"]
    assert (llm["coverage"], llm["failed"], llm["asked"], sum(llm["unanswered"])) == (0.88, 24, 200, 24)
    assert (llm["metrics"]["accuracy"], llm["metrics_on_answered"]["accuracy"]) == (0.88, 1)
    assert llm["metrics"]["calibration_error"] == llm["metrics_on_answered"]["calibration_error"] == 0
    assert report["matchers"][0]["against_best"]["common_pairs"] == 200
    assert in_sentence in advice["sentence"] and "1.000" in report["warnings"][0]
    assert advice["matcher"] == llm["name"] and report["matchers"][0]["standing"] == "behind"
    for page in ("report.md", "report.html"):
        assert in_card in (tmp_path / "out" / page).read_text(encoding="utf-8")


def test_failing_on_a_few_hard_pairs_does_not_win(tmp_path):
    rows = rows_of(
        400, picky=failing_on(range(36)), steady=wrong_on(range(12)), part=lambda n, _: "a" if n < 72 else "b"
    )
    report = compared(tmp_path, rows, "column:picky", "column:steady", by="part")
    assert (report["recommendation"]["matcher"], report["matchers"][0]["standing"]) == (
        "column:steady",
        "behind",
    )
    assert [each["matchers"][0]["value"] for each in report["slices"]["values"]] == [1, 0.5]


def test_under_f1_a_failed_match_is_missed_and_any_other_failure_is_a_false_match(tmp_path):
    rows = rows_of(100, lambda n: int(n % 4 == 0), picky=failing_on(range(20)))
    report = compared(tmp_path, rows, "column:picky,cost=dear")
    row = report["matchers"][0]
    assert (row["metrics"]["f1"], row["unanswered"]) == (pytest.approx(40 / (40 + 5 + 15)), [15, 5])
    assert "it is right 100 times in 100" in (tmp_path / "out" / "report.md").read_text(encoding="utf-8")


def test_failures_count_with_classes_grades_and_groups(tmp_path):
    named = rows_of(60, lambda n: "abc"[n % 3], picky=failing_on(range(15)))
    assert compared(tmp_path, named, "column:picky")["matchers"][0]["metrics"]["accuracy"] == 0.75

    graded = rows_of(200, lambda n: n % 20 / 20, picky=failing_on(range(20)))
    row = compared(tmp_path, graded, "column:picky", columns=Columns(scale="0:1"))["matchers"][0]
    assert row["metrics"]["spearman"] == pytest.approx(0.9 - 0.1, abs=0.01)

    grouped = rows_of(40, group=lambda n, _: n // 2 + 1, picky=failing_on(range(10)))
    assert compared(tmp_path, grouped, "column:picky")["matchers"][0]["metrics"]["mrr"] == (15 + 5 / 2) / 20


def test_pairs_that_the_budget_did_not_reach_are_not_wrong_and_nothing_is_called_clearly_best(
    provider, tmp_path
):
    rows = [
        {
            "text_a": pair.text_a,
            "text_b": pair.text_b,
            "label": pair.label,
            "old": pair.hard_label ^ (n % 10 < 2),
        }
        for n, pair in enumerate(make_pairs(100))
    ]
    with pytest.raises(StoppedEarly):
        api.compare(
            write_jsonl(tmp_path / "t.jsonl", rows),
            ["qwen:qwen-plus", "column:old"],
            output="out",
            budget=0.003,
        )
    report = json.loads(Path("out/report.json").read_bytes())
    llm, advice = report["matchers"][0], report["recommendation"]
    assert (llm["asked"], llm["failed"], llm["metrics"]["accuracy"]) == (provider.billed, 0, 1)
    assert (llm["standing"], advice["reason"], advice["alternative"]) == (
        "unranked",
        "unfinished",
        llm["name"],
    )
    assert f"asked about only {provider.billed} of the 100 pairs" in advice["sentence"]

    with pytest.raises(StoppedEarly):
        api.compare("t.jsonl", ["qwen:qwen-plus"], output="out", budget=0)
    assert "That leaves out qwen-plus, which has 1.000" in Path("out/report.md").read_text(encoding="utf-8")


def test_tuning_counts_refusals_as_wrong_on_the_held_out_pairs(provider, tmp_path):
    provider.behave = refusing(20)
    dev = write_pairs(tmp_path / "dev.jsonl", make_pairs(90))
    report = api.tune_prompt("qwen:qwen-plus", dev, output="tuned", prompts=["intent"], shots=[0])
    row = report["held_out"]["tuned"]
    assert row["metrics"]["accuracy"] == pytest.approx(row["coverage"]) and row["coverage"] < 1
    assert report["sentence"].endswith("count as wrong.")
