"""A record is one side of a pair, as named fields. Its text is `name: value | brand: value`."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any, Literal

from pairwright.core.errors import InputError
from pairwright.core.pair import Pair, Record

BETWEEN_FIELDS = " | "

Side = Literal["first", "second"]

_NO_RECORD = "text is no record of this matcher's fields"
_PART_ENDS = re.compile(r"[|｜\r\n]")
_NAMED_PART = re.compile(r"([^:：]+)[:：](.*)")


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
        fields.append(renamed_field(name, right) if right else name)
    return fields


def renamed_field(name: str, right: str) -> str:
    field = _RenamedField(name)
    field.right = right
    return field


def right_name(field: str) -> str:
    return field.right if isinstance(field, _RenamedField) else field


def field_spec(field: str) -> str:
    """As `--fields` takes it."""
    return f"{field}={field.right}" if isinstance(field, _RenamedField) else field


def record_text(record: Record) -> str:
    """Empty fields are left out."""
    return BETWEEN_FIELDS.join([f"{name}: {value}" for name, value in record.items() if value])


def records_of(pair: Pair, fields: Sequence[str]) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Each side's values, in the order of `fields`. A plain text, where one is taken, is the first."""
    return _values(pair.record_a, pair.text_a, fields), _values(pair.record_b, pair.text_b, fields)


def fields_of(pairs: Iterable[Pair]) -> list[str]:
    """The field names of the pairs that are records, in order. Empty for plain texts."""
    return list({name: None for pair in pairs for name in (*(pair.record_a or ()), *(pair.record_b or ()))})


def parse_record(text: str, fields: Sequence[str]) -> dict[str, str] | None:
    """A JSON object, or `name: value` parts between bars or on lines. None if it has none of the fields."""
    spellings = (*((right_name(name), name) for name in fields), *((name, name) for name in fields))
    names = {spelling.casefold(): field for spelling, field in spellings}
    if (given := json_record(text)) is not None:
        found = {names[key.casefold()]: _spelled(v) for key, v in given.items() if key.casefold() in names}
    else:
        found = _written_values(text, fields)
        if len(found) < len(fields):
            found = max(found, _typed_values(text, names), key=len)
    return {name: found.get(name, "") for name in fields} if found else None


def json_record(text: str) -> dict[str, Any] | None:
    """A JSON object of plain values, with its numbers as they are written."""
    if not text.lstrip().startswith("{"):
        return None
    try:
        given: dict[str, Any] = json.loads(text, parse_float=str, parse_int=str)
    except (ValueError, RecursionError):
        return None
    return given if given and not any(isinstance(value, dict) for value in given.values()) else None


def as_records(pair: Pair, fields: Sequence[str]) -> Pair:
    """With each side that is a record of `fields` spelled as the records in a table are."""

    def side(text: str, record: Record | None) -> tuple[str, Record | None]:
        record = record or parse_record(text, fields)
        is_typed = "\n" in text or text.lstrip().startswith("{")
        return (record_text(record) if record and is_typed else text), record

    a, b = side(pair.text_a, pair.record_a), side(pair.text_b, pair.record_b)
    if (a, b) == ((pair.text_a, pair.record_a), (pair.text_b, pair.record_b)):
        return pair
    return replace(pair, text_a=a[0], record_a=a[1], text_b=b[0], record_b=b[1])


def plain_sides(pairs: Sequence[Pair]) -> list[Side]:
    """The sides on which most of the pairs have a plain text, as queries for products do."""
    missing: dict[Side, int] = {
        "first": sum(pair.record_a is None for pair in pairs),
        "second": sum(pair.record_b is None for pair in pairs),
    }
    return [side for side, count in missing.items() if 2 * count > len(pairs)]


def record_error(pair: Pair, fields: Sequence[str], plain: Sequence[Side]) -> str | None:
    """Why a matcher of these fields cannot judge the pair. With one field, a text is that field's value."""
    sides = (("first", pair.text_a, pair.record_a), ("second", pair.text_b, pair.record_b))
    for side, text, record in sides if len(fields) > 1 else ():
        is_record = any(name in record for name in fields) if record else parse_record(text, fields)
        if not is_record and side not in plain:
            example = BETWEEN_FIELDS.join(f"{name}: …" for name in fields)
            return f"the {side} {_NO_RECORD} (write '{example}', or JSON)"
    return None


def is_no_record(error: str) -> bool:
    return _NO_RECORD in error


def _values(record: Mapping[str, str] | None, text: str, fields: Sequence[str]) -> tuple[str, ...]:
    if record is None and (not fields or (record := parse_record(text, fields)) is None):
        return (text, *[""] * (len(fields) - 1))
    return tuple([record.get(name, "") for name in fields])


def _spelled(value: Any) -> str:
    if isinstance(value, list):
        return ", ".join(filter(None, map(_spelled, value)))
    return "" if value is None else str(value).strip()


def _written_values(text: str, fields: Sequence[str]) -> dict[str, str]:
    """Exactly as `record_text` writes them, so that a value may hold bars and line breaks."""
    before, *parts = _field_starts(tuple(fields)).split(text)
    if before:
        return {}
    found: dict[str, str] = {}
    current = ""
    for name, value in zip(parts[::2], parts[1::2], strict=True):
        if name in found:  # A name that comes again is part of a value.
            found[current] += f"{BETWEEN_FIELDS}{name}: {value}"
        else:
            found[current := name] = value
    return found


def _typed_values(text: str, names: Mapping[str, str]) -> dict[str, str]:
    """As people type them: in any case and spacing, and perhaps among fields that are not asked for."""
    values: list[list[str]] = []
    found: dict[str, list[str]] = {}
    for part in filter(None, map(str.strip, _PART_ENDS.split(text))):
        if named := _NAMED_PART.fullmatch(part):
            values.append([named[2].strip()])
            if field := names.get(named[1].strip().casefold()):
                found.setdefault(field, values[-1])
        elif values:
            values[-1].append(part)
        else:
            return {}
    return {field: " ".join(parts).strip() for field, parts in found.items()}


@lru_cache(maxsize=16)
def _field_starts(fields: tuple[str, ...]) -> re.Pattern[str]:
    return re.compile(rf"(?:^| \| )({'|'.join(map(re.escape, fields))})(?:: ?|：)")
