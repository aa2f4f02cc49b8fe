"""Large CSV and TSV files through pyarrow, with the results of `delimited.py`.

pyarrow lets through what Python's reader refuses, such as a quote that is never closed. So it gets only the
text on which the two agree. From the first other text on, Python's reader gives the rows or the error.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import dropwhile
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from pairwright.core.pair import chunked
from pairwright.core.scores import EXACT_IN_A_FLOAT
from pairwright.core.threads import in_threads
from pairwright.tables.blocks import TEXT, Block, Column, Texts, as_texts, matching, rewritten
from pairwright.tables.formats.delimited import Dialect, guard, unguard
from pairwright.tables.formats.text import open_text
from pairwright.tables.table import MAX_ROW_CHARACTERS, Table

_CHARACTERS_AT_ONCE = 2**23
_ROWS_AT_ONCE = 50_000
_MOST_LINES_IN_A_CELL = 1000
_MAY_NEED_A_GUARD = r"^['=+\-@\pZ\pC]"


def read_blocks(table: Table, dialect: Dialect) -> Iterator[Block]:
    """`table` is the file, as it is read row by row."""
    if (first := next(table.rows(), None)) is None:
        yield Block.of_rows(table.name, table.columns, [])
        return
    line = int(first[0])
    with open_text(dialect.path, dialect.encoding) as text:
        for _ in range(line - 1):
            text.readline()
        while piece := text.read(_CHARACTERS_AT_ONCE) + text.readline(MAX_ROW_CHARACTERS):
            for _ in range(_MOST_LINES_IN_A_CELL if dialect.quoted and piece.count('"') % 2 else 0):
                piece += (more := text.readline(MAX_ROW_CHARACTERS))
                if more.count('"') % 2:
                    break
            data = (piece.removeprefix("\ufeff") if line == 1 else piece).encode()
            if (block := _parsed(data, line, table, dialect)) is None:
                break
            line += data.count(b"\n")
            yield block
        else:
            return
    for rows in chunked(dropwhile(lambda each: int(each[0]) < line, table.rows()), _ROWS_AT_ONCE):
        yield Block.of_rows(table.name, table.columns, rows)


def _parsed(data: bytes, line: int, table: Table, dialect: Dialect) -> Block | None:
    has_quotes = dialect.quoted and b'"' in data
    if data.startswith("\ufeff".encode()) or not _is_plain(data, dialect.separator, has_quotes):
        return None
    names = list(map(str, range(len(table.columns))))
    try:
        found = csv.read_csv(
            pa.BufferReader(data),
            csv.ReadOptions(column_names=names),
            csv.ParseOptions(
                delimiter=dialect.separator,
                quote_char=has_quotes and '"',
                newlines_in_values=has_quotes,
                ignore_empty_lines=False,
            ),
            csv.ConvertOptions(column_types=dict.fromkeys(names, TEXT), check_utf8=False),
        )
    except pa.ArrowInvalid:
        return None
    columns = [each.combine_chunks() for each in found.columns]
    if sum(pc.max(pc.binary_length(each)).as_py() + 3 for each in columns) >= MAX_ROW_CHARACTERS:
        return None
    lines = np.ones(len(found), dtype=np.int64)
    if data.count(b"\n", 0, -1) >= len(found):
        lines += sum(pc.count_substring(each, "\n").to_numpy() for each in columns)
    numbers, blank = line + np.cumsum(lines) - lines, np.arange(len(found))
    for each in columns:
        blank = blank[pc.binary_length(pc.utf8_trim_whitespace(each.take(blank))).to_numpy() == 0]
    if len(blank):
        kept = np.delete(np.arange(len(found)), blank)
        numbers, columns = numbers[kept], [each.take(kept) for each in columns]
    if b"'" in data:
        columns = [rewritten(each, "^'", unguard) for each in columns]
    return Block(table.name, numbers, dict(zip(table.columns, columns, strict=True)))


def _is_plain(data: bytes, separator: str, has_quotes: bool) -> bool:
    """Whole rows as RFC 4180 has them, with no space before a cell."""
    if data.count(b"\r") != data.count(b"\r\n"):
        return False
    if not has_quotes:
        return separator == "\t" or not (
            data[:1] == b" " or b"\n " in data or f"{separator} ".encode() in data
        )
    mark = rf"\x{ord(separator):02x}"
    cell = rf'("([^"]|"")*"|[^" {mark}\r\n][^{mark}\r\n]*)?'
    return pc.match_substring_regex(
        pa.scalar(data, pa.large_binary()), rf"^({cell}({mark}|\r?\n))*{cell}\z"
    ).as_py()


def _as_texts(cells: list[Any], as_text: Callable[[Any], str]) -> Texts:
    """A column of only one plain type needs no call for each cell."""
    types = set(map(type, cells)) - {type(None)}
    if types <= {str}:
        return as_texts(cells)
    if types == {int} and max(map(abs, filter(None, cells)), default=0) < 2**63:
        return pa.array(cells)
    if types == {float} and not (abs(numbers := np.array(cells, dtype=float)) >= EXACT_IN_A_FLOAT).any():
        return pa.array(list(map(repr, cells)), TEXT, mask=np.isnan(numbers))
    return as_texts(map(as_text, cells))


def lines_of(columns: Sequence[Column], separator: str, as_text: Callable[[Any], str]) -> memoryview:
    """As `csv.writer` writes them, with the guard against formulas."""
    needs_quotes, empty = f'[{re.escape(separator)}"\r\n]', pa.scalar("", TEXT)

    def cells(column: Column) -> Texts:
        if not isinstance(column, list) and pa.types.is_floating(column.type):
            column = column.to_pylist()  # pyarrow spells 1.0 and 1e-07 otherwise.
        if isinstance(column, list):
            column = _as_texts(column, as_text)
        texts = rewritten(column.cast(TEXT).fill_null(""), _MAY_NEED_A_GUARD, guard)
        if not (chosen := matching(texts, needs_quotes)).any():
            return texts
        inner, quote = pc.replace_substring(texts.filter(chosen), '"', '""'), pa.scalar('"', TEXT)
        return pc.replace_with_mask(texts, chosen, pc.binary_join_element_wise(quote, inner, quote, empty))

    *others, last = in_threads(cells, columns)
    ended = pc.binary_join_element_wise(last, pa.scalar("\r\n", TEXT), empty)
    lines = pc.binary_join_element_wise(*others, ended, pa.scalar(separator, TEXT))
    return memoryview(lines.buffers()[2])[: pc.sum(pc.binary_length(lines)).as_py() or 0]
