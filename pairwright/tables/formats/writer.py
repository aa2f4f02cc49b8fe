"""Rows out, in the format that the file's extension names."""

import csv
import gzip
import io
import json
import math
import pickle
import shutil
import tempfile
import traceback
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from functools import partial
from pathlib import Path
from typing import IO, Any

from pairwright.core.errors import InputError
from pairwright.core.pair import chunked
from pairwright.core.progress import log
from pairwright.core.scores import EXACT_IN_A_FLOAT
from pairwright.storage.atomic import check_writable, free_name, replacing
from pairwright.tables.formats.delimited import guard
from pairwright.tables.formats.text import extension
from pairwright.tables.table import Row, RowNumber, Table, without_exponent

_XLSX_ROWS = 1_048_575
_XLSX_COLUMNS = 16_384
XLSX_CELL_CHARACTERS = 32_767
_XLSX_LONG_NUMBER = 10**8
"""From here, Excel's usual format and width show a number as 1.38E+10."""
_XLSX_TOO_LONG_NUMBER = 10**15
"""Excel keeps 15 digits, so a longer id goes in as text."""
_DATE_FORMATS = {
    datetime: "yyyy-mm-dd hh:mm:ss",
    date: "yyyy-mm-dd",
    time: "hh:mm:ss",
    timedelta: "[h]:mm:ss",
}

Rows = Iterable[Row]


@dataclass(frozen=True)
class ColumnBlocks:
    """Rows that are at hand column by column, which CSV and DataFrames take many times faster."""

    blocks: Iterable[Mapping[str, Any]]
    """Each column is a list or an Arrow array."""

    def lists(self) -> Iterator[dict[str, list[Any]]]:
        for block in self.blocks:
            yield {
                name: cells if isinstance(cells, list) else cells.to_pylist() for name, cells in block.items()
            }

    def __iter__(self) -> Iterator[Row]:
        for block in self.lists():
            yield from (dict(zip(block, row, strict=True)) for row in zip(*block.values(), strict=True))


def in_lists(columns: Sequence[str], rows: Rows) -> Iterator[dict[str, list[Any]]]:
    """Some rows at a time, with a list for each column."""
    if isinstance(rows, ColumnBlocks):
        return ColumnBlocks({name: block[name] for name in columns} for block in rows.blocks).lists()
    batches = filter(None, chunked(rows, 16_384))
    return ({column: [row.get(column) for row in batch] for column in columns} for batch in batches)


def check_output(path: Path) -> None:
    if extension(path) not in _WRITERS:
        raise InputError(f"Cannot write {path}: end its name with one of {', '.join(_WRITERS)}.")
    check_writable(path, folder=False)


def check_fits(path: Path, source: str, rows: Iterable[tuple[RowNumber, Row]]) -> None:
    """Excel would cut what exceeds its limits. Say so before the work starts."""
    if extension(path) != ".xlsx":
        return
    for count, (number, row) in enumerate(rows, 1):
        if count > _XLSX_ROWS or any(len(_as_text(value)) > XLSX_CELL_CHARACTERS for value in row.values()):
            raise InputError(
                f"{source}, row {number}: an xlsx file holds at most {_XLSX_ROWS:,} rows, and "
                f"{XLSX_CELL_CHARACTERS:,} characters in a cell. Write CSV or Parquet instead."
            )


def check_width(path: Path, columns: int) -> None:
    if extension(path) == ".xlsx" and columns > _XLSX_COLUMNS:
        raise InputError(
            f"Cannot write {path}: an xlsx file holds at most {_XLSX_COLUMNS:,} columns, too few for the "
            "input's columns and the added ones. Write CSV or Parquet instead."
        )


def write_rows(path: Path, columns: Sequence[str], rows: Rows, *, source: Table | None = None) -> None:
    """Streams `rows` into a file that replaces `path` once it is whole.

    `source` is the table whose rows and columns they keep. Its file may be `path` itself.
    """
    check_width(path, len(columns))
    with replacing(path) as draft:
        with gzip.open(draft, "wb") if path.suffix.lower() == ".gz" else draft.open("wb") as out:
            _WRITERS[extension(path)](out, columns, rows)  # type: ignore[arg-type]
        if source:
            _keep_original(path, source)


def _keep_original(path: Path, source: Table) -> None:
    if source.unread and path.exists() and Path(source.name).exists() and path.samefile(source.name):
        with replacing(copy := free_name(path, "original")) as draft:
            shutil.copy2(path, draft)
        log.warning(f"{path} is written without {source.unread}, so the old file is kept as {copy}.")


def write_workbook(path: Path, columns: Sequence[str], rows: Rows, *, wrapped: Sequence[str]) -> None:
    """For people to read: the `wrapped` columns are wide, and show their whole text."""
    check_width(path, len(columns))
    with replacing(path) as draft, draft.open("wb") as out:
        _write_xlsx(out, columns, rows, wrapped)


def _is_missing(value: Any) -> bool:
    return value is None or (isinstance(value, float) and not math.isfinite(value))


def _plain(value: Any) -> Any:
    """For JSON. pandas gives the lists within a nested cell as NumPy's arrays."""
    return value.tolist() if hasattr(value, "tolist") else str(value)


def _as_text(value: Any) -> str:
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False, default=_plain)
    return "" if _is_missing(value) else without_exponent(value)


def _write_delimited(
    separator: str, encoding: str, out: IO[bytes], columns: Sequence[str], rows: Rows
) -> None:
    with io.TextIOWrapper(out, encoding, newline="") as text:
        writer = csv.writer(text, delimiter=separator)
        writer.writerow(map(guard, columns))
        if isinstance(rows, ColumnBlocks):
            from pairwright.tables.formats.bulk_csv import lines_of

            text.flush()
            out.writelines(
                lines_of([block[name] for name in columns], separator, _as_text) for block in rows.blocks
            )
            return
        writer.writerows([guard(_as_text(row.get(column))) for column in columns] for row in rows)


def _as_json(columns: Sequence[str], row: Row) -> bytes:
    record = {
        column: None if _is_missing(row[column]) else row[column] for column in columns if column in row
    }
    return json.dumps(record, ensure_ascii=False, default=_plain).encode()


def _write_json_lines(out: IO[bytes], columns: Sequence[str], rows: Rows) -> None:
    out.writelines(_as_json(columns, row) + b"\n" for row in rows)


def _write_json_array(out: IO[bytes], columns: Sequence[str], rows: Rows) -> None:
    out.write(b"[")
    out.writelines((b",\n" if index else b"\n") + _as_json(columns, row) for index, row in enumerate(rows))
    out.write(b"\n]\n")


def _write_xlsx(out: IO[bytes], columns: Sequence[str], rows: Rows, wrapped: Sequence[str] = ()) -> None:
    import xlsxwriter

    content = io.BytesIO()
    # The temporary files lie beside the draft, and are removed with it.
    book = xlsxwriter.Workbook(content, {"constant_memory": True, "tmpdir": Path(out.name).parent})
    sheet = book.add_worksheet()
    try:
        _fill_sheet(book, sheet, columns, rows, wrapped)
        book.close()
    except xlsxwriter.exceptions.FileCreateError as error:
        cause = error.args[0]
        traceback.clear_frames(cause.__traceback__)  # Closes the library's zip file while `content` is open.
        raise cause from None
    finally:
        with suppress(OSError):
            sheet.row_data_fh.close()
    out.write(content.getbuffer())


def _fill_sheet(book: Any, sheet: Any, columns: Sequence[str], rows: Rows, wrapped: Sequence[str]) -> None:
    formats = {kind: book.add_format({"num_format": code}) for kind, code in _DATE_FORMATS.items()}
    every_digit, widened = book.add_format({"num_format": 1}), set()
    sheet.freeze_panes(1, 0)
    for position in map(columns.index, wrapped):
        sheet.set_column(position, position, 60, book.add_format({"text_wrap": True}))
    for position, column in enumerate(columns):
        sheet.write_string(0, position, column)
    for number, row in enumerate(rows, 1):
        if number > _XLSX_ROWS:  # Mining and linking give more rows than they were given.
            raise InputError(f"An xlsx file holds at most {_XLSX_ROWS:,} rows. Write CSV or Parquet instead.")
        for position, value in enumerate(row.get(column) for column in columns):
            if _is_missing(value) or value == "":
                continue
            if isinstance(value, int | float) and abs(value) < _XLSX_TOO_LONG_NUMBER:
                if abs(value) >= _XLSX_LONG_NUMBER and value == int(value):
                    sheet.write_number(number, position, value, every_digit)
                    widened.add(position)
                else:
                    sheet.write(number, position, value)
            elif _is_excel_date(value):
                style = next(style for kind, style in formats.items() if isinstance(value, kind))
                sheet.write_datetime(number, position, value, style)
                widened.add(position)
            else:
                sheet.write_string(number, position, _as_text(value)[:XLSX_CELL_CHARACTERS])
    for position in widened:  # In a narrow column, Excel shows ####.
        sheet.set_column(position, position, 20)


def _is_excel_date(value: Any) -> bool:
    """Excel has no time zones, and no dates before 1900."""
    if isinstance(value, date | time):
        return getattr(value, "tzinfo", None) is None and getattr(value, "year", 1900) >= 1900
    return isinstance(value, timedelta)


def _write_parquet(out: IO[bytes], columns: Sequence[str], rows: Rows) -> None:
    """A column's type is known only after the last row, so the batches wait in a private temporary file."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    types = {column: pa.null() for column in columns}
    too_long_for_floats: set[str] = set()
    batches = 0
    with tempfile.TemporaryFile() as spool:
        for values in in_lists(columns, rows):
            for column in columns:
                try:
                    both = [
                        pa.schema({column: kind}) for kind in (types[column], pa.array(values[column]).type)
                    ]
                    types[column] = pa.unify_schemas(both, promote_options="permissive")[0].type
                except (pa.ArrowException, OverflowError):
                    types[column] = pa.string()
                if any(type(value) is int and abs(value) > EXACT_IN_A_FLOAT for value in values[column]):
                    too_long_for_floats.add(column)
                if column in too_long_for_floats and pa.types.is_floating(types[column]):
                    types[column] = pa.string()
            pickle.dump(values, spool)
            batches += 1
        nested = [column for column, kind in types.items() if pa.types.is_nested(kind)]
        spool.seek(0)
        for _ in range(batches if nested else 0):
            values = pickle.load(spool)
            types |= {each: pa.string() for each in nested if not _parquet_keeps(values[each], types[each])}
        spool.seek(0)
        schema = pa.schema({name: pa.string() if kind == pa.null() else kind for name, kind in types.items()})
        with pq.ParquetWriter(out, schema) as writer:
            for _ in range(batches):
                values = pickle.load(spool)
                for column in columns:
                    if types[column] == pa.string():
                        values[column] = [None if v is None else _as_text(v) for v in values[column]]
                writer.write_table(pa.table(values, schema=schema))


def _parquet_keeps(values: list[Any], kind: Any) -> bool:
    """Parquet has no empty object, and gives each object the keys of all. Such a column is kept as JSON."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        pq.write_table(pa.schema({"column": kind}).empty_table(), io.BytesIO())
        stored = pa.array(values, kind).to_pylist()
    except pa.ArrowException:
        return False
    # As JSON, so that NumPy's arrays and NaN compare too.
    found, wanted = (json.loads(_as_text(each), parse_constant=str) for each in (stored, values))
    return bool(found == wanted)


_WRITERS: dict[str, Callable[[IO[bytes], Sequence[str], Rows], None]] = {
    ".csv": partial(_write_delimited, ",", "utf-8-sig"),  # Without the BOM, Excel garbles Chinese.
    ".tsv": partial(_write_delimited, "\t", "utf-8"),
    ".jsonl": _write_json_lines,
    ".json": _write_json_array,
    ".xlsx": _write_xlsx,
    ".parquet": _write_parquet,
}
EXTENSIONS = tuple(_WRITERS)
