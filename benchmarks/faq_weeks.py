"""Four weeks of cic_zh logs, each added with `distill --update`.

The teacher is simulated: it answers from the training set's intents, and errs on 2% of the pairs.
"""

import json
import shutil

from benchmarks.harness import arguments, pairwright, read_csv, read_jsonl, record, workspace, write_jsonl
from benchmarks.intents import accuracy, catalogue_and_rest
from benchmarks.teacher import teaching
from pairwright import api

WEEKS = 4


def main() -> None:
    parser = arguments(__doc__, data=True)
    parser.add_argument("--labels", type=int, default=2500, help="a week")
    parser.add_argument("--student", default="features", help="for the first week")
    parser.add_argument("--dev", type=int, default=0, help="how many of the dev queries to give")
    given = parser.parse_args()
    train, dev, test = (given.data.file(f"cic_zh/{name}.csv") for name in ("train", "dev", "test"))
    folder = workspace(f"faq_weeks_{given.dev}", fresh=True)
    catalogue, rest = catalogue_and_rest(train)
    faq, test, run = write_jsonl(folder / "faq.jsonl", catalogue), read_csv(test), folder / "run"
    dev = write_jsonl(folder / "dev.jsonl", read_csv(dev)[: given.dev])
    api.index(faq, output=folder / "alone")
    figures, weeks = {"catalogue_alone": accuracy(folder / "alone", test)}, []
    with teaching(train, error_rate=0.02) as server:
        for week in range(WEEKS):
            log = write_jsonl(
                folder / f"log{week + 1}.jsonl", ({"text": r["text"]} for r in rest[week::WEEKS])
            )
            first = ("--teacher", "qwen:qwen-plus,prompt=intent", "--student", given.student)
            pairwright(
                *("distill", log, "--catalogue", faq, "--max-labels", given.labels, "-o", run),
                *(("--update",) if week else first),
                *(("--dev", dev) if given.dev else ()),
            )
            shutil.rmtree(folder / "home")  # Without the ledger, whatever is asked twice is billed twice.
            report = json.loads((run / "report.json").read_bytes())
            update = report.get("update", {})
            weeks.append(
                {
                    "accuracy": accuracy(run / "index", test),
                    "examples": report["index"]["examples"],
                    "calls_so_far": server.stats()["billed"],
                    "replaced": update.get("replaced"),
                    "compared": update.get("compared"),
                    **{name: len(update[name]) for name in ("fixed", "broke") if update},
                }
            )
    rows = read_jsonl(run / "labels.jsonl")
    repeats = len(rows) - len({(row["text_a"], row["text_b"]) for row in rows})
    record(folder, figures | {"weeks": weeks, "labels": len(rows), "labelled_twice": repeats})


if __name__ == "__main__":
    main()
