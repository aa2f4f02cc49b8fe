"""BANKING77 with 15 intents left out of the catalogue: doubtful matches, "no match", and `gaps`."""

import random
from pathlib import Path

from benchmarks.harness import arguments, read_csv, record, workspace
from benchmarks.intents import Rows, accuracy, catalogue_and_rest
from pairwright import api

DEV, LEFT_OUT, LARGEST = 1000, 15, 20


def without_dev(kept: Rows, test: Rows, gone: set[str], folder: Path) -> dict[str, float]:
    index = api.index(kept, output=folder)
    found = api.search(index, test)
    left_out, right = found["intent"].isin(gone), found["match"] == found["intent"]
    flagged = found["doubtful"] | found["match"].isna()
    groups = api.gaps(index, [{"text": row["text"], "truth": row["intent"]} for row in test])
    largest = groups[groups["cluster"] <= LARGEST].groupby("cluster")["truth"]
    commonest = [rows.mode()[0] for _, rows in largest]
    majorities = [rows.mode()[0] for _, rows in largest if rows.value_counts(normalize=True).max() > 0.5]
    return {
        "left_out_flagged": flagged[left_out].mean(),
        "the_rest_flagged": flagged[~left_out].mean(),
        "the_rest_accuracy": right[~left_out].mean(),
        "the_rest_accuracy_where_flagged": right[~left_out & flagged].mean(),
        "groups": int(groups["cluster"].max()),
        "left_out_intents_that_are_the_commonest_in_a_large_group": len(gone & set(commonest)),
        "left_out_intents_that_are_the_majority_of_a_large_group": len(gone & set(majorities)),
    }


def with_dev(kept: Rows, dev: Rows, test: Rows, gone: set[str], folder: Path) -> dict[str, float]:
    labelled = [{"text": row["text"], "match": "" if row["intent"] in gone else row["intent"]} for row in dev]
    found = api.search(api.index(kept, dev=labelled, output=folder), test)
    left_out = found["intent"].isin(gone)
    return {
        "left_out_given_no_match": found["match"][left_out].isna().mean(),
        "the_rest_accuracy": (found["match"] == found["intent"])[~left_out].mean(),
    }


def main() -> None:
    data, folder = arguments(__doc__, data=True).parse_args().data, workspace("no_match", fresh=True)
    catalogue, rest = catalogue_and_rest(data.file("banking77/train.csv"))
    test = read_csv(data.file("banking77/test.csv"))
    gone = set(random.Random(0).sample(sorted({row["intent"] for row in catalogue}), LEFT_OUT))
    kept = [row for row in catalogue if row["intent"] not in gone]
    figures = {
        "without_dev": without_dev(kept, test, gone, folder / "plain"),
        "with_dev": with_dev(kept, rest[:DEV], test, gone, folder / "tuned"),
    }
    api.index(catalogue, update=True, output=folder / "plain")
    added = accuracy(folder / "plain", [row for row in test if row["intent"] in gone])
    record(folder, figures | {"left_out_after_an_update_adds_them": added})


if __name__ == "__main__":
    main()
