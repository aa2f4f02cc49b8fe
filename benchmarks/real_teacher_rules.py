"""How often a student agrees with flan-t5-base on fresh minimal pairs of BANKING77. A rerun resumes."""

from collections import defaultdict
from contextlib import nullcontext
from functools import partial
from itertools import islice
from pathlib import Path
from statistics import mean
from typing import Any

from benchmarks.harness import Data, arguments, kept, record, workspace
from benchmarks.intents import intent_pairs
from benchmarks.rules import LABELS, without_minimal_pairs
from pairwright import Matcher, Pair, api, load
from pairwright.core.contrasts import HARMLESS
from pairwright.core.metrics import validation_metric
from pairwright.distill.edits import Editor

TEACHER = "local:google/flan-t5-base,prompt=intent"
POOL, DEV, JUDGED = 4000, 300, 2000
OF_A_KIND, SWAPS, OF_A_SWAP = 20, 50, 4


def fresh_edits(pairs: list[Pair]) -> list[Pair]:
    """The swaps are found in these pairs anew, so they need not be those that the student was taught."""
    editor = Editor(pairs, [])
    counts = dict.fromkeys(editor.kinds, OF_A_KIND) | dict.fromkeys(list(editor.swaps)[:SWAPS], OF_A_SWAP)
    return [pair for contrast, count in counts.items() for pair in islice(editor.held_back(contrast), count)]


def distil(data: Data, teacher: Matcher, student: str, way: str, folder: Path) -> dict[str, Any]:
    train, judged = (
        intent_pairs(data.file("banking77/train.csv"), POOL + DEV),
        intent_pairs(data.file("banking77/test.csv"), JUDGED),
    )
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
