"""Chinese students of a simulated teacher: LCQMC's gold labels, one in ten of them flipped."""

from benchmarks.harness import (
    arguments,
    pairwright,
    record,
    rows_of_report,
    sample,
    unlabelled,
    workspace,
    write_jsonl,
)
from benchmarks.teacher import teaching

MINILM = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
STUDENTS = {
    "cross": f"cross:{MINILM}",
    "bi": f"bi:{MINILM}",
    "cross_bert": "cross:google-bert/bert-base-chinese,epochs=1",
}
PORT = 8732


def main() -> None:
    parser = arguments(__doc__, data=True)
    parser.add_argument("--test-pairs", type=int, default=12_500, help="a random part of the test set")
    parser.add_argument("--only", choices=STUDENTS, nargs="+", default=STUDENTS)
    given = parser.parse_args()
    data, folder = given.data, workspace("lcqmc", fresh=False)
    rows = sample(data.file("lcqmc/train.jsonl.gz"), 4000)
    answers = write_jsonl(folder / "answers.jsonl", rows)
    pool = write_jsonl(folder / "pool.jsonl", unlabelled(rows))
    dev = write_jsonl(folder / "dev.jsonl", sample(data.file("lcqmc/dev.jsonl.gz"), 300))
    test = write_jsonl(folder / "test.jsonl", sample(data.file("lcqmc/test.jsonl.gz"), given.test_pairs))
    # The teacher must know the test pairs too, since the report measures the teacher on them.
    answers.write_bytes(answers.read_bytes() + test.read_bytes())
    with teaching(answers, error_rate=0.1, port=PORT):
        for name in given.only:
            pairwright(
                *("distill", pool, "--teacher", "openai:simulated", "--student", STUDENTS[name]),
                *("--dev", dev, "--test", test, "--select", "random", "-o", folder / name),
            )
            metrics = {row["name"]: row["metrics"] for row in rows_of_report(folder / name)}
            record(folder, {who: [each["auc"], each["accuracy"]] for who, each in metrics.items()}, name)


if __name__ == "__main__":
    main()
