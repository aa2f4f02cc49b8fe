"""`link` and `dedup` with no flags, and from a teacher's answers beside Splink.

The teacher is simulated: it answers from the true groups, and errs at random on 3% of pairs.
"""

import argparse
import json
import random
import subprocess
from pathlib import Path
from statistics import mean
from typing import Any

import pandas as pd

from benchmarks import generated_tables, qwen_answers
from benchmarks.harness import Data, arguments, pairwright, read_csv, record, workspace, write_csv
from benchmarks.records import JOBS, measured
from benchmarks.teacher import teaching

TEACHER = "qwen:qwen-plus"
PERSON = "full_name,first_name,surname,dob,birth_place,postcode_fake,gender,occupation"
PRODUCT, SITE = "name,description,price", "name,address,zip,phone"
ERROR_RATE = 0.03
FIGURES = ("precision", "recall", "f1", "candidate_recall")
ABT_BUY = ("abt_buy/links.csv", "abt_buy/abt.csv", "abt_buy/buy.csv")
GROUPED = {
    "chicago_sites": ("sites.csv", "entities.csv"),
    "historical_50k": ("people.csv.gz", "entities.csv.gz"),
}
GROUPS_A_HALF, PAIRS = 600, 3000

Figures = dict[str, Any]


def reordered(source: Path, folder: Path, seed: int, share: float = 1) -> Path:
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


def abt_buy_tables(data: Data, folder: Path, seed: int, share: float) -> tuple[object, ...]:
    """Only `share` of Buy's rows stay."""
    links, abt, buy = map(data.file, ABT_BUY)
    left, right = reordered(abt, folder, seed), reordered(buy, folder, seed, share)
    kept = {row["id"] for row in read_csv(right)}
    links = write_csv(folder / "links.csv", [r for r in read_csv(links) if r["id_b"] in kept])
    return "link", left, right, "--truth", links


def grouped_files(data: Data, name: str) -> list[Path]:
    return [data.file(f"{name}/{file}") for file in GROUPED[name]]


def no_flags(given: argparse.Namespace) -> Figures:
    runs: dict[str, list[Figures]] = {}
    for seed in given.seeds:
        folder = workspace(f"link/{seed}", fresh=True)
        generated_tables.write_tables(folder, 10_000, seed)
        people = "link", folder / "left.csv", folder / "right.csv", "--truth", folder / "links.csv"
        for way, flags in {"": (), "_no_rivals": ("--no-rivals",)}.items():
            runs.setdefault(f"people{way}", []).append(ran(folder / "joined.csv", *people, *flags))
        for way, (share, *flags) in {"": (1,), "_no_rivals": (1, "--no-rivals"), "_half": (0.5,)}.items():
            words = abt_buy_tables(given.data, folder, seed, share)
            runs.setdefault(f"abt_buy{way}", []).append(ran(folder / "joined.csv", *words, *flags))
        runs.setdefault("chicago_sites", []).append(deduplicated(given.data, "chicago_sites", folder, seed))
    runs["historical_50k"] = [deduplicated(given.data, "historical_50k", folder, 0)]
    each_lost = [run["lost"] for run in runs["chicago_sites"]]
    return {name: means(each) for name, each in runs.items()} | {"each_lost": each_lost}


def deduplicated(data: Data, name: str, folder: Path, seed: int) -> Figures:
    """A true group is lost if none of its rows is a representative."""
    table, truth = grouped_files(data, name)
    figures = ran(marked := folder / "marked.csv", "dedup", reordered(table, folder, seed), "--truth", truth)
    groups = {row["id"]: row["intent"] for row in read_csv(truth)}
    kept = {groups[row["id"]] for row in read_csv(marked) if row["is_representative"] == "1"}
    return figures | {"groups": len(set(groups.values())), "lost": len(set(groups.values()) - kept)}


def hostile(_: argparse.Namespace) -> Figures:
    folder = workspace("link/hostile", fresh=True)
    same = write_csv(folder / "same.csv", [{"id": f"r{n}", "name": "Walk-in customer"} for n in range(5000)])
    digits = write_csv(folder / "digits.csv", [{"text": f"{'1' * 40_000} {end}"} for end in "xy"])
    jobs = {
        "identical_rows": ("link", same, same),
        "identical_rows_one_to_one": ("link", same, same, "--one-to-one"),
        "digits": ("dedup", digits),
    }
    return {name: vars(pairwright(*words, "-o", folder / "out.csv")) for name, words in jobs.items()}


def clusterers(given: argparse.Namespace) -> Figures:
    """A matcher learns from labelled candidates among some groups, and de-duplicates other groups."""
    figures = {}
    for name, kind in (
        ("chicago_sites", "features"),
        ("historical_50k", "features"),
        ("banking77", "features"),
        ("chicago_sites", "cross:cross-encoder/ms-marco-MiniLM-L6-v2"),
    ):
        folder = workspace("link/clusterers", fresh=True)
        rows, groups = grouped_rows(given.data, name)
        order = random.Random(0).sample(sorted(set(groups.values())), len(set(groups.values())))
        halves = [set(order[start::2][:GROUPS_A_HALF]) for start in (0, 1)]
        seen, unseen = ([row for row in rows if groups[row["id"]] in half] for half in halves)
        trained(kind, seen, groups, folder)
        truth = write_csv(
            folder / "truth.csv", [{"id": row["id"], "group": groups[row["id"]]} for row in unseen]
        )
        words = "dedup", write_csv(folder / "rows.csv", unseen), "--matcher", folder / "m", "--truth", truth
        figures[f"{name}, {kind}"] = {
            way: ran(folder / "marked.csv", *words, way) for way in ("--stars", "--average-linkage")
        }
    return figures


def grouped_rows(data: Data, name: str) -> tuple[list[dict[str, str]], dict[str, str]]:
    if name in GROUPED:
        rows, truth = map(read_csv, grouped_files(data, name))
        return rows, {row["id"]: row["intent"] for row in truth}
    queries = read_csv(data.file(f"{name}/test.csv"))
    rows = [{"id": f"q{number}", "text": row["text"]} for number, row in enumerate(queries)]
    return rows, {f"q{number}": row["intent"] for number, row in enumerate(queries)}


def trained(kind: str, rows: list[dict[str, str]], groups: dict[str, str], folder: Path) -> None:
    fields = "--fields", ",".join(name for name in rows[0] if name != "id")
    pairwright("mine", write_csv(folder / "seen.csv", rows), *fields, "-o", folder / "pool.csv")
    pool = read_csv(folder / "pool.csv")
    pairs = random.Random(0).sample(pool, min(PAIRS, len(pool)))
    labelled = [row | {"label": str(int(groups[row["id_a"]] == groups[row["id_b"]]))} for row in pairs]
    pairwright("train", kind, write_csv(folder / "pairs.csv", labelled), *fields, "-o", folder / "m")


def abt_buy(given: argparse.Namespace) -> Figures:
    runs = {}
    with teaching(given.data.file("abt_buy/entities.csv"), PRODUCT, error_rate=ERROR_RATE):
        for seed in given.seeds:
            saved = workspace("link/saved", fresh=True) / "m"
            ways = {
                "default": (1, "--teacher", TEACHER, "--save", saved),
                "one_to_one": (1, "--teacher", TEACHER, "--one-to-one"),
                "half_of_buy": (0.5, "--teacher", TEACHER),
                "half_of_buy_with_the_saved_matcher": (0.5, "--matcher", saved),
            }
            for way, (share, *flags) in ways.items():
                folder = workspace(f"link/{way}-{seed}", fresh=True)
                words = abt_buy_tables(given.data, folder, seed, share)
                runs.setdefault(way, []).append(ran(folder / "joined.csv", *words, *flags))
    tables = map(given.data.file, ABT_BUY)
    return {way: means(each) for way, each in runs.items()} | splink(given, "abt_buy", *tables)


def recorded(given: argparse.Namespace) -> Figures:
    """With the `features` students that `records` trains on answers that Qwen really gave."""
    qwen_answers.recorded(given.data, "abt_buy/records")  # A simulated teacher cannot stand in here.
    job, runs = JOBS["abt_buy-features"], {}
    measured(given.data, job)
    for seed in given.seeds:
        student = workspace("records", fresh=False) / job.run_name(seed) / "out" / "student"
        for way, flags in {"default": (), "no_rivals": ("--no-rivals",)}.items():
            folder = workspace(f"link/recorded-{way}-{seed}", fresh=True)
            words = abt_buy_tables(given.data, folder, seed, 1)
            runs.setdefault(way, []).append(ran(folder / "joined.csv", *words, "--matcher", student, *flags))
    return {way: means(each) for way, each in runs.items()}


def chicago_sites(given: argparse.Namespace) -> Figures:
    (sites, truth), runs = grouped_files(given.data, "chicago_sites"), []
    with teaching(truth, SITE, error_rate=ERROR_RATE):
        for seed in given.seeds:
            folder = workspace(f"link/chicago-{seed}", fresh=True)
            words = "dedup", reordered(sites, folder, seed), "--truth", truth
            runs.append(ran(folder / "marked.csv", *words, "--teacher", TEACHER))
    return means(runs) | splink(given, "chicago_sites", truth, sites)


def historical_50k(given: argparse.Namespace) -> Figures:
    (people, truth), runs = grouped_files(given.data, "historical_50k"), []
    groups = pd.read_csv(truth, dtype=str, index_col="id")["intent"]
    with teaching(truth, PERSON, error_rate=ERROR_RATE):
        for seed in given.seeds:
            marked = (folder := workspace(f"link/historical-{seed}", fresh=True)) / "marked.csv"
            finished = pairwright(
                "dedup", reordered(people, folder, seed), "--teacher", TEACHER, "-o", marked
            )
            runs.append(cluster_figures(marked, groups) | vars(finished))
    return means(runs)


def transactions(given: argparse.Namespace) -> Figures:
    *tables, truth = (
        given.data.file(f"transactions/{name}.csv.gz") for name in ("left", "right", "entities")
    )
    groups, runs = pd.read_csv(truth, dtype=str, index_col="id")["intent"], []
    with teaching(truth, "memo,transaction_date,amount", error_rate=ERROR_RATE):
        for seed in given.seeds:
            joined = (folder := workspace(f"link/transactions-{seed}", fresh=True)) / "joined.csv"
            shuffled = (reordered(table, folder, seed) for table in tables)
            finished = pairwright("link", *shuffled, "--teacher", TEACHER, "-o", joined)
            found = links_in(joined)
            right = (found["left_id"].map(groups) == found["right_id"].map(groups)).sum()
            runs.append(shares(right, len(found), groups.nunique()) | vars(finished))
    return means(runs)


def shares(right: int, found: int, true: int) -> Figures:
    return {"precision": right / found, "recall": right / true, "f1": 2 * right / (found + true)}


def links_in(joined: Path) -> pd.DataFrame:
    return pd.read_csv(joined, dtype=str, usecols=["left_id", "right_id", "score"]).dropna()


def cluster_figures(marked: Path, groups: pd.Series, new: pd.Series | None = None) -> Figures:
    """Over the pairs of rows, or over those that have one of the `new` ids."""
    rows = pd.read_csv(marked, dtype=str, usecols=["id", "cluster"])
    rows["group"] = rows["id"].map(groups)
    old = rows[:0] if new is None else rows[~rows["id"].isin(new)]

    def pairs(*columns: str) -> int:
        every, of_old = (each.value_counts(list(columns)) for each in (rows, old))
        return int((every * (every - 1)).sum() - (of_old * (of_old - 1)).sum()) // 2

    return shares(pairs("cluster", "group"), pairs("cluster"), pairs("group"))


def add_splink(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--splink", type=Path, help="the Python of an environment that has Splink 5")


def splink(given: argparse.Namespace, *words: object) -> Figures:
    if not given.splink:
        return {}
    command = [given.splink, "-I", Path(__file__).with_name("splink_peer.py"), *words]
    return {"splink": json.loads(subprocess.check_output(list(map(str, command))).splitlines()[-1])}


def main() -> None:
    parts = {
        each.__name__: each
        for each in (
            no_flags,
            hostile,
            clusterers,
            abt_buy,
            recorded,
            chicago_sites,
            historical_50k,
            transactions,
        )
    }
    parser = arguments(__doc__, data=True)
    parser.add_argument("what", choices=parts, nargs="+")
    add_splink(parser)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    given = parser.parse_args()
    for name in given.what:
        figures = parts[name](given)
        record(workspace("link", fresh=False), figures, name)


if __name__ == "__main__":
    main()
