"""Opening any source: a file, a Hugging Face data set, or a table in memory."""

import codecs
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

from pairwright.core.errors import InputError
from pairwright.core.pair import Pair
from pairwright.core.progress import log
from pairwright.core.records import parse_fields
from pairwright.matchers.base import Matcher
from pairwright.tables.columns import Columns, TrainedColumns, listing
from pairwright.tables.formats.delimited import delimited_cells
from pairwright.tables.formats.exports import with_plain_columns
from pairwright.tables.formats.grid import grid_table
from pairwright.tables.formats.structured import json_table, parquet_table, rasa_table
from pairwright.tables.formats.text import extension, guess_encoding, open_bytes, read_lines
from pairwright.tables.formats.workbook import workbook_table
from pairwright.tables.given import ArrowTable
from pairwright.tables.hub import hub_table, names_a_hub_set
from pairwright.tables.memory import frame_kind, memory_table
from pairwright.tables.pairs import PairTable
from pairwright.tables.table import Table
from pairwright.tables.table import cell_text as cell_text
from pairwright.tables.table import clean_text as clean_text

Source = str | os.PathLike[str] | Iterable[Any] | Table | ArrowTable
"""A file's name, `hf:…`, a DataFrame, an Arrow table, a `datasets.Dataset` or a list."""

_OTHER_FORMATS = (".xml", ".html", ".htm", ".toml", ".pdf", ".doc", ".docx", ".xlsb", ".numbers", ".zip")


def open_table(source: Source, given: Columns, *, lone_texts: bool = False) -> Table:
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
    if extension(path) in (".yml", ".yaml"):
        return rasa_table(path, encoding)
    if extension(path) in (".json", ".jsonl", ".ndjson") or next(read_lines(path, encoding), "")[:2] == '{"':
        return json_table(
            path, encoding, lone_texts=lone_texts, as_spelled=bool(given.fields or given.tables)
        )
    cells = delimited_cells(path, encoding, given, lone_texts=lone_texts)
    return grid_table(str(path), cells, given, lone_texts=lone_texts)


def encoding_of(path: Path, given: Columns) -> str:
    """--encoding serves all of a command's files, except those marked as UTF-8, as our own CSVs are."""
    with open_bytes(path) as stream:
        if stream.read(len(codecs.BOM_UTF8)) == codecs.BOM_UTF8:
            return "utf-8"
    encoding = given.encoding or guess_encoding(path)
    if not given.encoding and encoding.lower() in ("windows-1252", "cp1252"):
        # Almost any bytes pass for it, so a file with few Chinese words can be misjudged.
        log.warning(f"{path} is read as Windows-1252. If it holds Chinese, give --encoding gb18030 or big5.")
    return encoding


def display_name(source: Source) -> str:
    """A report travels to other people, so it names a file without its folders."""
    if not isinstance(source, str | os.PathLike):
        return source.name if isinstance(source, Table) else f"the {frame_kind(source) or 'list'}"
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
        if next(table.rows(), None) is None:
            raise InputError(
                f"{table.name} is empty: it has {'' if table.in_memory else 'a header, but '}no rows."
            )
        tables = None
        if given.tables:
            how = Columns(encoding=given.encoding, header=True, fields=given.fields, tables=given.tables)
            left, right = map(named, given.tables, ("left", "right"))
            tables = open_table(left, how, lone_texts=True), open_table(right, how, lone_texts=True)
        super().__init__(table, given, main=main, tables=tables)


def with_fields_of(columns: Columns | None, *matchers: Matcher) -> Columns:
    """With the fields that the matchers were trained on, unless `columns` says what to read."""
    given = columns or Columns()
    trained = {each.name: each.training for each in matchers if each.training.fields}
    if not (trained or given.fields) and any(each.trained_on for each in matchers):
        return TrainedColumns(**vars(given))
    if not trained or ((given.text_a or given.text_b) and not given.tables):
        return given
    if given.fields:
        for name, record in trained.items():
            if lacking := [each for each in record.fields if each not in parse_fields(given.fields)]:
                message = f"{name} was trained on {listing(lacking)}, which --fields leaves out."
                if lacking == record.fields:
                    raise InputError(f"{message} Give the columns those names.")
                log.warning(message)
        return given
    if len({tuple(record.fields) for record in trained.values()}) > 1:
        raise InputError(f"{' and '.join(trained)} were trained on different fields. Choose with --fields.")
    return replace(TrainedColumns(**vars(given)), fields=next(iter(trained.values())).field_specs)


def tables_of(columns: Columns | None) -> list[Source]:
    """The inputs that `--tables` names, which no output may replace."""
    return list(columns.tables or ()) if columns else []


def read_labelled(
    source: Source | None, columns: Columns | None, *, main: bool = False, matches_suffice: bool = False
) -> list[Pair]:
    """The labelled pairs of a file; none for no file."""
    if source is None:
        return []
    return PairFile(source, columns, main=main).labelled(matches_suffice=matches_suffice)
