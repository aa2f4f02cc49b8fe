"""Learning grades: from a file, and from a teacher that gives them."""

import json
import random
from pathlib import Path

import numpy as np
import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import spearmanr

from pairwright import Pair, api, load
from pairwright.core.metrics import rank_losses
from pairwright.distill.gold import read_gold
from pairwright.ensembles.stacking import Stacker, forward_selection
from pairwright.training.classifier import weighted_targets
from tests.loopback import model
from tests.support import column, write_jsonl

WORDS = ["red", "old", "tall", "warm", "soft", "fast", "mug", "lamp", "rug", "fan", "door", "tree", "bird"]
TEACHER = "openai:m,prompt=similarity"


def shared_words(text_a, text_b):
    return len(set(text_a.split()) & set(text_b.split()))


def graded_pairs(count, start=0):
    """The grade, from 0 to 5, is the number of words that the texts share."""
    pairs = []
    for number in range(start, start + count):
        words, grade = random.Random(number).sample(WORDS, 10), number % 6
        second = reversed(words[5 - grade : 10 - grade])
        pairs.append(Pair(" ".join(words[:5]), " ".join(second), grade / 5, graded=True))
    return pairs


def write(name, pairs, *, labelled=True):
    rows = [
        {"text_a": p.text_a, "text_b": p.text_b} | ({"score": 5 * p.label} if labelled else {}) for p in pairs
    ]
    return write_jsonl(Path(name), rows)


def spearman_of(matcher, pairs):
    return spearmanr([pair.label for pair in pairs], matcher.score(pairs).scores).statistic


@pytest.fixture
def grader(provider):
    def behave(body):
        grade = shared_words(*model.pairs_in(body)[0])
        return model.completion(body, str(grade), top={str(grade): 0.9, str(abs(grade - 1)): 0.1})

    provider.behave = behave
    return provider


@pytest.mark.parametrize("spec", ["bi:{}", "bi:{},loss=cosine", "cross:{}"])
def test_spearman_chooses_the_checkpoint(cli, tiny_bert, spec):
    write("train.jsonl", graded_pairs(96)), write("dev.jsonl", dev := graded_pairs(36, 1000))
    spec = f"{spec.format(tiny_bert)},epochs=3,lr=2e-3,precision=fp32"
    result = cli("train", spec, "train.jsonl", "--dev", "dev.jsonl", "--scale", "0:5", "-o", "m")
    assert "Epoch 3 of 3: Spearman on dev" in result.err
    assert json.loads(Path("m/curves.json").read_bytes())["dev_metric"] == "Spearman"
    student = load("m", precision="fp32")
    assert spearman_of(student, dev) == pytest.approx(max(student.training.dev_ratings), abs=1e-3)


def test_the_cosine_loss_leads_to_the_grade_itself(tiny_bert):
    pairs = graded_pairs(12)
    student = load(f"bi:{tiny_bert},loss=cosine,epochs=60,lr=5e-3,precision=fp32").fit(pairs, dev=pairs)
    assert np.abs(student.score(pairs).scores - [pair.label for pair in pairs]).mean() < 0.1


@given(st.floats(0, 1), st.permutations([1, 2, 4, 5]))
def test_a_target_is_split_between_grades_whose_mean_is_the_label(label, grades):
    (shares,) = weighted_targets([Pair("a", "b", label)], grades, None).numpy()
    assert (shares.sum(), shares @ grades) == pytest.approx((1, 1 + 4 * label), abs=1e-5)
    assert (shares > 0).sum() <= 2


def test_lora_learns_to_answer_with_grades(tiny_qwen):
    Path("t.jinja").write_text('{% set answers = {"0": 0, "1": 1, "2": 2} %}{{ text_a }} {{ text_b }}')
    pairs = [
        Pair(word, word, label, graded=True) for word, label in (("cat", 0.0), ("dog", 0.5), ("fox", 1.0))
    ]
    student = load(f"lora:{tiny_qwen},prompt=t.jinja,epochs=40,lr=1e-2,precision=fp32").fit(pairs, dev=pairs)
    assert student.score(pairs).extras["grade"] == pytest.approx([0, 1, 2], abs=0.3)


@given(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 9)), min_size=2, max_size=20))
def test_the_mean_rank_loss_is_one_less_spearman(rows):
    gold, scores = np.array(rows, dtype=float).T
    expected = spearmanr(gold, scores).statistic if np.ptp(gold) and np.ptp(scores) else 0
    assert rank_losses(gold, scores).mean() == pytest.approx(1 - expected, abs=1e-9)


def test_auto_prefers_the_member_that_orders_the_grades_to_one_that_splits_them():
    generator = np.random.default_rng(0)
    grades = generator.random(400)
    splits, orders = (grades >= 0.5) + generator.normal(0, 0.01, 400), grades + generator.normal(0, 0.1, 400)
    logits = [np.stack([np.zeros(400), each], axis=1) for each in (splits, orders)]

    def alone(members):
        return len(members) == 1

    assert forward_selection(logits, (grades >= 0.5).astype(int), alone) == [0]
    assert forward_selection(logits, grades, alone) == [1]
    assert np.abs(Stacker.fit(logits[1:], grades)(logits[1:])[:, 1] - grades).mean() < 0.1


@pytest.mark.parametrize("given_labels", [True, False])
def test_a_teacher_of_grades_teaches_them(cli, grader, given_labels):
    write("pool.jsonl", graded_pairs(400), labelled=False)
    write("dev.jsonl", dev := graded_pairs(60, 1000)), write("test.jsonl", test := graded_pairs(60, 2000))
    flags = ["--dev", "dev.jsonl", "--test", "test.jsonl", "--scale", "0:5"] if given_labels else []
    flags += ["--student", "auto,bi=none,cross=none,base=none", "--select", "active", "--max-labels", "240"]
    result = cli("distill", "pool.jsonl", "--teacher", TEACHER, *flags, "-o", "run")
    assert result.code == 0, result.err
    student, report = load("run/student"), json.loads(Path("run/report.json").read_bytes())
    assert student.leaderboard.metric == report["learning_curve"]["rating"].split()[0] == "Spearman"
    assert report["metric"] == "spearman" and report["matchers"][1]["metrics"]["spearman"] > 0.9
    assert np.abs(student.score(test).scores - [pair.label for pair in test]).mean() < 0.1
    assert not any(dev[0].text_a in str(request) for request in grader.requests)


def test_a_review_shows_a_wrong_grade_and_takes_the_correction(grader):
    pool = graded_pairs(120)
    right, wrong = grader.behave, pool[5]
    grader.behave = lambda body: (
        model.completion(body, "0") if model.pairs_in(body) == [(wrong.text_a, wrong.text_b)] else right(body)
    )
    api.distill(
        write("pool.jsonl", pool, labelled=False),
        teacher=TEACHER,
        student="jaccard",
        test=graded_pairs(30, 500),
        output="run",
    )
    assert column(Path("run/labels.jsonl"), "grade")[3:6] == pytest.approx([2.9, 3.9, 0])
    book = openpyxl.load_workbook("run/review.xlsx")
    assert [cell.value for cell in book.active[2]][:4] == [wrong.text_a, wrong.text_b, 0, 4.9]
    book.active["F2"], book.active["F3"] = 5, 1
    book.save("mine.xlsx")
    gold = read_gold(["mine.xlsx"], None, load(TEACHER), [], pool).pairs.values()
    assert [(pair.label, pair.graded) for pair in gold] == [(1, True), (0.2, True)]


def test_tuning_on_grades_finds_the_prompt_that_asks_for_one(cli, grader):
    graded = grader.behave
    grader.behave = lambda body: (graded if "from 0 to 5" in str(body) else model.with_logprobs)(body)
    write("dev.jsonl", graded_pairs(90))
    result = cli("prompts", "tune", "openai:m", "dev.jsonl", "--scale", "0:5", "--shots", "0", "-o", "tuned")
    report = json.loads(Path("tuned/report.json").read_bytes())
    assert (result.code, report["best"], report["metric"]) == (0, "similarity_en", "spearman")
    assert report["held_out"]["tuned"]["metrics"]["spearman"] == pytest.approx(1)


def test_export_and_cascade_take_a_graded_dev(cli, grader, tiny_bert):
    flags = [write("dev.jsonl", graded_pairs(120)), "--scale", "0:5"]
    exported = cli("export", f"bi:{tiny_bert}", "--precision", "fp32", "--dev", *flags, "-o", "onnx")
    assert exported.code == 0 and load("onnx").training.export["measure"] == "dev Spearman"
    assert cli("cascade", "jaccard", TEACHER, *flags, "--target", "0.8", "-o", "sure").code == 0
    test = graded_pairs(30, 500)
    assert load("sure").score(test).predicted == [pair.hard_label for pair in test]
