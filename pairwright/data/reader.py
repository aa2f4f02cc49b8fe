"""A user's file as pairs."""

import math
import os
import unicodedata
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from pairwright.core.errors import InputError
from pairwright.core.matcher import blank_error, check_labels
from pairwright.core.pair import Label, Pair
from pairwright.core.progress import log
from pairwright.core.usage import counted
from pairwright.data.columns import Columns, assign_roles, listing
from pairwright.data.delimited import delimited_cells
from pairwright.data.grid import grid_table
from pairwright.data.labels import parse_label, settle_lone_n
from pairwright.data.records import hub_table, json_table, parquet_table
from pairwright.data.table import MAX_ROW_CHARACTERS, Row, Table, extension, guess_encoding, too_long
from pairwright.data.workbook import workbook_table

Source = str | os.PathLike[str]

_MOST_CLASSES = 20


def open_table(source: Source, given: Columns, *, lone_texts: bool = False) -> Table:
    if isinstance(source, str) and source.startswith("hf:"):
        return hub_table(source)
    path = Path(source)
    if path.exists() and not path.is_file():
        raise InputError(f"Cannot read {path}: it is not a regular file.")
    if extension(path) == ".parquet":
        return parquet_table(path)
    if extension(path) in (".xlsx", ".xlsm", ".xls", ".ods"):
        return workbook_table(path, given, lone_texts=lone_texts)
    encoding = given.encoding or guess_encoding(path)
    if extension(path) in (".json", ".jsonl", ".ndjson"):
        return json_table(path, encoding, lone_texts=lone_texts)
    cells = delimited_cells(path, encoding, lone_texts=lone_texts)
    return grid_table(str(path), cells, given, lone_texts=lone_texts)


def display_name(source: Source) -> str:
    """A report travels to other people, so it names a file without its folders."""
    return source if isinstance(source, str) and source.startswith("hf:") else Path(source).name


def clean_text(text: str) -> str:
    """Without the invisible differences that editors and spreadsheets introduce."""
    return unicodedata.normalize("NFC", text).replace("\xa0", " ").strip()


def cell_text(file: str, number: int, row: Row, column: str) -> str:
    value = row.get(column)
    if isinstance(value, str):
        return clean_text(value)
    if isinstance(value, list | dict | bytes):
        raise InputError(f"{file}, row {number}: '{column}' holds a {type(value).__name__}, not text.")
    return "" if value is None or value != value else str(value)  # NaN is how pandas writes a gap.


class PairFile:
    """Iterating streams the pairs without their labels, as often as needed. `labelled` loads them with.

    A command's column flags must fit its main file. In its other files they apply where they fit.
    """

    def __init__(self, source: Source, columns: Columns | None = None, *, main: bool = True) -> None:
        self.table = open_table(source, columns or Columns())
        self.name = self.table.name
        self.roles = assign_roles(self.name, self.table.columns, columns or Columns(), strict=main)
        if next(self.table.rows(), None) is None:
            raise InputError(f"{self.name} is empty: it has a header, but no rows.")

    def __iter__(self) -> Iterator[Pair]:
        return (pair for _, pair in self.numbered())

    def numbered(self) -> Iterator[tuple[int, Pair]]:
        roles, text = self.roles, partial(cell_text, self.name)
        for number, row in self.table.rows():
            text_a, text_b = text(number, row, roles.text_a), text(number, row, roles.text_b)
            if len(text_a) + len(text_b) > MAX_ROW_CHARACTERS:
                raise too_long(self.name, number)
            group = text(number, row, roles.group) or None if roles.group else None
            yield number, Pair(text_a, text_b, group=group, weight=self._weight(number, row), fields=row)

    def with_labels(self) -> list[tuple[int, Pair]]:
        """Every row, with its label if it has one."""
        rows = list(self.numbered())
        if self.roles.label is None:
            return rows
        labels = settle_lone_n([parse_label(pair.fields.get(self.roles.label)) for _, pair in rows])
        self._check_spellings([number for number, _ in rows], labels)
        return [
            (number, replace(pair, label=label)) for (number, pair), label in zip(rows, labels, strict=True)
        ]

    def check_has_labels(self) -> None:
        if self.roles.label is None:
            columns = listing(self.table.columns)
            raise InputError(f"{self.name} has no label column among {columns}. Name it with --label.")

    def labelled(self) -> list[Pair]:
        """Pairs to learn from or to judge by: two texts and a label each, and two classes among them."""
        self.check_has_labels()
        rows = self.with_labels()
        pairs = []
        for number, pair in rows:
            if pair.label is None and pair.fields.get("error"):  # A row that `label` could not answer.
                continue
            if fault := blank_error(pair) or (pair.label is None and "the label is empty"):
                raise InputError(f"{self.name}, row {number}: {fault}.")
            pairs.append(pair)
        if len(pairs) < len(rows):
            log.info(
                f"{self.name}: left out {counted(len(rows) - len(pairs), 'row')} with an error and no label."
            )
        check_labels(pairs, self.name)
        return pairs

    def _weight(self, number: int, row: Row) -> float:
        value: Any = row.get(self.roles.weight) if self.roles.weight else None
        if value in (None, ""):
            return 1.0
        weight = parse_label(value)
        if not isinstance(weight, float) or not 0 <= weight < math.inf:
            raise InputError(f"{self.name}, row {number}: the weight '{value}' is not a number of 0 or more.")
        return weight

    def _check_spellings(self, numbers: list[int], labels: list[Label | None]) -> None:
        names = Counter(label for label in labels if isinstance(label, str))
        named = bool(names) and not any(isinstance(label, float) for label in labels)
        if named and len(names) > _MOST_CLASSES:
            raise InputError(
                f"{self.name}: '{self.roles.label}' holds {len(names):,} different values, too many for "
                "labels. Name the right column with --label."
            )
        # Among named classes, a stray number is the fault; among numbers, a stray word.
        mostly_named = names.total() > len(labels) / 2
        for number, label in zip(numbers, labels, strict=True):
            stray = not named and isinstance(label, str) != mostly_named
            if label is not None and (stray or (isinstance(label, float) and not 0 <= label <= 1)):
                shown = f"{label:g}" if isinstance(label, float) else label
                raise InputError(
                    f"{self.name}, row {number}: unknown label '{shown}' in the column '{self.roles.label}'. "
                    "Use 1 and 0 (or yes and no, 是 and 否), numbers between them, or class names "
                    "throughout; --label names another column."
                )


def read_labelled(source: Source | None, columns: Columns | None, *, main: bool = False) -> list[Pair]:
    """The labelled pairs of a file; none for no file."""
    return [] if source is None else PairFile(source, columns, main=main).labelled()
