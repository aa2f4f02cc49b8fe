"""The distinct records of a job's tables, as columns of codes."""

from collections.abc import Callable, Collection, Sequence
from functools import cached_property
from typing import Any, Generic, TypeVar, overload

import numpy as np
from numpy.typing import NDArray

from pairwright.candidates.fields import FieldColumn
from pairwright.candidates.ranking import Indices
from pairwright.core.pair import Pair
from pairwright.core.records import record_text, right_names
from pairwright.core.threads import in_threads
from pairwright.linkage.roles import identifies, is_anonymous, roles_of
from pairwright.tables.blocks import Texts, combined, is_filled
from pairwright.tables.listing import Listing
from pairwright.tables.values import normal_forms

Place = tuple[int, int]
"""A table's number, and a row's index in it."""
Item = TypeVar("Item")

_SAMPLE = 2000
# A spreadsheet keeps 15 digits, and shows a long number with an exponent.
_ROUNDED = r"^(\d([.,]\d{1,16})?[eE]\+(1\d|2\d)|\d{15}0{2,10}(\.0+)?)$"
_HAS_A_WORD = r"[A-Za-z0-9]{2}|[一-鿿]{2}"


class RowGroups:
    """One table's rows, grouped by their records."""

    def __init__(self, of_row: Indices, records: int) -> None:
        self.of_row = of_row
        """Each row's record, or -1 for an empty row."""
        filled = np.flatnonzero(of_row >= 0)
        self.counts = np.bincount(of_row[filled], minlength=records)
        self.firsts = np.full(records, len(of_row))
        np.minimum.at(self.firsts, of_row[filled], filled)
        self.records = of_row[filled[self.firsts[of_row[filled]] == filled]]
        """Those that it has, in the order of their first rows."""

    def nth(self, records: Any, places: Any) -> Indices:
        """Each record's row at that place among its rows."""
        order, starts = self._ordered
        return order[starts[records] + places]

    @cached_property
    def _ordered(self) -> tuple[Indices, Indices]:
        empty = np.count_nonzero(self.of_row < 0)
        return np.argsort(self.of_row, kind="stable"), empty + np.cumsum(self.counts) - self.counts


class _OnDemand(Sequence[Item], Generic[Item]):
    """In a large job, few records are ever needed as Python objects."""

    def __init__(self, count: int, make: Callable[[int], Item]) -> None:
        self._range, self._make, self._made = range(count), make, dict[int, Item]()

    def __len__(self) -> int:
        return len(self._range)

    @overload
    def __getitem__(self, index: int) -> Item: ...
    @overload
    def __getitem__(self, index: slice) -> list[Item]: ...
    def __getitem__(self, index: int | slice) -> Item | list[Item]:
        if isinstance(index, slice):
            return [self[each] for each in self._range[index]]
        if index not in self._made:
            self._made[index] = self._make(self._range[index])
        return self._made[index]


class DistinctRecords:
    """Rows that repeat each other are compared only once. A plain text counts as a record of one field."""

    def __init__(
        self,
        tables: Sequence[Listing],
        blocks: Indices | None = None,
        *,
        apart: Collection[Place] = (),
        form: Callable[[Texts], Texts] | None = None,
    ) -> None:
        """Rows share a record if they have the same `form` and block, unless they are to be kept `apart`.

        `blocks` has a number for each row of all tables.
        """
        self.tables, self.fields = tables, tables[0].field_names
        cells = list(zip(*(table.value_columns() for table in tables), strict=True))
        self.columns = in_threads(FieldColumn.of, cells)
        starts = np.cumsum([0, *(len(table.block) for table in tables)])
        blocks, own = (
            np.zeros(starts[-1], dtype=np.int64) if blocks is None else blocks,
            np.zeros(starts[-1], np.int64),
        )
        own[[starts[side] + row for side, row in apart]] = np.arange(1, len(apart) + 1)
        filled = np.flatnonzero(
            np.logical_or.reduce([np.concatenate(list(map(is_filled, each))) for each in cells])
        )
        codes: list[NDArray[Any]] = [
            *in_threads(lambda column: column.codes_by(form), self.columns),
            blocks,
            own,
        ]
        of_row = np.full(starts[-1], -1)
        of_row[filled] = combined([each[filled] for each in codes])
        whole = RowGroups(of_row, of_row.max() + 1)
        self.rows = (
            [whole]
            if len(tables) == 1
            else [RowGroups(each, len(whole.counts)) for each in np.split(of_row, starts[1:-1])]
        )
        self.of_row = [each.of_row for each in self.rows]
        self.left, self.right = self.rows[0].records, self.rows[-1].records
        """The records of the first table, and of the last one."""
        self.blocks = blocks[whole.firsts]
        for column in self.columns:
            column.codes = column.codes[whole.firsts]

        self.texts = _OnDemand(len(self), self._text)
        self.spelled = _OnDemand(len(self), self._spelled)
        """A placeholder or a rounded identifier counts as missing."""
        self.values = _OnDemand(len(self), self._values)
        """The same, in their normal forms. One that is ambiguous or cannot be read stays as it is spelled."""
        sample = list(map(self._spelled, range(0, len(self), len(self) // _SAMPLE + 1)))
        self.roles = roles_of(self.fields or [" ".join(tables[0].roles.texts)], sample)
        self._rounded = np.zeros(len(self), dtype=bool)
        for column, role in zip(self.columns, self.roles, strict=True):
            if role not in ("amount", "incidental"):
                column.is_given &= ~(rounded := column.has(_ROUNDED))
                self._rounded |= rounded[column.codes]
        self.filled = np.sum([column.is_given[column.codes] for column in self.columns], axis=0)
        """How many values each has."""
        self.blank = self.filled == 0

    def __len__(self) -> int:
        return len(self.blocks)

    @cached_property
    def vague(self) -> NDArray[np.bool_]:
        """The records that say too little to identify anything. Two words in telling fields are enough."""
        words = np.zeros(len(self), dtype=np.int64)
        for column, role in zip(self.columns, self.roles, strict=True):
            if role not in ("incidental", "attribute", "first name"):
                words += (column.has(_HAS_A_WORD) & column.is_given)[column.codes]
        vague = (words < 2) & ~((words == 1) & (self.filled == len(self.columns)))
        vague[vague] = [
            not identifies(self._spelled(each), self.roles) for each in np.flatnonzero(vague).tolist()
        ]
        return vague

    def is_one_thing(self, record: int) -> bool:
        """Whether its rows are one thing, and do not just look the same."""
        return not (self._rounded[record] or self.vague[record] or is_anonymous(self.spelled[record]))

    def pair(self, a: int, b: int) -> Pair:
        """As the files spell them."""
        if not self.fields:
            return Pair(self.texts[a], self.texts[b])
        first, second = (dict(zip(self.fields, self.spelled[each], strict=True)) for each in (a, b))
        renamed = right_names(self.tables[0].fields)
        return Pair(self.texts[a], self.texts[b], record_a=first, record_b=second, right_names=renamed)

    def pair_of_values(self, ours: Sequence[str], theirs: Sequence[str]) -> Pair:
        if not self.fields:
            return Pair(ours[0], theirs[0])
        first, second = (dict(zip(self.fields, values, strict=True)) for values in (ours, theirs))
        return Pair(record_text(first), record_text(second), record_a=first, record_b=second)

    def place(self, a: int, b: int) -> str:
        """The file and first row of both records."""
        sides = ((0, a), (-1, b))
        return " with ".join(
            self.tables[side].place(self.rows[side].firsts[record]) for side, record in sides
        )

    def _text(self, record: int) -> str:
        values = [column.spelled(record) for column in self.columns]
        return record_text(dict(zip(self.fields, values, strict=True))) if self.fields else values[0]

    def _spelled(self, record: int) -> tuple[str, ...]:
        return tuple(
            [each.spelled(record) if each.is_given[each.codes[record]] else "" for each in self.columns]
        )

    def _values(self, record: int) -> tuple[str, ...]:
        both = zip(self.spelled[record], self.columns, strict=True)
        return tuple(
            [forms[0] if len(forms := normal_forms(text, each.kind)) == 1 else text for text, each in both]
        )
