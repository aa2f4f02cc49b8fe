import json
import random
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pairwright import InputError, Pair, Run, StoppedEarly, api, load
from pairwright.active.samplers import UncertaintySampler
from pairwright.distill import selection
from tests.loopback.server import Refusal
from tests.support import column, make_pairs, write_pairs

TEACHER = "qwen:qwen-plus"


@pytest.fixture
def job(provider, tiny_bert, tmp_path):
    write_pairs(tmp_path / "pool.jsonl", make_pairs(600, start=100), labelled=False)
    write_pairs(tmp_path / "dev.jsonl", make_pairs(40, start=40))
    write_pairs(tmp_path / "test.jsonl", make_pairs(40))
    student = f"cross:{tiny_bert},epochs=1,lr=1e-3,batch_size=64,precision=fp32"
    settings = {
        "teacher": TEACHER,
        "student": student,
        "dev": "dev.jsonl",
        "test": "test.jsonl",
        "output": "out",
    }
    return lambda **changes: api.distill("pool.jsonl", **settings | {"select": "active"} | changes)


@pytest.fixture
def always_improving(monkeypatch):
    monkeypatch.setattr(selection, "_PATIENCE", 99)


def labels_by_round(report):
    return [each["labels"] for each in report["learning_curve"]["rounds"]]


def test_rounds_are_the_default_and_the_report_draws_what_they_cost(
    job, provider, always_improving, tmp_path
):
    report = job(select=None, max_labels=300)
    assert labels_by_round(report) == [60, 120, 180, 300]
    assert (provider.billed, max(provider.bought.values())) == (340, 1)
    assert len(column(tmp_path / "out" / "labels.jsonl", "predicted")) == 300
    curve = report["learning_curve"]["rounds"]
    assert curve[-1]["cost"] == pytest.approx(report["matchers"][1]["cost"]["labelling"])
    assert curve[-1]["cost"] == pytest.approx(provider.bill(0.8, 2) * 300 / 340, rel=0.02)
    kept = next(each for each in curve if each["kept"])
    assert kept["rating"] == max(each["rating"] for each in curve)
    assert load("out/student").trained_on["pairs"] == kept["labels"]
    assert 'id="rounds-plot"' in (tmp_path / "out" / "report.html").read_text(encoding="utf-8")
    assert "(kept)" in (tmp_path / "out" / "report.md").read_text(encoding="utf-8")


def test_a_rerun_buys_and_trains_nothing_and_a_higher_limit_goes_on(
    job, provider, always_improving, tmp_path
):
    first = job(max_labels=100)
    weights = (tmp_path / "out" / "student" / "model.safetensors").stat().st_mtime_ns
    assert job(max_labels=100, budget=0)["learning_curve"] == first["learning_curve"]
    assert (tmp_path / "out" / "student" / "model.safetensors").stat().st_mtime_ns == weights
    assert labels_by_round(job(max_labels=150)) == [50, 100, 150]
    assert labels_by_round(job(max_labels=70)) == [50, 70]
    assert provider.billed == 40 + 150


def test_a_rerun_keeps_a_student_that_picked_its_own_pairs(job, caplog):
    job(student="features", max_labels=100)
    first = load("out/student").trained_on
    with caplog.at_level("INFO", "pairwright"):
        job(student="features", max_labels=100)
    assert load("out/student").trained_on == first and "so it is kept" in caplog.text


def test_a_run_that_is_cut_off_ends_as_an_unbroken_one(job, provider, always_improving, tmp_path):
    provider.behave = lambda body: Refusal(400, "Arrearage") if provider.billed >= 40 + 70 else None
    with pytest.raises(StoppedEarly, match="Arrearage"):
        job(max_labels=150)
    provider.behave = lambda body: None
    resumed, unbroken = job(max_labels=150), job(max_labels=150, output="other")
    assert provider.billed == 40 + 150
    assert resumed["matchers"][1]["metrics"] == unbroken["matchers"][1]["metrics"]


def test_it_stops_when_dev_stops_improving(job):
    report = job(student="bm25")
    assert len(labels_by_round(report)) == 3 and "dev had not improved" in report["notes"][0]


def test_a_spent_budget_ends_the_round_and_more_money_starts_another(
    job, provider, always_improving, tmp_path
):
    with pytest.raises(StoppedEarly, match="budget"):
        job(student="bm25", budget=0.008, max_labels=300)
    first = labels_by_round(json.loads((tmp_path / "out" / "report.json").read_bytes()))
    assert provider.bill(0.8, 2) <= 0.008 and len(first) > 1
    then = labels_by_round(job(student="bm25", max_labels=300))
    assert (then[: len(first)], then[-1], provider.billed) == (first, 300, 340)


def test_without_gold_files_random_slices_rate_and_test_the_student(job, provider, always_improving):
    report = job(dev=None, test=None, max_labels=200)
    assert (report["measure"], report["test"]["pairs"], provider.billed) == ("agreement", 20, 200)
    assert "the teacher's labels" in report["learning_curve"]["rating"]
    assert labels_by_round(report)[-1] == 200


def test_a_teacher_of_one_answer_is_found_out_early(job, provider, tmp_path):
    write_pairs(tmp_path / "pool.jsonl", make_pairs(2000)[1::2], labelled=False)
    with pytest.raises(InputError, match="one label"):
        job(dev=None, test=None)
    assert provider.billed <= 250


@pytest.mark.parametrize("student", ["bi:{bert}", "lora:{qwen},ledger=false"])
def test_every_kind_of_student_goes_on_from_its_last_round(job, student, tiny_bert, tiny_qwen, tmp_path):
    write_pairs(tmp_path / "dev.jsonl", make_pairs(20))
    write_pairs(tmp_path / "test.jsonl", make_pairs(4, start=20))
    spec = student.format(bert=tiny_bert, qwen=tiny_qwen) + ",epochs=1,precision=fp32"
    write_pairs(tmp_path / "pool.jsonl", make_pairs(80, start=100), labelled=False)
    assert labels_by_round(job(student=spec)) == [50, 80]


def random_text(chance):
    return " ".join("".join(chance.choices("abcdefghijklmnopqrstuvwxyz", k=5)) for _ in range(4))


def test_the_first_picks_find_rare_matches_and_skip_near_repeats():
    chance = random.Random(0)
    matches = [Pair(text := random_text(chance), f"{text} too", 1.0) for _ in range(20)]
    repeats = [Pair(f"please tell me where my parcel is {n}", "ZZZ", 0.0) for n in range(1000)]
    pool = matches + repeats + [Pair(random_text(chance), random_text(chance), 0.0) for _ in range(980)]
    picked = [pool[index] for index in UncertaintySampler(pool).varied(range(len(pool)), 100)]
    assert sum(pair in matches for pair in picked) >= 4  # At random: 1.
    assert sum(pair in repeats for pair in picked) <= 10  # At random: 50.


def test_later_picks_lie_near_the_threshold_on_both_sides():
    chance = random.Random(0)
    guesses = [chance.uniform(0.5, 1) if n % 20 == 0 else chance.uniform(0, 0.5) for n in range(1000)]
    pool = [replace(Pair(random_text(chance), random_text(chance)), fields={"guess": g}) for g in guesses]
    picked = [
        guesses[i] for i in UncertaintySampler(pool).uncertain(load("column:guess"), range(1000), 40, Run())
    ]
    above = [guess for guess in picked if guess >= 0.5]
    assert len(above) == 20 and max(above) < 0.8 and min(picked) > 0.48


@given(st.integers(20, 10**6))
def test_rounds_end_at_the_limit_and_cost_a_few_trainings(planned):
    totals = selection.student_rounds(planned).totals(planned)
    assert totals[-1] == planned and sum(totals) < 3.5 * planned
