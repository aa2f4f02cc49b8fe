"""One pair from its two sides, as a caller or a client gives them."""

from collections.abc import Mapping, Sequence
from typing import Any

from pairwright.core.pair import Pair
from pairwright.core.records import parse_fields, parse_record
from pairwright.matchers.base import Matcher
from pairwright.tables.columns import Columns
from pairwright.tables.memory import pair_of
from pairwright.tables.reader import with_fields_of
from pairwright.tables.table import clean_text

Side = str | Mapping[str, Any]
"""A text, or a record."""


def fields_for(matcher: Matcher, given: Sequence[str] | None) -> list[str]:
    """The given fields, or else those that the matcher was trained on."""
    return parse_fields(with_fields_of(Columns(fields=given), matcher).fields or ())


def read_pair(a: Side, b: Side, fields: Sequence[str]) -> Pair:
    """Without `fields`, a record has all its keys."""

    def parsed(side: Side) -> Side:
        if not isinstance(side, str):
            return side
        return (fields and parse_record(clean_text(side), fields)) or clean_text(side)

    return pair_of(parsed(a), parsed(b), fields=fields)
