"""Labels that people stored with format version 1."""

from pathlib import Path

import pytest

from tests.annotate.support import QUERIES, pool, read_csv, start, start_queries

STORED = Path(__file__).parent / "version_1"


def test_a_gold_set_keeps_its_sample_labels_conflicts_and_weights(database):
    database(STORED / "annotations-gold.sql", "out/annotations.sqlite")
    summary = start(pool(50, every=10))
    assert [summary[key] for key in ("items", "labelled", "conflicts")] == [40, 19, 1]
    assert summary["annotators"] == {"Li": 20, "王五": 3}
    assert summary["agreement"]["alpha"] == pytest.approx(-0.25)
    assert read_csv("out/test.csv")[0] == {
        "n": "41", "text_a": "kettle x41y", "text_b": "sofa 324679", "label": "0", "stratum": "2",
        "weight": "1.666667", "note": "不确定",
    }  # fmt: skip


def test_a_review_of_queries_keeps_its_labels(database):
    database(STORED / "annotations-review.sql", "out/annotations.sqlite")
    start_queries(purpose="review")
    assert {row["text"]: row["match"] for row in read_csv("out/gold.csv")} == QUERIES
