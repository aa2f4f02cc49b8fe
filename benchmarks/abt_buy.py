"""The main job on Abt-Buy, from answers that Qwen really gave."""

from benchmarks.harness import arguments, pairwright, record, rows_of_report, serving, workspace

PORT = 8731  # The ledger knows a server by its address, so a rerun needs the same one.


def main() -> None:
    parser = arguments(__doc__, data=True, server=True)
    parser.add_argument("--student", help="a spec in place of the default student")
    given = parser.parse_args()
    data, folder = given.data / "abt_buy", workspace("abt_buy", fresh=False)
    dev, distilled = data / "dev_answered.jsonl.gz", folder / "distilled"
    with serving(given.server, data / "qwen_answers.jsonl.gz", "--latency", 0.5, "--port", PORT):
        pairwright(
            *("distill", data / "pool.jsonl.gz", "--teacher", "qwen:qwen-plus,prompt=same_product"),
            *("--dev", dev, "--test", data / "test_answered.jsonl.gz", "-o", distilled),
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
