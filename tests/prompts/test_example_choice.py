"""The ledger's keys hash the prompt, so the choice of examples may never change. It is version 1's."""

import re
from pathlib import Path

import pytest

from pairwright import Pair, api, load
from pairwright.tables.splits import hold_out
from tests.support import make_pairs, write_pairs

TEXTS = [
    "cable 1.5 m",
    "cable 15 m",
    "cable 1-5 m",
    "C++ book",
    "C# book",
    "C book",
    "-18 度",
    "18 度",
    "++",
    "#",
]
EXAMPLES = [
    Pair(text, other, float((row + shift) % 2))
    for shift, other in enumerate(["a 2.5 mm rod", "a 25 mm rod", "a lamp"])
    for row, text in enumerate(TEXTS)
]
ASKED = [Pair("cable 15 m", "a 25 mm rod"), Pair("a lamp", "c# book?"), Pair("+18 度", "a 2/5 mm rod")]


def shown(matcher, asked):
    """The places in `EXAMPLES` of those in the prompt."""
    places = {(pair.text_a, pair.text_b): place for place, pair in enumerate(EXAMPLES)}
    turns = [message["content"] for message in matcher._messages(asked) if message["role"] == "user"]
    return [places.get(tuple(re.findall(r": (.*)", turn)[-2:])) for turn in turns[:-1]]


def teacher(pick):
    return load("openai:m", examples=write_pairs(Path("examples.jsonl"), EXAMPLES), shots=8, pick=pick)


@pytest.mark.parametrize(
    ("pick", "wanted"),
    [
        (
            "fixed",
            [[27, 24, 16, 13, 9, 8, 23, 15], [27, 13, 12, 8, 1, 15, 16, 28], [27, 24, 12, 13, 1, 8, 9, 15]],
        ),
        (
            "nearest",
            [[15, 21, 13, 14, 17, 16, 19, 18], [20, 5, 22, 21, 26, 27, 28, 29], [0, 1, 2, 3, 4, 5, 8, 9]],
        ),
    ],
)
def test_the_asked_pair_excludes_examples_that_differ_from_it_in_symbols(pick, wanted):
    assert [shown(teacher(pick), asked) for asked in ASKED] == wanted


@pytest.mark.parametrize(
    ("pick", "wanted"),
    [("fixed", (13, [3, 22, 9, 26, 18, 15, 14, 28])), ("nearest", (13, [8, 9, 13, 14, 15, 5, 4, 3]))],
)
def test_a_withheld_pair_removes_examples_that_differ_from_it_in_symbols(pick, wanted):
    matcher = teacher(pick)
    assert (matcher.withhold(ASKED), shown(matcher, Pair("cable book", "a rod"))) == wanted


def test_training_takes_the_same_examples_from_the_training_pairs(provider):
    dev = [*(Pair(pair.text_a, pair.text_b, 0.0) for pair in ASKED), *make_pairs(6)]
    files = write_pairs(Path("train.jsonl"), EXAMPLES), write_pairs(Path("dev.jsonl"), dev)
    trained = api.train("openai:m,shots=8", files[0], dev=files[1], output="model")
    assert shown(trained, Pair("cable book", "a rod")) == [3, 22, 9, 26, 18, 15, 14, 28]


def test_tuning_splits_off_the_same_examples():
    assert [EXAMPLES.index(pair) for pair in hold_out(EXAMPLES, 0.3)[1]] == [23, 24, 25, 26, 27]
