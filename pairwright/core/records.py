"""A record is one side of a pair, as named fields. Its text is `name: value | brand: value`."""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache

from pairwright.core.errors import InputError
from pairwright.core.pair import Pair, Record

BETWEEN_FIELDS = " | "


class _RenamedField(str):
    """A field that the right side calls by another name. Records carry it to the saved matcher."""

    right: str


def parse_fields(specs: Sequence[str]) -> list[str]:
    """The field names in `--fields name=title,price`. `right_name` gives each one's name on the right."""
    fields: list[str] = []
    for spec in specs:
        name, equals, right = (part.strip() for part in str(spec).partition("="))
        if not name or (equals and not right):
            raise InputError(f"--fields: write each field as NAME or LEFT=RIGHT, not as '{spec}'.")
        if name in fields:
            raise InputError(f"--fields names '{name}' twice.")
        renamed = _RenamedField(name)
        renamed.right = right
        fields.append(renamed if right else name)
    return fields


def right_name(field: str) -> str:
    return field.right if isinstance(field, _RenamedField) else field


def field_spec(field: str) -> str:
    """As `--fields` takes it."""
    return f"{field}={field.right}" if isinstance(field, _RenamedField) else field


def record_text(record: Record) -> str:
    """Empty fields are left out."""
    return BETWEEN_FIELDS.join([f"{name}: {value}" for name, value in record.items() if value])


def records_of(pair: Pair, fields: Sequence[str]) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Each side's values, in the order of `fields`. A plain text is the value of the first field."""
    return _values(pair.record_a, pair.text_a, fields), _values(pair.record_b, pair.text_b, fields)


def fields_of(pairs: Iterable[Pair]) -> list[str]:
    """The field names of the pairs that are records, in order. Empty for plain texts."""
    return list({name: None for pair in pairs for name in (*(pair.record_a or ()), *(pair.record_b or ()))})


def parse_record(text: str, fields: Sequence[str]) -> dict[str, str] | None:
    """The record that `record_text` wrote. None for a text that does not start with one of the fields."""
    before, *parts = _field_starts(tuple(fields)).split(text)
    if before or not parts:
        return None
    found: dict[str, str] = {}
    current = ""
    for name, value in zip(parts[::2], parts[1::2], strict=True):
        if name in found:  # A name that comes again is part of a value.
            found[current] += f"{BETWEEN_FIELDS}{name}: {value}"
        else:
            found[current := name] = value
    return {name: found.get(name, "") for name in fields}


def _values(record: Mapping[str, str] | None, text: str, fields: Sequence[str]) -> tuple[str, ...]:
    if record is None and (not fields or (record := parse_record(text, fields)) is None):
        return (text, *[""] * (len(fields) - 1))
    return tuple([record.get(name, "") for name in fields])


@lru_cache(maxsize=16)
def _field_starts(fields: tuple[str, ...]) -> re.Pattern[str]:
    return re.compile(rf"(?:^| \| )({'|'.join(map(re.escape, fields))})(?:: ?|：)")
