"""The distinct records of a job's tables. Rows that repeat each other are compared only once."""

from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from pairwright.core.pair import Pair
from pairwright.core.records import right_names
from pairwright.linkage.inputs.field_roles import (
    identifies,
    is_anonymous,
    is_placeholder,
    is_rounded,
    roles_of,
)
from pairwright.tables.listing import Listing

Place = tuple[int, int]
"""A table's number, and a row's index in it."""


class DistinctRecords:
    """A plain text counts as a record of one field."""

    def __init__(
        self,
        tables: Sequence[Listing],
        blocks: Sequence[Sequence[Hashable]] | None = None,
        *,
        apart: Collection[Place] = (),
        form: Callable[[str], Hashable] = str,
    ) -> None:
        """Rows share a record if they have the same `form` and block, unless they are to be kept `apart`."""
        self.tables = tables
        self.texts: list[str] = []
        spelled: list[Sequence[str]] = []
        self.rows: list[dict[int, list[int]]] = []
        """For each table: each of its records, with its rows."""
        self.of_row = [np.full(len(table.texts), -1) for table in tables]
        """For each table: each row's record, or -1 for an empty row."""
        numbers: dict[Hashable, int] = {}
        block_numbers: dict[Hashable, int] = {}
        block_of = []
        for side, table in enumerate(tables):
            rows = defaultdict(list)
            for row, text in enumerate(table.texts):
                if not text:
                    continue
                block = block_numbers.setdefault(blocks and blocks[side][row], len(block_numbers))
                key = form(text), block, (side, row) if (side, row) in apart else None
                if key not in numbers:
                    numbers[key] = len(self.texts)
                    self.texts.append(text)
                    spelled.append(tuple(table.records[row].values()) if table.records else (text,))
                    block_of.append(block)
                rows[numbers[key]].append(row)
                self.of_row[side][row] = numbers[key]
            self.rows.append(dict(rows))
        self.blocks = np.array(block_of)
        self.left, self.right = (np.array(list(self.rows[side])) for side in (0, -1))
        """The records of the first table, and of the last one."""
        self._read_values(spelled)

    def _read_values(self, spelled: Sequence[Sequence[str]]) -> None:
        first = self.tables[0]
        self.values = [tuple(["" if is_placeholder(value) else value for value in each]) for each in spelled]
        """A placeholder or a rounded identifier counts as missing."""
        self.roles = roles_of(first.field_names or [" ".join(first.roles.texts)], self.values)
        self._rounded: set[int] = set()
        for record, values in enumerate(self.values):
            if any(map(is_rounded, values)):
                both = zip(values, self.roles, strict=True)
                kept = [
                    "" if is_rounded(v) and role not in ("amount", "incidental") else v for v, role in both
                ]
                self.values[record] = tuple(kept)
                self._rounded |= {record} if self.values[record] != values else set()
        self.blank = np.array([not any(values) for values in self.values])

    def __len__(self) -> int:
        return len(self.texts)

    @cached_property
    def vague(self) -> NDArray[np.bool_]:
        """The records that say too little to identify anything."""
        return np.array([not identifies(values, self.roles) for values in self.values])

    def is_one_thing(self, record: int) -> bool:
        """Whether its rows are one thing, and do not just look the same."""
        values = self.values[record]
        return record not in self._rounded and not is_anonymous(values) and identifies(values, self.roles)

    def pair(self, a: int, b: int) -> Pair:
        if not (fields := self.tables[0].field_names):
            return Pair(self.texts[a], self.texts[b])
        first, second = (dict(zip(fields, self.values[each], strict=True)) for each in (a, b))
        renamed = right_names(self.tables[0].fields)
        return Pair(self.texts[a], self.texts[b], record_a=first, record_b=second, right_names=renamed)

    def place(self, a: int, b: int) -> str:
        """The file and first row of both records."""
        sides = ((0, a), (-1, b))
        return " with ".join(self.tables[side].place(self.rows[side][record][0]) for side, record in sides)
