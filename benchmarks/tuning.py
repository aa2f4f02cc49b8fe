"""`prompts tune` with a real local model, on a sample of Quora's dev set."""

import json

from benchmarks.harness import arguments, pairwright, record, sample, workspace, write_jsonl


def main() -> None:
    parser = arguments(__doc__, data=True)
    parser.add_argument("--model", default="google/flan-t5-small")
    parser.add_argument("--pairs", type=int, default=450)
    given = parser.parse_args()
    folder = workspace("tuning", fresh=False)
    dev = write_jsonl(folder / "dev.jsonl", sample(given.data.file("quora/dev.jsonl.gz"), given.pairs))
    pairwright("prompts", "tune", f"local:{given.model}", dev, "-o", folder / "tuned")
    report = json.loads((folder / "tuned" / "report.json").read_bytes())
    accuracy = {role: row["metrics"]["accuracy"] for role, row in report["held_out"].items()}
    record(
        folder,
        accuracy | {name: report[name] for name in ("best", "p_value", "calls_saved", "calls_in_full")},
    )


if __name__ == "__main__":
    main()
