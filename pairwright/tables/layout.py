"""The columns of an output that keeps the input's."""

from collections.abc import Mapping, Sequence
from typing import Any

from pairwright.core.progress import log
from pairwright.tables.table import Row


class Layout:
    """The input's columns, then those added. One that has an added name is kept, as `input_NAME`."""

    def __init__(self, input_columns: Sequence[str], added: Sequence[str]) -> None:
        self._renamed: dict[str, str] = {}
        for column in (column for column in input_columns if column in added):
            name = f"input_{column}"
            while name in input_columns:
                name = f"input_{name}"
            self._renamed[column] = name
            log.info(f"The input's column '{column}' is kept as '{name}'.")
        self.columns = [*(self._renamed.get(column, column) for column in input_columns), *added]

    def row(self, given: Mapping[str, Any], added: Mapping[str, Any]) -> Row:
        return {self._renamed.get(column, column): value for column, value in given.items()} | dict(added)
