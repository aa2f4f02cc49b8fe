"""What is to be labelled, and which sheets are out.

These records are stored, so their fields keep their names and meanings.
"""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

from pydantic import BaseModel

from pairwright.core.pair import Pair

Purpose = Literal["gold", "review"]
Split = Literal["dev", "test"]

MATCH, NO_MATCH = "1", "0"
NO_ANSWER = ""
"""The label of a query that no entry answers."""


class Item(BaseModel):
    """A pair or a query."""

    id: str
    texts: list[str]
    fields: list[tuple[str, str, str]] = []
    """For records: each field's name, left value and right value."""
    row: dict[str, Any] = {}
    """The cells that are written beside its label."""
    suggestions: list[str] = []
    """For a query: the likeliest keys, the best first."""
    answer: str | None = None
    """In a review: the model's label."""
    hints: dict[str, str] = {}
    """In a review: what else is known of that label, such as its score."""
    doubt: float = 0
    """In a review: the higher, the earlier it is asked."""
    earlier_fields: list[list[tuple[str, str, str]]] = []
    """What `fields` were in earlier runs. A sheet that is still out may show those."""

    def pair(self) -> Pair:
        a, b = ({field[0]: field[side] for field in self.fields} or None for side in (1, 2))
        return Pair(self.texts[0], self.texts[1], fields=self.row, record_a=a, record_b=b)


class Entry(BaseModel):
    """One key of the catalogue."""

    key: str
    texts: list[str]
    answer: str = ""

    @property
    def title(self) -> str:
        """A key that is a mere number or code needs a text beside it."""
        is_code = self.key.isascii() and any(map(str.isdigit, self.key)) and self.key != self.texts[0]
        return f"{self.key}: {self.texts[0]}" if is_code else self.key


class Draw(NamedTuple):
    item: str
    split: Split
    stratum: int
    score: float | None


class Sample(BaseModel):
    """A gold set's draws. There are more than were asked for, so that the set can grow."""

    draws: list[Draw]
    population: int
    stratum_sizes: list[float] = []
    """How many of the population each stratum stands for. Empty for a simple random sample."""
    scored_by: str = ""


class Reading(BaseModel):
    """How one input file was read."""

    columns: dict[str, Any] = {}
    """The column flags that were given."""
    digest: str = ""
    catalogue: str = ""
    """Its digest."""
    has_matcher: bool = False
    has_tables: bool = False


class Flags(BaseModel):
    sample: int | None = None
    overlap: float | None = None
    readings: dict[str, Reading] = {}
    """By the file's name."""


class Task(BaseModel):
    name: str
    kind: Literal["pairs", "links", "queries"]
    purpose: Purpose
    columns: list[str]
    """Of the items' rows."""
    classes: list[str] = []
    """Named classes, where pairs are not simply matches or not."""
    entries: list[Entry] = []
    suggested_by: str = ""
    """A digest of the index that made the suggestions."""
    sample: Sample | None = None
    text_columns: list[str] = []
    label_column: str | None = None
    """The input's column that `--label` named."""
    flags: Flags | None = None
    """None where format version 1 has filled the folder."""

    @property
    def labels(self) -> list[str]:
        """Every label that an item can get."""
        if self.kind == "queries":
            return [*(entry.key for entry in self.entries), NO_ANSWER]
        return self.classes or [MATCH, NO_MATCH]

    @property
    def is_binary(self) -> bool:
        return self.kind != "queries" and not self.classes

    def offered(self, item: Item, given: Sequence[str] = ()) -> list[str]:
        """The labels to offer, with those `given` already.

        For a gold set their order must not give the model's answer away.
        """
        if self.kind != "queries":
            return self.labels
        likely = sorted(item.suggestions) if self.purpose == "gold" else item.suggestions
        return [*filter(None, dict.fromkeys([*given, *likely])), NO_ANSWER]


class Cell(NamedTuple):
    """What a person has written into one row."""

    label: str | None = None
    note: str = ""
    typed: str = ""
    """The label as it was spelled."""


Cells = dict[str, Cell]
"""By `cell_key`."""


def cell_key(item: str, annotator: str) -> str:
    return f"{item} {annotator}"


def item_and_annotator(key: str) -> tuple[str, str]:
    item, _, annotator = key.partition(" ")
    return item, annotator


class Filled(NamedTuple):
    """A sheet as one file holds it, with its empty cells."""

    id: str
    file: str
    settles: bool
    cells: Cells

    @property
    def action(self) -> Literal["label", "settle"]:
        return "settle" if self.settles else "label"


class Sheet(BaseModel):
    """A workbook: whom it went to, and what its cells held at each import."""

    id: str
    annotator: str = ""
    items: list[str] = []
    """Those that are out with `annotator`. Empty for conflicts, and once a newer sheet has replaced it."""
    seen: int | None = None
    """The number of the last event before it was written. None for a sheet that bears no id."""
    copies: dict[str, Cells] = {}
    """Each file from which it was imported, as that last stood."""
    counted: Cells = {}
    """The latest change to each cell, in whichever file."""

    def earlier_state(self, file: str, cells: Cells) -> Cells:
        """What `file` held before. A new file is taken to be a copy of the one that it is most like."""
        if file in self.copies:
            return self.copies[file]
        states: list[Cells] = [*reversed(self.copies.values()), {}]
        return max(states, key=lambda state: sum(state.get(key, Cell()) == cells[key] for key in cells))
