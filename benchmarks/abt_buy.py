"""The main job on Abt-Buy, from answers that Qwen really gave."""

from benchmarks.harness import (
    QWEN_ON_PRODUCTS,
    arguments,
    pairwright,
    record,
    replaying_qwen,
    rows_of_report,
    workspace,
)


def main() -> None:
    parser = arguments(__doc__, data=True, server=True)
    parser.add_argument("--student", help="a spec in place of the default student")
    given = parser.parse_args()
    data, folder = given.data / "abt_buy", workspace("abt_buy", fresh=False)
    dev, distilled = data / "dev_answered.jsonl.gz", folder / "distilled"
    with replaying_qwen(given, latency=0.5):
        pairwright(
            *("distill", data / "pool.jsonl.gz", "--teacher", QWEN_ON_PRODUCTS),
            *("--dev", dev, "--test", data / "test_answered.jsonl.gz", "--select", "random", "-o", distilled),
            *(("--student", given.student) if given.student else ()),
        )
    pairwright("compare", data / "test.jsonl.gz", distilled / "student", "--dev", dev, "-o", folder / "test")
    figures = {
        split: {row["name"]: [row["metrics"]["f1"], row["intervals"]["f1"]] for row in rows_of_report(report)}
        for split, report in {"test_answered": distilled, "test": folder / "test"}.items()
    }
    record(folder, figures)


if __name__ == "__main__":
    main()
