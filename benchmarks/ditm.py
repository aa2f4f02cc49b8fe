"""DITM on its paper's English data: WikiQA, with ESIM and the ablations, or Quora. A rerun resumes."""

from argparse import Namespace

from benchmarks.comparison import Row, answerable_wikiqa, comparison_arguments, run_comparison, sample_splits
from benchmarks.harness import read_pairs
from pairwright import Pair
from pairwright.tables.splits import Splits

ABLATIONS = {
    "heads=0": "0.719",
    "widths=0": "",
    "blocks=1": "",
    "spelling=false": "",
    "exact_match=false": "",
}


def wikiqa(given: Namespace, options: str) -> None:
    train, dev, test = (
        [
            Pair(r["text_a"], r["text_b"], r["label"], group=r["query_id"])
            for r in answerable_wikiqa(given.data, s)
        ]
        for s in ("train", "dev", "test")
    )
    options += ",loss=hinge,batch_size=8,checks=2,dropout=0.3"
    rows = {
        "bm25": Row("bm25"),
        "esim": Row(f"esim,{options}", "0.652"),
        "ditm": Row(f"ditm,{options}", "0.752"),
    }
    rows |= {
        f"ditm,{change}": Row(f"ditm,{options},{change}", figure) for change, figure in ABLATIONS.items()
    }
    run_comparison("ditm_wikiqa", rows, Splits(test=test, dev=dev, train=train), given, peer="ditm")


def quora(given: Namespace, options: str) -> None:
    train, dev, test = (
        read_pairs(given.data.file(f"quora/{s}.jsonl.gz")) for s in ("train_part", "dev", "test")
    )
    rows = {"tfidf": Row("tfidf"), "ditm": Row(f"ditm,{options}", "0.892")}
    run_comparison(
        "ditm_quora",
        rows,
        sample_splits(train, dev, test, (len(train), 2000, len(test))),
        given,
        peer="tfidf",
    )


def main() -> None:
    parser = comparison_arguments(__doc__, epochs=2)
    parser.add_argument("task", choices=("wikiqa", "quora"))
    given = parser.parse_args()
    glove = given.data.file("vectors/en_glove_6B_50d_subset.txt.gz")
    {"wikiqa": wikiqa, "quora": quora}[given.task](given, f"embeddings={glove},epochs={given.epochs}")


if __name__ == "__main__":
    main()
