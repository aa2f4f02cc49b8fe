"""Reading a whole value as a number or as a date."""

import math
import re
from datetime import date

_NUMBER = re.compile(
    r"(?:[a-z]{0,2}[$€£¥]|usd|eur|gbp|rmb|cny)?\s*([-+]?(?:\d[\d,.]{0,30}|\.\d{1,30})(?:e[-+]?\d{1,2})?)\s*[^\d\s]{0,3}"
)
_DECIMAL_COMMA = re.compile(r"[-+]?[\d.]*,\d{1,2}")
_TIME = re.compile(r"[t\s]\d{1,2}:\d\d.*", re.DOTALL)
_DATE_PARTS = re.compile(r"(\d+)(?:st|nd|rd|th)?|([^\W\d_年月日号]+)")
_MONTH_NAMES = "january february march april may june july august september october november december"
_MONTHS = {name[:n]: month for month, name in enumerate(_MONTH_NAMES.split(), 1) for n in (3, 4, 9)}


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
