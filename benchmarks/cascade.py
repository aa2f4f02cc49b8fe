"""A cascade on Abt-Buy: Qwen's recorded answers behind a student of them."""

import json
from pathlib import Path

from benchmarks.harness import arguments, pairwright, read_jsonl, record, rows_of_report
from benchmarks.qwen_answers import QWEN_ON_PRODUCTS, QWEN_PORT, recorded_or_simulated
from benchmarks.teacher import teaching
from pairwright import Pair
from pairwright.tables.splits import pair_key


def mistakes(answers: Path) -> int:
    """A repeated pair counts once, by its first row, as in the certificate."""
    rows = {pair_key(Pair(row["text_a"], row["text_b"])): row for row in reversed(read_jsonl(answers))}
    return sum(row["predicted"] != row["label"] for row in rows.values())


def main() -> None:
    parser = arguments(__doc__, data=True)
    parser.add_argument("--student", type=Path, required=True, help="one that `active` or `abt_buy` trained")
    parser.add_argument("--target", type=float, default=0.93)
    given = parser.parse_args()
    qwen = recorded_or_simulated(given.data, "abt_buy")
    folder = qwen.workspace("cascade", fresh=True)
    dev, test, cascade = qwen.dev, qwen.test, folder / "cascade"
    with teaching(qwen.answers, latency=0.5, port=QWEN_PORT):
        pairwright("cascade", given.student, QWEN_ON_PRODUCTS, dev, "--target", given.target, "-o", cascade)
        pairwright("label", cascade, test, "-o", folder / "answers.jsonl")
        pairwright("compare", test, QWEN_ON_PRODUCTS, given.student, cascade, "-o", folder / "report")
        pairwright("label", QWEN_ON_PRODUCTS, dev, "-o", folder / "dev_answers.jsonl")
    figures = {
        name: {key: [row["metrics"][key], row["intervals"][key]] for key in ("accuracy", "f1")} | row["cost"]
        for name, row in zip(
            ("teacher", "student", "cascade"), rows_of_report(folder / "report"), strict=False
        )
    }
    answerers = [row["answered_by"] for row in read_jsonl(folder / "answers.jsonl")]
    figures["teacher_share"] = answerers.count("teacher") / len(answerers)
    figures["teacher_mistakes_on_dev"] = mistakes(folder / "dev_answers.jsonl")
    record(folder, figures | {"certificate": json.loads((cascade / "cascade.json").read_bytes())})


if __name__ == "__main__":
    main()
