"""Qwen's recorded answers and the pairs that they cover, or a simulated teacher's where they are missing."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from benchmarks.harness import DATA_PAGE, Data, read_jsonl, unlabelled, workspace, write_jsonl
from benchmarks.teacher import is_drawn, letters

QWEN_ON_PRODUCTS = "qwen:qwen-plus,prompt=same_product"
QWEN_PORT = 8731
ERROR_RATE = 0.03


@dataclass(frozen=True)
class Answered:
    """`answers` holds the teacher's label for every pair of `pool`, `dev` and `test`."""

    answers: Path
    pool: Path
    dev: Path
    test: Path
    is_simulated: bool = False

    def workspace(self, name: str, *, fresh: bool) -> Path:
        """A rerun must not resume from the other teacher's results."""
        return workspace(f"simulated/{name}" if self.is_simulated else name, fresh=fresh)


def recorded(data: Data, folder: str) -> Answered:
    names = ("pool", "dev_answered", "test_answered")
    return Answered(data.file(_answers(folder)), *(data.file(f"{folder}/{name}.jsonl.gz") for name in names))


@cache
def recorded_or_simulated(data: Data, folder: str) -> Answered:
    if data.has(_answers(folder)):
        return recorded(data, folder)
    train, dev, test = (data.file(f"{folder}/{name}.jsonl.gz") for name in ("train", "dev", "test"))
    print(
        f"{_answers(folder)} is missing, so the teacher is simulated: the gold labels, with "
        f"{ERROR_RATE:.0%} flipped. These figures are not Qwen's. See {DATA_PAGE}.",
        flush=True,
    )
    answers = {}
    for row in (row for path in (train, dev, test) for row in read_jsonl(path)):
        a, b = _texts(row)
        key = letters(a), letters(b)
        label = int(bool(row["label"]) != is_drawn(key, "error", ERROR_RATE))
        answers[key] = {"text_a": a, "text_b": b, "label": label}
    place = workspace(f"simulated/data/{folder}", fresh=False)
    written = write_jsonl(place / "answers.jsonl", answers.values())
    pool = write_jsonl(place / "pool.jsonl", unlabelled(read_jsonl(train)))
    return Answered(written, pool, dev, test, is_simulated=True)


def _answers(folder: str) -> str:
    """`abt_buy/records` has the pairs of `abt_buy`, and so its answers."""
    return f"{folder.partition('/')[0]}/qwen_answers.jsonl.gz"


def _texts(row: dict[str, Any]) -> tuple[str, str]:
    if "text_a" in row:
        return row["text_a"], row["text_b"]
    a, b = (
        [str(row[name]) for name in row if name.endswith(end) and row[name]] for end in ("_left", "_right")
    )
    return " | ".join(a), " | ".join(b)
