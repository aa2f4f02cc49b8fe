"""Six LLMs' recorded relevance judgements and real dollars, beside BM25 and a pretrained cross-encoder."""

from benchmarks.harness import (
    arguments,
    pairwright,
    read_jsonl,
    record,
    rows_of_report,
    workspace,
    write_jsonl,
)

LLMS = ("gpt_4o", "gpt_4", "claude_3_opus", "llama_3_70b", "gpt_3_5", "llama_3_8b")


def main() -> None:
    rows = read_jsonl(arguments(__doc__, data=True).parse_args().data.file("trec_dl/dl21.jsonl.gz"))
    folder = workspace("trec_dl", fresh=True)
    # The two local matchers need thresholds, so every fifth query serves as dev.
    dev_queries = set(sorted({row["query_id"] for row in rows})[::5])
    dev = write_jsonl(folder / "dev.jsonl", (row for row in rows if row["query_id"] in dev_queries))
    test = write_jsonl(folder / "test.jsonl", (row for row in rows if row["query_id"] not in dev_queries))
    specs = [
        *(f"column:llm_{name},cost=usd_{name}" for name in LLMS),
        "cross:cross-encoder/ms-marco-MiniLM-L6-v2",
    ]
    pairwright("compare", test, *specs, "--dev", dev, "-o", folder / "report")
    figures = {
        row["name"]: [
            row["metrics"]["accuracy"],
            row["metrics"]["f1"],
            row["cost"]["per_1000_pairs"],
            row["standing"],
        ]
        for row in rows_of_report(folder / "report")
    }
    record(folder, figures)


if __name__ == "__main__":
    main()
