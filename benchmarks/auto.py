"""`auto` on Chinese sentences: its quality, and how it keeps to `time=` and `speed=`."""

import argparse
import json
from pathlib import Path
from typing import Any

from benchmarks.harness import arguments, pairwright, record, sample, unlabelled, workspace, write_jsonl
from benchmarks.teacher import teaching
from pairwright import api, load

LABELS, DEV = 4000, 500


def figures_of(model: Path, test: Path) -> dict[str, Any]:
    """For the result, and for each of its members alone."""
    auto = load(model)
    members = [model / name for name in auto.members] if len(auto.members) > 1 else []
    rows = api.compare(test, [auto, *members], output=model.parent / "report")["matchers"]
    return {
        "auc": {row["name"]: [row["metrics"]["auc"], row["intervals"]["auc"]] for row in rows},
        "pairs_per_second": rows[0]["pairs_per_second"],
        "training_seconds": auto.training.seconds,
        "leaderboard": json.loads((model / "leaderboard.json").read_bytes())["trials"],
    }


def lcqmc(given: argparse.Namespace, folder: Path, spec: str, more: int) -> dict[str, Any]:
    """The teacher is simulated: the gold labels, with one in ten flipped. `more` pairs stay unlabelled."""
    files = {name: given.data.file(f"lcqmc/{name}.jsonl.gz") for name in ("train", "dev", "test")}
    rows = sample(files["train"], LABELS + more)
    answers = write_jsonl(folder / "answers.jsonl", rows[:LABELS])
    pool, labels = write_jsonl(folder / "pool.jsonl", unlabelled(rows[:LABELS])), folder / "labels.jsonl"
    with teaching(answers, error_rate=0.1):
        pairwright("label", "openai:simulated", pool, "-o", labels)
    dev = write_jsonl(folder / "dev.jsonl", sample(files["dev"], DEV))
    rest = ("--pool", write_jsonl(folder / "rest.jsonl", unlabelled(rows[LABELS:]))) if more else ()
    finished = pairwright(
        "train", spec, labels, "--label", "predicted", "--dev", dev, *rest, "-o", folder / "model"
    )
    test = write_jsonl(folder / "test.jsonl", sample(files["test"], given.test_pairs))
    return {"command_seconds": finished.seconds, **figures_of(folder / "model", test)}


def afqmc(given: argparse.Namespace, folder: Path, spec: str) -> dict[str, Any]:
    """More training pairs serve as dev, since CLUE's dev set is the one that is reported."""
    rows = sample(given.data.file("afqmc/train.jsonl.gz"), LABELS + DEV)
    test = given.data.file("afqmc/dev.jsonl.gz")
    train, dev = (
        write_jsonl(folder / "train.jsonl", rows[:LABELS]),
        write_jsonl(folder / "dev.jsonl", rows[LABELS:]),
    )
    finished = pairwright("train", spec, train, "--dev", dev, "-o", folder / "model")
    return {"command_seconds": finished.seconds, **figures_of(folder / "model", test)}


def main() -> None:
    parser = arguments(__doc__, data=True)
    parser.add_argument("what", choices=["lcqmc", "afqmc"])
    parser.add_argument("--spec", default="auto")
    parser.add_argument("--unlabelled", type=int, default=0, help="LCQMC pairs for --pool")
    parser.add_argument("--test-pairs", type=int, default=12_500, help="a random part of LCQMC's test set")
    given = parser.parse_args()
    folder = workspace(f"auto-{given.what}-{given.spec.replace(',', '-').replace('=', '')}", fresh=True)
    if given.what == "lcqmc":
        record(folder, lcqmc(given, folder, given.spec, given.unlabelled))
    else:
        record(folder, afqmc(given, folder, given.spec))


if __name__ == "__main__":
    main()
