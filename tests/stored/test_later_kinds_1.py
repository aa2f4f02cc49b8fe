"""Version 1 of the kinds that the first release lacked. The files in later_kinds_1 are never regenerated."""

from pathlib import Path

import pytest

from pairwright import api, load
from tests.products import product_pairs

STORED = Path(__file__).parent / "later_kinds_1"


@pytest.mark.parametrize(
    ("kind", "pairs", "scores", "threshold"),
    [
        ("features", product_pairs(2, 500), [0.99212, 0.01031], 0.501220),
        ("auto", product_pairs(2, 500), [0.88396, 0.12730], 0.505563),
        ("decatt", [("a red sofa", "my sofa")], [0.50132], 0.497750),
    ],
)
def test_it_keeps_its_scores_and_threshold(kind, pairs, scores, threshold):
    matcher = load(STORED / kind)
    assert matcher.score(pairs).scores == pytest.approx(scores, abs=1e-4)
    assert matcher.threshold == pytest.approx(threshold, abs=1e-6)


def test_a_saved_linker_keeps_its_fields_and_its_model_of_rivals():
    ours = [{"name": "Norvo K195 camera, red", "price": 388}]
    theirs = [
        {"title": "Red camera K-195 by NORVO", "price": 380},
        {"title": "White camera K195 by NORVO", "price": 390},
    ]
    link = api.link(ours, theirs, matcher=STORED / "linkage").iloc[0]
    assert (link["right_price"], link["score"]) == (380, pytest.approx(0.9590, abs=1e-3))
