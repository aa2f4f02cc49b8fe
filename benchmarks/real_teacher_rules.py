"""How often a student agrees with flan-t5-base on fresh minimal pairs of BANKING77. A rerun resumes."""

import random
from collections import defaultdict
from contextlib import nullcontext
from functools import partial
from itertools import islice
from pathlib import Path
from statistics import mean
from typing import Any

from benchmarks.harness import Data, arguments, kept, read_csv, record, workspace
from benchmarks.rules import LABELS, without_minimal_pairs
from pairwright import Matcher, Pair, api, load
from pairwright.core.contrasts import HARMLESS
from pairwright.core.metrics import validation_metric
from pairwright.distill.edits import Editor

TEACHER = "local:google/flan-t5-base,prompt=intent"
POOL, DEV, JUDGED = 4000, 300, 2000
OF_A_KIND, SWAPS, OF_A_SWAP = 20, 50, 4


def pairs_of(data: Data, split: str, count: int) -> list[Pair]:
    """Half have one intent. Of the others, half have intents whose names share a word."""
    rows, chance, texts = read_csv(data.file(f"banking77/{split}.csv")), random.Random(0), defaultdict(list)
    for row in rows:
        texts[row["intent"]].append(row["text"])
    pairs = []
    for number, row in enumerate(chance.sample(rows, count)):
        own = row["intent"]
        others = [each for each in texts if each != own]
        near = [each for each in others if set(each.split("_")) & set(own.split("_"))] or others
        intent = own if number % 2 else chance.choice(near if number % 4 else others)
        partner = chance.choice([text for text in texts[intent] if text != row["text"]])
        pairs.append(Pair(row["text"], partner, float(intent == own)))
    return pairs


def fresh_edits(pairs: list[Pair]) -> list[Pair]:
    """The swaps are found in these pairs anew, so they need not be those that the student was taught."""
    editor = Editor(pairs, [])
    counts = dict.fromkeys(editor.kinds, OF_A_KIND) | dict.fromkeys(list(editor.swaps)[:SWAPS], OF_A_SWAP)
    return [pair for contrast, count in counts.items() for pair in islice(editor.held_back(contrast), count)]


def distil(data: Data, teacher: Matcher, student: str, way: str, folder: Path) -> dict[str, Any]:
    train, judged = pairs_of(data, "train", POOL + DEV), pairs_of(data, "test", JUDGED)
    with without_minimal_pairs() if way == "without" else nullcontext():
        report = api.distill(
            [Pair(pair.text_a, pair.text_b) for pair in train[:POOL]], teacher=teacher, student=student,
            dev=train[POOL:], test=judged[:200], max_labels=LABELS, output=folder,
        )  # fmt: skip
    trained, edits = load(folder / "student"), fresh_edits(judged)
    answers = defaultdict(list)
    for pair, ours, theirs in zip(
        edits, *(m.score(edits).predicted for m in (trained, teacher)), strict=True
    ):
        kind = "harmless" if pair.contrast.kind in HARMLESS else pair.contrast.kind
        for name in ("all", kind, f"teacher says {theirs}"):
            answers[name].append(ours == theirs)
    return {
        "agreement": {name: [mean(each), len(each)] for name, each in answers.items()},
        "auc": validation_metric(judged, trained.score(judged), "auc"),
        "rules": [row["name"] for row in report.get("behaviour", {}).get("edits", []) if row["verdict"] == 0],
    }


def main() -> None:
    parser = arguments(__doc__, data=True)
    parser.add_argument("--student", default="features")
    given = parser.parse_args()
    folder, teacher, figures = workspace("real_teacher_rules", fresh=False), load(TEACHER), {}
    for way in ("without", "with"):
        figures[way] = kept(
            folder, way, partial(distil, given.data, teacher, given.student, way, folder / way)
        )
    record(folder, figures)


if __name__ == "__main__":
    main()
