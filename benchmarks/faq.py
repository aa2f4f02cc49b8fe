"""Intents found from ten examples each, and "no match" for intents that the catalogue lacks."""

import random
from pathlib import Path

from benchmarks.harness import arguments, record, workspace, write_jsonl
from benchmarks.intents import Rows, accuracy, answers, catalogue_and_rest, read_csv
from pairwright import api

DEV, LEFT_OUT = 1000, 15


def no_match(catalogue: Rows, dev: Rows, test: Rows, folder: Path) -> dict[str, float]:
    gone = set(random.Random(0).sample(sorted({row["intent"] for row in catalogue}), LEFT_OUT))
    kept = write_jsonl(folder / "fewer.jsonl", (row for row in catalogue if row["intent"] not in gone))
    dev = [row | {"intent": ""} if row["intent"] in gone else row for row in dev]
    known, unknown = ([row for row in test if (row["intent"] in gone) == side] for side in (False, True))
    api.index(kept, output=folder / "always")
    api.index(kept, dev=write_jsonl(folder / "dev.jsonl", dev), output=folder / "careful")
    figures = {
        "left_out_given_no_match": answers(folder / "careful", unknown).count("") / len(unknown),
        "the_rest_without_a_threshold": accuracy(folder / "always", known),
        "the_rest_with_it": accuracy(folder / "careful", known),
    }
    api.index(write_jsonl(folder / "all.jsonl", catalogue), update=True, output=folder / "always")
    return figures | {"left_out_after_an_update_adds_them": accuracy(folder / "always", unknown)}


def main() -> None:
    given, folder, figures = arguments(__doc__, data=True).parse_args(), workspace("faq", fresh=True), {}
    for name in ("banking77", "cic_zh"):
        catalogue, rest = catalogue_and_rest(given.data / name / "train.csv")
        file, test = (
            write_jsonl(folder / f"{name}.jsonl", catalogue),
            read_csv(given.data / name / "test.csv"),
        )
        figures[name] = {}
        for way, learn in {"learned": True, "retrieved": False}.items():
            api.index(file, learn=learn, output=folder / "index")
            figures[name][way] = accuracy(folder / "index", test)
        if name == "banking77":
            figures["no_match"] = no_match(catalogue, rest[:DEV], test, folder)
    record(folder, figures)


if __name__ == "__main__":
    main()
