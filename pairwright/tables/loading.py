"""Holding a table in memory. pyarrow is imported only once its columns are needed."""

from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING

from pairwright.tables.table import RowsInBulk, Table

if TYPE_CHECKING:
    from pairwright.tables.blocks import Block


class _Loaded(RowsInBulk):
    """They are in memory, and make one block."""


def loaded(table: Table) -> Table:
    """With its rows in memory, so that they outlast the file, which the output may replace."""
    if isinstance(table.rows, _Loaded):
        return table
    if isinstance(table.rows, RowsInBulk):
        from pairwright.tables.blocks import joined

        return with_block(table, joined(list(table.rows.blocks())))
    rows = list(table.rows())

    @cache
    def as_block() -> "Block":
        from pairwright.tables.blocks import Block

        return Block.of_rows(table.name, table.columns, rows)

    return replace(table, rows=_Loaded(lambda: iter(rows), lambda: iter([as_block()])))


def with_block(table: Table, whole: "Block") -> Table:
    return replace(table, rows=_Loaded(whole.rows, lambda: iter([whole])))


def whole_block(table: Table) -> "Block":
    rows = loaded(table).rows
    assert isinstance(rows, RowsInBulk)
    return next(rows.blocks())
