"""Both versions of `auto`'s leaderboard. The files in auto_2 are never regenerated."""

import json
from pathlib import Path

import pytest

from pairwright import load
from tests.support import make_pairs

HERE = Path(__file__).parent


def test_a_blend_of_a_saved_matcher_keeps_its_scores_and_its_plan():
    auto = load(HERE / "auto_2")
    assert auto.score(make_pairs(2)).scores == pytest.approx([0.96198, 0.06729], abs=1e-4)
    assert auto.threshold == pytest.approx(0.479298, abs=1e-6)
    assert [(share.after_trial, share.seconds) for share in auto.leaderboard.plan] == [(0.7025, 0)]
    assert auto.leaderboard.milliseconds == pytest.approx(0.255, abs=1e-3)


@pytest.mark.parametrize("folder", ["later_kinds_1/auto", "release_18f2c4b/records-auto"])
def test_a_leaderboard_of_version_1_opens_whole(folder):
    stored = json.loads((HERE / folder / "leaderboard.json").read_bytes())
    load(HERE / folder).save("again")
    again = json.loads(Path("again/leaderboard.json").read_bytes())
    assert stored.pop("format_version") == 1 and again["plan"] == []
    for old, new in zip(stored.pop("trials"), again["trials"], strict=True):
        assert old.items() <= new.items()
    assert stored.items() <= again.items()
