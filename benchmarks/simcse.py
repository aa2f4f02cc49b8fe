"""SimCSE on LCQMC's questions, without labels, against the BERT that it starts from."""

import random

from benchmarks.harness import (
    arguments,
    pairwright,
    read_jsonl,
    record,
    rows_of_report,
    sample,
    workspace,
    write_jsonl,
)

BERT = "bi:google-bert/bert-base-chinese"


def main() -> None:
    parser = arguments(__doc__, data=True)
    parser.add_argument("--texts", type=int, default=2000)
    parser.add_argument("--test-pairs", type=int, default=1500, help="a random part of the test set")
    given = parser.parse_args()
    data, folder = given.data, workspace("simcse", fresh=False)
    test_rows = sample(data.file("lcqmc/test.jsonl.gz"), given.test_pairs)
    tested = {row[side] for row in test_rows for side in ("text_a", "text_b")}
    texts = sorted({row["text_a"] for row in read_jsonl(data.file("lcqmc/train.jsonl.gz"))} - tested)
    (folder / "texts.txt").write_text(
        "\n".join(random.Random(0).sample(texts, given.texts)), encoding="utf-8"
    )
    student = folder / f"student_{given.texts}_{given.test_pairs}"
    if not student.exists():
        pairwright("train", f"{BERT},loss=simcse,epochs=1,batch_size=32", folder / "texts.txt", "-o", student)
    pairwright(
        "compare", write_jsonl(folder / "test.jsonl", test_rows), student, BERT, "-o", folder / "report"
    )
    rows = rows_of_report(folder / "report")
    record(folder, {row["name"]: [row["metrics"]["auc"], row["intervals"]["auc"]] for row in rows})


if __name__ == "__main__":
    main()
