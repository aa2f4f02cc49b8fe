"""Every way to match, on AFQMC: chosen on a slice of train, reported on dev. A rerun resumes."""

import json
import os
from argparse import Namespace
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmarks.auto import timing_of
from benchmarks.harness import Data, arguments, pairwright, read_pairs, record, workspace, write_pairs
from pairwright import InputError, Pair, api
from pairwright.tables.splits import hold_out, sample_and_count, without
from pairwright.training.curves import read_curves

BERT = "google-bert/bert-base-chinese"
QWEN = "Qwen/Qwen2-0.5B-Instruct"
SMOL = "HuggingFaceTB/SmolLM2-360M-Instruct"
"""The nearest to Qwen2-0.5B in size, where that cannot be downloaded."""
SLICE = 2000


@dataclass(frozen=True)
class Row:
    spec: str
    epochs: int = 0
    """0 where it does not train, or chooses its own."""
    metric: str = "accuracy"
    """What the threshold maximises on the slice."""
    published: str = ""
    """Accuracy and weighted F1, after 3 epochs where it trains."""

    @property
    def trains(self) -> bool:
        return bool(self.epochs) or "time=" in self.spec


ROWS = {
    "majority": Row("majority"),
    "bm25": Row("bm25", metric="weighted_f1"),
    "untrained-bert": Row(f"bi:{BERT}", metric="weighted_f1"),
    "bi-cosine": Row(f"bi:{BERT},loss=cosine,batch_size=32", 2, published="0.734, 0.732"),
    "bi-cosent": Row(f"bi:{BERT},loss=cosent,batch_size=32", 2),
    "bi-triplet": Row(f"bi:{BERT},loss=triplet,batch_size=32,lr=5e-5", 2, "weighted_f1", "0.697, 0.704"),
    "bi-triplet-hard": Row(
        f"bi:{BERT},loss=triplet,hard_negatives=true,batch_size=32,lr=5e-5", 1, "weighted_f1"
    ),
    "cross": Row(f"cross:{BERT},batch_size=32,lr=3e-5", 3, published="0.741, 0.741"),
    "cross-both-orders": Row(f"cross:{BERT},batch_size=32,lr=3e-5,both_orders=true", 1),
    "cross-timed": Row(f"cross:{BERT},time=2400"),
    "auto": Row("auto,time=2400"),
    "qwen-plus": Row("qwen:qwen-plus", published="0.700, 0.661"),
    "qwen2-lora": Row(f"lora:{QWEN}", 2, published="0.640, 0.653"),
    "smollm2-zero-shot": Row(f"local:{SMOL}", metric="weighted_f1"),
    "smollm2-lora": Row(f"lora:{SMOL},time=1800", 1, "weighted_f1"),
}


def splits_of(data: Data) -> tuple[list[Pair], list[Pair], list[Pair]]:
    """The pairs to train on, the slice of train to choose on, and dev to report on."""
    dev = read_pairs(data.file("afqmc/dev.jsonl.gz"))
    train = without(read_pairs(data.file("afqmc/train.jsonl.gz")), dev)
    return *hold_out(train, SLICE / len(train)), dev


def obstacle(name: str, given: Namespace) -> str | None:
    if name == "qwen-plus" and not (os.environ.get("DASHSCOPE_API_KEY") and given.budget):
        return "needs DASHSCOPE_API_KEY, and --budget in CNY"
    if name == "qwen2-lora":
        try:
            api.render_prompt(ROWS[name].spec, "甲", "乙")
        except InputError:
            return f"needs {QWEN}"
    return None


def measure(
    name: str, spec: str, variant: str, splits: dict[str, list[Pair]], place: Path, given: Namespace
) -> dict[str, Any]:
    place.mkdir(exist_ok=True)
    pairs, dev, test = (write_pairs(place / f"{key}.jsonl", splits[key]) for key in ("train", "slice", "dev"))
    tuning: tuple[object, ...] = ("--dev", dev, "--train", pairs)
    if name in ("untrained-bert", "smollm2-zero-shot"):
        tuning = ("--dev", dev)
    elif ROWS[name].trains:
        model = place / variant
        if not model.exists():
            pairwright("train", spec, pairs, "--dev", dev, "-o", model)
        spec, tuning = str(model), ()
    budget = ("--budget", given.budget) if given.budget else ()
    pairwright("compare", test, spec, *tuning, *budget, "--currency", "CNY", "-o", place / "report")
    row = json.loads((place / "report" / "report.json").read_bytes())["matchers"][0]
    figures = {key: row[key] for key in ("metrics", "intervals", "pairs_per_second", "cost")}
    if ROWS[name].trains:
        figures["trained_on"] = json.loads(Path(spec, "matcher.json").read_bytes())["trained_on"]
        if history := read_curves(Path(spec)):  # With `time=`, this says how far it got.
            figures["epochs_done"] = len(history.losses) / history.steps_per_epoch
        if name == "auto":
            figures |= timing_of(Path(spec))
    return figures


def line(name: str, figures: dict[str, Any]) -> str:
    metrics, cost, trained = figures["metrics"], figures["cost"], figures.get("trained_on")
    (low, high), price = figures["intervals"]["accuracy"], cost["per_1000_pairs"]
    training, speed = "", figures["pairs_per_second"]
    if trained:
        epochs = f"{figures['epochs_done']:.2g} × " if "epochs_done" in figures else ""
        training = f"{epochs}{trained['pairs']:,}, {trained['seconds'] / 60:.0f} min"
        training += f", {cost['training']:.2f} CNY"
    cells = [
        f"{metrics['accuracy']:.3f} ({low:.3f}–{high:.3f})",
        *(f"{metrics[key]:.3f}" for key in ("weighted_f1", "auc")),
        ROWS[name].published,
        training,
        f"{speed:,.{1 if speed < 10 else 0}f}",
        "unknown" if price is None else "under 0.0001" if price < 0.0001 else f"{price:.4f}",
    ]
    sample = f", on {figures['scored']:,} pairs" if figures.get("scored") else ""
    return f"| {name}{sample} | {' | '.join(cells)} |"


def table(folder: Path, obstacles: dict[str, str]) -> str:
    heads = ["Matcher", "Accuracy", "Weighted F1", "AUC", "Published", "Epochs × pairs, time, cost"]
    heads += ["Pairs/s", "CNY per 1,000"]
    lines, missing = [f"| {' | '.join(heads)} |", "|---" * len(heads) + "|"], []
    for name, row in ROWS.items():
        if (path := folder / f"{name}.json").exists():
            lines.append(line(name, json.loads(path.read_bytes())))
        else:
            lines.append(f"| {name} | not run | | | {row.published} | | | |")
            command = f"python -m benchmarks.afqmc --data DIR --only {name}"
            missing.append(f"- {name} {obstacles.get(name, 'was left out')}: `{command}`")
    return "\n".join([*lines, "", *missing, ""])


def main() -> None:
    parser = arguments(__doc__, data=True)
    parser.add_argument("--only", choices=ROWS, nargs="+", default=ROWS)
    parser.add_argument("--epochs", type=int, help="in place of each row's own")
    parser.add_argument("--seed", type=int, default=0, help="for the rows that train for some epochs")
    parser.add_argument("--pairs", nargs="+", default=[], metavar="ROW=N", help="train a row on fewer pairs")
    parser.add_argument("--scored", type=int, metavar="N", help="score N of dev, and that share of the slice")
    parser.add_argument("--budget", type=float, help="what the LLM's row may spend, in CNY")
    given = parser.parse_args()
    limits = dict(setting.split("=") for setting in given.pairs)
    folder = workspace("afqmc", fresh=False)
    train, held_out, dev = splits_of(given.data)
    write_pairs(folder / "slice.jsonl", held_out)
    if given.scored:
        held_out = sample_and_count(held_out, len(held_out) * given.scored // len(dev))[0]
        dev = sample_and_count(dev, given.scored)[0]
    obstacles = {}
    for name in given.only:
        row, done = ROWS[name], folder / f"{name}.json"
        pairs = sample_and_count(train, int(limits.get(name, len(train))))[0]
        epochs = row.epochs and (given.epochs or row.epochs)
        spec = f"{row.spec},metric={row.metric}" + f",epochs={epochs}" * bool(epochs)
        variant = f"{epochs}x{len(pairs)}"
        if epochs and given.seed:
            spec += f",seed={given.seed}"
            variant += f"-seed{given.seed}"
        settings = {"spec": spec, "pairs": len(pairs), "epochs": epochs, "scored": given.scored}
        if done.exists() and settings.items() <= json.loads(done.read_bytes()).items():
            continue
        if cause := obstacle(name, given):
            obstacles[name] = cause
        else:
            splits = {"train": pairs, "slice": held_out, "dev": dev}
            record(folder, settings | measure(name, spec, variant, splits, folder / name, given), name)
    (folder / "table.md").write_text(text := table(folder, obstacles), encoding="utf-8")
    print(text)


if __name__ == "__main__":
    main()
