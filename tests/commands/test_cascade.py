import json
import random
import re
from dataclasses import replace

import numpy as np
import pytest

from benchmarks.cascade_promise import WORLDS, simulate
from pairwright import InputError, api, load
from pairwright.ensembles.certificate import Evidence
from tests.loopback.server import Provider, Refusal
from tests.support import column, labels_of, make_pairs, read_jsonl, write_jsonl, write_pairs

TEACHER = "qwen:qwen-plus,patience=0.3"
STUDENT = "column:guess,threshold=0.5"


def write_guessed(path, pairs, *, labelled=True):
    """The student's guess is right when it is far from one half, and a coin's toss in every fourth row."""
    rows = []
    for number, pair in enumerate(pairs):
        chance = random.Random(number)
        guess = chance.uniform(0.45, 0.55) if number % 4 == 0 else abs(pair.label - chance.uniform(0, 0.2))
        rows.append({"text_a": pair.text_a, "text_b": pair.text_b, "guess": guess})
        rows[-1] |= {"label": pair.label} if labelled else {}
    return write_jsonl(path, rows)


@pytest.fixture
def dev(provider, tmp_path):
    return write_guessed(tmp_path / "dev.jsonl", make_pairs(300))


@pytest.fixture
def new(dev, tmp_path):
    api.cascade(STUDENT, TEACHER, dev, target=0.98, output="cascade")
    return write_guessed(tmp_path / "new.jsonl", make_pairs(100, start=1000))


def test_only_doubtful_pairs_are_paid_for_and_each_row_says_who_answered(provider, new, cli, tmp_path):
    before, planned = provider.billed, api.estimate("cascade", new).calls
    result = cli("label", "cascade", new, "-o", "out.jsonl")
    rows = read_jsonl(tmp_path / "out.jsonl")
    asked = [row for row in rows if row["answered_by"] == "teacher"]
    assert result.code == 0 and f"and the teacher {len(asked)}." in result.err
    assert 15 < len(asked) == provider.billed - before == planned <= 25
    assert all(abs(row["guess"] - 0.5) < 0.05 for row in asked)
    assert sum(row["predicted"] == row["label"] for row in rows) >= 97


@pytest.mark.parametrize(("labelled", "measure"), [(True, "accuracy"), (False, "agreement with the teacher")])
def test_it_says_what_it_certifies(labelled, measure, provider, cli, tmp_path):
    dev = write_guessed(tmp_path / "dev.jsonl", make_pairs(200), labelled=labelled)
    result = cli("cascade", STUDENT, TEACHER, dev, "--target", 0.95, "--confidence", 0.9, "-o", "cascade")
    assert result.code == 0 and f"With 90% confidence, {measure} is at least 0.95" in result.err


def test_a_small_dev_gets_the_target_that_it_can_certify(provider, cli, tmp_path):
    dev = write_guessed(tmp_path / "dev.jsonl", make_pairs(40) * 10)
    result = cli("cascade", STUDENT, TEACHER, dev, "--target", 0.98, "-o", "cascade")
    assert (result.code, "too small" in result.err, (tmp_path / "cascade").exists()) == (2, True, False)
    needed = int(re.search(r"about (\d+) pairs", result.err)[1])
    assert 0.98**needed < 0.05 < 0.98 ** (0.8 * needed)
    offered = re.search(r"these 40 pairs certify --target ([\d.]+),", result.err)[1]
    assert cli("cascade", STUDENT, TEACHER, dev, "--target", offered, "-o", "cascade").code == 0
    assert provider.billed == 40


def test_a_target_beyond_both_is_out_of_reach(provider, tmp_path):
    pairs = [replace(p, label=1 - p.label) if n % 8 == 0 else p for n, p in enumerate(make_pairs(400))]
    with pytest.raises(InputError, match=r"out of reach.*certify --target 0\.[89]"):
        api.cascade(STUDENT, TEACHER, write_guessed(tmp_path / "dev.jsonl", pairs), target=0.98, output="out")


def test_a_student_without_a_threshold_gets_one_from_pairs_that_do_not_certify(provider, tmp_path):
    dev = write_pairs(tmp_path / "dev.jsonl", make_pairs(200))
    cascade = api.cascade("tfidf", TEACHER, dev, target=0.9, output="out")
    assert json.loads((tmp_path / "out" / "cascade.json").read_bytes())["pairs"] == 150
    assert load("out/student").calibrated
    assert cascade.score(make_pairs(20, start=500)).predicted == labels_of(make_pairs(20, start=500))


def test_when_the_teacher_is_down_the_student_answers_and_the_row_is_marked(provider, new, cli, tmp_path):
    provider.behave = lambda body: Refusal(503, "ServiceUnavailable")
    result = cli("label", "cascade", new, "-o", "out.jsonl")
    rows = read_jsonl(tmp_path / "out.jsonl")
    assert result.code == 0 and "without the cascade's promise" in result.err
    assert all(row["answered_by"] == "student" and row["predicted"] == (row["guess"] >= 0.5) for row in rows)
    marked = [row for row in rows if row["teacher_error"]]
    assert len(marked) > 15 and all(abs(row["guess"] - 0.5) < 0.05 for row in marked)


def test_a_budget_caps_the_teacher_and_the_student_answers_the_rest(provider, new, cli, tmp_path):
    before = provider.bill(0.8, 2)
    assert cli("label", "cascade", new, "--budget", 0.0005, "-o", "out.jsonl").code == 3
    assert 0 < provider.bill(0.8, 2) - before <= 0.0005
    assert None not in column(tmp_path / "out.jsonl", "predicted")
    assert any(column(tmp_path / "out.jsonl", "teacher_error"))


def test_a_report_bills_the_teachers_share_and_the_students_time(provider, tmp_path):
    dev = write_pairs(tmp_path / "dev.jsonl", make_pairs(200), labelled=False)
    api.cascade(load("levenshtein", threshold=0.16), TEACHER, dev, target=0.95, output="cascade")
    test = write_pairs(tmp_path / "test.jsonl", make_pairs(60, start=500))
    share = load("cascade").score(make_pairs(60, start=500)).extras["answered_by"].count("teacher") / 60
    report = api.compare(test, ["cascade", TEACHER], output="report", hour_price=0)
    ours, theirs = (row["cost"] for row in report["matchers"][:2])
    assert 0 < share < 1 and ours["per_1000_pairs"] == pytest.approx(
        share * theirs["per_1000_pairs"], rel=0.05
    )
    assert ours["paid_for"] == "calls and machine time" and ours["one_off"] > 0
    assert f"its teacher answered {share:.1%}" in report["notes"][0]


def test_a_teachers_address_must_be_the_users_too(dev, cli, tmp_path, monkeypatch):
    with Provider() as other:
        api.cascade(STUDENT, f"openai:m,base_url={other.url}", dev, target=0.98, output="cascade")
        manifest = tmp_path / "cascade" / "matcher.json"
        manifest.write_text(
            json.dumps(json.loads(manifest.read_bytes()) | {"options": {"base_url": other.url}})
        )
        new = write_guessed(tmp_path / "new.jsonl", make_pairs(20, start=1000))
        refused = cli("label", "cascade", new, "-o", "out.csv")
        assert (refused.code, "only the folder names" in refused.err, other.billed) == (2, True, 300)
        assert cli("label", f"cascade,base_url={other.url}", new, "-o", "out.csv").code == 0
        monkeypatch.setenv("OPENAI_BASE_URL", other.url)
        assert cli("label", "cascade", new, "-o", "out.csv").code == 0 and other.billed > 300


@pytest.mark.parametrize(
    ("student", "teacher", "target", "complaint"),
    [
        (STUDENT, TEACHER, 98, "between 0 and 1"),
        (STUDENT, f"{TEACHER},batch=true", 0.9, "batch=true"),
        ("tfidf", f"{TEACHER},prompt=nli", 0.9, "labels are 1 and 0"),
    ],
)
def test_bad_usage_costs_nothing(student, teacher, target, complaint, provider, dev):
    with pytest.raises(InputError, match=complaint):
        api.cascade(student, teacher, dev, target=target, output="out")
    assert provider.billed == 0


def test_a_flawless_dev_certifies_what_the_binomial_allows():
    flawless = Evidence(np.ones(100), np.zeros(100, bool), np.zeros(100, bool))
    assert flawless.narrowest(0.967, 0.95) == 0  # 0.967 ** 100 = 0.035
    assert flawless.narrowest(0.971, 0.95) is None  # 0.971 ** 100 = 0.053


@pytest.mark.parametrize("world", WORLDS)
def test_the_promise_is_missed_no_more_often_than_the_confidence_allows(world):
    figures = simulate(WORLDS[world], trials=200, confidence=0.8)
    assert figures["missed"] <= 0.2 and figures["certified"] > 0.3
