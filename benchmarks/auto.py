"""`auto` on Chinese sentences: its quality, and how it keeps to `time=`, `speed=` and `latency=`."""

import argparse
import json
import time
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.harness import (
    arguments,
    kept,
    pairwright,
    read_jsonl,
    read_pairs,
    record,
    sample,
    unlabelled,
    workspace,
    write_jsonl,
)
from benchmarks.teacher import teaching
from pairwright import api, load

LABELS, DEV = 4000, 500
PAIRS_TIMED = 1000
STAGES = ("prepare", "train", "test")


def lcqmc(given: argparse.Namespace, folder: Path) -> dict[str, Any]:
    """The teacher is simulated: the gold labels, with one in ten flipped."""
    files = {name: given.data.file(f"lcqmc/{name}.jsonl.gz") for name in ("train", "dev", "test")}
    rows = sample(files["train"], LABELS + given.unlabelled)
    answers = write_jsonl(folder / "answers.jsonl", rows[:LABELS])
    pool = write_jsonl(folder / "pool.jsonl", unlabelled(rows[:LABELS]))
    with teaching(answers, error_rate=0.1):
        pairwright("label", "openai:simulated", pool, "-o", folder / "train.jsonl")
    write_jsonl(folder / "dev.jsonl", sample(files["dev"], DEV))
    write_jsonl(folder / "test.jsonl", sample(files["test"], given.test_pairs))
    rest = write_jsonl(folder / "rest.jsonl", unlabelled(rows[LABELS:]))
    return {"flags": ["--label", "predicted", *(["--pool", str(rest)] if given.unlabelled else [])]}


def afqmc(given: argparse.Namespace, folder: Path) -> dict[str, Any]:
    """More training pairs serve as dev, since CLUE's dev set is the one that is reported."""
    rows = sample(given.data.file("afqmc/train.jsonl.gz"), LABELS + DEV)
    write_jsonl(folder / "train.jsonl", rows[:LABELS])
    write_jsonl(folder / "dev.jsonl", rows[LABELS:])
    write_jsonl(folder / "test.jsonl", read_jsonl(given.data.file("afqmc/dev.jsonl.gz")))
    return {"flags": []}


def train(spec: str, flags: list[str], folder: Path) -> dict[str, Any]:
    """All that depends on having the machine to itself."""
    model = folder / "model"
    finished = pairwright(
        "train", spec, folder / "train.jsonl", "--dev", folder / "dev.jsonl", *flags, "-o", model
    )
    figures = {"command_seconds": finished.seconds, **timing_of(model)}
    if "latency=" in spec:
        auto, seconds = load(model), []
        for pair in read_pairs(folder / "test.jsonl")[:PAIRS_TIMED]:
            started = time.perf_counter()
            auto.score([pair])
            seconds.append(time.perf_counter() - started)
        figures["milliseconds_on_test"] = 1000 * np.percentile(seconds, 95)
    return figures


def timing_of(model: Path) -> dict[str, Any]:
    """What a saved `auto` said that it would take, what it took, and what it did in that time."""
    board = json.loads((model / "leaderboard.json").read_bytes())
    seconds = json.loads((model / "matcher.json").read_bytes())["trained_on"]["seconds"]
    return {"training_seconds": seconds} | {
        key: board[key] for key in ("estimated_seconds", "plan", "trials")
    }


def main() -> None:
    parser = arguments(__doc__, data=True)
    parser.add_argument("what", choices=["lcqmc", "afqmc"])
    parser.add_argument("--spec", default="auto")
    parser.add_argument("--unlabelled", type=int, default=0, help="LCQMC pairs for --pool")
    parser.add_argument("--test-pairs", type=int, default=12_500, help="a random part of LCQMC's test set")
    parser.add_argument(
        "--stage", choices=STAGES, help="end after this one, and resume after those before it"
    )
    given = parser.parse_args()
    name = f"auto-{given.what}-{given.spec.replace(',', '-').replace('=', '')}"
    folder = workspace(name, fresh=given.stage in (None, "prepare"))
    flags = kept(folder, "data", lambda: (lcqmc if given.what == "lcqmc" else afqmc)(given, folder))["flags"]
    if given.stage == "prepare":
        return
    figures = kept(folder, "training", lambda: train(given.spec, flags, folder))
    if given.stage != "train":
        row = api.compare(folder / "test.jsonl", [folder / "model"], output=folder / "report")["matchers"][0]
        record(folder, figures | {"auc": [row["metrics"]["auc"], row["intervals"]["auc"]]})


if __name__ == "__main__":
    main()
