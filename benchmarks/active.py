"""Active selection beside random selection on Abt-Buy, under Qwen's recorded labels. A rerun resumes."""

import logging
from functools import partial
from pathlib import Path
from statistics import mean
from typing import Any

from benchmarks.harness import Data, arguments, kept, read_jsonl, read_pairs, record, shuffled, write_jsonl
from benchmarks.qwen_answers import QWEN_ON_PRODUCTS, QWEN_PORT, recorded_or_simulated
from benchmarks.teacher import teaching
from pairwright import Pair, api, load
from pairwright.tables.reader import PairFile
from pairwright.tables.splits import pair_key

STUDENT = "cross:cross-encoder/ms-marco-MiniLM-L6-v2,max_length=64"
WAYS = {"active-1000": ("active", 1000), "random-2000": ("random", 2000), "all": ("random", None)}
FEATURES_PICKS = "features-1000"


def measure(data: Data, folder: Path, way: str, seed: int) -> dict[str, Any]:
    """The seed orders the pool, and so changes the picks, as well as seeding the student."""
    qwen = recorded_or_simulated(data, "abt_buy")
    train, test = data.file("abt_buy/train.jsonl.gz"), data.file("abt_buy/test.jsonl.gz")
    pool = write_jsonl(folder.parent / f"pool-{seed}.jsonl", shuffled(read_jsonl(qwen.pool), seed))
    if way == FEATURES_PICKS:
        return measure_features_picks(pool, qwen.dev, test, folder, seed)
    select, most = WAYS[way]
    report = api.distill(
        pool,
        teacher=QWEN_ON_PRODUCTS,
        student=f"{STUDENT},seed={seed}",
        dev=qwen.dev,
        test=test,
        select=select,
        max_labels=most,
        output=folder,
    )
    student, trained_on = report["matchers"][1], load(folder / "student").trained_on
    return {
        "dev_average_precision": max(trained_on["dev_ratings"]),
        "f1": student["metrics"]["f1"],
        "labels": trained_on["labels"],
        "cost": student["cost"]["labelling"],
        "minutes": trained_on["seconds"] / 60,
        **wrong_labels(train, folder),
    }


def measure_features_picks(pool: Path, dev: Path, test: Path, folder: Path, seed: int) -> dict[str, Any]:
    """`features` picks the pairs, and the encoder trains on them once, as under `auto`."""
    picker = f"features,seed={seed}"
    api.distill(pool, teacher=QWEN_ON_PRODUCTS, student=picker, dev=dev, max_labels=1000, output=folder)
    labels = [row for row in read_jsonl(folder / "labels.jsonl") if not row["error"]]
    pairs = [Pair(row["text_a"], row["text_b"], row["score"]) for row in labels]
    student = api.train(f"{STUDENT},seed={seed}", pairs, dev=dev, output=folder / "encoder")
    (row, *_) = api.compare(test, [student], output=folder / "test")["matchers"]
    return {"f1": row["metrics"]["f1"], "labels": len(pairs)}


def wrong_labels(train: Path, folder: Path) -> dict[str, float]:
    """Among the labels, and in the review. Only pairs that Abt-Buy's training set has can be judged."""
    gold = {pair_key(pair): pair.hard_label for pair in read_pairs(train)}
    labels = read_jsonl(folder / "labels.jsonl")
    reviewed = [
        dict(pair.fields, predicted=pair.fields["teacher"]) for pair in PairFile(folder / "review.xlsx")
    ]
    figures = {"matches": mean(row["predicted"] == 1 for row in labels)}
    for name, rows in {"labels": labels, "review": reviewed}.items():
        said = [(pair_key(Pair(row["text_a"], row["text_b"])), int(row["predicted"])) for row in rows]
        wrong = [gold[key] != label for key, label in said if key in gold]
        figures |= {f"{name}_judged": len(wrong), f"{name}_wrong": sum(wrong)}
    return figures


def main() -> None:
    parser = arguments(__doc__, data=True)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    ways = [*WAYS, FEATURES_PICKS]
    parser.add_argument("--only", choices=ways, nargs="+", default=ways)
    given = parser.parse_args()
    logging.basicConfig(format="%(message)s")
    logging.getLogger("pairwright").setLevel(logging.INFO)
    qwen = recorded_or_simulated(given.data, "abt_buy")
    folder, runs = qwen.workspace("active", fresh=False), {way: [] for way in given.only}
    with teaching(qwen.answers, port=QWEN_PORT):
        for seed in given.seeds:
            for way in given.only:
                name = f"{way}-{seed}"
                runs[way].append(kept(folder, name, partial(measure, given.data, folder / name, way, seed)))
    figures = {
        way: {key: mean(run[key] for run in done) for key in done[0]}
        | {"each_f1": [run["f1"] for run in done]}
        for way, done in runs.items()
    }
    record(folder, figures)


if __name__ == "__main__":
    main()
