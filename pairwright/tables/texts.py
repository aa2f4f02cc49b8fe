"""A user's file of texts without labels: a list, a column of a table, or both sides of pairs."""

import os
from dataclasses import replace
from itertools import starmap
from pathlib import Path

from pairwright.core.checks import blank_error
from pairwright.core.errors import InputError
from pairwright.core.pair import Pair
from pairwright.core.progress import log
from pairwright.core.usage import counted
from pairwright.tables.columns import Columns
from pairwright.tables.formats.delimited import header_separator
from pairwright.tables.formats.grid import has_word_above_numbers
from pairwright.tables.formats.text import extension, read_lines
from pairwright.tables.list_columns import lone_text_column
from pairwright.tables.reader import PairFile, Source, encoding_of, named, open_table
from pairwright.tables.sides import field_columns, record_side, text_side
from pairwright.tables.table import Table


def open_list(source: Source, given: Columns) -> Table:
    lines = _plain_lines(Path(source), given) if isinstance(source, str | os.PathLike) else None
    return lines or open_table(source, given, lone_texts=True)


def read_texts(source: Source, columns: Columns | None) -> list[Pair]:
    """A file of pairs gives its pairs, with any labels that they have. A lone text is paired with itself."""
    given, source = columns or Columns(), named(source)
    table = open_list(source, given)
    if column := lone_text_column(table.name, table.columns, given):
        fields = field_columns(table, given, right=False)
        side = record_side(table.name, fields) if fields else text_side(table.name, [column], ())
        rows = [Pair(text, text, record_a=each, record_b=each) for text, each in starmap(side, table.rows())]
    else:
        rows = [_without_gap(pair) for _, pair in PairFile(source, given).with_labels()]
    pairs = [pair for pair in rows if not blank_error(pair)]
    if not pairs:
        raise InputError(f"{table.name} holds no texts.")
    if len(pairs) < len(rows):
        log.info(f"{table.name}: left out {counted(len(rows) - len(pairs), 'row')} with no text.")
    return pairs


def _without_gap(pair: Pair) -> Pair:
    if not blank_error(pair):
        return pair
    text, record = (pair.text_a, pair.record_a) if pair.text_a else (pair.text_b, pair.record_b)
    return replace(pair, text_a=text, text_b=text, record_a=record, record_b=record, label=None)


def _plain_lines(path: Path, given: Columns) -> Table | None:
    """In a `.txt` file without tabs or a header of several columns, commas and quotes are text."""
    if extension(path) != ".txt" or not path.is_file():
        return None
    lines = enumerate(read_lines(path, encoding_of(path, given)), 1)
    rows = [(number, line.rstrip("\r\n")) for number, line in lines if line.strip()]
    tabbed = 2 * sum("\t" in line.strip() for _, line in rows) > len(rows)
    if tabbed or (rows and (header_separator([rows[0][1]], given) or rows[0][1].startswith('{"'))):
        return None
    has_header = given.header
    if has_header is None and rows and has_word_above_numbers([[line] for _, line in rows[:200]]):
        log.info(f"{path}: row {rows[0][0]} is read as the header. If it is data, give --no-header.")
        has_header = True
    name = rows.pop(0)[1].strip() if has_header and rows else "text"
    return Table(str(path), [name], lambda: ((number, {name: line}) for number, line in rows))
