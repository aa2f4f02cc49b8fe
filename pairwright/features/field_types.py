"""Finding what a field holds, and a whole value as an amount or a day."""

import math
import re
from collections.abc import Callable, Sequence
from datetime import date

from pairwright.core.text import is_chinese
from pairwright.features.values import Value
from pairwright.tables.values import FieldType, is_placeholder, read_date, read_number

SAMPLE = 2000
_UNIT = re.compile(r"[^\d)]+$")


def field_type(values: Sequence[Value]) -> FieldType:
    present = [value for value in values if value.compact]
    present = [value for value in present[:: len(present) // SAMPLE + 1] if not is_placeholder(value.folded)]

    def share(test: Callable[[Value], object]) -> float:
        return sum(bool(test(value)) for value in present) / max(len(present), 1)

    if share(lambda value: value.numbers and read_date(value.folded)) >= 0.8:
        return "date"
    if share(lambda value: value.numbers and read_number(value.folded)) >= 0.8:
        # Long whole numbers of one length, such as phones and postcodes, are names and not amounts.
        lengths = sorted(len(value.compact) for value in present)
        usual = lengths[len(lengths) // 2]
        alike = share(lambda value: value.spaced.isdigit() and len(value.spaced) == usual)
        return "code" if usual >= 5 and alike >= 0.8 else "number"
    if share(lambda value: any(map(is_chinese, value.compact))) >= 0.05:
        return "chinese"
    return "code" if share(_is_code) >= 0.8 else "text"


def _is_code(value: Value) -> bool:
    return bool(value.numbers) and (" " not in value.folded or not re.search(r"[^\W\d]", value.compact))


def amount_of(text: str) -> float:
    """Of a number's likelier reading, in the unit that it names, or NaN."""
    forms = read_number(text) and read_number(without_unit(text))
    return next(map(float, forms.values()), math.nan)


def without_unit(text: str) -> str:
    return _UNIT.sub("", text)


def days_of(text: str) -> tuple[float, float]:
    """The day's number, or NaN. It comes twice, since 3/4/2020 can be read in two ways."""
    days = [float(date.fromisoformat(f"{form}-01"[:10]).toordinal()) for form in read_date(text).values()]
    return (days[0], days[-1]) if days else (math.nan, math.nan)
