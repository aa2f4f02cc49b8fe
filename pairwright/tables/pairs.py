"""A table as pairs."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any

from pairwright.core.checks import blank_error, check_labels
from pairwright.core.errors import InputError
from pairwright.core.pair import Pair
from pairwright.core.progress import log
from pairwright.core.records import parse_fields, parse_record
from pairwright.core.usage import counted
from pairwright.tables.columns import (
    Columns,
    Roles,
    TrainedColumns,
    assign_roles,
    default_fields,
    find_columns,
    ids_advice,
    listing,
    other_roles,
)
from pairwright.tables.grades import grades_advice, parse_scale
from pairwright.tables.label_lists import label_text, listed_labels
from pairwright.tables.labels import parse_label, read_grades, read_labels
from pairwright.tables.names import ID_LIKE, names_an_id
from pairwright.tables.sides import (
    Side,
    id_columns,
    looked_up_side,
    no_twins,
    record_side,
    shared_fields,
    text_side,
    twin_columns,
)
from pairwright.tables.table import MAX_ROW_CHARACTERS, Row, Table, cell_text, too_long
from pairwright.tables.triplets import expand_triplets
from pairwright.tables.twins import twin_fields

_ROWS_LOOKED_AT = 200


class PairTable:
    """Iterating streams the pairs without their labels, as often as needed. `labelled` loads them with.

    A command's column flags must fit its main table. In its other tables they apply where they fit.
    """

    def __init__(
        self, table: Table, given: Columns, *, main: bool = True, tables: tuple[Table, Table] | None = None
    ) -> None:
        """`tables` are those of `given`, opened."""
        self.table, self.name = table, table.name
        self.fields = parse_fields(given.fields or ()) or list(table.fields) or default_fields(table, given)
        """Of its records. Empty for plain texts."""
        self.scale = (0.0, 1.0) if table.graded else parse_scale(given.scale)
        """Of its labels, where they are grades."""
        self._sides: tuple[Side, Side] | None = None
        """None where each text is one cell."""
        self.as_read = replace(given, label=None, group=None, encoding=None, header=None, tables=tables)
        """Reads the same pairs from an output that keeps this table's columns."""
        if tables and (ids := id_columns(table, given, strict=main)):
            self._find_by_ids(ids, tables, given, main)
        elif twins := twin_columns(table, self.fields):
            self._sides = record_side(self.name, twins[0]), record_side(self.name, twins[1])
            texts = (",".join(side.values()) for side in twins)
            self.roles = other_roles(table, given, Roles(*texts), strict=main)
        else:
            self._find_texts(given, main)

    def _find_by_ids(
        self, ids: tuple[str, str], tables: tuple[Table, Table], given: Columns, main: bool
    ) -> None:
        given = replace(given, fields=given.fields or shared_fields(*tables, given))
        self.fields = parse_fields(given.fields or ())
        self.as_read = replace(self.as_read, text_a=ids[0], text_b=ids[1], fields=given.fields)
        self._sides = (
            looked_up_side(self.name, ids[0], tables[0], given, right=False),
            looked_up_side(self.name, ids[1], tables[1], given, right=True),
        )
        self.roles = other_roles(self.table, given, Roles(*ids), strict=main)

    def _find_texts(self, given: Columns, main: bool) -> None:
        if expanded := expand_triplets(self.table, given):
            self.table = expanded
        try:
            columns = replace(given, text_a="text_a", text_b="text_b", fields=None) if expanded else given
            self.roles = assign_roles(self.table, columns, strict=main)
        except InputError:
            if self.fields:
                raise no_twins(self.table, self.fields[0]) from None
            raise
        if expanded and not self.roles.group:
            self.roles = replace(self.roles, group="text_a")
        self.as_read = Columns(text_a=self.roles.text_a, text_b=self.roles.text_b)
        texts = [self.roles.text_a, self.roles.text_b]
        a, b = (find_columns(self.name, self.table.columns, "", each, strict=True) for each in texts)
        if self.fields and not any(parse_record(cell, self.fields) for cell in self._first_cells(a[0])):
            if not isinstance(given, TrainedColumns):
                raise no_twins(self.table, self.fields[0])
            log.warning(f"{self.name} holds plain texts, and no records of {listing(self.fields)}.")
            self.fields = []
        if self.fields or len(a + b) > 2:
            self._sides = text_side(self.name, a, self.fields), text_side(self.name, b, self.fields)
        if len(a + b) > 2:
            log.info(f"{self.name}: the texts are read from {listing(a)}, and from {listing(b)}.")
        if all(names_an_id(each) and all(map(ID_LIKE.fullmatch, self._first_cells(each))) for each in texts):
            log.warning(f"{self.name}: {ids_advice(texts)}")
        twins = twin_fields(self.table.columns) if main else {}
        if unused := [column for twin in twins.values() if set(twin).isdisjoint(a + b) for column in twin]:
            log.warning(
                f"{self.name}: the texts are read from {listing(a + b)}, and {listing(unused)} are not used. "
                f"To read each side as a record, give --fields {','.join(twins)}."
            )

    def __iter__(self) -> Iterator[Pair]:
        return (pair for _, pair in self.numbered())

    def numbered(self) -> Iterator[tuple[int, Pair]]:
        return self._from_sides(*self._sides) if self._sides else self._from_cells()

    def _from_sides(self, left: Side, right: Side) -> Iterator[tuple[int, Pair]]:
        for number, row in self.table.rows():
            (text_a, a), (text_b, b) = left(number, row), right(number, row)
            if len(text_a) + len(text_b) > MAX_ROW_CHARACTERS:
                raise too_long(self.name, number)
            group = self.roles.group and cell_text(self.name, number, row, self.roles.group)
            weight = self._weight(number, row)
            yield (
                number,
                Pair(text_a, text_b, group=group or None, weight=weight, fields=row, record_a=a, record_b=b),
            )

    def _from_cells(self) -> Iterator[tuple[int, Pair]]:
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

    def _no_label_mark(self, number: int, pair: Pair) -> str:
        column = str(self.roles.label)
        is_empty_list = listed_labels(pair.fields.get(column)) == []
        return "[]" if is_empty_list else label_text(self.name, number, pair.fields, column)

    def _first_cells(self, column: str) -> list[str]:
        cells = (row.get(column) for _, row in islice(self.table.rows(), _ROWS_LOOKED_AT))
        return [str(cell) for cell in cells if cell not in (None, "")]

    def unnamed_labels(self) -> str | None:
        """Advice about a column that holds small numbers, as labels and grades are."""
        texts = self.roles.text_a, self.roles.text_b
        taken = (*texts, *",".join(texts).split(","), self.roles.group, self.roles.weight)
        low, *_, high = sorted([-1, 5, *(self.scale or ())])
        for column in (
            each for each in self.table.columns[:30] if each not in taken and not names_an_id(each)
        ):
            labels = set(map(parse_label, self._first_cells(column)))
            numbers = [label for label in labels if isinstance(label, float) and low <= label <= high]
            if len(numbers) == len(labels) > 1:
                unscaled = max(numbers) > 1 and not self.scale
                grades = f" {grades_advice(min(numbers), max(numbers))}" if unscaled else ""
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
