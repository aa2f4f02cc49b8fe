"""Test files that hold the answers of other systems, for `column:` to read."""

from pairwright import api
from tests.support import write_jsonl

PRICES = {"cheap": 0.001, "dear": 0.01, "nearly_as_dear": 0.0095, "free": 0}


def rows_of(count, label=lambda n: n % 2, **systems):
    """Each system is a function of a pair's number and label."""
    return [
        {"text_a": f"first {n}", "text_b": "second", "label": label(n), **PRICES}
        | {name: answer(n, label(n)) for name, answer in systems.items()}
        for n in range(count)
    ]


def wrong_on(numbers):
    return lambda n, label: label ^ (n in numbers)


def compared(folder, rows, *specs, **settings):
    return api.compare(write_jsonl(folder / "test.jsonl", rows), specs, output=folder / "out", **settings)
