"""`link` and `dedup --into` on large generated tables, beside Splink. The teacher is that of `link`."""

import argparse

import pandas as pd

from benchmarks import generated_tables
from benchmarks.harness import OUT, arguments, pairwright, record, workspace
from benchmarks.link import (
    ERROR_RATE,
    TEACHER,
    Figures,
    add_splink,
    cluster_figures,
    links_in,
    shares,
    splink,
)
from benchmarks.teacher import teaching

SIZES, MOST_FOR_ALL_WAYS = (100_000, 1_000_000, 3_000_000), 1_000_000
TAUGHT = ("--teacher", TEACHER)
WAYS = {"no_flags": (), "teacher": TAUGHT, "ray": (*TAUGHT, "--ray", "local")}
TABLES = OUT / "link/generated"


def generated(size: int, *ways: str, chinese: bool = False) -> Figures:
    """It is timed without `--truth`, which also runs tfidf."""
    folder, figures = workspace("link/generated", fresh=True), {}
    generated_tables.write_tables(folder, size, chinese=chinese)
    fields = ",".join(generated_tables.CHINESE_FIELDS if chinese else generated_tables.FIELDS)
    with teaching(folder / "entities.csv", fields, error_rate=ERROR_RATE):
        for way in ways:
            joined = folder / f"{way}.csv"
            finished = pairwright("link", folder / "left.csv", folder / "right.csv", *WAYS[way], "-o", joined)
            found = links_in(joined)
            left, right = (found[f"{side}_id"].str.removeprefix(side) for side in ("left", "right"))
            true = int(generated_tables.SHARED * size)
            figures[way] = shares((left == right).sum(), len(found), true) | vars(finished)
    return figures


def people(given: argparse.Namespace) -> Figures:
    figures, files = {}, [TABLES / f"{name}.csv" for name in ("links", "left", "right")]
    for size in given.sizes:
        if size > MOST_FOR_ALL_WAYS:
            figures[f"{size:,}"] = generated(size, "teacher")
        else:
            figures[f"{size:,}"] = generated(size, "teacher", "no_flags") | splink(given, "generated", *files)
    return figures


def chinese(_: argparse.Namespace) -> Figures:
    return generated(200_000, "teacher", "no_flags", chinese=True)


def on_ray(_: argparse.Namespace) -> Figures:
    figures = generated(20_000, "teacher", "ray")
    here, there = ((TABLES / f"{way}.csv").read_bytes() for way in figures)
    return figures | {"same_bytes": here == there}


def into(_: argparse.Namespace) -> Figures:
    """A million rows, and 1% more. Each way is measured over the pairs that have a new row."""
    generated_tables.write_tables(folder := workspace("link/into", fresh=True), 505_000)
    rows = pd.concat(pd.read_csv(folder / f"{name}.csv", dtype=str) for name in ("left", "right"))
    rows = rows.sample(frac=1, random_state=0)
    for name, part in {"all": rows, "old": rows[:1_000_000], "new": rows[1_000_000:]}.items():
        part.to_csv(folder / f"{name}.csv", index=False)
    groups = pd.Series(rows["id"].str.replace("left|right", "", regex=True).to_numpy(), rows["id"])
    marked, saved, figures = folder / "marked.csv", folder / "m", {}
    adding = folder / "new.csv", "--into", marked
    ways = {
        "whole": (folder / "all.csv", *TAUGHT),
        "into": (*adding, *TAUGHT),
        "into_with_the_saved_matcher": (*adding, "--matcher", saved),
    }
    with teaching(folder / "entities.csv", ",".join(generated_tables.FIELDS), error_rate=ERROR_RATE):
        pairwright("dedup", folder / "old.csv", *TAUGHT, "--save", saved, "-o", marked)
        for way, words in ways.items():
            workspace("link/into-ledger", fresh=True)
            finished = pairwright("dedup", *words, "-o", folder / "out.csv")
            figures[way] = cluster_figures(folder / "out.csv", groups, rows["id"][1_000_000:]) | vars(
                finished
            )
    return figures


def main() -> None:
    parts = {each.__name__: each for each in (people, chinese, on_ray, into)}
    parser = arguments(__doc__)
    parser.add_argument("what", choices=parts, nargs="+")
    parser.add_argument("--sizes", type=int, nargs="+", default=SIZES)
    add_splink(parser)
    given = parser.parse_args()
    for name in given.what:
        record(workspace("link", fresh=False), parts[name](given), name)


if __name__ == "__main__":
    main()
