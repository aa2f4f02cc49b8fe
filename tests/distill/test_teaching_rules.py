"""`distill` finds a teacher's rules on minimal pairs, within its limits, and teaches them."""

import json
import re
from dataclasses import replace
from pathlib import Path
from statistics import mean

import pytest

from pairwright import Pair, StoppedEarly, api, load
from pairwright.distill import job as distill_job
from pairwright.distill import probing
from tests import questions
from tests.loopback import model
from tests.loopback.model import completion, pairs_in
from tests.loopback.server import Refusal
from tests.questions import question_pairs, swapped
from tests.support import labels_of, read_jsonl, write_pairs

TEACHER = "qwen:qwen-plus"
POOL, TEST, FRESH = question_pairs(500, 1000), question_pairs(20), question_pairs(40, 100)
TEXTS = {(pair.text_a, pair.text_b) for pair in (*POOL, *TEST)}


@pytest.fixture
def job(provider, monkeypatch):
    monkeypatch.setattr(model, "is_match", questions.is_match)
    for plot in ("quality_against_cost", "precision_recall", "payback"):  # They take most of the time.
        monkeypatch.setattr(f"pairwright.eval.plots.{plot}", lambda *_: None)
    write_pairs(Path("pool.jsonl"), POOL, labelled=False)
    write_pairs(Path("test.jsonl"), TEST)
    usual = {"teacher": TEACHER, "student": "features", "test": "test.jsonl", "max_labels": 250}
    usual |= {"select": "random", "output": "out"}
    return lambda pool="pool.jsonl", **changes: api.distill(pool, **usual | changes)


def share_matched(pairs, folder="out/student"):
    return mean(load(folder).score(pairs).predicted)


def row_of(report, *words):
    return next(row for row in report["behaviour"]["edits"] if set(row["words"]) == set(words))


def is_new(body):
    return tuple(pairs_in(body)[0]) not in TEXTS


@pytest.mark.parametrize(("language", "select"), [("en", "random"), ("zh", None)])
def test_a_rule_that_nobody_named_is_found_taught_and_reported(job, provider, language, select):
    pool, test, fresh = (question_pairs(*each, language) for each in ((500, 1000), (20, 0), (40, 100)))
    report = job(pool, test=test, max_labels=300, select=select)
    assert share_matched(swapped(fresh, language)) == 0
    assert share_matched([Pair(pair.text_a, f"{pair.text_a} ??") for pair in fresh]) == 1
    assert (provider.billed <= 300 + 20, max(provider.bought.values())) == (True, 1)
    assert load("out/student").trained_on["labels"] == provider.billed - 20
    row = row_of(report, *questions.PRODUCTS[language])
    assert (row["verdict"], row["teacher_matches"], row["fails"]) == (0, 0, False)
    assert row["kept"] == row["fresh"] > 0
    for page in ("report.html", "report.md"):
        assert row["name"] in Path("out", page).read_text(encoding="utf-8")
    assert row["name"] in load("out/student").explain(swapped(fresh, language))[0]
    pooled = {(pair.text_a, pair.text_b) for pair in pool}
    assert {(row["text_a"], row["text_b"]) for row in read_jsonl(Path("out/labels.jsonl"))} <= pooled


def test_a_student_that_fails_a_rule_is_not_recommended_in_silence(job, provider, monkeypatch):
    monkeypatch.setattr(distill_job, "spread", lambda *_: [])
    missed = {(pair.text_a, pair.text_b) for pair in TEST[:8]}  # So that the student is the best.
    provider.behave = lambda body: completion(body, "No") if pairs_in(body)[0] in missed else None
    report = job()
    assert row_of(report, *questions.PRODUCTS["en"])["fails"] and share_matched(swapped(FRESH)) > 0.9
    assert any("To enforce one, give --never-match" in each for each in report["warnings"])
    assert "student" in report["recommendation"]["matcher"]
    assert "But it fails" in report["recommendation"]["sentence"]


def test_the_dry_run_covers_the_step_and_a_rerun_buys_nothing(job, provider, cli):
    words = ["distill", "pool.jsonl", "--teacher", TEACHER, "--student", "features", "--test", "test.jsonl"]
    dry = cli(*words, "--max-labels", 250, "--dry-run", "-o", "out")
    assert (dry.code, provider.billed, Path("out").exists()) == (0, 0, False)
    first = job()
    assert re.search(r"calls +270 ", dry.out + dry.err) and 250 < provider.billed <= 270
    billed, saved = provider.billed, Path("out/student/features.npz").stat().st_mtime_ns
    assert job(budget=0)["behaviour"] == first["behaviour"]
    assert (provider.billed, Path("out/student/features.npz").stat().st_mtime_ns) == (billed, saved)


@pytest.mark.parametrize("select", ["random", "active"])
def test_a_run_that_is_cut_off_among_the_edits_ends_as_an_unbroken_one(job, provider, select):
    def run_out(body):
        return Refusal(400, "Arrearage") if sum(map(is_new, provider.requests)) > 15 else None

    provider.behave = run_out
    with pytest.raises(StoppedEarly, match="Arrearage"):
        job(select=select)
    provider.behave = lambda body: None
    resumed, billed = job(select=select), provider.billed
    assert job(select=select, output="other")["behaviour"] == resumed["behaviour"]
    assert (provider.billed, max(provider.bought.values())) == (billed, 1) and billed <= 270


def test_a_budget_holds_and_the_student_still_learns_the_rule(job, provider):
    with pytest.raises(StoppedEarly, match="budget"):
        job(max_labels=None, budget=0.02)
    assert provider.bill(0.8, 2) <= 0.02 and share_matched(swapped(FRESH)) == 0


@pytest.mark.parametrize("fault", ["unreadable", "stops the run"])
def test_a_teacher_that_cannot_answer_new_pairs_loses_only_this_step(job, provider, fault):
    def only_the_pool(body):
        if is_new(body):
            return completion(body, "Hmm.") if fault == "unreadable" else Refusal(400, "Arrearage")

    provider.behave = only_the_pool
    report = job()
    assert "behaviour" not in report and any("no verdict on new pairs" in each for each in report["notes"])
    assert load("out/student").trained_on["labels"] >= 245 and provider.billed <= 270
    assert load("out/student").score(FRESH).predicted == labels_of(FRESH)


def test_a_teacher_that_matches_no_copy_shows_no_rule(job, provider):
    provider.behave = lambda body: completion(body, "No") if is_new(body) else None
    report = job()
    assert any("can show no rule" in each for each in report["notes"])
    assert not load("out/student").training.contrasts and sum(map(is_new, provider.requests)) <= 7


def test_a_job_that_was_finished_without_the_step_buys_nothing_and_an_update_adds_it(job, provider):
    with pytest.MonkeyPatch.context() as older:
        older.setattr(probing, "FEWEST_LABELS", 10**6)
        job()
    billed = provider.billed
    assert "behaviour" not in job() and provider.billed == billed
    assert share_matched(swapped(FRESH)) > 0.9

    week = question_pairs(400, 5000)
    assert job(week, update=True)["update"]["replaced"] and share_matched(swapped(FRESH)) == 0
    assert provider.billed <= billed + 250
    asked = len(json.loads(Path("out/history.json").read_bytes())["edits"])
    report = job(question_pairs(30, 9000), update=True)
    assert report["behaviour"]["asked"] == asked > 0 and share_matched(swapped(FRESH)) == 0


def test_an_encoder_gets_the_same_lessons_and_keeps_a_swap_even_unlearned(job, tiny_bert, monkeypatch):
    student, seen = load(f"cross:{tiny_bert},epochs=1,batch_size=128,precision=fp32"), []
    fit = type(student).fit
    monkeypatch.setattr(
        type(student), "fit", lambda self, pairs, **rest: seen.extend(pairs) or fit(self, pairs, **rest)
    )
    report = job(student=student)
    lessons = [pair for pair in seen if pair.contrast]
    assert {pair.hard_label for pair in lessons} == {0, 1}
    assert labels_of(lessons) == [questions.is_match(pair.text_a, pair.text_b) for pair in lessons]
    asked = {each["text_a"] for each in json.loads(Path("out/history.json").read_bytes())["edits"]}
    assert not {pair.text_a for pair in lessons} & (asked | {pair.text_a for pair in TEST})
    assert report["behaviour"]["asked"] >= len(asked) > 0

    assert row_of(report, *questions.PRODUCTS["en"])["enforced"] == "near_copies"
    assert "enforced where the texts are" in Path("out/report.md").read_text(encoding="utf-8")
    far = Pair("a mortgage", "what does an overdraft cost")
    scores = load("out/student").score([far, *swapped(FRESH)]).scores
    assert scores[0] > 0 == scores[1:].max()


def test_a_gold_match_ends_the_enforcement_of_the_teachers_swap(job):
    gold = [replace(swapped(FRESH)[0], label=1.0)]
    report = job(student="auto,bi=none,cross=none,base=none", gold=write_pairs(Path("gold.jsonl"), gold))
    enforced = {row["words"] for row in report["behaviour"]["edits"] if row["enforced"]}
    assert enforced and questions.PRODUCTS["en"] not in enforced
