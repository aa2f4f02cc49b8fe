"""What the store knows of a workbook: whom it went to, and what its cells held at each import."""

from typing import Literal, NamedTuple

from pydantic import BaseModel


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
    """It is stored, so its fields keep their names and meanings."""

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
