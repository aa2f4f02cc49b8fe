"""Whether an input may be written over."""

import io
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile, ZipFile

from pairwright.core.errors import InputError
from pairwright.storage.outputs import check_not_input, existing_paths
from pairwright.tables.columns import Columns
from pairwright.tables.formats.text import extension, open_bytes
from pairwright.tables.formats.writer import EXTENSIONS, check_output
from pairwright.tables.formats.xlsx_parts import holds_only_values
from pairwright.tables.reader import peek_table, tables_of
from pairwright.tables.table import Table


def check_rewrite(output: Path, source: object, columns: Columns | None, others: Iterable[object]) -> None:
    """For an output that keeps every row and column of `source`, and so may replace it."""
    check_output(output)
    check_not_input(output, [*others, *tables_of(columns)])
    for path in existing_paths([source]) if output.exists() else ():
        if path.samefile(output) and (lost := what_a_rewrite_loses(path, columns)):
            raise InputError(
                f"Cannot write {output}: it is also an input, and {lost} would be lost. Name another output."
            )


def what_a_rewrite_loses(path: Path, columns: Columns | None) -> str | None:
    """What is lost if all the file's rows and columns are read, and written in its place. None for nothing.

    A file that cannot be read raises `InputError`.
    """
    if extension(path) not in EXTENSIONS:
        return "its format"
    for table in _readings(path, columns or Columns()):
        if table.unread:
            return table.unread
    if extension(path) != ".xlsx":
        return None
    with open_bytes(path) as stream, suppress(BadZipFile, ParseError, KeyError):
        if holds_only_values(ZipFile(io.BytesIO(stream.read()))):
            return None
    return "its formulas, comments or formatting"


def _readings(path: Path, given: Columns) -> list[Table]:
    """As pairs and as a list, since either kind of command may be asking."""
    tables, errors = [], []
    for lone_texts in (False, True):
        try:
            tables.append(peek_table(path, given, lone_texts=lone_texts))
        except InputError as error:
            errors.append(error)
    if not tables:
        raise errors[0]
    return tables
