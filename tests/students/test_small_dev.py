"""A dev set that is too small to decide changes nothing."""

from dataclasses import replace

import pytest

from pairwright import api, load
from pairwright.matchers.calibration import can_decide
from tests.support import make_pairs

TRAIN, TEST = make_pairs(100), make_pairs(10, start=300)
MISLEADING = [replace(pair, label=1 - pair.label) for pair in make_pairs(6, start=200)]


@pytest.mark.parametrize(
    ("matches", "others", "decides"),
    [(10, 10, True), (5, 95, True), (10, 9, False), (4, 96, False), (0, 100, False)],
)
def test_the_bar(matches, others, decides):
    dev = [*make_pairs(2 * matches)[::2], *make_pairs(2 * others)[1::2]]
    assert can_decide(dev) == can_decide(5 * dev) == decides


def test_calibrating_on_a_few_pairs_keeps_the_threshold_and_says_so(caplog):
    matcher = load("tfidf").calibrate(MISLEADING)
    assert (matcher.calibrated, matcher.threshold) == (False, 0.5)
    assert "too small to decide, so tfidf keeps its threshold of 0.5" in caplog.text
    chosen = matcher.calibrate(TRAIN).calibration
    assert matcher.calibrated and matcher.calibrate(MISLEADING).calibration == chosen


@pytest.mark.parametrize(
    "spec",
    [
        "tfidf",
        "features",
        "whitening:{bert}",
        "auto,bi=none,cross=none,base=none",
        "cross:{bert},checks=3,patience=1",
        "bi:{bert}",
    ],
)
def test_training_ends_as_it_does_without_dev(spec, tiny_bert):
    with_dev, without = (load(spec.format(bert=tiny_bert)).fit(TRAIN, dev=dev) for dev in (MISLEADING, None))
    assert with_dev.threshold == pytest.approx(without.threshold)
    assert with_dev.score(TEST).scores == pytest.approx(without.score(TEST).scores)


def test_pairs_too_few_to_hold_out_are_all_learned_for_every_epoch(tiny_bert):
    student = load(f"cross:{tiny_bert},epochs=3,patience=1").fit(TRAIN[:30])
    record = student.training
    assert (record.pairs, record.dev_pairs, record.best_epoch) == (30, 0, 3) and student.calibrated


def test_an_export_keeps_its_threshold(tiny_bert):
    original = load(f"bi:{tiny_bert}").calibrate(TRAIN)
    assert (
        api.export(original, dev=MISLEADING, precision="fp32", output="fast").threshold == original.threshold
    )


def test_the_teacher_is_not_asked_about_it(provider):
    api.distill(TRAIN, teacher="qwen:qwen-plus", student="tfidf", dev=MISLEADING, output="run")
    assert provider.billed == len(TRAIN)
