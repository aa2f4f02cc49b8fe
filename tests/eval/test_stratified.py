"""Gold sets with the columns `weight` and `stratum`."""

import numpy as np
import pytest
from sklearn.metrics import average_precision_score, f1_score

from pairwright import InputError, api
from pairwright.annotate.gold import stratified_sample
from pairwright.eval.statistics import f1_interval
from tests.eval.recorded import compared, rows_of
from tests.support import write_jsonl

LABELS = np.arange(4000) < 200
SCORES = 2.5 * LABELS + np.random.default_rng(0).normal(size=4000)


def sample(seed, size=300, columns=("weight", "stratum")):
    rows = [
        {"text_a": f"{seed} {i}", "text_b": "b", "label": int(LABELS[i]), "old": SCORES[i]}
        | {
            name: value
            for name, value in {"stratum": int(stratum), "weight": weight}.items()
            if name in columns
        }
        for i, stratum, weight in zip(*stratified_sample(SCORES, size, seed), strict=True)
    ]
    return rows


def test_a_report_weighs_the_sample_back_and_says_so(tmp_path):
    rows = sample(0)
    report = compared(tmp_path, rows, "column:old,threshold=2")
    labels, scores, weights, strata = (
        np.array([row[key] for row in rows]) for key in ("label", "old", "weight", "stratum")
    )
    row = report["matchers"][0]
    assert (row["metrics"]["f1"], row["metrics"]["average_precision"]) == pytest.approx(
        (
            f1_score(labels, scores >= 2, sample_weight=weights),
            average_precision_score(labels, scores, sample_weight=weights),
        )
    )
    assert row["intervals"]["f1"] == pytest.approx(
        f1_interval(labels, scores >= 2, weights, strata), abs=0.02
    )
    assert report["floor"]["metrics"]["precision"] == pytest.approx(np.average(labels, weights=weights))
    assert "stratified sample from 5 strata" in (tmp_path / "out" / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("column", ["weight", "stratum"])
def test_one_of_the_columns_alone_changes_nothing(tmp_path, column):
    with_one, plain = (compared(tmp_path, sample(0, columns=each), "column:old") for each in ([column], []))
    for key in ("metrics", "intervals"):
        assert with_one["matchers"][0][key] == plain["matchers"][0][key]


def test_a_weight_counts_as_that_many_rows_in_the_threshold_and_the_paired_test(tmp_path):
    # Between 0.4 and 0.6, most of the sampled pairs match, but most of the population does not.
    kinds = [(0.9, 1, 1)] * 10 + [(0.5, 1, 1)] * 6 + [(0.5, 0, 20)] * 2 + [(0.1, 0, 20)] * 10
    rows = [
        {
            "text_a": f"dev {n}",
            "text_b": "b",
            "old": score,
            "label": label,
            "weight": weight,
            "stratum": weight,
        }
        for n, (score, label, weight) in enumerate(kinds)
    ]
    test = [row | {"text_b": "other", "new": row["label"], "eager": int(row["old"] > 0.4)} for row in rows]
    report = compared(
        tmp_path,
        test,
        "column:old",
        "column:new",
        "column:eager",
        dev=write_jsonl(tmp_path / "d.jsonl", rows),
    )
    old, _, eager = report["matchers"][:3]
    assert old["threshold"] == pytest.approx(0.7)
    assert eager["against_best"]["difference"] == pytest.approx(32 / 72 - 1)


def test_the_interval_covers_the_truth():
    said = SCORES >= 2
    truth, covered = f1_score(LABELS, said), 0
    for seed in range(100):
        rows, strata, weights = stratified_sample(SCORES, 300, seed)
        low, high = f1_interval(LABELS[rows], said[rows], weights, strata)
        covered += low <= truth <= high
    assert covered >= 93


@pytest.mark.parametrize(
    ("cells", "fault"),
    [
        ({"weight": "heavy"}, "the weight 'heavy'"),
        ({"weight": 0}, "the weight '0'"),
        ({"stratum": None}, "the stratum is empty"),
    ],
)
def test_a_bad_row_is_named_before_anything_is_bought(provider, tmp_path, cells, fault):
    rows = [row | {"weight": 2, "stratum": "low"} for row in rows_of(10)]
    rows[6] |= cells
    with pytest.raises(InputError, match=f"t.jsonl, row 7: {fault}"):
        api.compare(write_jsonl(tmp_path / "t.jsonl", rows), ["qwen:qwen-plus"], output="out")
    assert not provider.requests
