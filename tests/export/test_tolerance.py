"""Simulated dev sets, on which a conversion adds noise to the original's log-odds."""

import numpy as np
import pytest

from pairwright import Pair
from pairwright.core.scores import plain_scores
from pairwright.export.validation import ExportValidator


def trial(seed, count, noise):
    generator = np.random.default_rng(seed)
    labels = np.arange(count) % 2
    logits = generator.normal(labels, 1)
    before, after = plain_scores(logits), plain_scores(logits + generator.normal(0, noise, count))
    validator = ExportValidator([Pair("a", "b", float(label)) for label in labels], before)
    return validator.judge(before, after, 0.005), validator.quality(before) - validator.quality(after)


def test_a_small_dev_does_not_fail_a_faithful_export_by_chance():
    verdicts, drops = zip(*(trial(seed, 100, 0.07) for seed in range(200)), strict=True)
    assert np.mean(np.array(drops) > 0.005) > 0.08  # The bare drop would.
    assert np.mean([verdict.passed for verdict in verdicts]) > 0.96


def test_a_small_dev_does_not_pass_a_lossy_export_by_chance():
    verdicts, drops = zip(*(trial(seed, 100, 0.4) for seed in range(200)), strict=True)
    assert np.mean(drops) > 0.01 and np.mean(np.array(drops) <= 0.005) > 0.15
    assert np.mean([verdict.passed for verdict in verdicts]) < 0.03


@pytest.mark.parametrize(("noise", "passes"), [(0.13, True), (0.4, False)])
def test_a_large_dev_decides_by_its_labels(noise, passes):
    verdict, _ = trial(0, 10_000, noise)
    assert verdict.passed == passes and "rank correlation" not in verdict.evidence
