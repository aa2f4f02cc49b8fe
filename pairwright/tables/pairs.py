"""A table as pairs, and so whatever a matcher's methods are given."""

import math
import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain, islice, starmap
from typing import Any, Protocol

from pairwright.core.checks import blank_error, check_labels
from pairwright.core.errors import InputError
from pairwright.core.pair import Pair, Record
from pairwright.core.progress import log
from pairwright.core.records import Field, parse_fields, right_names
from pairwright.core.usage import counted
from pairwright.tables.columns import Columns, listing, side_reader
from pairwright.tables.formats.exports import with_plain_columns
from pairwright.tables.ids import IdPairs
from pairwright.tables.labels import (
    grades_advice,
    label_text,
    listed_labels,
    parse_label,
    parse_scale,
    read_grades,
    read_labels,
)
from pairwright.tables.memory import frame_kind, hub_table, memory_table, names_a_hub_set, pair_of
from pairwright.tables.names import names_an_id
from pairwright.tables.schema import PairSchema, first_cells, pair_schema
from pairwright.tables.table import MAX_ROW_CHARACTERS, Row, RowNumber, Table, announce, cell_text, too_long

_SidesReader = Callable[[RowNumber, Row], list[tuple[str, Record | None]]]
"""From a row to its two texts, each with its record if it has one."""


class PairTable:
    """Iterating streams the pairs without their labels, as often as needed. `labelled` loads them with.

    A command's column flags must fit its main table. In its other tables they apply where they fit.
    """

    def __init__(
        self, table: Table, given: Columns, *, main: bool = True, tables: Sequence[Table] = ()
    ) -> None:
        """`tables` are those of `given`, opened."""
        schema = pair_schema(table, given, strict=main, tables=tables)
        announce([*table.notices, *schema.notices])
        self.table, self.name, self.roles = replace(schema.table, notices=()), table.name, schema.roles
        self.fields = schema.fields
        """Of its records. Empty for plain texts."""
        self.scale = (0.0, 1.0) if table.graded else parse_scale(given.scale)
        """Of its labels, where they are grades."""
        self.as_read = _as_read(schema, given)
        """Reads the same pairs from an output that keeps this table's columns."""
        self.text_columns = None if schema.ids or schema.fields else [each.texts for each in schema.sides]
        """Of each side, where its sides are plain texts."""
        self._sides = _sides_reader(schema)

    def __iter__(self) -> Iterator[Pair]:
        return (pair for _, pair in self.numbered())

    def numbered(self) -> Iterator[tuple[RowNumber, Pair]]:
        renamed = right_names(self.fields)
        for number, row in self.table.rows():
            (text_a, a), (text_b, b) = self._sides(number, row)
            if len(text_a) + len(text_b) > MAX_ROW_CHARACTERS:
                raise too_long(self.name, number)
            group = self.roles.group and cell_text(self.name, number, row, self.roles.group)
            yield number, Pair(
                text_a, text_b, group=group or None, weight=self._weight(number, row), fields=row,
                record_a=a, record_b=b, right_names=renamed,
            )  # fmt: skip

    def with_labels(self) -> list[tuple[RowNumber, Pair]]:
        """Every row, with its label if it has one."""
        rows = list(self.numbered())
        if self.roles.label is None:
            return rows
        cells = [(number, pair.fields.get(self.roles.label)) for number, pair in rows]
        where = self.name, self.roles.label
        labels = read_grades(*where, cells, self.scale) if self.scale else read_labels(*where, cells)
        return [
            (number, replace(pair, label=label, graded=self.scale is not None))
            for (number, pair), label in zip(rows, labels, strict=True)
        ]

    def check_has_labels(self) -> None:
        if self.roles.label is None:
            advice = self.unnamed_labels() or "Name it with --label."
            raise InputError(
                f"{self.name}: no label column is found among {listing(self.table.columns)}. {advice}"
            )

    def labelled(self, *, matches_suffice: bool = False) -> list[Pair]:
        """Pairs to learn from or to judge by: two texts and a label each, and two classes among them.

        If `matches_suffice`, all may be matches, as they are in a file without labels.
        """
        if matches_suffice and self.roles.label is None and not self.unnamed_labels():
            log.info(f"{self.name}: no label column is found, so every row is read as a match.")
            rows = [(number, replace(pair, label=1.0)) for number, pair in self.numbered()]
        else:
            self.check_has_labels()
            rows = self.with_labels()
        pairs, left_out = [], Counter[str]()
        for number, pair in rows:
            if mark := pair.label is None and self._no_label_mark(number, pair):
                left_out[f"with '{mark}', which means no label"] += 1
            elif pair.label is None and pair.fields.get("error"):  # A row that `label` could not answer.
                left_out["with an error and no label"] += 1
            elif pair.label is None and self.roles.label in self.table.questions:
                left_out["that the annotators skipped or did not settle"] += 1
            elif fault := blank_error(pair) or (pair.label is None and "the label is empty"):
                raise InputError(f"{self.name}, row {number}: {fault}.")
            else:
                pairs.append(pair)
        for why, count in left_out.items():
            log.info(f"{self.name}: left out {counted(count, 'row')} {why}.")
        if not (matches_suffice and {pair.hard_label for pair in pairs} == {1}):
            check_labels(pairs, self.name)
        return pairs

    def _no_label_mark(self, number: RowNumber, pair: Pair) -> str:
        column = str(self.roles.label)
        is_empty_list = listed_labels(pair.fields.get(column)) == []
        return "[]" if is_empty_list else label_text(self.name, number, pair.fields, column)

    def unnamed_labels(self) -> str | None:
        """Advice about a column that holds small numbers, as labels and grades are."""
        texts = self.roles.text_a, self.roles.text_b
        taken = (*texts, *",".join(texts).split(","), self.roles.group, self.roles.weight)
        low, *_, high = sorted([-1, 5, *(self.scale or ())])
        for column in (
            each for each in self.table.columns[:30] if each not in taken and not names_an_id(each)
        ):
            labels = set(map(parse_label, first_cells(self.table, column)))
            numbers = [label for label in labels if isinstance(label, float) and low <= label <= high]
            if len(numbers) == len(labels) > 1:
                unscaled = max(numbers) > 1 and not self.scale
                grades = f" {grades_advice(min(numbers), max(numbers))}" if unscaled else ""
                return f"If '{column}' holds the labels, name it with --label.{grades}"
        return None

    def _weight(self, number: RowNumber, row: Row) -> float:
        value: Any = row.get(self.roles.weight) if self.roles.weight else None
        if value in (None, ""):
            return 1.0
        weight = parse_label(value)
        if not isinstance(weight, float) or not 0 <= weight < math.inf:
            raise InputError(f"{self.name}, row {number}: the weight '{value}' is not a number of 0 or more.")
        return weight


def _as_read(schema: PairSchema, given: Columns) -> Columns:
    texts = Columns(text_a=schema.roles.text_a, text_b=schema.roles.text_b)
    if schema.ids:
        tables = schema.ids[0].table, schema.ids[1].table
        return replace(texts, tables=tables, id=given.id, fields=[each.spec for each in schema.fields])
    return Columns(fields=[each.spec for each in schema.fields]) if schema.sides[0].record else texts


def _sides_reader(schema: PairSchema) -> _SidesReader:
    if not schema.ids:
        first, second = (side_reader(schema.table, side) for side in schema.sides)
        return lambda number, row: [first(number, row), second(number, row)]
    records = []
    for ids, side in zip(schema.ids, schema.sides, strict=True):
        ids.check_unique()
        records.append(list(starmap(side_reader(ids.table, side), ids.table.rows())))
    pairs = IdPairs(schema.table, (schema.roles.text_a, schema.roles.text_b), schema.ids)
    return lambda number, row: [records[side][at] for side, at in pairs.named(number, row, both=True)]


class ArrowTable(Protocol):
    def __arrow_c_stream__(self) -> object: ...


PairsLike = Iterable[Any] | ArrowTable
"""`Pair`s, tuples or dicts; a DataFrame, an Arrow table or a `datasets.Dataset`; or `hf:NAME:SPLIT`."""


class _Converted:
    """Can be read as often as its items can."""

    def __init__(self, items: Iterable[Any], columns: Columns) -> None:
        self._items, self._fields = items, parse_fields(columns.fields)

    def __iter__(self) -> Iterator[Pair]:
        return (
            item if _is_ready(item) else _as_pair(n, item, self._fields) for n, item in enumerate(self._items)
        )


def to_score(given: Any, columns: Columns, role: str = "") -> Iterable[Pair]:
    """One pair for each item or row. Labels are not read, and a stream stays a stream."""
    if isinstance(given, PairTable | _Converted):
        return given
    if table := _table(given, role):
        return PairTable(with_plain_columns(table, columns), columns)
    if not isinstance(given, Iterator | list | tuple):
        return _Converted(given, columns)
    head = list(islice(given, 1))
    items = chain(head, given) if isinstance(given, Iterator) else given
    if head and isinstance(head[0], Mapping):
        return PairTable(with_plain_columns(memory_table(items, role), columns), columns)
    if isinstance(items, Iterator):
        return iter(_Converted(items, columns))
    return items if all(map(_is_ready, items)) else list(_Converted(items, columns))


def to_learn_from(given: Any, columns: Columns, role: str, needs: str | None) -> list[Pair]:
    """`needs` is a `Capabilities.learns_from`, or None where rows may lack a label."""
    if not (table := _table(given, role)):
        items = list(given)
        if all(isinstance(item, Pair) for item in items):
            return list(_Converted(items, columns))
        table = memory_table(items, role)
    if needs in ("texts", None) and len(table.columns) == 1:
        texts = (cell_text(table.name, number, row, table.columns[0]) for number, row in table.rows())
        return [Pair(text, text) for text in texts if text]
    pairs = PairTable(with_plain_columns(table, columns), columns)
    if needs in ("texts", None):
        return [pair for _, pair in pairs.with_labels()]
    return pairs.labelled(matches_suffice=needs == "matches")


def _table(given: Any, role: str) -> Table | None:
    if type(given) is list:  # As in each request to a service, where the checks below would be felt.
        return None
    if names_a_hub_set(given):
        return hub_table(given)
    if isinstance(given, str | os.PathLike):
        raise InputError(
            "A matcher takes pairs or a DataFrame, not a text. To read a file, use pairwright.api."
        )
    if frame_kind(given) or isinstance(given, Mapping) or not isinstance(given, Iterable):
        return memory_table(given, role)
    return None


def _is_ready(item: object) -> bool:
    return isinstance(item, Pair) and type(item.text_a) is str and type(item.text_b) is str


def _as_pair(number: int, item: Any, fields: Sequence[Field]) -> Pair:
    if isinstance(item, Pair):
        read = pair_of(item.text_a, item.text_b, fields=fields, number=number)
        a, b = item.record_a or read.record_a, item.record_b or read.record_b
        return replace(
            item,
            text_a=read.text_a,
            text_b=read.text_b,
            record_a=a,
            record_b=b,
            right_names=item.right_names or read.right_names,
        )
    values = list(item) if isinstance(item, Iterable) and not isinstance(item, str | Mapping) else []
    if len(values) not in (2, 3):
        raise InputError(f"the list, row {number}: expected a pair of texts, not {item!r:.60}.")
    return pair_of(*values, fields=fields, number=number)
