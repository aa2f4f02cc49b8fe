"""`trials.json`: each version of a prompt that was tried, its answers, and what the user changed of dev."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Self

import numpy as np
from pydantic import BaseModel

from pairwright.core.messages import message
from pairwright.core.pair import Label, Pair
from pairwright.core.scores import Scores
from pairwright.eval.truth import failed_pairs
from pairwright.prompts.prompt import on_one_line
from pairwright.storage.digest import digest
from pairwright.tables.splits import hold_out, letters_key

TRIALS = "trials.json"
HELD_OUT_SHARE = 1 / 3
"""Tuning holds out the same pairs, so it finds their answers in the ledger."""
_FEWEST_TO_SPLIT = 30


class Verdict(BaseModel):
    score: float | None = None
    predicted: int | str | None = None
    error: str | None = None
    reason: str | None = None
    wavers: bool = False
    """Asked for its reason, the model gave another answer."""


class Example(BaseModel):
    """A copy, so that it outlives its row in dev."""

    text_a: str
    text_b: str
    label: Label
    fields: dict[str, str] = {}
    record_a: dict[str, str] | None = None
    record_b: dict[str, str] | None = None

    @classmethod
    def of(cls, pair: Pair) -> Self:
        fields = {str(name): on_one_line(value) for name, value in pair.fields.items()}
        return cls.model_validate(replace(pair, fields=fields), from_attributes=True)


class Version(BaseModel):
    spec: str
    template: str
    examples: list[str] = []
    """The ids of the dev pairs that it shows."""
    all_examples: str = ""
    """A digest of those and of the spec's own."""
    classes: list[str] = []
    cost_per_million: float | None = None
    currency: str | None = None
    verdicts: dict[str, Verdict] = {}
    """By the pair's id. It is replaced and never changed, since a page reads it while answers arrive."""

    def asks_as(self, other: "Version") -> bool:
        same_examples = self.all_examples == other.all_examples
        return same_examples and (self.spec, self.template) == (other.spec, other.template)

    def add(self, ids: Sequence[str], scores: Scores) -> None:
        """Pairs that the run did not reach are left out."""
        new, reasons = {}, scores.reasons
        for row in np.flatnonzero(scores.answered | failed_pairs(scores)).tolist():
            verdict = Verdict(error=scores.errors[row] and str(scores.errors[row]))
            if not verdict.error:
                verdict.score, verdict.predicted = float(scores.scores[row]), scores.predicted[row]
                verdict.reason = reasons[row] if reasons else None
            known = self.verdicts.get(ids[row])
            new[ids[row]] = known if known and not known.error and known.score == verdict.score else verdict
        self.verdicts = self.verdicts | new

    def add_reasons(self, ids: Sequence[str], scores: Scores) -> None:
        self.verdicts = self.verdicts | {
            key: self.verdicts[key].model_copy(
                update={"reason": reason, "wavers": predicted != self.verdicts[key].predicted}
            )
            for key, reason, predicted in zip(ids, scores.reasons or (), scores.predicted, strict=False)
            if reason
        }

    def scores(self, ids: Iterable[str]) -> Scores:
        stored, unasked = self.verdicts, Verdict()
        unasked.error = message("notes.not_asked")
        verdicts = [stored.get(key, unasked) for key in ids]
        return Scores(
            scores=np.array([each.score for each in verdicts], dtype=np.float64),
            errors=[each.error for each in verdicts],
            predicted=[each.predicted for each in verdicts],
            classes=tuple(self.classes) or (0, 1),
        )

    def is_right(self, key: str, pair: Pair) -> bool | None:
        """None if it was not asked. A failure is wrong."""
        verdict = self.verdicts.get(key)
        return None if verdict is None else verdict.predicted == pair.hard_label


class TrialRecord(BaseModel):
    versions: list[Version] = []
    is_held_out: dict[str, bool] = {}
    """By a digest of the pair's letters. A pair never changes sides, whatever is added to dev."""
    corrections: dict[str, Label] = {}
    examples: dict[str, Example] = {}
    chosen: list[str] = []
    """The examples of the next version."""

    def place_new(self, dev: Sequence[Pair]) -> None:
        new = [pair for pair in dev if _letters(pair) not in self.is_held_out]
        shown, held = hold_out(new, HELD_OUT_SHARE) if len(dev) >= _FEWEST_TO_SPLIT else (new, [])
        self.is_held_out |= {_letters(pair): True for pair in held} | {
            _letters(pair): False for pair in shown
        }

    def corrected(self, dev: dict[str, Pair]) -> dict[str, Pair]:
        """Without the pairs that are or were examples, and their variants."""
        used = {*self.chosen, *(key for version in self.versions for key in version.examples)}
        banned = set(map(letters_key, self.example_pairs(used)))
        return {
            key: replace(pair, label=self.corrections[key]) if key in self.corrections else pair
            for key, pair in dev.items()
            if not (banned and letters_key(pair) in banned)
        }

    def holds_out(self, pair: Pair) -> bool:
        return self.is_held_out[_letters(pair)]

    def example_pairs(self, ids: Iterable[str]) -> list[Pair]:
        return [Pair(**self.examples[key].model_dump()) for key in ids]


def by_id(pairs: Iterable[Pair]) -> dict[str, Pair]:
    """An id follows from the texts, so it stays when rows are added or moved."""
    repeats, found = Counter[str](), {}
    for pair in pairs:
        name = digest([pair.text_a, pair.text_b])
        repeats[name] += 1
        found[f"{name}-{repeats[name]}"] = pair
    return found


def _letters(pair: Pair) -> str:
    return digest(letters_key(pair))
