"""How long the demo takes once its models are downloaded, and what it finds."""

from benchmarks.harness import arguments, pairwright, record, rows_of_report, workspace
from pairwright import load
from pairwright.api.demonstrating import STUDENT, TEACHER


def main() -> None:
    arguments(__doc__).parse_args()
    folder = workspace("demo", fresh=True)
    for spec in (f"{TEACHER},ledger=false", STUDENT):
        load(spec).score([("fetch", "the model")])
    seconds = pairwright("demo", "-o", folder / "demo").seconds
    accuracy = {row["name"]: row["metrics"]["accuracy"] for row in rows_of_report(folder / "demo")}
    record(folder, {"seconds": seconds, **accuracy})


if __name__ == "__main__":
    main()
