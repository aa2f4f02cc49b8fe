"""Which matcher a report advises, and why."""

from dataclasses import replace

import numpy as np
import pytest

from pairwright import InputError, Usage, api, load
from pairwright.eval.comparison import ReportSettings, compare_systems
from pairwright.eval.costs import Rates
from pairwright.eval.systems import SystemResult
from pairwright.matchers.manifest import TrainingRecord
from tests.eval.recorded import compared, rows_of, wrong_on
from tests.support import labels_of, make_pairs, write_pairs

DEAR, CHEAP = "column:a,cost=dear", "column:b,cost=cheap"


def test_a_gap_that_a_small_test_cannot_prove_is_not_taken_for_none(tmp_path):
    def advice(count):
        rows = rows_of(count, a=lambda n, y: y ^ (n % 50 < 4), b=lambda n, y: y ^ (2 <= n % 50 < 9))
        return compared(tmp_path, rows, CHEAP, DEAR)["recommendation"]

    small = advice(100)
    assert (small["matcher"], small["reason"], small["alternative"]) == (DEAR, "best_so_far", CHEAP)
    assert f"About {small['more_pairs']:,} more labelled pairs" in small["sentence"]
    assert 100 < small["more_pairs"] < 600 and advice(100 + small["more_pairs"])["reason"] == "best"


def test_agreeing_on_a_few_pairs_shows_nothing(tmp_path):
    few, many = (rows_of(count, a=wrong_on([0]), b=wrong_on([0])) for count in (60, 200))
    assert compared(tmp_path, few, DEAR, CHEAP)["recommendation"]["reason"] == "best_so_far"
    assert compared(tmp_path, many, DEAR, CHEAP)["recommendation"]["matcher"] == CHEAP


@pytest.mark.parametrize(
    ("rival", "settings", "chosen"),
    [
        (CHEAP, {}, CHEAP),
        (CHEAP, {"margin": 0.005}, DEAR),
        (CHEAP, {"volume": 100}, DEAR),  # It saves 0.90 USD.
        (CHEAP, {"volume": 100, "currency": "CNY"}, DEAR),
        (CHEAP, {"volume": 120}, CHEAP),
        ("column:b,cost=nearly_as_dear", {}, DEAR),
        ("column:b", {}, DEAR),
    ],
)
def test_a_cheaper_matcher_must_be_within_the_margin_and_save_enough(tmp_path, rival, settings, chosen):
    rows = rows_of(600, a=wrong_on(range(30)), b=wrong_on(range(32)))
    assert compared(tmp_path, rows, DEAR, rival, **settings)["recommendation"]["matcher"] == chosen


@pytest.mark.parametrize(
    ("seconds", "labels_cost", "chosen"),
    [((60, 40), 0, "best"), ((60, 10), 0, "other"), ((0.03, 0.003), 0, "best"), ((60, 10), 1e7, "best")],
)
def test_timing_noise_counts_for_nothing_and_one_off_costs_count(seconds, labels_cost, chosen):
    test, results = make_pairs(600), []
    for name, errors, took in zip(("best", "other"), (30, 31), seconds, strict=True):
        matcher = load("jaccard", name=name)
        said = np.array(labels_of(test)) ^ (np.arange(600) < errors)
        scores = replace(
            matcher.score(test), scores=said * 1.0, predicted=said.tolist(), usage=Usage(seconds=took)
        )
        results.append(SystemResult(matcher.name, matcher, scores, None))
    results[1].matcher.training = TrainingRecord(labels_cost=labels_cost, labels_currency="USD")
    report = compare_systems(
        results, test, test_name="t", metric=None, rates=Rates.settle(None, None), notes=[],
        settings=ReportSettings(volume=10**10),
    )  # fmt: skip
    assert report["recommendation"]["display_name"] == chosen


def test_under_f1_the_floor_is_always_answering_match(tmp_path):
    rows = rows_of(300, lambda n: int(n % 3 == 0), shy=lambda n, label: int(label and n < 60))
    report = compared(tmp_path, rows, "column:shy")
    assert (report["metric"], report["matchers"][1]["standing"]) == ("f1", "behind")
    assert (report["floor"]["answer"], report["floor"]["metrics"]["f1"]) == (1, pytest.approx(0.5))
    assert report["recommendation"]["matcher"] is None
    assert report["recommendation"]["sentence"] == (
        "Choose nothing yet: on these 300 pairs, the best F1, 0.333 by column:shy, is no better than the "
        "0.500 of always answering “match”."
    )
    assert compared(tmp_path, rows, "column:shy", metric="accuracy")["floor"]["answer"] == 0


def test_a_cheap_matcher_that_is_truly_behind_in_f1_is_seldom_called_as_good():
    from pairwright import Pair, Scores
    from pairwright.eval.statistics import paired_test
    from pairwright.eval.truth import Truth

    labels = (np.arange(300) % 4 == 0) * 1
    truth, called = Truth.of([Pair("a", "b", float(label)) for label in labels]), 0
    for seed in range(60):
        luck = np.random.default_rng(seed).random(300)
        # Their true F1s are 0.853 and 0.905.
        cheap, dear = (labels ^ wrong for wrong in ((luck > 0.02) & (luck < 0.1), luck < 0.05))
        runs = [
            Scores(scores=said * 1.0, errors=[None] * 300, predicted=said.tolist()) for said in (cheap, dear)
        ]
        called += paired_test(truth, *runs, "f1").at_least >= -0.02
    assert called <= 3


def test_the_first_screen_says_that_a_matcher_was_never_calibrated(tmp_path):
    test, train = (write_pairs(tmp_path / f"{n}.jsonl", make_pairs(40, start=n)) for n in (0, 100))
    api.train("features", train, output="without_dev")
    api.train("tfidf", train, dev=test, output="on_test")
    report = api.compare(test, ["without_dev", "on_test", "jaccard,threshold=0.1"], output="out")
    assert [row["calibrated"] for row in report["matchers"]] == [False, True, True, True, False]
    on_test, uncalibrated = report["warnings"]
    assert on_test.startswith("The threshold of on_test was chosen on pairs of this test")
    assert uncalibrated.startswith(
        "Never calibrated, and so judged at a default threshold: without_dev, bm25."
    )


def test_a_cascade_that_was_certified_on_its_students_dev_says_so(provider, cli, tmp_path):
    dev, fresh, test = (write_pairs(tmp_path / f"{n}.jsonl", make_pairs(80, start=n)) for n in (0, 100, 200))
    api.train("levenshtein", dev, output="student")
    for pairs, folder in ((fresh, "sound"), (dev, "flattered")):
        said = cli("cascade", "student", "qwen:qwen-plus", pairs, "--target", 0.8, "-o", folder).err
        assert ("too optimistic" in said) == (folder == "flattered")
    report = api.compare(test, ["sound", "flattered"], dev=fresh, output="out", language="zh")
    assert [warning.partition("：")[0] for warning in report["warnings"]] == ["flattered"]
    assert ["偏乐观" in note for note in report["notes"]] == [False, True]


@pytest.mark.parametrize(
    "settings",
    [
        {"margin": -0.1},
        {"margin": float("nan")},
        {"volume": 0},
        {"seeds": 0},
        {"by": "city"},
        {"language": "fr"},
    ],
)
def test_a_bad_setting_is_refused_before_anything_is_bought(provider, tmp_path, settings):
    with pytest.raises(InputError, match=next(iter(settings))):
        compared(tmp_path, rows_of(10), "qwen:qwen-plus", **settings)
    assert not provider.requests
