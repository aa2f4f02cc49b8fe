"""Abt's products linked to Buy's by a student of Qwen's labels, against the known links."""

from pathlib import Path

from benchmarks.harness import arguments, read_jsonl, record, workspace
from benchmarks.intents import read_csv
from pairwright import api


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
    for way, one_to_one in {"best": False, "one_to_one": True}.items():
        api.link(
            *(data / "abt.csv", data / "buy.csv"),
            matcher=given.student,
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
