"""Abt's products linked to Buy's by a student of Qwen's labels, against the known links."""

from functools import cache
from itertools import product
from pathlib import Path

from benchmarks.harness import arguments, read_jsonl, record, workspace
from benchmarks.intents import read_csv
from pairwright import api, load


def main() -> None:
    parser = arguments(__doc__, data=True)
    parser.add_argument("--student", type=Path, required=True, help="one that `active` or `abt_buy` trained")
    given = parser.parse_args()
    data, folder = given.data / "abt_buy", workspace("link", fresh=True)
    true = {(row["id_a"], row["id_b"]) for row in read_csv(data / "links.csv")}
    texts = {
        row["id"]: " | ".join(filter(None, (row["name"], row["description"], row["price"])))
        for name in ("abt", "buy")
        for row in read_csv(data / f"{name}.csv")
    }
    met = {
        (row["text_a"], row["text_b"])
        for name in ("pool", "dev_answered")
        for row in read_jsonl(data / f"{name}.jsonl.gz")
    }
    unseen = {(a, b) for a, b in true if (texts[a], texts[b]) not in met}
    figures = {"links": len(true), "unseen_links": len(unseen)}
    # Every way judges the same chunks of candidates, so each is scored once.
    score = cache(load(given.student).score_batch)
    for options, one_to_one in product(("", ",threshold=0"), (False, True)):
        way, matcher = ("one_to_one" if one_to_one else "best") + options, load(f"{given.student}{options}")
        matcher.score_batch = lambda pairs: score(tuple(pairs))
        api.link(
            *(data / "abt.csv", data / "buy.csv"),
            matcher=matcher,
            one_to_one=one_to_one,
            output=folder / f"{way}.jsonl",
            columns=api.Columns(text_a="name,description,price"),
        )
        rows = read_jsonl(folder / f"{way}.jsonl")
        found = {(row["left_id"], row["right_id"]) for row in rows if row["score"] is not None}
        figures[way] = {
            "precision": len(found & true) / len(found),
            "recall": len(found & true) / len(true),
            "f1": 2 * len(found & true) / (len(found) + len(true)),
            "recall_of_unseen": len(found & unseen) / len(unseen),
        }
    record(folder, figures)


if __name__ == "__main__":
    main()
