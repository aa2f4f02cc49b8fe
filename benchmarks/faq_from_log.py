"""`distill --catalogue` on cic_zh. The teacher is simulated: it answers from the training set's intents."""

from benchmarks.harness import arguments, pairwright, read_csv, record, rows_of_report, workspace, write_jsonl
from benchmarks.intents import accuracy, catalogue_and_rest
from benchmarks.teacher import teaching
from pairwright import api


def main() -> None:
    parser = arguments(__doc__, data=True)
    parser.add_argument("--labels", type=int, default=10_000)
    parser.add_argument("--student", help="a spec in place of the default student")
    parser.add_argument("--select", choices=["active", "random"], default="active")
    given = parser.parse_args()
    train, test = given.data.file("cic_zh/train.csv"), read_csv(given.data.file("cic_zh/test.csv"))
    folder = workspace("faq_from_log", fresh=False)
    catalogue, rest = catalogue_and_rest(train)
    faq = write_jsonl(folder / "faq.jsonl", catalogue)
    log = write_jsonl(folder / "log.jsonl", ({"text": row["text"]} for row in rest))
    with teaching(train, port=8732):
        pairwright(
            *("distill", log, "--catalogue", faq, "--teacher", "qwen:qwen-plus,prompt=intent"),
            *("--max-labels", given.labels, "--select", given.select, "-o", folder / "run"),
            *(("--student", given.student) if given.student else ()),
        )
    api.index(faq, output=folder / "alone")
    figures = {
        "index_alone": accuracy(folder / "alone", test),
        "distilled": accuracy(folder / "run" / "index", test),
        "bill": rows_of_report(folder / "run")[1]["cost"],
    }
    record(folder, figures)


if __name__ == "__main__":
    main()
