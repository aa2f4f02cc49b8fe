"""`distill --catalogue` on cic_zh. The teacher is simulated: it answers from the training set's intents."""

from benchmarks.harness import arguments, pairwright, record, rows_of_report, serving, workspace, write_jsonl
from benchmarks.intents import accuracy, catalogue_and_rest, read_csv
from pairwright import api


def main() -> None:
    parser = arguments(__doc__, data=True, server=True)
    parser.add_argument("--labels", type=int, default=10_000)
    parser.add_argument("--student", help="a spec in place of the default student")
    parser.add_argument("--select", choices=["active", "random"], default="active")
    given = parser.parse_args()
    data, folder = given.data / "cic_zh", workspace("faq_from_log", fresh=False)
    catalogue, rest = catalogue_and_rest(data / "train.csv")
    faq = write_jsonl(folder / "faq.jsonl", catalogue)
    log = write_jsonl(folder / "log.jsonl", ({"text": row["text"]} for row in rest))
    with serving(given.server, data / "train.csv", "--latency", 0, "--port", 8732):
        pairwright(
            *("distill", log, "--catalogue", faq, "--teacher", "qwen:qwen-plus,prompt=intent"),
            *("--max-labels", given.labels, "--select", given.select, "-o", folder / "run"),
            *(("--student", given.student) if given.student else ()),
        )
    api.index(faq, output=folder / "alone")
    test = read_csv(data / "test.csv")
    figures = {
        "index_alone": accuracy(folder / "alone", test),
        "distilled": accuracy(folder / "run" / "index", test),
        "bill": rows_of_report(folder / "run")[1]["cost"],
    }
    record(folder, figures)


if __name__ == "__main__":
    main()
