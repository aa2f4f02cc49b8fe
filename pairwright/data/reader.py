"""A user's file as pairs."""

import math
import os
import unicodedata
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from pairwright.core.checks import blank_error, check_labels
from pairwright.core.errors import InputError
from pairwright.core.pair import Pair
from pairwright.core.progress import log
from pairwright.core.text import is_blank
from pairwright.core.usage import counted
from pairwright.data.columns import Columns, assign_roles, ids_advice, listing
from pairwright.data.formats.delimited import delimited_cells
from pairwright.data.formats.grid import ID_LIKE, grid_table
from pairwright.data.formats.rasa import rasa_table
from pairwright.data.formats.structured import hub_table, json_table, parquet_table
from pairwright.data.formats.workbook import workbook_table
from pairwright.data.labels import grades_advice, parse_label, read_labels
from pairwright.data.names import names_an_id
from pairwright.data.table import (
    MAX_ROW_CHARACTERS,
    Row,
    Table,
    extension,
    guess_encoding,
    read_lines,
    too_long,
)
from pairwright.data.triplets import expand_triplets

Source = str | os.PathLike[str]

_OTHER_FORMATS = (".xml", ".html", ".htm", ".toml", ".pdf", ".doc", ".docx", ".xlsb", ".numbers", ".zip")
_ROWS_LOOKED_AT = 200


def open_table(source: Source, given: Columns, *, lone_texts: bool = False) -> Table:
    if isinstance(source, str) and source.startswith("hf:"):
        return hub_table(source)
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
        return json_table(path, encoding, lone_texts=lone_texts)
    cells = delimited_cells(path, encoding, given, lone_texts=lone_texts)
    return grid_table(str(path), cells, given, lone_texts=lone_texts)


def encoding_of(path: Path, given: Columns) -> str:
    encoding = given.encoding or guess_encoding(path)
    if not given.encoding and encoding.lower() in ("windows-1252", "cp1252"):
        # Almost any bytes pass for it, so a file with few Chinese words can be misjudged.
        log.warning(f"{path} is read as Windows-1252. If it holds Chinese, give --encoding gb18030 or big5.")
    return encoding


def display_name(source: Source) -> str:
    """A report travels to other people, so it names a file without its folders."""
    return source if isinstance(source, str) and source.startswith("hf:") else Path(source).name


def clean_text(text: str) -> str:
    """Without the invisible differences that editors and spreadsheets introduce."""
    return unicodedata.normalize("NFC", text).replace("\xa0", " ").strip()


def cell_text(file: str, number: int, row: Mapping[str, Any], column: str) -> str:
    value = row.get(column)
    if isinstance(value, str):
        return "" if is_blank(value) else clean_text(value)
    if isinstance(value, list | dict | bytes):
        raise InputError(f"{file}, row {number}: '{column}' holds a {type(value).__name__}, not text.")
    if isinstance(value, float) and math.isinf(value):
        raise InputError(f"{file}, row {number}: '{column}' holds a number that is too large to read.")
    return "" if value is None or value != value else str(value)  # NaN is how pandas writes a gap.


class PairFile:
    """Iterating streams the pairs without their labels, as often as needed. `labelled` loads them with.

    A command's column flags must fit its main file. In its other files they apply where they fit.
    """

    def __init__(self, source: Source, columns: Columns | None = None, *, main: bool = True) -> None:
        given = columns or Columns()
        self.table = table = open_table(source, given)
        self.name = table.name
        if next(table.rows(), None) is None:
            raise InputError(f"{self.name} is empty: it has a header, but no rows.")
        if expanded := expand_triplets(table, given):
            self.table = expanded
            given = replace(given, text_a="text_a", text_b="text_b")
        self.roles = assign_roles(self.name, self.table.columns, given, strict=main)
        if expanded and not self.roles.group:
            self.roles = replace(self.roles, group="text_a")
        texts = [self.roles.text_a, self.roles.text_b]
        if all(names_an_id(each) and all(map(ID_LIKE.fullmatch, self._first_cells(each))) for each in texts):
            log.warning(f"{self.name}: {ids_advice(texts)}")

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
        cells = [(number, pair.fields.get(self.roles.label)) for number, pair in rows]
        labels = read_labels(self.name, self.roles.label, cells)
        return [
            (number, replace(pair, label=label)) for (number, pair), label in zip(rows, labels, strict=True)
        ]

    def check_has_labels(self) -> None:
        if self.roles.label is None:
            advice = self._unnamed_labels() or "Name it with --label."
            raise InputError(
                f"{self.name}: no label column is found among {listing(self.table.columns)}. {advice}"
            )

    def labelled(self, *, matches_suffice: bool = False) -> list[Pair]:
        """Pairs to learn from or to judge by: two texts and a label each, and two classes among them.

        If `matches_suffice`, all may be matches, as they are in a file without labels.
        """
        if matches_suffice and self.roles.label is None and not self._unnamed_labels():
            log.info(f"{self.name}: no label column is found, so every row is read as a match.")
            rows = [(number, replace(pair, label=1.0)) for number, pair in self.numbered()]
        else:
            self.check_has_labels()
            rows = self.with_labels()
        pairs, left_out = [], Counter[str]()
        for number, pair in rows:
            mark = pair.label is None and cell_text(self.name, number, pair.fields, str(self.roles.label))
            if mark:
                left_out[f"with '{mark}', which means no label"] += 1
            elif pair.label is None and pair.fields.get("error"):  # A row that `label` could not answer.
                left_out["with an error and no label"] += 1
            elif fault := blank_error(pair) or (pair.label is None and "the label is empty"):
                raise InputError(f"{self.name}, row {number}: {fault}.")
            else:
                pairs.append(pair)
        for why, count in left_out.items():
            log.info(f"{self.name}: left out {counted(count, 'row')} {why}.")
        if not (matches_suffice and {pair.hard_label for pair in pairs} == {1}):
            check_labels(pairs, self.name)
        return pairs

    def _first_cells(self, column: str) -> list[str]:
        cells = (row.get(column) for _, row in islice(self.table.rows(), _ROWS_LOOKED_AT))
        return [str(cell) for cell in cells if cell not in (None, "")]

    def _unnamed_labels(self) -> str | None:
        """Advice about a column that holds small numbers, as labels and grades are."""
        taken = (self.roles.text_a, self.roles.text_b, self.roles.group, self.roles.weight)
        for column in (
            each for each in self.table.columns[:30] if each not in taken and not names_an_id(each)
        ):
            labels = set(map(parse_label, self._first_cells(column)))
            numbers = [label for label in labels if isinstance(label, float) and -1 <= label <= 5]
            if len(numbers) == len(labels) > 1:
                grades = f" {grades_advice(min(numbers), max(numbers))}" if max(numbers) > 1 else ""
                return f"If '{column}' holds the labels, name it with --label.{grades}"
        return None

    def _weight(self, number: int, row: Row) -> float:
        value: Any = row.get(self.roles.weight) if self.roles.weight else None
        if value in (None, ""):
            return 1.0
        weight = parse_label(value)
        if not isinstance(weight, float) or not 0 <= weight < math.inf:
            raise InputError(f"{self.name}, row {number}: the weight '{value}' is not a number of 0 or more.")
        return weight


def read_labelled(
    source: Source | None, columns: Columns | None, *, main: bool = False, matches_suffice: bool = False
) -> list[Pair]:
    """The labelled pairs of a file; none for no file."""
    if source is None:
        return []
    return PairFile(source, columns, main=main).labelled(matches_suffice=matches_suffice)
