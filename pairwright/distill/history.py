"""`history.json`: every label that a folder has learned from, on which `distill --update` builds."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel

from pairwright.core.pair import Pair
from pairwright.core.usage import Usage
from pairwright.distill.context import LabelBatch
from pairwright.distill.gold import Gold
from pairwright.storage.digest import digest
from pairwright.storage.migrations import dump_record, read_record
from pairwright.storage.outputs import keeping_edits

FILE = "history.json"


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


class Purchase(BaseModel):
    """The labels that one run bought."""

    inputs: str
    """A digest of the pool, or of the log and the catalogue's keys."""
    max_labels: int | None = None
    finished: bool = True
    """False where the budget ran out."""
    labels: int = 0
    input_tokens: float = 0
    output_tokens: float = 0
    seconds: float = 0.0
    machine_seconds: float = 0.0
    cost: float | None = 0.0
    currency: str | None = None

    @classmethod
    def of(cls, bought: LabelBatch, inputs: str, max_labels: int | None, *, finished: bool) -> Self:
        used = {name: getattr(bought.scores.usage, name) for name in _USAGE}
        return cls(
            inputs=inputs, max_labels=max_labels, finished=finished, labels=len(bought.labelled), **used
        )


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
        return read_record(folder / FILE, cls)

    def write(self, folder: Path) -> None:
        with keeping_edits(folder / FILE) as draft:
            draft.write_text(dump_record(FILE, self), encoding="utf-8")

    @property
    def fingerprint(self) -> str:
        """Of all that can be learned from it."""
        labels = sorted((each.text_a, each.text_b, str(each.label)) for each in (*self.train, *self.held_out))
        gold = [(each.text_a, each.text_b, each.label, each.weight) for each in self.gold]
        return digest([labels, gold, sorted(self.corrections.items())])

    @property
    def labelled(self) -> list[Pair]:
        """By the teacher."""
        return pairs_of([*self.train, *self.held_out])

    @property
    def usage(self) -> Usage:
        """Of all its labels."""
        return sum((Usage(**each.model_dump(include=set(_USAGE))) for each in self.purchases), Usage())

    def add_labels(self, labelled: Sequence[Pair], held_out: Iterable[Pair], purchase: Purchase) -> None:
        """`held_out` are some of `labelled`."""
        held = {(pair.text_a, pair.text_b) for pair in held_out}
        for pair in labelled:
            (self.held_out if (pair.text_a, pair.text_b) in held else self.train).append(StoredPair.of(pair))
        self.purchases.append(purchase)

    def keep_gold(self, gold: Gold) -> None:
        self.gold = [StoredPair.of(pair) for pair in gold.pairs.values()]


def pool_digest(pairs: Iterable[Pair]) -> str:
    return digest(sorted((pair.text_a, pair.text_b) for pair in pairs))


def pairs_of(stored: Iterable[StoredPair]) -> list[Pair]:
    return [each.pair for each in stored]
