"""LoRA on 2,000 Quora pairs, against the same model zero-shot."""

import random

from benchmarks.harness import (
    arguments,
    pairwright,
    read_pairs,
    record,
    rows_of_report,
    workspace,
    write_pairs,
)
from pairwright.tables.splits import without


def main() -> None:
    parser = arguments(__doc__, data=True)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--test-pairs", type=int, default=1000, help="a random part of the test set")
    parser.add_argument("--zero-shot", action="store_true", help="measure the untrained model too")
    given = parser.parse_args()
    data, folder = given.data, workspace("lora", fresh=True)
    train, dev, test = (
        read_pairs(data.file(f"quora/{name}.jsonl.gz")) for name in ("train_part", "dev", "test")
    )
    splits = {
        "train": (without(train, dev + test), 2000),
        "dev": (dev, 200),
        "test": (test, given.test_pairs),
    }
    files = {
        name: write_pairs(folder / f"{name}.jsonl", random.Random(0).sample(pairs, count))
        for name, (pairs, count) in splits.items()
    }
    spec, adapter = f"lora:{given.model},epochs=1", folder / "adapter"
    training = pairwright("train", spec, files["train"], "--dev", files["dev"], "-o", adapter)
    rivals = [f"local:{given.model}"] if given.zero_shot else []
    pairwright("compare", files["test"], adapter, *rivals, "tfidf", "-o", folder / "report")
    figures = {
        row["name"]: {"metrics": row["metrics"], "auc interval": row["intervals"]["auc"]}
        for row in rows_of_report(folder / "report")
    }
    record(folder, figures | {"training minutes": training.seconds / 60, "megabytes": training.megabytes})


if __name__ == "__main__":
    main()
