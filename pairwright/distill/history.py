"""What a folder remembers: every label, in `history.json`."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel

from pairwright.active.labels import LabelSet
from pairwright.core.contrasts import Contrast
from pairwright.core.errors import InputError
from pairwright.core.pair import Pair
from pairwright.core.progress import log
from pairwright.core.usage import Usage
from pairwright.distill.settings import HISTORY
from pairwright.matchers.manifest import Word
from pairwright.storage.digest import digest
from pairwright.storage.migrations import dump_record, read_record
from pairwright.storage.outputs import keeping_edits
from pairwright.tables.splits import PairKey, pair_key

MOST_HELD_OUT = 2000
"""Pairs. Beyond it, the oldest join the training labels."""


class StoredPair(BaseModel):
    text_a: str
    text_b: str
    label: float | str
    graded: bool = False
    weight: float = 1.0
    group: str | None = None
    row: dict[str, Any] = {}
    record_a: dict[str, str] | None = None
    record_b: dict[str, str] | None = None

    @classmethod
    def of(cls, pair: Pair) -> Self:
        plain = str | int | float | None
        return cls.model_validate(
            {name: getattr(pair, name) for name in cls.model_fields if name != "row"}
            | {
                "row": {
                    name: cell if isinstance(cell, plain) else str(cell) for name, cell in pair.fields.items()
                }
            }
        )

    @property
    def pair(self) -> Pair:
        return Pair(
            self.text_a, self.text_b, self.label, graded=self.graded, weight=self.weight, group=self.group,
            fields=self.row, record_a=self.record_a, record_b=self.record_b,
        )  # fmt: skip


class StoredEdit(StoredPair):
    """A minimal pair. Its label is empty until it is answered."""

    label: float | str = ""
    contrast: Contrast

    @classmethod
    def of(cls, pair: Pair) -> Self:
        return super().of(replace(pair, label="" if pair.label is None else pair.label, fields={}))

    @property
    def pair(self) -> Pair:
        return replace(super().pair, label=None if self.label == "" else self.label, contrast=self.contrast)


class Purchase(BaseModel):
    """The labels that one run bought."""

    inputs: str
    """A digest of the pool, or of the log and the catalogue's keys."""
    max_labels: int | None = None
    finished: bool = True
    """False where the budget ran out."""
    labels: int = 0
    """With the answers about minimal pairs."""
    input_tokens: float = 0
    output_tokens: float = 0
    seconds: float = 0.0
    machine_seconds: float = 0.0
    cost: float | None = 0.0
    currency: str | None = None

    @classmethod
    def of(cls, labels: int, usage: Usage, inputs: str, max_labels: int | None, *, finished: bool) -> Self:
        used = {name: getattr(usage, name) for name in _USAGE}
        return cls(inputs=inputs, max_labels=max_labels, finished=finished, labels=labels, **used)


_USAGE = ("input_tokens", "output_tokens", "seconds", "machine_seconds", "cost", "currency")


class History(BaseModel):
    teacher: str | None = None
    student: str | None = None
    """The specs of the last run."""
    purchases: list[Purchase] = []
    train: list[StoredPair] = []
    held_out: list[StoredPair] = []
    """The teacher's labels that stand in for a missing dev or test file, the oldest first."""
    gold: list[StoredPair] = []
    edits: list[StoredEdit] = []
    """The teacher's answers about minimal pairs."""
    never_match: list[tuple[Word, Word]] = []
    corrections: dict[str, str | None] = {}
    """The user's answer to each query. None for no answer."""
    feedback: dict[str, str | None] = {}
    """What `serve`'s log last said, so that a log that only grows does not undo a later correction."""
    wrong: list[tuple[str, str]] = []
    """Likewise, each text and match that the log only called wrong."""
    catalogue: dict[str, list[str]] = {}
    """The texts of each key that its labels and corrections name."""
    based_on: str | None = None
    """The `fingerprint` of the history that was in use when this one was made. None before any update."""
    decision: dict[str, Any] | None = None
    """The last update's part of the report."""

    @classmethod
    def read(cls, folder: Path) -> "History":
        return read_record(folder / HISTORY, cls)

    @classmethod
    def read_if_sound(cls, folder: Path) -> "History | None":
        """None where it is missing or damaged."""
        try:
            return cls.read(folder) if (folder / HISTORY).is_file() else None
        except InputError:
            return None

    def write(self, folder: Path) -> None:
        with keeping_edits(folder / HISTORY) as draft:
            draft.write_text(dump_record(HISTORY, self), encoding="utf-8")

    @property
    def fingerprint(self) -> str:
        """Of all that can be learned from it."""
        labels = sorted((each.text_a, each.text_b, str(each.label)) for each in (*self.train, *self.held_out))
        gold = [(each.text_a, each.text_b, each.label, each.weight) for each in self.gold]
        edits = [(each.text_a, each.text_b, each.label) for each in self.edits]
        rules = [edits, self.never_match] if edits or self.never_match else []  # Stored ones must stay.
        return digest([labels, gold, sorted(self.corrections.items()), *rules])

    @property
    def labelled(self) -> list[Pair]:
        """By the teacher."""
        return pairs_of([*self.train, *self.held_out])

    @property
    def edit_answers(self) -> list[Pair]:
        return pairs_of(self.edits)

    @property
    def answer_count(self) -> int:
        return len(self.train) + len(self.held_out) + len(self.edits)

    @property
    def usage(self) -> Usage:
        """Of all its labels."""
        return sum((Usage(**each.model_dump(include=set(_USAGE))) for each in self.purchases), Usage())

    def has_bought(self, inputs: str, most: int | None) -> bool:
        return any((p.inputs, p.max_labels, p.finished) == (inputs, most, True) for p in self.purchases)

    def labels_left(self, inputs: str, most: int | None, *, retry: bool) -> int | None:
        """None for no limit. The same input buys more under another limit, or if the budget ran out."""
        earlier = [each for each in self.purchases if each.inputs == inputs]
        if earlier and earlier[-1].finished and most in (None, earlier[-1].max_labels) and not retry:
            log.info("This input has had its labels. To buy more of them, raise --max-labels.")
            return 0
        return None if most is None else max(most - sum(each.labels for each in earlier), 0)

    def add_labels(self, labelled: Sequence[Pair], held_out: Iterable[Pair], purchase: Purchase) -> None:
        """`held_out` are some of `labelled`."""
        held = {(pair.text_a, pair.text_b) for pair in held_out}
        for pair in labelled:
            (self.held_out if (pair.text_a, pair.text_b) in held else self.train).append(StoredPair.of(pair))
        self.purchases.append(purchase)

    def hold_out_at_most(self, count: int) -> None:
        released = max(len(self.held_out) - count, 0)
        self.train += self.held_out[:released]
        del self.held_out[:released]

    def gold_labels(self) -> LabelSet[PairKey, Pair]:
        return LabelSet(pair_key, gold=pairs_of(self.gold))

    def add_gold(self, pairs: Iterable[Pair]) -> list[Pair]:
        """Returns all its gold labels."""
        labels = self.gold_labels()
        labels.add("gold", pairs)
        self.gold = [StoredPair.of(pair) for pair in labels.gold.values()]
        return list(labels.gold.values())


def pairs_of(stored: Iterable[StoredPair]) -> list[Pair]:
    return [each.pair for each in stored]
