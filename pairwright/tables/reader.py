"""Opening any source: a file, a Hugging Face data set, or a table in memory."""

import codecs
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, cast

from pairwright.core.errors import InputError
from pairwright.core.messages import message
from pairwright.core.pair import Pair
from pairwright.tables.columns import Columns
from pairwright.tables.formats.delimited import dialect_of, header_separator
from pairwright.tables.formats.exports import with_plain_columns
from pairwright.tables.formats.grid import grid_table, has_word_above_numbers
from pairwright.tables.formats.structured import dedupe_table, json_table, parquet_table, rasa_table
from pairwright.tables.formats.text import extension, guess_encoding, open_bytes, read_lines
from pairwright.tables.formats.workbook import workbook_table
from pairwright.tables.memory import frame_kind, hub_table, memory_table, names_a_hub_set
from pairwright.tables.pairs import ArrowTable, PairTable
from pairwright.tables.table import FEWEST_BYTES_IN_BULK, Notice, RowsInBulk, Table, announce

Source = str | os.PathLike[str] | Iterable[Any] | Table | ArrowTable
"""A file's name, `hf:…`, a DataFrame, an Arrow table, a `datasets.Dataset` or a list."""

_OTHER_FORMATS = (".xml", ".html", ".htm", ".toml", ".pdf", ".doc", ".docx", ".xlsb", ".numbers", ".zip")


def open_table(source: Source, given: Columns, *, lone_texts: bool = False) -> Table:
    """With `lone_texts`, one column of texts is enough."""
    table = peek_table(source, given, lone_texts=lone_texts)
    announce(table.notices)
    return replace(table, notices=()) if table.notices else table


def peek_table(source: Source, given: Columns, *, lone_texts: bool = False) -> Table:
    """As `open_table`, to see what a file holds. The table keeps its notices."""
    return with_plain_columns(_as_stored(source, given, lone_texts), given, lone_texts=lone_texts)


def _as_stored(source: Source, given: Columns, lone_texts: bool) -> Table:
    if not isinstance(source, str | os.PathLike):
        return source if isinstance(source, Table) else memory_table(source)
    if names_a_hub_set(source):
        return hub_table(str(source))
    path = Path(source)
    if path.exists() and not path.is_file():
        raise InputError(f"Cannot read {path}: it is not a regular file.")
    if extension(path) in _OTHER_FORMATS:
        raise InputError(f"Cannot read {path}: {extension(path)} files are not read. Save it as CSV or xlsx.")
    if extension(path) == ".parquet":
        return parquet_table(path)
    if extension(path) in (".xlsx", ".xlsm", ".xls", ".ods"):
        return workbook_table(path, given, lone_texts=lone_texts)
    encoding = encoding_of(path, given)
    table = _text_table(path, encoding, given, lone_texts)
    if given.encoding or encoding.lower() not in ("windows-1252", "cp1252"):
        return table
    # Almost any bytes pass for it, so a file with few Chinese words can be misjudged.
    text = f"{path} is read as Windows-1252. If it holds Chinese, give --encoding gb18030 or big5."
    return replace(table, notices=[Notice(text, is_warning=True), *table.notices])


def encoding_of(path: Path, given: Columns) -> str:
    """--encoding serves all of a command's files, except those marked as UTF-8, as our own CSVs are."""
    with open_bytes(path) as stream:
        if stream.read(len(codecs.BOM_UTF8)) == codecs.BOM_UTF8:
            return "utf-8"
    return given.encoding or guess_encoding(path)


def _text_table(path: Path, encoding: str, given: Columns, lone_texts: bool) -> Table:
    if extension(path) in (".yml", ".yaml"):
        return rasa_table(path, encoding)
    if extension(path) == ".json" and (labelled := dedupe_table(path, encoding)):
        return labelled
    if extension(path) in (".json", ".jsonl", ".ndjson") or next(read_lines(path, encoding), "")[:2] == '{"':
        return json_table(
            path, encoding, lone_texts=lone_texts, as_spelled=bool(given.fields or given.tables)
        )
    if lone_texts and extension(path) == ".txt" and (lines := _plain_lines(path, encoding, given)):
        return lines
    dialect = dialect_of(path, encoding, given, lone_texts=lone_texts)
    table = grid_table(str(path), dialect.cells, given, lone_texts=lone_texts)
    if path.stat().st_size < FEWEST_BYTES_IN_BULK:
        return table
    from pairwright.tables.formats.bulk_csv import read_blocks

    return replace(table, rows=RowsInBulk(table.rows, partial(read_blocks, table, dialect)))


def _plain_lines(path: Path, encoding: str, given: Columns) -> Table | None:
    """In a `.txt` file without tabs or a header of several columns, commas and quotes are text."""
    lines = enumerate(read_lines(path, encoding), 1)
    rows = [(number, line.rstrip("\r\n")) for number, line in lines if line.strip()]
    tabbed = 2 * sum("\t" in line.strip() for _, line in rows) > len(rows)
    if (
        tabbed
        or given.tables
        or (rows and (header_separator([rows[0][1]], given) or rows[0][1].startswith('{"')))
    ):
        return None
    has_header, notices = given.header, []
    if has_header is None and rows and has_word_above_numbers([[line] for _, line in rows[:200]]):
        notices.append(
            Notice(f"{path}: row {rows[0][0]} is read as the header. If it is data, give --no-header.")
        )
        has_header = True
    name = rows.pop(0)[1].strip() if has_header and rows else "text"
    return Table(
        str(path), [name], lambda: ((number, {name: line}) for number, line in rows), notices=notices
    )


def display_name(source: Source) -> str:
    """A report travels to other people, so it names a file without its folders."""
    if isinstance(source, Table):
        return source.name
    if not isinstance(source, str | os.PathLike):
        kind = frame_kind(source)
        if kind is None:
            return message("notes.list")
        return message("notes.frame") if kind == "DataFrame" else f"the {kind}"
    return str(source) if names_a_hub_set(source) else Path(source).name


def named(source: Source, role: str = "") -> Source:
    """A source in memory becomes a table that can be read again, and that messages call by its role."""
    return source if isinstance(source, str | os.PathLike | Table) else memory_table(source, role)


def named_sources(given: Source | Sequence[Source] | None, role: str) -> list[Source]:
    """From one source, or a list of them. A list of rows is one source."""

    def is_source(item: object) -> bool:
        if isinstance(item, list):
            return all(isinstance(row, tuple | list | Mapping | Pair) for row in item)
        return isinstance(item, str | os.PathLike | Table) or bool(frame_kind(item))

    if given is None or isinstance(given, str | os.PathLike | Table | Mapping) or frame_kind(given):
        return [] if given is None else [named(given, role)]
    items = list(cast(Iterable[Any], given))
    if not all(map(is_source, items)):
        return [named(items, role)]
    return [
        named(item, f"{role} (number {n})" if len(items) > 1 else role) for n, item in enumerate(items, 1)
    ]


class PairFile(PairTable):
    """The pairs of any source."""

    def __init__(self, source: Source, columns: Columns | None = None, *, main: bool = True) -> None:
        given = columns or Columns()
        table = open_table(source, given)
        check_has_rows(table)
        tables = [open_table(each, given, lone_texts=True) for each in peek_tables(given)]
        super().__init__(table, given, main=main, tables=tables)


def peek_tables(given: Columns) -> list[Table]:
    """Those that `--tables` names."""
    how = Columns(
        encoding=given.encoding, sheet=given.sheet, header=True, fields=given.fields, tables=given.tables
    )
    sources = map(named, given.tables or (), ("left", "right"))
    return [peek_table(each, how, lone_texts=True) for each in sources]


def check_has_rows(table: Table) -> None:
    if next(table.rows(), None) is None:
        raise InputError(
            f"{table.name} is empty: it has {'' if table.in_memory else 'a header, but '}no rows."
        )


def read_labelled(
    source: Source | None, columns: Columns | None, *, main: bool = False, matches_suffice: bool = False
) -> list[Pair]:
    """The labelled pairs of a file; none for no file."""
    if source is None:
        return []
    return PairFile(source, columns, main=main).labelled(matches_suffice=matches_suffice)
