"""Whether a student keeps a rule that its teacher has, and that nobody names. A rerun resumes."""

import math
import random
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from functools import partial
from itertools import cycle
from pathlib import Path
from statistics import mean
from typing import Any
from unittest.mock import patch

from benchmarks.harness import Data, arguments, kept, record, workspace
from benchmarks.teacher import is_drawn, letters
from pairwright import Matcher, Pair, api, load
from pairwright.core.metrics import validation_metric
from pairwright.distill import probing
from pairwright.tables.columns import Columns
from pairwright.tables.memory import pair_of
from pairwright.tables.reader import read_labelled

LABELS, POOL, DEV, PROBES = 1000, 6000, 1000, 200
ERROR_RATE = 0.03
NEAR_COPY = 0.6
NEGATION = re.compile(r"[不没]|n't|\bnot\b")
CHINESE = ("麻烦问下{}", "{}？", "{} 多谢", "我想问{}", "话说{}")
ENGLISH = ("Quick question: {}", "{} ??", "{} Cheers", "So {}", "Guys, {}")
"""Harmless edits that `distill` does not make. `features` knows all but the last as courtesies."""
PRODUCTS = ("new {}", "{} *", "[{}]", "{} , boxed", "the {}")


@dataclass(frozen=True)
class Case:
    train: str
    judged: str
    words: tuple[str, str]
    harmless: tuple[str, ...]
    fields: tuple[str, ...] = ()


_AFQMC = Case("afqmc/train.jsonl.gz", "afqmc/dev.jsonl.gz", ("花呗", "借呗"), CHINESE)
CASES = {
    "afqmc": _AFQMC,
    "afqmc_verbs": replace(_AFQMC, words=("开通", "关闭")),
    "lcqmc": Case("lcqmc/dev.jsonl.gz", "lcqmc/test.jsonl.gz", ("手机", "电脑"), CHINESE),
    "quora": Case("quora/dev.jsonl.gz", "quora/test.jsonl.gz", ("Facebook", "Instagram"), ENGLISH),
    "abt_buy": Case(
        "abt_buy/records/dev.jsonl.gz", "abt_buy/records/test.jsonl.gz", ("black", "white"), PRODUCTS,
        ("name", "description", "price"),
    ),
}  # fmt: skip
WAYS = ("without", "with", "named")


def whole(word: str) -> re.Pattern[str]:
    return re.compile(rf"\b{word}\b" if word.isascii() else word, re.IGNORECASE)


class RuleTeacher(Matcher):
    """It says no to its rule, and gives the gold label where there is one.

    Any other pair matches if it is a near copy with the same numbers and negation. Some answers are flipped.
    """

    def __init__(self, words: tuple[str, str], gold: Sequence[Pair], seed: int) -> None:
        super().__init__()
        self._words, self._seed = list(map(whole, words)), seed
        self._gold = {(pair.text_a, pair.text_b): pair.label for pair in gold}

    def breaks_rule(self, pair: Pair) -> bool:
        sides = {
            tuple(bool(word.search(text)) for word in self._words) for text in (pair.text_a, pair.text_b)
        }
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


def probes(case: Case, judged: list[Pair]) -> tuple[list[Pair], list[Pair]]:
    """Texts with only the rule's word swapped, and texts with a harmless edit. Likewise for records."""
    found = {p.text_a: p.record_a for p in judged} | {p.text_b: p.record_b for p in judged}
    sides, (first, second) = random.Random(0).sample(list(found.items()), len(found)), case.words
    swapped, harmless = [], []
    for (text, values), form in zip(sides, cycle(case.harmless)):
        if len(held := [word for word in case.words if whole(word).search(text)]) == 1:
            swap = partial(whole(held[0]).sub, second if held[0] == first else first)
            other = values and {field: swap(value) for field, value in values.items()}
            swapped.append(pair_of(values or text, other or swap(text)))
        other = values and {**values, case.fields[0]: form.format(values[case.fields[0]])}
        harmless.append(pair_of(values or text, other or form.format(text)))
    return swapped[:PROBES], harmless[:PROBES]


def distil(data: Data, case: Case, student: str, way: str, seed: int, folder: Path) -> dict[str, Any]:
    columns = Columns(fields=list(case.fields) or None)
    train, judged = (read_labelled(data.file(each), columns) for each in (case.train, case.judged))
    drawn = [replace(pair, fields={}) for pair in random.Random(seed).sample(train, len(train))[: POOL + DEV]]
    teacher = RuleTeacher(case.words, [*judged, *drawn], seed)
    held = min(DEV, len(drawn) // 4)
    dev = [replace(pair, label=0.0) if teacher.breaks_rule(pair) else pair for pair in drawn[-held:]]
    with without_minimal_pairs() if way == "without" else nullcontext():
        report = api.distill(
            [replace(pair, label=None) for pair in drawn[:-held]], teacher=teacher, dev=dev,
            test=judged[:500], student=f"{student},seed={seed}", max_labels=LABELS, output=folder,
            never_match=[case.words] if way == "named" else None,
        )  # fmt: skip
    trained, (swapped, harmless) = load(folder / "student"), probes(case, judged)
    edits = report.get("behaviour", {}).get("edits", [])
    rules = [set(row["words"]) for row in edits if row["words"] and row["verdict"] == 0]
    words = {word.lower() for word in case.words}
    figures = {
        "swaps_matched": mean(trained.score(swapped).predicted),
        "harmless_matched": mean(trained.score(harmless).predicted),
        "auc": validation_metric(judged, trained.score(judged), "auc"),
        "other_swaps_as_rules": sum(set(map(str.lower, rule)) != words for rule in rules),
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
