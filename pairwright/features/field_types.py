"""Finding what a field holds, and reading a whole value as a number or a date."""

import math
import re
from collections.abc import Callable, Sequence
from datetime import date
from typing import Literal

from pairwright.core.text import is_chinese
from pairwright.features.values import Value

FieldType = Literal["text", "chinese", "code", "number", "date"]

_SAMPLE = 2000

_NUMBER = re.compile(
    r"(?:[a-z]{0,2}[$€£¥]|usd|eur|gbp|rmb|cny)?\s*([-+]?(?:\d[\d,.]{0,30}|\.\d{1,30})(?:e[-+]?\d{1,2})?)\s*[^\d\s]{0,3}"
)
_DECIMAL_COMMA = re.compile(r"[-+]?[\d.]*,\d{1,2}")
_TIME = re.compile(r"[t\s]\d{1,2}:\d\d.*", re.DOTALL)
_DATE_PARTS = re.compile(r"(\d+)(?:st|nd|rd|th)?|([^\W\d_年月日号]+)")
_MONTH_NAMES = "january february march april may june july august september october november december"
_MONTHS = {name[:n]: month for month, name in enumerate(_MONTH_NAMES.split(), 1) for n in (3, 4, 9)}


def field_type(values: Sequence[Value]) -> FieldType:
    present = [value for value in values if value.compact]
    present = present[:: len(present) // _SAMPLE + 1]

    def share(test: Callable[[Value], object]) -> float:
        return sum(bool(test(value)) for value in present) / max(len(present), 1)

    if share(lambda value: not math.isnan(read_days(value.folded)[0])) >= 0.8:
        return "date"
    if share(lambda value: not math.isnan(read_number(value.folded))) >= 0.8:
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


def read_number(text: str) -> float:
    """The number in folded text such as `$1,299.00` or `35元`, or NaN."""
    if not (match := _NUMBER.fullmatch(text)):
        return math.nan
    digits = match[1]
    if _DECIMAL_COMMA.fullmatch(digits):
        digits = digits.replace(".", "").replace(",", ".")
    try:
        return float(digits.replace(",", ""))
    except ValueError:
        return math.nan


def read_days(text: str) -> tuple[float, float]:
    """The day that folded text names, or NaN. It comes twice, since 3/4/2020 can be read in two ways."""
    days = []
    for year, month, day in _readings(_TIME.sub("", text)) if len(text) <= 40 else ():
        try:
            days.append(float(date(year, month, day).toordinal()))
        except ValueError:
            continue
    return (days[0], days[-1]) if days else (math.nan, math.nan)


def _readings(text: str) -> list[tuple[int, int, int]]:
    if re.fullmatch(r"(19|20)\d{6}", text):
        return [(int(text[:4]), int(text[4:6]), int(text[6:]))]
    parts = _DATE_PARTS.findall(text)
    digits = [number for number, _ in parts if number]
    words = [word for _, word in parts if word]
    if len(words) > 1 or (words and words[0] not in _MONTHS) or any(len(number) > 4 for number in digits):
        return []
    years = [int(number) for number in digits if len(number) == 4]
    rest = [_MONTHS[word] for word in words] + [int(number) for number in digits if len(number) < 4]
    if not years and len(rest) == 3 and len(digits[-1]) == 2:
        short = rest.pop()
        years = [short + (2000 if short < 69 else 1900)]
    if len(years) != 1 or not 1000 <= years[0] <= 2200:
        return []
    if len(rest) == 1 and "." not in text:  # 1999.10 is a price
        return [(years[0], rest[0], 1)]
    if len(rest) != 2:
        return []
    in_order = (years[0], rest[0], rest[1])
    return [in_order] if words or len(digits[0]) == 4 else [in_order, (years[0], rest[1], rest[0])]
