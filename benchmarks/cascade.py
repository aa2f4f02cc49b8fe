"""A cascade on Abt-Buy: Qwen's recorded answers behind the default student, taught by active selection."""

import json

from benchmarks.harness import (
    QWEN_ON_PRODUCTS,
    arguments,
    pairwright,
    read_jsonl,
    record,
    replaying_qwen,
    rows_of_report,
    workspace,
)


def main() -> None:
    parser = arguments(__doc__, data=True, server=True)
    parser.add_argument("--labels", type=int, default=1000)
    parser.add_argument("--student", help="a spec in place of the default student")
    parser.add_argument("--target", type=float, default=0.93)
    given = parser.parse_args()
    data, folder = given.data / "abt_buy", workspace("cascade", fresh=False)
    dev, test = data / "dev_answered.jsonl.gz", data / "test_answered.jsonl.gz"
    student, cascade = folder / "distilled" / "student", folder / "cascade"
    with replaying_qwen(given, latency=0.5):
        pairwright(
            *("distill", data / "pool.jsonl.gz", "--teacher", QWEN_ON_PRODUCTS, "--dev", dev, "--test", test),
            *("--max-labels", given.labels, "-o", student.parent),
            *(("--student", given.student) if given.student else ()),
        )
        pairwright("cascade", student, QWEN_ON_PRODUCTS, dev, "--target", given.target, "-o", cascade)
        pairwright("label", cascade, test, "-o", folder / "answers.jsonl")
        pairwright("compare", test, cascade, "-o", folder / "report")
    teachers, students = rows_of_report(student.parent)[:2]
    rows = {"teacher": teachers, "student": students, "cascade": rows_of_report(folder / "report")[0]}
    figures = {
        name: {key: [row["metrics"][key], row["intervals"][key]] for key in ("accuracy", "f1")} | row["cost"]
        for name, row in rows.items()
    }
    answerers = [row["answered_by"] for row in read_jsonl(folder / "answers.jsonl")]
    figures["teacher_share"] = answerers.count("teacher") / len(answerers)
    figures["certificate"] = json.loads((cascade / "cascade.json").read_bytes())
    figures["trained_on"] = json.loads((student / "matcher.json").read_bytes())["trained_on"]
    record(folder, figures)


if __name__ == "__main__":
    main()
