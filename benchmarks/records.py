"""`features` and `auto` on records, taught by answers that Qwen really gave. A rerun resumes."""

from dataclasses import dataclass
from functools import partial
from statistics import mean
from typing import Any

from benchmarks.harness import (
    Data,
    arguments,
    kept,
    pairwright,
    read_jsonl,
    record,
    rows_of_report,
    shuffled,
    write_jsonl,
)
from benchmarks.qwen_answers import Answered, recorded_or_simulated
from benchmarks.teacher import teaching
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

    def answered(self, data: Data) -> Answered:
        return recorded_or_simulated(data, DATA[self.data][0])

    def run_name(self, seed: int) -> str:
        return f"{self.data}-{self.student}-{self.select}-{self.most_labels}-{seed}"


JOBS = {
    "abt_buy-features": Job("abt_buy", "features", 600),
    "dblp_scholar-features": Job("dblp_scholar", "features", 1000),
    "abt_buy-auto": Job("abt_buy", "auto", 1000),
}


def distil(data: Data, job: Job, seed: int) -> dict[str, Any]:
    """The seed orders the pool, and so changes the picks, as well as seeding the student."""
    qwen, (records, fields) = job.answered(data), DATA[job.data]
    test = data.file(f"{records}/test.jsonl.gz")
    folder = qwen.workspace(f"records/{job.run_name(seed)}", fresh=True)
    pool, out = write_jsonl(folder / "pool.jsonl", shuffled(read_jsonl(qwen.pool), seed)), folder / "out"
    with teaching(qwen.answers, fields):
        finished = pairwright(
            *("distill", pool, "--fields", fields, "--teacher", TEACHER, "-o", out),
            *("--dev", qwen.dev, "--test", qwen.test),
            *("--student", f"{job.student},seed={seed}"),
            *("--select", job.select, "--max-labels", job.most_labels),
        )
    teacher, learner, *_ = rows_of_report(out)
    trained = load(out / "student")
    whole = api.compare(test, [trained], output=folder / "test")["matchers"][0]
    return {
        "f1_test": whole["metrics"]["f1"],
        "f1_test_answered": learner["metrics"]["f1"],
        "teacher_f1_test_answered": teacher["metrics"]["f1"],
        "labels": trained.training.labels,
        "training_seconds": trained.training.seconds,
        "distill_seconds": finished.seconds,
    }


def measured(data: Data, job: Job) -> dict[str, Any]:
    """The means over the seeds, and each seed's run."""
    folder = job.answered(data).workspace("records", fresh=False)
    runs = [kept(folder, job.run_name(seed), partial(distil, data, job, seed)) for seed in range(SEEDS)]
    return {key: mean(run[key] for run in runs) for key in runs[0]} | {"runs": runs}


def main() -> None:
    parser = arguments(__doc__, data=True)
    parser.add_argument("--only", choices=JOBS, nargs="+", default=JOBS)
    given = parser.parse_args()
    for name in given.only:
        job = JOBS[name]
        record(job.answered(given.data).workspace("records", fresh=False), measured(given.data, job), name)


if __name__ == "__main__":
    main()
