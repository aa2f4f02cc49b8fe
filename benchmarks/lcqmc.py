"""Chinese students of a simulated teacher: LCQMC's gold labels, one in ten of them flipped."""

from benchmarks.harness import (
    arguments,
    pairwright,
    record,
    rows_of_report,
    sample,
    serving,
    workspace,
    write_jsonl,
)

MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
PORT = 8732


def main() -> None:
    parser = arguments(__doc__, data=True, server=True)
    parser.add_argument("--test-pairs", type=int, default=12_500, help="a random part of the test set")
    parser.add_argument("--options", default="", help="added to each student's spec, as in ,epochs=1")
    given = parser.parse_args()
    data, folder = given.data / "lcqmc", workspace("lcqmc", fresh=False)
    rows = sample(data / "train.jsonl.gz", 4000)
    answers = write_jsonl(folder / "answers.jsonl", rows)
    pool = write_jsonl(folder / "pool.jsonl", ({"text_a": r["text_a"], "text_b": r["text_b"]} for r in rows))
    dev = write_jsonl(folder / "dev.jsonl", sample(data / "dev.jsonl.gz", 300))
    test = write_jsonl(folder / "test.jsonl", sample(data / "test.jsonl.gz", given.test_pairs))
    # The server must know the test pairs too, since the report measures the teacher on them.
    answers.write_bytes(answers.read_bytes() + test.read_bytes())
    figures = {}
    with serving(given.server, answers, "--error-rate", 0.1, "--port", PORT):
        for kind in ("cross", "bi"):
            pairwright(
                *(
                    "distill",
                    pool,
                    "--teacher",
                    "openai:simulated",
                    "--student",
                    f"{kind}:{MODEL}{given.options}",
                ),
                *("--dev", dev, "--test", test, "-o", folder / kind),
            )
            report = rows_of_report(folder / kind)
            figures[kind] = {
                row["name"]: [row["metrics"][name] for name in ("auc", "accuracy")] for row in report
            }
    record(folder, figures)


if __name__ == "__main__":
    main()
