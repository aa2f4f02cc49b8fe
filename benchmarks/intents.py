"""What the benchmarks of FAQ search share."""

import random
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from benchmarks.harness import read_csv, read_jsonl, write_jsonl
from pairwright import api

Rows = list[dict[str, str]]

EXAMPLES = 10


def catalogue_and_rest(train: Path) -> tuple[Rows, Rows]:
    rows, taken = read_csv(train), Counter()
    random.Random(0).shuffle(rows)
    catalogue, rest = [], []
    for row in rows:
        taken[row["intent"]] += 1
        (catalogue if taken[row["intent"]] <= EXAMPLES else rest).append(row)
    return catalogue, rest


def answers(index: Path, queries: Iterable[dict[str, str]]) -> list[str]:
    """Empty for no match."""
    asked = write_jsonl(index.parent / "queries.jsonl", ({"text": row["text"]} for row in queries))
    api.search(index, asked, output=index.parent / "answers.jsonl")
    return [row["match"] or "" for row in read_jsonl(index.parent / "answers.jsonl")]


def accuracy(index: Path, queries: Rows) -> float:
    found = answers(index, queries)
    return sum(answer == row["intent"] for answer, row in zip(found, queries, strict=True)) / len(queries)
