"""Where a command's rows go: into a file, or into the DataFrame that it returns."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pairwright.core.scores import frame_of
from pairwright.storage.outputs import remove_written
from pairwright.tables.formats.writer import Rows, write_rows
from pairwright.tables.table import Table

if TYPE_CHECKING:
    from pandas import DataFrame


def report_paths(output: Path) -> tuple[Path, Path]:
    return Path(f"{output}.report.json"), Path(f"{output}.report.html")


class RowOutput:
    def __init__(self, output: str | os.PathLike[str] | None) -> None:
        self.path = None if output is None else Path(output)
        self.frame: DataFrame | None = None
        """The rows, once they are written, if there is no `path`."""

    def __str__(self) -> str:
        return str(self.path or "a DataFrame")

    def write(
        self,
        columns: Sequence[str],
        rows: Rows,
        index: Any = None,
        to_pandas: Callable[[], Any] | None = None,
        *,
        source: Table | None = None,
    ) -> None:
        """`index` and `to_pandas` are the input table's, where the output has one row for each of its rows.

        With `to_pandas`, the input's columns come first in `columns`, and keep their dtypes.
        `source` is that table. The output may replace its file.
        """
        if self.path:
            write_rows(self.path, columns, rows, source=source)
            for report in report_paths(self.path):  # It describes the rows that were there before.
                remove_written(report)
            return
        import pandas

        given = to_pandas() if to_pandas else pandas.DataFrame()
        kept = len(given.columns)
        added: dict[str, list[Any]] = {column: [] for column in columns[kept:]}
        for row in rows:
            for column, values in added.items():
                values.append(row.get(column))
        frame = frame_of(added)
        if kept:
            names = [
                new if new != str(old) and new.startswith("input_") else old
                for old, new in zip(given.columns, columns, strict=False)
            ]
            frame = pandas.concat([given.reset_index(drop=True).set_axis(names, axis=1), frame], axis=1)
        self.frame = frame if index is None else frame.set_axis(index)
