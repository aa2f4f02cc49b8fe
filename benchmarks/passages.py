"""The default index of passages, beside BM25 and its retriever alone, checked against ir_measures."""

from pathlib import Path

import ir_measures
import pandas as pd

from benchmarks.harness import arguments, record, workspace
from pairwright import api

MEASURES = {"ndcg@10": "nDCG@10", "recall@10": "R@10", "recall@100": "R@100", "mrr@10": "RR@10"}


def largest_gap(report: dict, hits: Path, qrels: Path) -> float:
    """Between any of the report's figures and that of ir_measures."""
    judged = pd.read_csv(qrels, sep="\t", header=0, names=["query_id", "doc_id", "relevance"])
    runs = dict(list(pd.read_parquet(hits).groupby("matcher")))
    return max(
        abs(
            row["metrics"][ours] - ir_measures.parse_measure(theirs).calc_aggregate(judged, runs[row["name"]])
        )
        for row in report["matchers"]
        for ours, theirs in MEASURES.items()
    )


def main() -> None:
    parser = arguments(__doc__, data=True)
    parser.add_argument("--split", choices=["train", "test"], default="test")
    parser.add_argument("--sets", nargs="+", default=["filings", "captions"])
    given, folder, figures = parser.parse_args(), workspace("passages", fresh=True), {}
    for name in given.sets:
        corpus, queries = (given.data.file(f"{name}/{each}.jsonl.gz") for each in ("corpus", "queries"))
        qrels, out = given.data.file(f"{name}/qrels/{given.split}.tsv"), folder / name
        index = api.index(corpus, output=out / "default")
        variants = {"retriever": {"dense": 1}}
        if "terms" in index.weights:
            variants["without_terms"] = {"bm25": 1, "dense": 1}
        for variant, weights in variants.items():
            index.with_fusion(weights).save(out / variant)
        indexes = [out / each for each in ("default", *variants)]
        report = api.compare(queries, indexes, corpus=corpus, qrels=qrels, output=out / "report")
        figures[name] = {
            row["name"]: row["metrics"] | {"interval": row["intervals"]["ndcg@10"]}
            for row in report["matchers"]
        }
        figures[name]["gap_to_ir_measures"] = largest_gap(report, out / "report/predictions.parquet", qrels)
    record(folder, figures)


if __name__ == "__main__":
    main()
