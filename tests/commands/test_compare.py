import errno
import json
from dataclasses import replace
from pathlib import Path
from unittest.mock import Mock

import pytest

from pairwright import StoppedEarly, api
from tests.loopback.model import pairs_in
from tests.support import CROSS, make_pairs, write_jsonl, write_pairs


def recorded(path, count=200, **systems):
    """Each system is a function of a pair's number and label."""
    rows = [
        {"text_a": f"first {n}", "text_b": "second", "label": n % 2, "cheap": 0.001, "dear": 0.01}
        | {name: answer(n, n % 2) for name, answer in systems.items()}
        for n in range(count)
    ]
    return write_jsonl(path, rows)


def wrong_below(count):
    return lambda n, label: label ^ (n < count)


def test_a_clear_winner_is_recommended_whatever_it_costs(tmp_path):
    test = recorded(tmp_path / "t.jsonl", good=wrong_below(4), poor=wrong_below(50))
    report = api.compare(test, ["column:poor,cost=cheap", "column:good,cost=dear"], output="out")
    assert report == json.loads((tmp_path / "out" / "report.json").read_bytes())
    rows = report["matchers"]
    assert [row["name"] for row in rows] == [
        "column:poor,cost=cheap",
        "column:good,cost=dear",
        "majority",
        "bm25",
    ]
    assert [row["metrics"]["accuracy"] for row in rows[:3]] == [0.75, 0.98, 0.5]
    assert [row["cost"]["per_1000_pairs"] for row in rows[:2]] == pytest.approx([1, 10])
    advice = report["recommendation"]
    assert (advice["matcher"], advice["display_name"]) == ("column:good,cost=dear", "column:good")
    assert advice["sentence"] == (
        "Use column:good: its accuracy of 0.980 is clearly the best, at 10,000 USD for a million pairs."
    )


def test_among_matchers_shown_to_be_as_good_the_cheapest_known_price_wins(tmp_path):
    test = recorded(tmp_path / "t.jsonl", 600, a=wrong_below(4), b=wrong_below(6), c=wrong_below(5))
    report = api.compare(test, ["column:a,cost=dear", "column:b,cost=cheap", "column:c"], output="out")
    assert report["recommendation"]["matcher"] == "column:b,cost=cheap"
    assert (
        "within 0.02 of the best, column:a at 0.993, and it saves 9,000 USD"
        in report["recommendation"]["sentence"]
    )
    assert report["matchers"][2]["cost"]["per_1000_pairs"] is None
    assert "| unknown (calls) |" in (tmp_path / "out" / "report.md").read_text(encoding="utf-8")


def test_neither_skipping_pairs_nor_equalling_the_majority_earns_a_recommendation(tmp_path):
    test = recorded(
        tmp_path / "t.jsonl", picky=lambda n, label: label if n < 50 else None, coin=wrong_below(98)
    )
    report = api.compare(test, ["column:picky", "column:coin"], output="out")
    assert (report["matchers"][0]["coverage"], report["matchers"][0]["standing"]) == (0.25, "behind")
    assert report["recommendation"]["matcher"] is None


def test_the_threshold_comes_from_dev_and_never_from_test(tmp_path):
    test = recorded(tmp_path / "t.jsonl", theirs=lambda n, label: 0.1 + 0.1 * label)
    rows = [
        {"text_a": "dev", "text_b": str(n), "label": n % 2, "theirs": 0.7 + 0.2 * (n % 2)} for n in range(20)
    ]
    report = api.compare(test, ["column:theirs"], dev=write_jsonl(tmp_path / "d.jsonl", rows), output="out")
    row = report["matchers"][0]
    assert (row["threshold"], row["metrics"]["accuracy"], row["metrics"]["auc"]) == (
        pytest.approx(0.8),
        0.5,
        1,
    )


def test_a_column_that_dev_lacks_keeps_its_default_threshold(tmp_path):
    test = recorded(tmp_path / "t.jsonl", theirs=lambda n, label: 0.1 + 0.8 * label)
    report = api.compare(
        test, ["column:theirs"], dev=write_pairs(tmp_path / "d.jsonl", make_pairs(9)), output="out"
    )
    assert report["matchers"][0]["metrics"]["accuracy"] == 1
    assert "column:theirs uses the default threshold" in report["notes"][0]


def test_test_pairs_are_kept_out_of_the_examples_and_the_count_is_reported(provider, tmp_path):
    test = make_pairs(6)
    leaked = [replace(pair, text_a=pair.text_b.upper(), text_b=pair.text_a) for pair in test]
    examples = write_pairs(tmp_path / "e.jsonl", leaked + make_pairs(2, start=50))
    report = api.compare(
        write_pairs(tmp_path / "t.jsonl", test), [f"openai:m,examples={examples},shots=2"], output="o"
    )
    assert "6 also among the dev or test pairs" in report["notes"][0]
    assert not any("MY " in str(body) for body in provider.requests)


def test_a_spent_budget_still_gives_a_report_on_what_was_answered(provider, cli, tmp_path):
    test = write_pairs(tmp_path / "t.jsonl", make_pairs(100))
    assert cli("compare", test, "qwen:qwen-plus", "tfidf", "--budget", 0.003, "-o", "out").code == 3
    report = json.loads((tmp_path / "out" / "report.json").read_bytes())
    assert [row["coverage"] for row in report["matchers"]] == [provider.billed / 100, 1, 1, 1]
    assert report["currency"] == "CNY"


def test_train_fits_the_specs_without_the_test_pairs_and_buys_nothing_for_them(provider, tmp_path):
    test, train = (
        write_pairs(tmp_path / "t.jsonl", make_pairs(10)),
        write_pairs(tmp_path / "r.jsonl", make_pairs(40)),
    )
    report = api.compare(test, [f"{CROSS},layers=1,epochs=1", "openai:m,shots=2"], train=train, output="out")
    assert "10 rows also among the test pairs" in report["notes"][0]
    assert report["matchers"][0]["cost"]["training"] > 0
    assert [len(body["messages"]) for body in provider.requests] == [6] * 10
    assert {pairs_in(body)[0][0] for body in provider.requests} == {pair.text_a for pair in make_pairs(10)}


def test_named_classes_are_compared_with_the_majority(tmp_path):
    names = ["entailment", "neutral", "contradiction", "neutral"]
    rows = [
        {"premise": f"p{n}", "hypothesis": "h", "label": names[n % 4], "old": names[n % 4 if n else 1]}
        for n in range(40)
    ]
    report = api.compare(write_jsonl(tmp_path / "t.jsonl", rows), ["column:old"], output="out")
    assert {row["name"]: row["metrics"]["accuracy"] for row in report["matchers"]} == {
        "column:old": 0.975,
        "majority": 0.5,
    }


def test_a_report_and_its_predictions_are_replaced_together_or_not_at_all(tmp_path, monkeypatch):
    def files():
        return {path.name: path.read_bytes() for path in (tmp_path / "out").iterdir() if path.name[0] != "."}

    test = recorded(tmp_path / "t.jsonl", 40, old=wrong_below(4), new=wrong_below(2))
    api.compare(test, ["column:old"], output="out")
    before = files()
    with monkeypatch.context() as patch, pytest.raises(StoppedEarly):
        patch.setattr(Path, "write_bytes", Mock(side_effect=OSError(errno.ENOSPC, "full")))
        api.compare(test, ["column:new"], output="out")
    assert files() == before
    api.compare(test, ["column:new"], output="out")
    assert files().keys() == before.keys()
    assert all(b"column:new" in each and b"column:old" not in each for each in files().values())
