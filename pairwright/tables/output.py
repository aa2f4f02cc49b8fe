"""Where a command's rows go: into a file, with any notes beside it, or into a DataFrame."""

import glob
import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel

from pairwright.core.errors import InputError
from pairwright.core.scores import frame_of
from pairwright.core.text import letters
from pairwright.storage.atomic import write_text
from pairwright.storage.digest import digest
from pairwright.storage.migrations import dump_record, read_record
from pairwright.storage.outputs import remove_written
from pairwright.tables.formats.writer import Rows, in_lists, write_rows
from pairwright.tables.results import KEPT
from pairwright.tables.table import Row, Table, cell_number

if TYPE_CHECKING:
    from pandas import DataFrame


_KIND, _SUFFIX = "result notes", ".pairwright-notes"
_ROWS_MARKED = 200
_FORMATTED = bool, bytes, list, dict
_FEWEST_LETTERS = 4
"""In UTF-8 bytes. Excel itself writes up to three into a number or a date, as in 1E+17 and 2-Jan."""

_Mark = tuple[str, str]
"""A row's longest text as a digest, and its score."""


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
        for block in in_lists(list(added), rows):
            for column, values in added.items():
                values += block[column]
        frame = frame_of(added)
        if kept:
            names = [
                new if new != str(old) and new.startswith(KEPT) else old
                for old, new in zip(given.columns, columns, strict=False)
            ]
            frame = pandas.concat([given.reset_index(drop=True).set_axis(names, axis=1), frame], axis=1)
        self.frame = frame if index is None else frame.set_axis(index)


class ResultNotes(BaseModel):
    """What a result's rows do not say: the fields that were compared, and the threshold. A review needs both.

    The notes lie in a hidden file beside the result. They know it by its texts and scores, not by its bytes,
    since Excel changes those on every save.
    """

    fields: list[str]
    """As `--fields` takes them. Empty for plain texts."""
    threshold: float
    """On the scale of the column `score`."""
    columns: list[str]
    marks: list[_Mark]
    """Of the result's first rows."""

    def describes(self, table: Table) -> bool:
        """Rows may have been sorted or deleted, and columns added."""
        if not set(self.columns) <= set(table.columns):
            return False
        scores = defaultdict(set)
        for text, score in _marks((row for _, row in table.rows()), self.columns):
            scores[text].add(score)
        kept = [score in scores[text] for text, score in self.marks if text in scores]
        return 2 * sum(kept) > len(kept)


def write_notes(
    output: Path, columns: Sequence[str], rows: Iterable[Row], *, fields: Sequence[str], threshold: float
) -> None:
    """Call it once `output` is written. Only the first `rows` are read."""
    firsts = list(islice(rows, _ROWS_MARKED))
    # A list or a truth value comes back from some formats as text, and from others not.
    plain = [name for name in columns if not any(isinstance(r.get(name), _FORMATTED) for r in firsts)]
    notes = ResultNotes(fields=list(fields), threshold=threshold, columns=plain, marks=_marks(firsts, plain))
    write_text(_notes_path(output), dump_record(_KIND, notes))


def read_notes(result: Path, table: Table) -> ResultNotes | None:
    """`table` is `result`, opened. It may have been saved in another format, under the same stem."""
    siblings = result.parent.glob(f".{glob.escape(result.stem)}.*{_SUFFIX}")
    for path in dict.fromkeys([_notes_path(result), *sorted(siblings)]):
        with suppress(OSError, InputError):
            if (notes := read_record(path, ResultNotes, _KIND)).describes(table):
                return notes
    return None


def _notes_path(result: Path) -> Path:
    return result.with_name(f".{result.name}{_SUFFIX}")


def _marks(rows: Iterable[Row], columns: Sequence[str]) -> list[_Mark]:
    return [(digest(_longest_text(row, columns)), _rounded(row.get("score"))) for row in rows]


def _longest_text(row: Row, columns: Sequence[str]) -> str:
    cells = [cell for column in columns if isinstance(cell := row.get(column), str)]
    texts = [cell for cell in cells if len("".join(filter(str.isalpha, cell)).encode()) >= _FEWEST_LETTERS]
    return max(map(letters, texts), key=len, default="")


def _rounded(cell: object) -> str:
    """Excel drops digits."""
    return "" if (score := cell_number(cell)) is None else f"{score:.2f}"
