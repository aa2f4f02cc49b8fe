"""A record is one side of a pair, as named fields. Its text is `name: value | brand: value`."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any, Literal, NamedTuple, Self

from pairwright.core.errors import InputError
from pairwright.core.pair import Pair, Record

BETWEEN_FIELDS = " | "
JOINED_BY = "+"
"""As in `--fields first_name+surname=full_name`."""

SideName = Literal["first", "second"]

_PART_ENDS = re.compile(r"[|｜\r\n]")
_NAMED_PART = re.compile(r"([^:：]+)[:：](.*)")


class Field(NamedTuple):
    """What the left and the right side call one field. A record has it under the left name."""

    left: str
    right: str

    @classmethod
    def named(cls, name: str) -> Self:
        return cls(name, name)

    @property
    def spec(self) -> str:
        """As `--fields` takes it."""
        return self.left if self.left == self.right else f"{self.left}={self.right}"


def parse_fields(specs: Sequence[str] | None) -> list[Field]:
    """From `--fields name=title,price`."""
    fields: dict[str, Field] = {}
    for spec in specs or ():
        name, equals, right = (part.strip() for part in spec.partition("="))
        if not name or (equals and not right):
            raise InputError(f"--fields: write each field as NAME or LEFT=RIGHT, not as '{spec}'.")
        if name in fields:
            raise InputError(f"--fields names '{name}' twice.")
        fields[name] = Field(name, right or name)
    return list(fields.values())


def field_names(fields: Iterable[Field]) -> list[str]:
    return [field.left for field in fields]


def right_names(fields: Iterable[Field]) -> dict[str, str]:
    """Of the fields that the right side calls by another name."""
    return {left: right for left, right in fields if left != right}


def fields_of(pairs: Iterable[Pair]) -> list[Field]:
    """The fields of the pairs that are records, in order. Empty for plain texts."""
    names: dict[str, str] = {}
    renamed: dict[str, str] = {}
    for pair in pairs:
        names |= pair.record_a or {}
        names |= pair.record_b or {}
        renamed |= pair.right_names or {}
    return [Field(name, renamed.get(name, name)) for name in names]


def record_text(record: Record) -> str:
    """Empty fields are left out."""
    return BETWEEN_FIELDS.join([f"{name}: {value}" for name, value in record.items() if value])


def records_of(pair: Pair, names: Sequence[str]) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Each side's values, in the order of `names`. A plain text, where one is taken, is the first."""
    return _values(pair.record_a, pair.text_a, names), _values(pair.record_b, pair.text_b, names)


def without_field_names(pair: Pair) -> Pair:
    """As plain texts of the records' values. Any two records share their names, which is no likeness."""
    if pair.record_a is None and pair.record_b is None:
        return pair
    a, b = (
        BETWEEN_FIELDS.join(filter(None, (each or {}).values())) for each in (pair.record_a, pair.record_b)
    )
    return replace(pair, text_a=a or pair.text_a, text_b=b or pair.text_b, record_a=None, record_b=None)


def parse_record(text: str, fields: Sequence[Field]) -> dict[str, str] | None:
    """A JSON object, or `name: value` parts between bars or on lines. None if it has none of the fields."""
    if not fields:
        return None
    names = {right.casefold(): left for left, right in fields} | {left.casefold(): left for left, _ in fields}
    if (given := json_record(text)) is not None:
        found = {names[key.casefold()]: _spelled(v) for key, v in given.items() if key.casefold() in names}
    else:
        found = _written_values(text, field_names(fields))
        if len(found) < len(fields):
            found = max(found, _typed_values(text, names), key=len)
    return {name: found.get(name, "") for name in field_names(fields)} if found else None


def json_record(text: str) -> dict[str, Any] | None:
    """A JSON object of plain values, with its numbers as they are written."""
    if not text.lstrip().startswith("{"):
        return None
    try:
        given: dict[str, Any] = json.loads(text, parse_float=str, parse_int=str)
    except (ValueError, RecursionError):
        return None
    return given if given and not any(isinstance(value, dict) for value in given.values()) else None


def as_records(pair: Pair, fields: Sequence[Field]) -> Pair:
    """With each side that is a record of `fields` spelled as the records in a table are."""

    def side(text: str, record: Record | None) -> tuple[str, Record | None]:
        record = record or parse_record(text, fields)
        is_typed = "\n" in text or text.lstrip().startswith("{")
        return (record_text(record) if record and is_typed else text), record

    a, b = side(pair.text_a, pair.record_a), side(pair.text_b, pair.record_b)
    if (a, b) == ((pair.text_a, pair.record_a), (pair.text_b, pair.record_b)):
        return pair
    return replace(pair, text_a=a[0], record_a=a[1], text_b=b[0], record_b=b[1])


def plain_sides(pairs: Sequence[Pair]) -> list[SideName]:
    """The sides on which most of the pairs have a plain text, as queries for products do."""
    missing: dict[SideName, int] = {
        "first": sum(pair.record_a is None for pair in pairs),
        "second": sum(pair.record_b is None for pair in pairs),
    }
    return [side for side, count in missing.items() if 2 * count > len(pairs)]


def record_error(pair: Pair, fields: Sequence[Field], plain: Sequence[SideName]) -> str | None:
    """Why a matcher of these fields cannot judge the pair. With one field, a text is that field's value."""
    sides = (("first", pair.text_a, pair.record_a), ("second", pair.text_b, pair.record_b))
    for side, text, record in sides if len(fields) > 1 else ():
        is_record = any(field.left in record for field in fields) if record else parse_record(text, fields)
        if not is_record and side not in plain:
            example = BETWEEN_FIELDS.join(f"{field.left}: …" for field in fields)
            return f"the {side} text is no record of this matcher's fields (write '{example}', or JSON)"
    return None


def _values(record: Mapping[str, str] | None, text: str, names: Sequence[str]) -> tuple[str, ...]:
    if record is None and (record := parse_record(text, list(map(Field.named, names)))) is None:
        return (text, *[""] * (len(names) - 1))
    return tuple([record.get(name, "") for name in names])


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
