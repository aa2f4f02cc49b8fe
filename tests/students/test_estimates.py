"""What is said before training starts."""

import logging

import pytest

from pairwright import load
from pairwright.matchers.fitting import announce_training
from pairwright.training import trainable
from tests.support import make_pairs


@pytest.mark.parametrize(
    ("option", "counts", "said"),
    [
        ("", [600], "20 minutes here."),
        (",time=3000", [600], "20 minutes here."),
        (
            ",time=300",
            [600],
            "5 minutes here. time=300 ends it early: all its epochs would take about 20 minutes.",
        ),
        (",time=1300", [300, 600], "30 minutes here."),
        (
            ",time=300",
            [60, 300, 540],
            "12 minutes here. time=300 ends it early: all its epochs would take about 30 minutes.",
        ),
    ],
)
def test_a_time_limit_holds_for_each_round(tiny_bert, monkeypatch, caplog, option, counts, said):
    def a_second_for_each_pair(task, batch_size):
        return len(task.lengths) / sum(task.lengths)

    monkeypatch.setattr(trainable, "seconds_per_token", a_second_for_each_pair)
    with caplog.at_level(logging.INFO, "pairwright"):
        announce_training(load(f"cross:{tiny_bert},epochs=2{option}"), make_pairs(20), counts, 0)
    assert caplog.messages[-1].endswith(f"will take about {said}")
