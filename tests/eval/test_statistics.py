from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import binomtest, spearmanr, ttest_1samp
from sklearn.metrics import average_precision_score, f1_score

from pairwright import Pair, Scores
from pairwright.eval.statistics import holm, link_figures, mcnemar_test, measure, paired_test, share_interval
from pairwright.eval.truth import Truth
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


def test_seeds_count_as_their_mean_and_their_spread_widens_intervals_and_tests():
    truth, rival = Truth.of(PAIRS), answers(wrong=range(50))
    steady, shaky = ([answers(wrong=range(n)) for n in counts] for counts in ((29, 30, 31), (5, 30, 55)))
    (means, narrow), (same, wide) = measure(truth, steady), measure(truth, shaky)
    assert means["accuracy"] == pytest.approx(same["accuracy"]) == 0.85
    assert np.ptp(wide["accuracy"]) > 3 * np.ptp(narrow["accuracy"])
    sure, unsure = (paired_test(truth, runs, rival, "accuracy") for runs in (steady, shaky))
    assert sure.p_value < 0.001 and sure.at_least > 0.05
    assert unsure.p_value == pytest.approx(ttest_1samp([0.975, 0.85, 0.725], 0.75).pvalue, abs=0.03)


def test_many_pairs_get_exact_metrics_and_the_intervals_of_the_plain_bootstrap():
    random = np.random.default_rng(0)
    grades = random.beta(1, 3, 6000)
    values = 1 / (1 + np.exp(2 - 5 * grades + random.normal(size=6000)))
    labels, said = grades >= 0.5, values >= 0.5
    scores = Scores(scores=values, errors=[None] * 6000, predicted=(said * 1).tolist())
    metrics, intervals = measure(Truth.of([Pair("a", "b", grade) for grade in grades]), scores)
    peers = {
        "f1": lambda rows: f1_score(labels[rows], said[rows]),
        "average_precision": lambda rows: average_precision_score(labels[rows], values[rows]),
        "spearman": lambda rows: spearmanr(grades[rows], values[rows]).statistic,
    }
    for name, peer in peers.items():
        spread = np.std([peer(random.integers(6000, size=6000)) for _ in range(150)])
        assert metrics[name] == pytest.approx(peer(slice(None)))
        assert np.ptp(intervals[name]) == pytest.approx(3.92 * spread, rel=0.2)
        assert np.mean(intervals[name]) == pytest.approx(metrics[name], abs=spread / 2)


def test_the_intervals_of_a_share_and_mcnemars_test_have_their_textbook_values():
    assert share_interval(8, 10, "wilson") == pytest.approx([0.4902, 0.9433], abs=1e-4)
    assert share_interval(10, 10, "exact") == pytest.approx([0.025**0.1, 1])
    assert mcnemar_test([False] * 6 + [True] * 4, [True] * 10) == pytest.approx(2 / 2**6)
    assert mcnemar_test([True, False], [True, False]) == 1


def test_links_without_a_mistake_are_not_shown_as_certain():
    figures = link_figures(np.ones((20, 3)))
    low, high = figures["intervals"]["f1"]
    assert (figures["f1"], figures["right_pairs"], high) == (1, 20, 1) and 0.85 < low < 0.97
