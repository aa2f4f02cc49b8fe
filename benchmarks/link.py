"""`link` and `dedup` from a teacher's answers, beside Splink.

The teacher is simulated: the replay server answers from the true groups, and errs at random on 3% of pairs.
"""

import argparse
import csv
import json
import random
import subprocess
from pathlib import Path
from statistics import mean
from typing import Any

from benchmarks import generated_tables
from benchmarks.harness import arguments, pairwright, record, serving, workspace
from benchmarks.intents import read_csv
from benchmarks.records import JOBS, measured

TEACHER = "qwen:qwen-plus"
PRODUCT, SITE = "name,description,price", "name,address,zip,phone"
SIZES = (10_000, 100_000)
FIGURES = ("precision", "recall", "f1", "candidate_recall")

Figures = dict[str, Any]


def write_csv(path: Path, rows: list[dict[str, str]]) -> Path:
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    return path


def shuffled(source: Path, folder: Path, seed: int, share: float = 1) -> Path:
    """The order of the rows changes the picks, and so the teacher's errors that are met."""
    rows = read_csv(source)
    return write_csv(
        folder / source.name.removesuffix(".gz"), random.Random(seed).sample(rows, int(share * len(rows)))
    )


def ran(output: Path, *words: object) -> Figures:
    finished = pairwright(*words, "-o", output)
    report = json.loads(Path(f"{output}.report.json").read_bytes())
    figures = {name: report[name] for name in FIGURES} | {"tfidf_f1": report["tfidf"]["f1"]}
    answers = report["teacher"]["answers"] if report["teacher"] else 0
    return figures | {"answers": answers, "seconds": finished.seconds}


def means(runs: list[Figures]) -> Figures:
    return {name: mean(run[name] for run in runs) for name in runs[0]} | {"each_f1": [r["f1"] for r in runs]}


def abt_buy_tables(data: Path, folder: Path, seed: int, share: float) -> tuple[object, ...]:
    """Only `share` of Buy's rows stay."""
    left, right = shuffled(data / "abt.csv", folder, seed), shuffled(data / "buy.csv", folder, seed, share)
    kept = {row["id"] for row in read_csv(right)}
    links = write_csv(folder / "links.csv", [r for r in read_csv(data / "links.csv") if r["id_b"] in kept])
    return "link", left, right, "--truth", links


def abt_buy(given: argparse.Namespace) -> Figures:
    data, runs = given.data / "abt_buy", {}
    with serving(given.server, data / "entities.csv", "--fields", PRODUCT, "--error-rate", 0.03):
        for seed in given.seeds:
            ways = {
                "default": (
                    1,
                    "--teacher",
                    TEACHER,
                    "--save",
                    saved := workspace("link/saved", fresh=True) / "m",
                ),
                "one_to_one": (1, "--teacher", TEACHER, "--one-to-one"),
                "half_of_buy": (0.5, "--teacher", TEACHER),
                "half_of_buy_with_the_saved_matcher": (0.5, "--matcher", saved),
            }
            for way, (share, *flags) in ways.items():
                folder = workspace(f"link/{way}-{seed}", fresh=True)
                words = abt_buy_tables(data, folder, seed, share)
                runs.setdefault(way, []).append(ran(folder / "joined.csv", *words, *flags))
    tables = data / "links.csv", data / "abt.csv", data / "buy.csv"
    return {way: means(each) for way, each in runs.items()} | splink(given, "abt_buy", *tables)


def recorded(given: argparse.Namespace) -> Figures:
    """With the `features` students that `records` trains on answers that Qwen really gave."""
    job, runs = JOBS["abt_buy-features"], {}
    measured(given, job)
    for seed in given.seeds:
        student = workspace("records", fresh=False) / job.run_name(seed) / "out" / "student"
        for way, flags in {"default": (), "no_rivals": ("--no-rivals",)}.items():
            folder = workspace(f"link/recorded-{way}-{seed}", fresh=True)
            words = abt_buy_tables(given.data / "abt_buy", folder, seed, 1)
            runs.setdefault(way, []).append(ran(folder / "joined.csv", *words, "--matcher", student, *flags))
    return {way: means(each) for way, each in runs.items()}


def chicago_sites(given: argparse.Namespace) -> Figures:
    data, runs = given.data / "chicago_sites", []
    with serving(given.server, data / "entities.csv", "--fields", SITE, "--error-rate", 0.03):
        for seed in given.seeds:
            folder = workspace(f"link/chicago-{seed}", fresh=True)
            words = "dedup", shuffled(data / "sites.csv", folder, seed), "--truth", data / "entities.csv"
            runs.append(ran(folder / "marked.csv", *words, "--teacher", TEACHER))
    return means(runs) | splink(given, "chicago_sites", data / "entities.csv", data / "sites.csv")


def scale(given: argparse.Namespace) -> Figures:
    """It is timed without `--truth`, which also runs tfidf."""
    figures: Figures = {}
    for size in given.sizes:
        generated_tables.write_tables(folder := workspace(f"link/generated-{size}", fresh=True), size)
        tables, output = (folder / "left.csv", folder / "right.csv"), folder / "joined.csv"
        fields = ",".join(generated_tables.FIELDS)
        with serving(given.server, folder / "entities.csv", "--fields", fields, "--error-rate", 0.03):
            finished = pairwright("link", *tables, "--teacher", TEACHER, "-o", output)
        true = {(row["id_a"], row["id_b"]) for row in read_csv(folder / "links.csv")}
        found = {(row["left_id"], row["right_id"]) for row in read_csv(output) if row["score"]}
        f1 = 2 * len(found & true) / (len(found) + len(true))
        figures[f"{size:,}"] = {"f1": f1, "seconds": finished.seconds, "megabytes": finished.megabytes}
        figures[f"{size:,}"] |= splink(given, "generated", folder / "links.csv", *tables)
    first, *_, last = [*figures.values()] * 2
    return figures | {"time_ratio": last["seconds"] / first["seconds"]}


def splink(given: argparse.Namespace, *words: object) -> Figures:
    if not given.splink:
        return {}
    command = [given.splink, "-I", Path(__file__).with_name("splink_peer.py"), *words]
    return {"splink": json.loads(subprocess.check_output(list(map(str, command))).splitlines()[-1])}


def main() -> None:
    parts = {each.__name__: each for each in (abt_buy, recorded, chicago_sites, scale)}
    parser = arguments(__doc__, data=True, server=True)
    parser.add_argument("what", choices=parts, nargs="+")
    parser.add_argument("--splink", type=Path, help="the Python of an environment that has Splink 4")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--sizes", type=int, nargs="+", default=SIZES)
    given = parser.parse_args()
    for name in given.what:
        figures = parts[name](given)
        record(workspace("link", fresh=False), figures, name)


if __name__ == "__main__":
    main()
