"""`link` and `dedup` without a teacher: with no flags, on hostile inputs, and each way to cluster."""

import argparse
import random
from pathlib import Path

from benchmarks import generated_tables
from benchmarks.harness import arguments, pairwright, record, workspace
from benchmarks.intents import read_csv
from benchmarks.link import Figures, abt_buy_tables, means, ran, shuffled, write_csv

GROUPED = {
    "chicago_sites": ("sites.csv", "entities.csv"),
    "historical_50k": ("people.csv.gz", "entities.csv.gz"),
}
GROUPS_A_HALF, PAIRS = 600, 3000


def no_flags(given: argparse.Namespace) -> Figures:
    runs: dict[str, list[Figures]] = {}
    for seed in given.seeds:
        folder = workspace(f"link_defaults/{seed}", fresh=True)
        generated_tables.write_tables(folder, 10_000, seed)
        people = "link", folder / "left.csv", folder / "right.csv", "--truth", folder / "links.csv"
        for way, flags in {"": (), "_no_rivals": ("--no-rivals",)}.items():
            runs.setdefault(f"people{way}", []).append(ran(folder / "joined.csv", *people, *flags))
        for way, (share, *flags) in {"": (1,), "_no_rivals": (1, "--no-rivals"), "_half": (0.5,)}.items():
            words = abt_buy_tables(given.data / "abt_buy", folder, seed, share)
            runs.setdefault(f"abt_buy{way}", []).append(ran(folder / "joined.csv", *words, *flags))
        runs.setdefault("chicago_sites", []).append(deduplicated(given.data, "chicago_sites", folder, seed))
    runs["historical_50k"] = [deduplicated(given.data, "historical_50k", folder, 0)]
    each_lost = [run["lost"] for run in runs["chicago_sites"]]
    return {name: means(each) for name, each in runs.items()} | {"each_lost": each_lost}


def deduplicated(data: Path, name: str, folder: Path, seed: int) -> Figures:
    """A true group is lost if none of its rows is a representative."""
    table, truth = (data / name / file for file in GROUPED[name])
    figures = ran(marked := folder / "marked.csv", "dedup", shuffled(table, folder, seed), "--truth", truth)
    groups = {row["id"]: row["intent"] for row in read_csv(truth)}
    kept = {groups[row["id"]] for row in read_csv(marked) if row["is_representative"] == "1"}
    return figures | {"groups": len(set(groups.values())), "lost": len(set(groups.values()) - kept)}


def hostile(_: argparse.Namespace) -> Figures:
    folder = workspace("link_defaults/hostile", fresh=True)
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
        folder = workspace("link_defaults/clusterers", fresh=True)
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


def grouped_rows(data: Path, name: str) -> tuple[list[dict[str, str]], dict[str, str]]:
    if name in GROUPED:
        rows, truth = (read_csv(data / name / file) for file in GROUPED[name])
        return rows, {row["id"]: row["intent"] for row in truth}
    queries = read_csv(next((data / name).glob("test.*")))
    rows = [{"id": f"q{number}", "text": row["text"]} for number, row in enumerate(queries)]
    return rows, {f"q{number}": row["intent"] for number, row in enumerate(queries)}


def trained(kind: str, rows: list[dict[str, str]], groups: dict[str, str], folder: Path) -> None:
    fields = "--fields", ",".join(name for name in rows[0] if name != "id")
    pairwright("mine", write_csv(folder / "seen.csv", rows), *fields, "-o", folder / "pool.csv")
    pool = read_csv(folder / "pool.csv")
    pairs = random.Random(0).sample(pool, min(PAIRS, len(pool)))
    labelled = [row | {"label": str(int(groups[row["id_a"]] == groups[row["id_b"]]))} for row in pairs]
    pairwright("train", kind, write_csv(folder / "pairs.csv", labelled), *fields, "-o", folder / "m")


def main() -> None:
    parts = {each.__name__: each for each in (no_flags, hostile, clusterers)}
    parser = arguments(__doc__, data=True)
    parser.add_argument("what", choices=parts, nargs="+")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    given = parser.parse_args()
    for name in given.what:
        figures = parts[name](given)
        record(workspace("link_defaults", fresh=False), figures, name)


if __name__ == "__main__":
    main()
