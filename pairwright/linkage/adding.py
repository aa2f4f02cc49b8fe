"""`dedup --into`: new rows join the clusters of an earlier result, which stay as they are."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
import pyarrow as pa

from pairwright.candidates.ranking import Indices, best_within
from pairwright.core.errors import InputError
from pairwright.linkage.cluster import numbered_by_size
from pairwright.tables.blocks import TEXT, Block, Column, as_list, encoded, joined, matching, rewritten
from pairwright.tables.columns import Columns, find_column, listing
from pairwright.tables.ids import id_key
from pairwright.tables.listing import open_list
from pairwright.tables.loading import loaded, whole_block, with_block
from pairwright.tables.reader import Source, check_has_rows
from pairwright.tables.results import KEPT, added_by_dedup
from pairwright.tables.table import Table, is_true

_NEEDED = ("cluster", "is_representative")


@dataclass(frozen=True)
class Earlier:
    table: Table
    """Its rows and then the new ones, without the columns that `dedup` added."""
    files: tuple[Table, Table]
    numbers: Indices
    """The cluster of each of its rows."""
    representatives: Indices
    """For each of its rows, the row that represents its cluster."""
    added: dict[str, Column]

    @classmethod
    def open(cls, marked: Source, new: Source, columns: Columns) -> Self:
        old, fresh = loaded(open_list(marked, replace(columns, header=True))), loaded(open_list(new, columns))
        if not set(_NEEDED) <= set(old.columns):
            raise InputError(
                f"--into takes a result of dedup, with the columns {listing(_NEEDED)}. "
                f"{old.name} has {listing(old.columns)}."
            )
        check_has_rows(old)
        ours, theirs, added = whole_block(old), whole_block(fresh), added_by_dedup(old.columns)
        own = [name for name in old.columns if name not in added or name.startswith(KEPT)]
        cells = {
            name: theirs.cells[name] for name in fresh.columns if name not in added_by_dedup(fresh.columns)
        }
        names = [
            find_column(old.name, own, "", KEPT + name if name in added else name, strict=False)
            for name in cells
        ]
        if not any(names):
            raise InputError(f"{fresh.name} has {listing(fresh.columns)}, but {old.name} has {listing(own)}.")
        cells = {name or given: column for name, (given, column) in zip(names, cells.items(), strict=True)}
        every = list(dict.fromkeys([*own, *cells]))
        places = np.array([f"{number} of {fresh.name}" for number in theirs.numbers], dtype=object)
        parts = [(ours.numbers, {name: ours.cells[name] for name in own}), (places, cells)]
        name = f"{old.name} with {fresh.name}"
        whole = joined(
            [
                Block(name, rows, {c: given.get(c, pa.nulls(len(rows), TEXT)) for c in every})
                for rows, given in parts
            ]
        )
        numbers = _cluster_numbers(ours)
        flags, spellings = encoded(ours.texts("is_representative"))
        is_marked = np.array([is_true(each) for each in spellings.to_pylist()], dtype=bool)[flags]
        groups = encoded(numbers)[0].astype(np.int64)
        return cls(
            with_block(Table(name, every, whole.rows), whole),
            (old, fresh),
            numbers,
            best_within(groups, is_marked, count=len(groups))[groups],
            {name: ours.cells[name] for name in added if name in old.columns and name not in own},
        )

    def __len__(self) -> int:
        return len(self.numbers)

    def numbered(self, representatives: Indices) -> Indices:
        """For every row. New clusters follow the highest number so far."""
        is_old = representatives < len(self)
        numbers = self.numbers.max(initial=0) + numbered_by_size(np.where(is_old, -1, representatives))
        numbers[is_old] = self.numbers[representatives[is_old]]
        return numbers

    def before(self, name: str, new: list[object]) -> Column:
        """The cells of its rows in an added column, and then those of the new rows."""
        return [*(as_list(self.added[name]) if name in self.added else [None] * len(self)), *new]

    def file_at(self, path: Path | None) -> Table:
        """The one that the output would replace."""
        old, fresh = self.files
        return (
            fresh
            if path and path.exists() and Path(fresh.name).exists() and path.samefile(fresh.name)
            else old
        )


def _cluster_numbers(block: Block) -> Indices:
    texts = rewritten(block.texts("cluster"), r"\D", id_key)
    if len(wrong := np.flatnonzero(~matching(texts, r"^0*[1-9]\d{0,14}$"))):
        raise InputError(
            f"{block.name}, row {block.numbers[wrong[0]]}: the cluster '{texts[wrong[0]].as_py()}' "
            "is not a whole number from 1. Give a new row in the other file."
        )
    return texts.cast(pa.int64()).to_numpy()
