"""How long the demo takes once its models are downloaded, and what it finds."""

from benchmarks.harness import arguments, pairwright, record, rows_of_report, workspace
from pairwright import load
from pairwright.api.distilling import DEMO_TEACHER
from pairwright.ensembles.steps import STEPS


def main() -> None:
    arguments(__doc__).parse_args()
    folder = workspace("demo", fresh=True)
    for spec in (f"{DEMO_TEACHER},ledger=false", *(f"{step.kind}:{step.model}" for step in STEPS["en"][:2])):
        load(spec).score([("fetch", "the model")])
    seconds = pairwright("demo", "-o", folder / "demo").seconds
    rows = rows_of_report(folder / "demo")
    accuracy = {row["name"]: [row["metrics"]["accuracy"], row["intervals"]["accuracy"]] for row in rows}
    record(folder, {"seconds": seconds, **accuracy})


if __name__ == "__main__":
    main()
