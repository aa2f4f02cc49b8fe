"""`prompts tune --rewrite` with a real model and a real critic, on pairs of BANKING77's queries."""

from benchmarks.harness import arguments, record, workspace
from benchmarks.intents import intent_pairs
from pairwright import api


def main() -> None:
    parser = arguments(__doc__, data=True)
    parser.add_argument("--model", default="local:google/flan-t5-base")
    parser.add_argument("--critic", default="local:HuggingFaceTB/SmolLM2-1.7B-Instruct")
    parser.add_argument("--pairs", type=int, default=450)
    parser.add_argument("--rewrite", type=int, default=6)
    given = parser.parse_args()
    dev = intent_pairs(given.data.file("banking77/train.csv"), given.pairs)
    folder = workspace("real_critic", fresh=False)
    report = api.tune_prompt(
        given.model, dev, output=folder / "tuned", rewrite=given.rewrite, critic=given.critic
    )
    held_out = {
        role: {name: row["metrics"][name] for name in ("accuracy", "auc")}
        for role, row in report["held_out"].items()
    }
    rewrites = [
        {name: row[name] for name in ("instructions", "pairs", "fixed", "broken")}
        for row in report["rewrites"]
    ]
    record(folder, {"best": report["best"], "held_out": held_out, "rewrites": rewrites})


if __name__ == "__main__":
    main()
