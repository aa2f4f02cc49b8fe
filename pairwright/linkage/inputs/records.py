"""The distinct records of a job's tables. Rows that repeat each other are compared only once."""

from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Sequence

import numpy as np

from pairwright.core.pair import Pair, Record
from pairwright.data.listing import Listing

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
        self._records: list[Record | None] = []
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
                    self._records.append(table.records[row] if table.records else None)
                    block_of.append(block)
                rows[numbers[key]].append(row)
                self.of_row[side][row] = numbers[key]
            self.rows.append(dict(rows))
        self.blocks = np.array(block_of)
        self.left, self.right = (np.array(list(self.rows[side])) for side in (0, -1))
        """The records of the first table, and of the last one."""

    def __len__(self) -> int:
        return len(self.texts)

    def values(self) -> list[tuple[str, ...]]:
        both = zip(self.texts, self._records, strict=True)
        return [tuple(record.values()) if record else (text,) for text, record in both]

    def pair(self, a: int, b: int) -> Pair:
        return Pair(self.texts[a], self.texts[b], record_a=self._records[a], record_b=self._records[b])

    def place(self, side: int, record: int) -> str:
        """Its file and first row."""
        return self.tables[side].place(self.rows[side][record][0])
