import json
import math
from dataclasses import replace

import pytest

from pairwright import InputError, Pair, api, load
from pairwright.demo.sample import write_sample
from pairwright.tables.reader import PairFile
from tests.loopback.model import completion, pairs_in, reply_to
from tests.loopback.server import Refusal
from tests.support import CROSS, column, labels_of, make_pairs, write_pairs

TEACHER = "qwen:qwen-plus"
POOL = make_pairs(80, start=100)


@pytest.fixture
def files(provider, tmp_path):
    sets = {"pool": POOL, "dev": make_pairs(20, start=40), "test": make_pairs(40)}
    return {
        name: write_pairs(tmp_path / f"{name}.jsonl", pairs, labelled=name != "pool")
        for name, pairs in sets.items()
    }


def test_the_main_job_from_pool_to_report_and_a_rerun_that_costs_nothing(provider, files, cli, tmp_path):
    leaked = [Pair(pair.text_b, f"{pair.text_a}!") for pair in make_pairs(6, start=37)]
    write_pairs(files["pool"], leaked + POOL + POOL[:2], labelled=False)
    command = ["distill", files["pool"], "--teacher", TEACHER, "--student", f"{CROSS},layers=2", "-o", "out"]
    first = cli(*command, "--dev", files["dev"], "--test", files["test"])
    assert first.code == 0 and "will take about" in first.err
    assert column(tmp_path / "out" / "labels.jsonl", "predicted") == labels_of(POOL)

    report = json.loads((tmp_path / "out" / "report.json").read_bytes())
    teacher, student, *baselines = report["matchers"]
    before = "the student before training (ms-marco-MiniLM-L6-v2)"
    assert [row["name"] for row in baselines] == ["majority", "bm25", "tfidf", "levenshtein", before]
    assert (report["measure"], teacher["metrics"]["accuracy"]) == ("accuracy", 1)
    assert student["metrics"]["auc"] > 0.7
    assert student["cost"]["labelling"] == pytest.approx(provider.bill(0.8, 2) * 80 / 120, rel=0.02)
    assert "6 rows also among the dev or test pairs" in report["notes"][0]
    saving = teacher["cost"]["per_1000_pairs"] - student["cost"]["per_1000_pairs"]
    assert report["break_even"][0]["pairs"] == math.ceil(1000 * student["cost"]["one_off"] / saving)

    again = cli(*command, "--dev", files["dev"], "--test", files["test"], "--budget", 0)
    assert (again.code, provider.billed, "so it is kept" in again.err) == (0, 120, True)


def test_without_gold_labels_the_report_says_agreement(files, tmp_path):
    report = api.distill(files["pool"], teacher=TEACHER, student="tfidf", output="out")
    assert (report["measure"], report["matchers"][0]["standing"]) == ("agreement", "unranked")
    assert "agreement with the teacher" in report["recommendation"]["sentence"]
    assert "Accuracy" not in (tmp_path / "out" / "report.html").read_text(encoding="utf-8")
    assert load("out/student").trained_on["pairs"] == 80 - report["test"]["pairs"]


def test_the_pools_own_labels_are_never_learned(files):
    write_pairs(files["pool"], [replace(pair, label=1 - pair.label) for pair in POOL])
    api.distill(files["pool"], teacher=TEACHER, student="bm25", output="out")
    assert load("out/student").score(POOL).predicted == labels_of(POOL)


def test_answers_that_the_pool_holds_can_be_the_teacher(files):
    write_pairs(files["pool"], POOL)
    api.distill(files["pool"], teacher="column:label", student="bm25", output="out")
    assert load("out/student").score(POOL).predicted == labels_of(POOL)


def test_a_teacher_that_leans_to_yes_is_calibrated_on_dev(provider, files, tmp_path):
    def lean(body):
        share = 0.95 if reply_to(body) == "Yes" else 0.7
        return completion(body, "Yes", top={"Yes": share, "No": 1 - share})

    provider.behave = lean
    with pytest.raises(InputError, match="one label"):
        api.distill(files["pool"], teacher=TEACHER, student="bm25", output="out")
    api.distill(files["pool"], teacher=TEACHER, student="bm25", dev=files["dev"], output="out")
    assert column(tmp_path / "out" / "labels.jsonl", "predicted") == labels_of(POOL)


def test_a_refused_pair_is_no_label(provider, files):
    provider.behave = lambda body: (
        Refusal(400, "DataInspectionFailed") if " 101 " in pairs_in(body)[0][0] else None
    )
    api.distill(files["pool"], teacher=TEACHER, student="bm25", test=files["test"], output="out")
    assert load("out/student").trained_on["labels"] == 79


def test_raising_max_labels_buys_only_the_difference(provider, files):
    for most in (30, 50):
        api.distill(files["pool"], teacher=TEACHER, student="bm25", max_labels=most, output="out")
        assert provider.billed == most


@pytest.mark.parametrize("tested", [True, False])
def test_a_spent_budget_trains_on_what_was_bought_and_exits_3(provider, files, cli, tested):
    test = ["--test", files["test"]] if tested else []
    result = cli(
        "distill",
        files["pool"],
        "--teacher",
        TEACHER,
        "--student",
        "bm25",
        *test,
        "--budget",
        0.003,
        "-o",
        "out",
    )
    assert (result.code, provider.bill(0.8, 2) <= 0.003) == (3, True)
    assert 0.7 * provider.billed <= load("out/student").trained_on["labels"] < 80


def test_arrears_keep_the_labels_and_train_nothing(provider, files, cli, tmp_path):
    provider.behave = lambda body: Refusal(400, "Arrearage") if provider.billed >= 30 else None
    assert cli("distill", files["pool"], "--teacher", TEACHER, "--student", "bm25", "-o", "out").code == 3
    assert {path.name for path in (tmp_path / "out").iterdir()} == {"labels.jsonl", ".pairwright.json"}
    assert column(tmp_path / "out" / "labels.jsonl", "predicted").count(None) == 50


def test_the_default_student_is_auto_and_an_update_keeps_another_kind(files, cli, tmp_path):
    first = cli("distill", files["pool"], "--teacher", TEACHER, "--max-labels", 40, "-o", "out")
    assert first.code == 0 and load("out/student").spec.kind == "auto"
    assert load("out/student").score(POOL).predicted == labels_of(POOL)

    api.distill(files["pool"], teacher=TEACHER, student="tfidf", output="old")
    api.distill(make_pairs(40, start=500), update=True, output="old")
    assert {load(each.parent).spec.kind for each in tmp_path.glob("old/**/matcher.json")} == {"tfidf"}


def test_the_demos_files_share_no_message(tmp_path):
    pool, dev, test = ({pair.text_a for pair in PairFile(path)} for path in write_sample(tmp_path))
    assert len(pool | dev | test) == len(pool) + len(dev) + len(test) == 280
    assert PairFile(tmp_path / "pool.csv").roles.label is None
