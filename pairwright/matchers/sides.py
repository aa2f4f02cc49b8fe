"""Reading input as a matcher was trained to: the fields of its tables, and one pair from its two sides."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from pairwright.core.errors import InputError
from pairwright.core.pair import Pair
from pairwright.core.progress import log
from pairwright.core.records import Field, field_names, parse_fields, parse_record
from pairwright.matchers.base import Matcher
from pairwright.tables.columns import Columns, listing
from pairwright.tables.memory import pair_of
from pairwright.tables.table import clean_text

Side = str | Mapping[str, Any]
"""A text, or a record."""


def with_fields_of(columns: Columns | None, *matchers: Matcher) -> Columns:
    """With the fields that the matchers were trained on, unless `columns` says what to read."""
    given = columns or Columns()
    trained = {each.name: each.training for each in matchers if each.training.fields}
    if not (trained or given.fields) and any(each.trained_on for each in matchers):
        return replace(given, of_trained_matcher=True)
    if not trained or ((given.text_a or given.text_b) and not given.tables):
        return given
    if given.fields:
        names = field_names(parse_fields(given.fields))
        for name, record in trained.items():
            if lacking := [each for each in record.fields if each not in names]:
                message = f"{name} was trained on {listing(lacking)}, which --fields leaves out."
                if lacking == record.fields:
                    raise InputError(f"{message} Give the columns those names.")
                log.warning(message)
        return given
    if len({tuple(record.fields) for record in trained.values()}) > 1:
        raise InputError(f"{' and '.join(trained)} were trained on different fields. Choose with --fields.")
    return replace(given, of_trained_matcher=True, fields=next(iter(trained.values())).field_specs)


def fields_for(matcher: Matcher, given: Sequence[str] | None) -> list[Field]:
    """The given fields, or else those that the matcher was trained on."""
    return parse_fields(with_fields_of(Columns(fields=given), matcher).fields)


def read_pair(a: Side, b: Side, fields: Sequence[Field]) -> Pair:
    """Without `fields`, a record has all its keys."""

    def parsed(side: Side) -> Side:
        if not isinstance(side, str):
            return side
        return parse_record(clean_text(side), fields) or clean_text(side)

    return pair_of(parsed(a), parsed(b), fields=fields)
