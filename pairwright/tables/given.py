"""What a matcher's methods are given, as pairs."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain, islice
from typing import Any, Protocol

from pairwright.core.errors import InputError
from pairwright.core.pair import Pair
from pairwright.core.records import parse_fields
from pairwright.tables.columns import Columns
from pairwright.tables.formats.exports import with_plain_columns
from pairwright.tables.hub import hub_table, names_a_hub_set
from pairwright.tables.memory import frame_kind, memory_table, pair_of
from pairwright.tables.pairs import PairTable
from pairwright.tables.table import Table, cell_text


class ArrowTable(Protocol):
    def __arrow_c_stream__(self) -> object: ...


PairsLike = Iterable[Any] | ArrowTable
"""`Pair`s, tuples or dicts; a DataFrame, an Arrow table or a `datasets.Dataset`; or `hf:NAME:SPLIT`."""


class _Converted:
    """Can be read as often as its items can."""

    def __init__(self, items: Iterable[Any], columns: Columns) -> None:
        self._items, self._fields = items, parse_fields(columns.fields or ())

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


def _as_pair(number: int, item: Any, fields: Sequence[str]) -> Pair:
    if isinstance(item, Pair):
        read = pair_of(item.text_a, item.text_b, fields=fields, number=number)
        a, b = item.record_a or read.record_a, item.record_b or read.record_b
        return replace(item, text_a=read.text_a, text_b=read.text_b, record_a=a, record_b=b)
    values = list(item) if isinstance(item, Iterable) and not isinstance(item, str | Mapping) else []
    if len(values) not in (2, 3):
        raise InputError(f"the list, row {number}: expected a pair of texts, not {item!r:.60}.")
    return pair_of(*values, fields=fields, number=number)
