"""The main job on Abt-Buy, from answers that Qwen really gave."""

from benchmarks.harness import arguments, pairwright, record, rows_of_report
from benchmarks.qwen_answers import QWEN_ON_PRODUCTS, QWEN_PORT, recorded_or_simulated
from benchmarks.teacher import teaching


def main() -> None:
    parser = arguments(__doc__, data=True)
    parser.add_argument("--student", help="a spec in place of the default student")
    given = parser.parse_args()
    qwen = recorded_or_simulated(given.data, "abt_buy")
    test, folder = given.data.file("abt_buy/test.jsonl.gz"), qwen.workspace("abt_buy", fresh=False)
    distilled = folder / "distilled"
    with teaching(qwen.answers, latency=0.5, port=QWEN_PORT):
        pairwright(
            *("distill", qwen.pool, "--teacher", QWEN_ON_PRODUCTS),
            *("--dev", qwen.dev, "--test", qwen.test, "--select", "random", "-o", distilled),
            *(("--student", given.student) if given.student else ()),
        )
    pairwright("compare", test, distilled / "student", "--dev", qwen.dev, "-o", folder / "test")
    figures = {
        split: {row["name"]: [row["metrics"]["f1"], row["intervals"]["f1"]] for row in rows_of_report(report)}
        for split, report in {"test_answered": distilled, "test": folder / "test"}.items()
    }
    record(folder, figures)


if __name__ == "__main__":
    main()
