"""The default index of passages, beside BM25 and its retriever alone, checked against ir_measures."""

from pathlib import Path

import ir_measures
import pandas as pd

from benchmarks.harness import arguments, read_jsonl, record, workspace, write_jsonl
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


def write_wikiqa(source: Path, folder: Path) -> tuple[Path, Path, Path]:
    """The sentences of all its questions are one corpus."""
    rows = read_jsonl(source)
    sentences = {row["text_b"]: f"s{number}" for number, row in enumerate(rows)}
    matches = [row for row in rows if row["label"]]
    questions = {row["query_id"]: row["text_a"] for row in matches}
    qrels = dict.fromkeys(f"{row['query_id']}\t{sentences[row['text_b']]}\t1\n" for row in matches)
    folder.mkdir()
    (folder / "qrels.tsv").write_text("query-id\tcorpus-id\tscore\n" + "".join(qrels), encoding="utf-8")
    return (
        write_jsonl(folder / "corpus.jsonl", ({"_id": key, "text": text} for text, key in sentences.items())),
        write_jsonl(folder / "queries.jsonl", ({"_id": key, "text": q} for key, q in questions.items())),
        folder / "qrels.tsv",
    )


def main() -> None:
    parser = arguments(__doc__, data=True)
    parser.add_argument("--split", choices=["train", "test"], default="test")
    parser.add_argument("--sets", nargs="+", default=["filings", "captions", "wikiqa"])
    given, folder, figures = parser.parse_args(), workspace("passages", fresh=True), {}
    for name in given.sets:
        out = folder / name
        if name == "wikiqa":
            corpus, queries, qrels = write_wikiqa(given.data.file(f"wikiqa/{given.split}.jsonl.gz"), out)
        else:
            corpus, queries = (given.data.file(f"{name}/{each}.jsonl.gz") for each in ("corpus", "queries"))
            qrels = given.data.file(f"{name}/qrels/{given.split}.tsv")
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
