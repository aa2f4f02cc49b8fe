"""The metrics against scikit-learn's, and the threshold against trying every one."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn import metrics as reference

from pairwright.core.metrics import (
    calibration_error,
    confusion,
    correlation_metrics,
    decision_metrics,
    ranking_metrics,
)
from pairwright.matchers.calibration import PlattScaling, best_threshold

ROWS = st.lists(st.tuples(st.integers(0, 1), st.integers(0, 6), st.integers(1, 3)), min_size=2, max_size=25)
BOTH_CLASSES = ROWS.filter(lambda rows: len({row[0] for row in rows}) == 2)


@given(BOTH_CLASSES)
def test_binary_metrics_equal_scikit_learns_with_ties_and_weights(rows):
    gold, scores, weights = map(np.array, zip(*rows, strict=True))
    predicted, weighted = (scores > 3).astype(int), {"sample_weight": weights}
    found = decision_metrics(confusion(gold, predicted, 2, weights[None] * 1.0), binary=True)
    found |= ranking_metrics(gold, scores * 1.0, weights[None] * 1.0)
    assert {name: value[0] for name, value in found.items()} == pytest.approx(
        {
            "accuracy": reference.accuracy_score(gold, predicted, **weighted),
            "precision": reference.precision_score(gold, predicted, zero_division=0, **weighted),
            "recall": reference.recall_score(gold, predicted, **weighted),
            "f1": reference.f1_score(gold, predicted, **weighted),
            "weighted_f1": reference.f1_score(gold, predicted, average="weighted", **weighted),
            "macro_f1": reference.f1_score(gold, predicted, average="macro", **weighted),
            "auc": reference.roc_auc_score(gold, scores, **weighted),
            "average_precision": reference.average_precision_score(gold, scores, **weighted),
        }
    )


@given(BOTH_CLASSES)
def test_no_threshold_beats_the_one_chosen(rows):
    gold, scores, _ = map(np.array, zip(*rows, strict=True))
    chosen = best_threshold(gold, scores * 1.0, "accuracy")
    assert ((scores >= chosen) == gold).mean() == max(((scores >= cut) == gold).mean() for cut in range(8))


def test_calibration_error_by_hand():
    stated, happened = np.array([0.95, 0.95, 0.25, 0.25]), np.array([1, 0, 0, 0])
    assert calibration_error(happened, stated, np.ones((1, 4)))[0] == pytest.approx((0.45 + 0.25) / 2)


def test_platt_scaling_mends_overconfidence():
    generator = np.random.default_rng(0)
    true = generator.uniform(0.05, 0.95, 5000)
    overconfident = true**3 / (true**3 + (1 - true) ** 3)
    curve = PlattScaling.fit(generator.random(5000) < true, overconfident, on_log_odds=True)
    assert np.abs(curve(overconfident) - true).max() < 0.03


@given(ROWS)
@pytest.mark.filterwarnings("ignore:An input array is constant")
def test_correlations_equal_scipys_with_ties_and_weights(rows):
    gold, scores, weights = map(np.array, zip(*rows, strict=True))
    gold, scores = (gold + scores % 3) / 10, scores / 10
    weightings = np.stack([np.ones(len(rows), dtype=int), weights, np.r_[1, 1, weights[2:] - 1]])
    found = correlation_metrics(gold, scores, weightings * 1.0)
    for name, function in (("spearman", stats.spearmanr), ("pearson", stats.pearsonr)):
        expected = [function(gold.repeat(row), scores.repeat(row)).statistic for row in weightings]
        assert found[name] == pytest.approx(expected, nan_ok=True, abs=1e-9)
