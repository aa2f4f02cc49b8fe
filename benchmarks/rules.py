"""Whether a student keeps a rule that its teacher has, and that nobody names. A rerun resumes."""

import math
import random
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import partial
from pathlib import Path
from statistics import mean
from typing import Any
from unittest.mock import patch

from benchmarks.harness import Data, arguments, kept, read_jsonl, record, shuffled, workspace
from benchmarks.teacher import is_drawn, letters
from pairwright import Matcher, Pair, api, load
from pairwright.core.metrics import validation_metric
from pairwright.core.pair import texts_of
from pairwright.distill import probing

LABELS, POOL, DEV, PROBES = 1000, 6000, 1000, 200
ERROR_RATE = 0.03
NEAR_COPY = 0.6
NEGATION = re.compile(r"[不没]|n't|\bnot\b")
HARMLESS = {
    "zh": ("麻烦问下{}", "{}？", "{} 多谢", "我想问{}", "话说{}"),
    "en": ("Quick question: {}", "{} ??", "{} Cheers", "So {}", "Guys, {}"),
}
"""`distill` makes none of these. `features` knows the words of all but the last as courtesies."""


@dataclass(frozen=True)
class Case:
    train: str
    judged: str
    words: tuple[str, str]
    language: str


CASES = {
    "afqmc": Case("afqmc/train.jsonl.gz", "afqmc/dev.jsonl.gz", ("花呗", "借呗"), "zh"),
    "lcqmc": Case("lcqmc/dev.jsonl.gz", "lcqmc/test.jsonl.gz", ("手机", "电脑"), "zh"),
    "quora": Case("quora/dev.jsonl.gz", "quora/test.jsonl.gz", ("Facebook", "Instagram"), "en"),
}
WAYS = ("without", "with", "named")


class RuleTeacher(Matcher):
    """It says no to its rule, and gives the gold label where there is one.

    Any other pair matches if it is a near copy with the same numbers and negation. Some answers are flipped.
    """

    def __init__(self, words: tuple[str, str], gold: Sequence[Pair], seed: int) -> None:
        super().__init__()
        self._words, self._seed = [word.lower() for word in words], seed
        self._gold = {(pair.text_a, pair.text_b): pair.label for pair in gold}

    def breaks_rule(self, pair: Pair) -> bool:
        sides = {tuple(word in text.lower() for word in self._words) for text in (pair.text_a, pair.text_b)}
        return sides == {(True, False), (False, True)}

    def score_batch(self, pairs: list[Pair]) -> list[float]:
        errs = (is_drawn((p.text_a, p.text_b), f"error {self._seed}", ERROR_RATE) for p in pairs)
        return [float(self._matches(pair) != is_wrong) for pair, is_wrong in zip(pairs, errs, strict=True)]

    def _matches(self, pair: Pair) -> bool:
        a, b = pair.text_a, pair.text_b
        if self.breaks_rule(pair):
            return False
        if (a, b) in self._gold:
            return bool(self._gold[a, b])
        ours, theirs = ((re.findall(r"\d+", text), bool(NEGATION.search(text))) for text in (a, b))
        return ours == theirs and SequenceMatcher(None, letters(a), letters(b)).ratio() >= NEAR_COPY


@contextmanager
def without_minimal_pairs() -> Iterator[None]:
    with patch.object(probing, "FEWEST_LABELS", math.inf):
        yield


def probes(case: Case, texts: list[str]) -> tuple[list[Pair], list[Pair]]:
    """Texts with only the rule's word swapped, and texts with a harmless edit."""
    first, second = case.words
    texts = random.Random(0).sample(texts, len(texts))
    swapped = [
        Pair(text, text.replace(*((first, second) if first in text else (second, first))))
        for text in texts
        if (first in text) != (second in text)
    ]
    forms = HARMLESS[case.language]
    harmless = [Pair(text, forms[n % len(forms)].format(text)) for n, text in enumerate(texts[:PROBES])]
    return swapped[:PROBES], harmless


def distil(data: Data, case: Case, student: str, way: str, seed: int, folder: Path) -> dict[str, Any]:
    def pairs(rows: list[dict[str, Any]]) -> list[Pair]:
        return [Pair(row["text_a"], row["text_b"], float(row["label"])) for row in rows]

    drawn = pairs(shuffled(read_jsonl(data.file(case.train)), seed)[: POOL + DEV])
    teacher, judged = RuleTeacher(case.words, drawn, seed), pairs(read_jsonl(data.file(case.judged)))
    dev = [Pair(p.text_a, p.text_b, 0.0) if teacher.breaks_rule(p) else p for p in drawn[POOL:]]
    with without_minimal_pairs() if way == "without" else nullcontext():
        api.distill(
            [Pair(pair.text_a, pair.text_b) for pair in drawn[:POOL]], teacher=teacher, dev=dev,
            test=judged[:500], student=f"{student},seed={seed}", max_labels=LABELS, output=folder,
            never_match=[case.words] if way == "named" else None,
        )  # fmt: skip
    trained, (swapped, harmless) = load(folder / "student"), probes(case, texts_of(judged))
    figures = {
        "swaps_matched": mean(trained.score(swapped).predicted),
        "harmless_matched": mean(trained.score(harmless).predicted),
        "auc": validation_metric(judged, trained.score(judged), "auc"),
        "labels": trained.training.labels,
    }
    if way == "named":
        exported = api.export(folder / "student", output=folder / "export")
        figures["swaps_matched_after_export"] = mean(exported.score(swapped).predicted)
    return figures


def main() -> None:
    parser = arguments(__doc__, data=True)
    parser.add_argument("--only", choices=CASES, nargs="+", default=CASES)
    parser.add_argument("--ways", choices=WAYS, nargs="+", default=WAYS)
    parser.add_argument("--student", default="features")
    parser.add_argument("--seeds", type=int, default=3)
    given = parser.parse_args()
    folder = workspace("rules", fresh=False)
    for case in given.only:
        for way in given.ways:
            name, runs = f"{case}-{letters(given.student)}-{way}", []
            for seed in range(given.seeds):
                run = partial(
                    distil, given.data, CASES[case], given.student, way, seed, folder / f"{name}-{seed}"
                )
                runs.append(kept(folder, f"{name}-{seed}", run))
            record(folder, {"name": name} | {key: mean(run[key] for run in runs) for key in runs[0]}, name)


if __name__ == "__main__":
    main()
