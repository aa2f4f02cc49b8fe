"""`features` and `auto` on records, taught by answers that Qwen really gave. A rerun resumes."""

import argparse
import json
import random
from dataclasses import dataclass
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
SEEDS = 3
DATA = {
    "abt_buy": ("abt_buy/records", "name,description,price"),
    "dblp_scholar": ("dblp_scholar", "title,authors,venue,year"),
}


@dataclass(frozen=True)
class Job:
    data: str
    student: str
    most_labels: int
    select: str = "active"

    def run_name(self, seed: int) -> str:
        return f"{self.data}-{self.student}-{self.select}-{self.most_labels}-{seed}"


JOBS = {
    "abt_buy-features": Job("abt_buy", "features", 600),
    "dblp_scholar-features": Job("dblp_scholar", "features", 1000),
    "abt_buy-auto": Job("abt_buy", "auto", 1000),
}


def distil(given: argparse.Namespace, job: Job, seed: int, folder: Path) -> dict[str, Any]:
    """The seed orders the pool, and so changes the picks, as well as seeding the student."""
    data, fields = given.data / DATA[job.data][0], DATA[job.data][1]
    rows, out = read_jsonl(data / "pool.jsonl.gz"), folder / "out"
    pool = write_jsonl(folder / "pool.jsonl", random.Random(seed).sample(rows, len(rows)))
    with serving(given.server, given.data / job.data / "qwen_answers.jsonl.gz", "--fields", fields):
        finished = pairwright(
            *("distill", pool, "--fields", fields, "--teacher", TEACHER, "-o", out),
            *("--dev", data / "dev_answered.jsonl.gz", "--test", data / "test_answered.jsonl.gz"),
            *("--student", f"{job.student},seed={seed}"),
            *("--select", job.select, "--max-labels", job.most_labels),
        )
    teacher, learner, *_ = rows_of_report(out)
    trained = load(out / "student")
    whole = api.compare(data / "test.jsonl.gz", [trained], output=folder / "test")["matchers"][0]
    return {
        "f1_test": whole["metrics"]["f1"],
        "f1_test_answered": learner["metrics"]["f1"],
        "teacher_f1_test_answered": teacher["metrics"]["f1"],
        "labels": trained.training.labels,
        "training_seconds": trained.training.seconds,
        "distill_seconds": finished.seconds,
    }


def measured(given: argparse.Namespace, job: Job) -> dict[str, Any]:
    """The means over the seeds, and each seed's run."""
    folder, runs = workspace("records", fresh=False), []
    for seed in range(SEEDS):
        name = job.run_name(seed)
        if not (folder / f"{name}.json").exists():
            record(folder, distil(given, job, seed, workspace(f"records/{name}", fresh=True)), name)
        runs.append(json.loads((folder / f"{name}.json").read_bytes()))
    return {key: mean(run[key] for run in runs) for key in runs[0]} | {"runs": runs}


def main() -> None:
    parser = arguments(__doc__, data=True, server=True)
    parser.add_argument("--only", choices=JOBS, nargs="+", default=JOBS)
    given = parser.parse_args()
    for name in given.only:
        record(workspace("records", fresh=False), measured(given, JOBS[name]), name)


if __name__ == "__main__":
    main()
