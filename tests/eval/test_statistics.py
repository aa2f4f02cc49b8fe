from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import binomtest

from pairwright import Scores
from pairwright.eval.statistics import Truth, holm, measure, paired_test
from tests.support import labels_of, make_pairs

PAIRS = make_pairs(200)


def answers(wrong=(), failed=()):
    predicted = [None if i in failed else label ^ (i in wrong) for i, label in enumerate(labels_of(PAIRS))]
    errors = ["failed" if label is None else None for label in predicted]
    return Scores(scores=np.array(predicted, dtype=float), errors=errors, predicted=predicted)


def test_the_interval_of_accuracy_is_the_binomial_one():
    metrics, intervals = measure(Truth.of(PAIRS), answers(wrong=range(40)))
    assert metrics["accuracy"] == 0.8
    assert intervals["accuracy"] == pytest.approx(
        binomtest(160, 200).proportion_ci(method="wilson"), abs=0.015
    )


def test_pairs_of_one_group_are_resampled_together():
    grouped = [replace(pair, group=str(index // 10)) for index, pair in enumerate(PAIRS)]
    alone, together = (
        measure(Truth.of(each), answers(wrong=range(40)))[1]["accuracy"] for each in (PAIRS, grouped)
    )
    assert np.ptp(together) > 2.5 * np.ptp(alone)


def test_a_failed_pair_counts_neither_way():
    assert measure(Truth.of(PAIRS), answers(wrong=[0], failed=range(100, 200)))[0]["accuracy"] == 0.99


def test_on_accuracy_the_paired_test_is_mcnemars_over_the_common_pairs():
    first, second = answers(wrong=range(5), failed=range(190, 200)), answers(wrong=[*range(5, 19), 195])
    test = paired_test(Truth.of(PAIRS), first, second, "accuracy")
    assert (test.pairs, test.difference) == (190, pytest.approx(9 / 190))
    assert test.p_value == pytest.approx(binomtest(5, 19).pvalue, abs=0.012)


def test_holm_by_hand():
    assert holm([0.04, 0.01, 0.03]) == pytest.approx([0.06, 0.03, 0.06])
