"""`features` and `auto` on records, taught by answers that Qwen really gave. A rerun resumes."""

import argparse
import json
import random
from pathlib import Path
from statistics import mean
from typing import Any

from benchmarks.harness import (
    arguments,
    pairwright,
    read_jsonl,
    record,
    rows_of_report,
    serving,
    workspace,
    write_jsonl,
)
from pairwright import api, load

TEACHER = "qwen:qwen-plus,prompt=same_entity"
DATA = {
    "abt_buy": ("abt_buy/records", "name,description,price"),
    "dblp_scholar": ("dblp_scholar", "title,authors,venue,year"),
}
# The data, the student, the most labels, and the number of seeds.
JOBS = {
    "abt_buy-features": ("abt_buy", "features", 600, 3),
    "dblp_scholar-features": ("dblp_scholar", "features", 1000, 3),
    "abt_buy-auto": ("abt_buy", "auto", 1000, 1),
}


def distil(
    given: argparse.Namespace, name: str, student: str, most: int, seed: int, folder: Path
) -> dict[str, Any]:
    """The seed orders the pool, and so changes the picks, as well as seeding the student."""
    data, fields = given.data / DATA[name][0], DATA[name][1]
    rows = read_jsonl(data / "pool.jsonl.gz")
    pool = write_jsonl(
        workspace(folder.name, fresh=True) / "pool.jsonl", random.Random(seed).sample(rows, len(rows))
    )
    out = pool.parent / "out"
    with serving(given.server, given.data / name / "qwen_answers.jsonl.gz", "--fields", fields):
        finished = pairwright(
            *(
                "distill",
                pool,
                "--fields",
                fields,
                "--teacher",
                TEACHER,
                "--student",
                f"{student},seed={seed}",
            ),
            *("--dev", data / "dev_answered.jsonl.gz", "--test", data / "test_answered.jsonl.gz"),
            *("--max-labels", most, "-o", out),
        )
    teacher, learner, *_ = rows_of_report(out)
    trained = load(out / "student")
    whole = api.compare(data / "test.jsonl.gz", [trained], output=pool.parent / "test")["matchers"][0]
    return {
        "f1_test": whole["metrics"]["f1"],
        "f1_test_answered": learner["metrics"]["f1"],
        "teacher_f1_test_answered": teacher["metrics"]["f1"],
        "labels": trained.training.labels,
        "training_seconds": trained.training.seconds,
        "distill_seconds": finished.seconds,
    }


def measured(given: argparse.Namespace, name: str, student: str, most: int, seed: int) -> dict[str, Any]:
    run = f"{name}-{student}-{most}-{seed}"
    folder = workspace("records", fresh=False)
    if not (folder / f"{run}.json").exists():
        record(folder, distil(given, name, student, most, seed, folder / f"records-{run}"), run)
    return json.loads((folder / f"{run}.json").read_bytes())


def main() -> None:
    parser = arguments(__doc__, data=True, server=True)
    parser.add_argument("--only", choices=JOBS, nargs="+", default=JOBS)
    given = parser.parse_args()
    for job in given.only:
        name, student, most, seeds = JOBS[job]
        runs = [measured(given, name, student, most, seed) for seed in range(seeds)]
        means = {key: mean(run[key] for run in runs) for key in runs[0]}
        record(workspace("records", fresh=False), means | {"runs": runs}, job)


if __name__ == "__main__":
    main()
