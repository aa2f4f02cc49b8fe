"""What the benchmarks on queries with intents share."""

import random
from collections import Counter, defaultdict
from collections.abc import Iterable
from pathlib import Path

from benchmarks.harness import read_csv, read_jsonl, write_jsonl
from pairwright import Pair, api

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


def intent_pairs(path: Path, count: int) -> list[Pair]:
    """Half have one intent. Of the others, half have intents whose names share a word."""
    rows, chance, texts = read_csv(path), random.Random(0), defaultdict(list)
    for row in rows:
        texts[row["intent"]].append(row["text"])
    pairs = []
    for number, row in enumerate(chance.sample(rows, count)):
        own = row["intent"]
        others = [each for each in texts if each != own]
        near = [each for each in others if set(each.split("_")) & set(own.split("_"))] or others
        intent = own if number % 2 else chance.choice(near if number % 4 else others)
        partner = chance.choice([text for text in texts[intent] if text != row["text"]])
        pairs.append(Pair(row["text"], partner, float(intent == own)))
    return pairs


def answers(index: Path, queries: Iterable[dict[str, str]]) -> list[str]:
    """Empty for no match."""
    asked = write_jsonl(index.parent / "queries.jsonl", ({"text": row["text"]} for row in queries))
    api.search(index, asked, output=index.parent / "answers.jsonl")
    return [row["match"] or "" for row in read_jsonl(index.parent / "answers.jsonl")]


def accuracy(index: Path, queries: Rows) -> float:
    found = answers(index, queries)
    return sum(answer == row["intent"] for answer, row in zip(found, queries, strict=True)) / len(queries)
