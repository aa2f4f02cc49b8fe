"""Where a command's rows go: into a file, or into the DataFrame that it returns."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pairwright.data.formats.writer import Rows, write_rows

if TYPE_CHECKING:
    from pandas import DataFrame


class RowOutput:
    def __init__(self, output: str | os.PathLike[str] | None) -> None:
        self.path = None if output is None else Path(output)
        self.frame: DataFrame | None = None
        """The rows, once they are written, if there is no `path`."""

    def __str__(self) -> str:
        return str(self.path or "a DataFrame")

    def write(self, columns: Sequence[str], rows: Rows, index: Any = None) -> None:
        """`index` is the input's pandas index, where the output has one row for each of the input's."""
        if self.path:
            write_rows(self.path, columns, rows)
        else:
            import pandas

            self.frame = pandas.DataFrame(list(rows), columns=list(columns), index=index)
