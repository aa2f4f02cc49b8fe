"""The forms in which two values of one field are compared."""

import re
from functools import lru_cache
from itertools import product

from pairwright.features.field_types import amount_of, days_of, without_unit
from pairwright.features.values import UNREADABLE
from pairwright.tables.values import (
    FieldType,
    is_placeholder,
    normal_code,
    normal_forms,
    normal_text,
    read_number,
)

_MISTYPED = re.compile(r"\d[\d/.-]{2,8}\d")
"""Such as 1848-85-28. Its digits can still be compared."""
_DIGITS_OF_A_DAY = len("2023-03-04")
_PLAIN_NUMBER = re.compile(
    r"(?i)(?:[a-z]{0,2}[$€£¥￥]|usd|eur|gbp|rmb|cny)?\s*[-+]?[\d,.]+\s*(?!k$)([^\d\s]{0,3})"
)
_PARTS = re.compile(r"(\d{3,})|(\d+)|[A-Za-z]+")
_normal_code, _normal_text = map(lru_cache(maxsize=2**14), (normal_code, normal_text))


def as_values(a: str, b: str, kind: FieldType) -> tuple[str, str]:
    """In their normal forms. Of the readings of an ambiguous value, that nearest to the other is taken."""
    if kind not in ("number", "date"):
        normal = _normal_code if kind == "code" else _normal_text
        return normal(a), normal(b)
    ours, theirs = _forms(a, kind), _forms(b, kind)
    if kind == "number" and (" " in ours[0]) != (" " in theirs[0]):
        # Only one names its unit, so the other may be in that unit too.
        ours = _forms(without_unit(a), kind) if " " in ours[0] else ours
        theirs = _forms(without_unit(b), kind) if " " in theirs[0] else theirs
    if len(ours) == len(theirs) == 1:
        a, b = ours[0], theirs[0]
    else:
        size = amount_of if kind == "number" else lambda text: days_of(text)[0]
        a, b = min(product(ours, theirs), key=lambda both: abs(size(both[0]) - size(both[1])))
    if kind == "date" and min(len(a), len(b)) <= _DIGITS_OF_A_DAY:
        return a[:_DIGITS_OF_A_DAY], b[:_DIGITS_OF_A_DAY]
    return a, b


def as_spelled(a: str, b: str, kind: FieldType) -> tuple[str, str]:
    """For a model that learned from spellings. It gets normal forms only where those would mislead."""
    if kind == "code" and ("+" in a[:2]) != ("+" in b[:2]):
        return normal_code(a), normal_code(b)
    if kind not in ("number", "date"):
        return a, b
    normal = as_values(a, b, kind)
    if kind == "date":
        is_fair = not (a and b) or _layout(a) == _layout(b)
        return (a, b) if is_fair and UNREADABLE not in normal else normal
    found = [_PLAIN_NUMBER.fullmatch(text) for text in (a, b) if text]
    units = {each[1].casefold() for each in found if each and each[1]}
    if not all(found) or len(units) > 1 or UNREADABLE in normal:
        return normal
    is_ambiguous = any(len(read_number(text)) > 1 for text in (a, b))
    is_misread = is_ambiguous and not units and list(map(amount_of, (a, b))) != list(map(amount_of, normal))
    return normal if is_misread else (a, b)


def _forms(text: str, kind: FieldType) -> tuple[str, ...]:
    if forms := normal_forms(text, kind):
        return forms
    if not text or is_placeholder(text):
        return ("",)
    return (text if kind == "date" and _MISTYPED.fullmatch(text) else UNREADABLE,)


def _layout(text: str) -> str:
    """03/04/2023 and 25/4/2023 have the same."""
    return _PARTS.sub(lambda part: "Y" if part[1] else "9" if part[2] else "a", text)
