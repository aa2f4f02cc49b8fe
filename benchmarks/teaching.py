"""`distill --corpus` with its defaults, on test queries that neither the writer nor the teacher knows."""

import json

from benchmarks.corpus_teacher import matches_in, texts_in
from benchmarks.harness import arguments, pairwright, record, serving, workspace, write_jsonl

# The corpus, the teacher, and the splits whose queries the command gets.
RUNS = {
    "filings": ("filings", "qwen:qwen-plus", ["test"]),
    "captions": ("captions", "qwen:qwen-plus", ["train", "test"]),
    "flan": ("filings", "local:google/flan-t5-base", ["test"]),
}


def main() -> None:
    parser = arguments(__doc__, data=True)
    parser.add_argument("run", choices=RUNS)
    parser.add_argument("--max-labels", type=int, default=4000)
    parser.add_argument("--resume", action="store_true", help="keep the answers and models of the last run")
    given = parser.parse_args()
    name, teacher, splits = RUNS[given.run]
    corpus, folder = (
        given.data.file(f"{name}/corpus.jsonl.gz"),
        workspace(f"teaching/{given.run}", fresh=not given.resume),
    )
    texts, qrels = texts_in(given.data.file(f"{name}/queries.jsonl.gz")), corpus.parent / "qrels"
    ids = dict.fromkeys(query for split in splits for query, _ in matches_in(qrels / f"{split}.tsv"))
    queries = write_jsonl(folder / "queries.jsonl", ({"_id": key, "text": texts[key]} for key in ids))
    with serving("benchmarks.corpus_teacher", corpus.parent.resolve()) as server:
        finished = pairwright(
            "distill", queries, "--corpus", corpus, "--qrels", qrels / "test.tsv", "--teacher", teacher,
            "--max-labels", given.max_labels, "-o", folder / "run",
        )  # fmt: skip
        bill = server.stats()
    report = json.loads((folder / "run/report.json").read_bytes())
    figures = {
        row["name"]: row["metrics"]
        | {"interval": row["intervals"]["ndcg@10"], "against_best": row["against_best"]}
        for row in report["matchers"]
    }
    record(folder, figures | {"teaching": report["teaching"], "server": bill, **vars(finished)})


if __name__ == "__main__":
    main()
