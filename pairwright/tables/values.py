"""What a cell means, however it is spelled: a date, a number, a quantity, a phone number or an id.

Each has one normal form, in which it is compared. An LLM and the output see it as the file spells it.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from datetime import datetime
from decimal import Decimal
from functools import cache, lru_cache
from typing import Literal, Self

from dateutil import parser

from pairwright.core.numerals import to_digits
from pairwright.core.text import fold, simplified
from pairwright.tables.units import UNIT_IN_TEXT, in_base_unit

FieldType = Literal["text", "chinese", "code", "number", "date"]
Readings = dict[str, str]
"""A value's normal form under each convention that fits it, the likelier first. The key "" fits any."""

PLACEHOLDER = (
    r"#?n/?a|n\.a\.?|nan|nat|none|null|nil|\\n|tb[adc]|unknown|missing|undefined|blank|empty"
    r"|no ?(name|data|value)|not (available|applicable|given|known|provided|specified|set)"
    r"|#(ref|value|name|div/0)[!?]|x{3,20}|[-—–_.?*/\s]{1,20}|0[-0/\s]{3,19}"
    r"|暂?无|空|未知|不详|待定|待补充|未填写?|未提供|缺失"
)
"""Such as N/A or 未知, which stand where a value is missing."""
AMBIGUOUS = r"\D{0,5}[1-9]\d?\d?[.,]\d{3}\D{0,12}|\d\d?[-/. ]\d\d?[-/. ]\d\d(\d\d)?([Tt ,]+\d\d?:.*)?"
"""All that may have two readings, such as 1.234 and 03/04/2023."""

_LONGEST = 60
_LEAST_AGREEMENT = 0.95
_IS_PLACEHOLDER, _MAY_BE_AMBIGUOUS = re.compile(PLACEHOLDER), re.compile(AMBIGUOUS)

_CURRENCY = (
    r"[a-z]{0,2}[$¢-¥₠-₿]|usd|eur|gbp|rmb|cny|jpy|chf|hkd|twd|sgd|cad|aud|inr|sek|nok|dkk|pln|zł|rs\.?|kr\.?"
    r"|dollars?|euros?|yuan|人民币|[美欧日港]?[元圆块]整?"
)
_NUMBER = re.compile(
    rf"""(?P<before>[-+(]?)\s*(?:(?:{_CURRENCY})\s*)?(?P<sign>[-+]?)
        (?P<digits>\d(?:[\d,.'’]|\ (?=\d{{3}}(?!\d)))*+|[.,]\d+)(?P<exponent>e[-+]?\d\d?)?
        \s*(?:{_CURRENCY}|-|(?P<unit>[^\d()]{{0,12}}))\)?""",
    re.VERBOSE,
)
_GROUPED = {
    "decimal point": re.compile(r"(\d*|[1-9]\d?\d?([, '’])(\d\d\d?\2)*\d{3})(\.\d*)?"),
    "decimal comma": re.compile(r"(\d*|[1-9]\d?\d?([. '’])(\d{3}\2)*\d{3})(,\d*)?"),
}
_LONGEST_UNKNOWN_UNIT = 3

_CLOCK = re.compile(
    r"(?:[t\s,]+|(?<=[日号]))(?:at )?(\d\d?):(\d\d)(?::(\d\d))?(?:[.,]\d+)?\s*([ap]m)?.{0,10}$"
)
_DATE_PARTS = re.compile(r"(\d+)(?:st|nd|rd|th)?|([^\W\d_年月日号]+)")
_COMPACT_DATE = re.compile(r"(19|20)\d{6}")
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_DAY = r"\d\d?(?:st|nd|rd|th)?"
DATE_IN_TEXT = rf"\d{{4}}[/.年]\d\d?[/.月]\d\d?[日号]?|{_MONTH} {_DAY},? \d{{4}}|{_DAY} {_MONTH},? \d{{4}}"
_IN_TEXT = re.compile(
    rf"(?<![a-z\d./*×-])(?<!\d,)(?:({DATE_IN_TEXT})(?![\d./])|{UNIT_IN_TEXT}(?![a-z\d²³]))", re.IGNORECASE
)
_DIGIT = re.compile(r"\d")

_PHONE = re.compile(r"(?!\d+\.\d\d?$)([+(]{0,2}\d[\d ().-]{5,24}\d)(\s*(?:x|ext\.?|转)\s*\d{1,6})?")
_WHOLE = re.compile(r"0*(\d+?)(?:\.0+)?")
_FEWEST_PHONE_DIGITS = 7


class Settled(str):
    """A value that has two readings, as the file spells it. `normal` is the one that its column uses."""

    normal: str

    @classmethod
    def of(cls, text: str, normal: str) -> Self:
        settled = cls(text)
        settled.normal = normal
        return settled


def normal_forms(text: str, kind: FieldType) -> tuple[str, ...]:
    """Two for an ambiguous value, and none for a number or a date that cannot be read."""
    if kind in ("text", "chinese"):
        return (normal_text(text),)
    if kind == "code":
        return (normal_code(text),)
    forms = tuple((read_date if kind == "date" else read_number)(text).values())
    return (text.normal,) if isinstance(text, Settled) and text.normal in forms else forms


def normal_form(text: str, kind: FieldType) -> str:
    """The likelier one. What cannot be read stays as it is."""
    return next(iter(normal_forms(text, kind)), text)


def is_placeholder(text: str) -> bool:
    return len(text) <= _LONGEST and bool(_IS_PLACEHOLDER.fullmatch(fold(text).strip("()[]<> ")))


def settler(column: Callable[[], Iterable[str]]) -> Callable[[str], str]:
    """Marks an ambiguous value with the reading that the others in its column use, if they agree on one.

    The column is read only when the first such value comes.
    """

    @cache
    def conventions(read: Callable[[str], Readings]) -> list[str]:
        votes = Counter(name for found in map(read, column()) if len(found) == 1 for name in found if name)
        return [name for name, count in votes.items() if count >= _LEAST_AGREEMENT * votes.total()]

    def settled(text: str) -> str:
        for read in (read_number, read_date) if _MAY_BE_AMBIGUOUS.fullmatch(text) else ():
            if len(found := read(text)) > 1 and conventions(read):
                return Settled.of(text, found[conventions(read)[0]])
        return text

    return settled


def _plain(text: str) -> str:
    if len(text) > _LONGEST:
        return ""
    return (
        text.strip().lower()
        if text.isascii()
        else to_digits(simplified(fold(text))).replace("−", "-").strip()
    )


@lru_cache(maxsize=65_536)
def read_number(text: str) -> Readings:
    """`$1,299.00` is 1299, and `2 400,50 €` is 2400.5. A quantity keeps its unit: `2.5 kg` is 2500 g."""
    if not (found := _NUMBER.fullmatch(_plain(text))):
        return {}
    digits, unit = found["digits"], (found["unit"] or "").strip()
    factor, unit = in_base_unit(unit) or (Decimal(1), unit)
    if len(unit) > _LONGEST_UNKNOWN_UNIT:
        return {}
    sign = "-" if found["before"] in ("-", "(") or found["sign"] == "-" else ""
    readings = {}
    for (convention, grouped), mark in zip(_GROUPED.items(), ".,", strict=True):
        if grouped.fullmatch(digits):
            whole, _, fraction = digits.partition(mark)
            number = Decimal(f"{sign}0{''.join(_DIGIT.findall(whole))}.{fraction}{found['exponent'] or ''}")
            readings[convention] = f"{_spelled(number, factor)} {unit}".strip()
    return _distinct(readings)


def _spelled(number: Decimal, factor: Decimal) -> str:
    """A pack of 1 lb says 454 g, so what is converted between two systems is rounded likewise."""
    is_metric = len(factor.normalize().as_tuple().digits) == 1
    converted = number * factor if is_metric else Decimal(f"{number * factor:.3g}")
    return f"{converted.normalize() + 0:f}"


def _distinct(readings: Readings) -> Readings:
    forms = list(readings.values())
    return {"": forms[0]} if len(forms) > 1 and forms[0] == forms[1] else readings


class _Calendar(parser.parserinfo):  # type: ignore[misc]
    def convertyear(self, year: int, century_specified: bool = False) -> int:
        """As POSIX does. The library's own rule moves with today's date, and so would a model's scores."""
        return year if century_specified or year > 99 else year + (2000 if year < 69 else 1900)


_CALENDAR = _Calendar()


def read_date(text: str) -> Readings:
    """As 2023-03-04, or as 2023-03 without a day. A time follows, unless it is midnight."""
    plain, time = _plain(text), ""
    if clock := _CLOCK.search(plain):
        hour = int(clock[1]) % 12 + 12 * (clock[4] == "pm") if clock[4] else int(clock[1])
        plain, time = plain[: clock.start()], f" {hour:02}:{clock[2]}:{clock[3] or '00'}"
    days = _read_day(plain)
    return days if time in ("", " 00:00:00") else {name: day + time for name, day in days.items()}


@lru_cache(maxsize=65_536)
def _read_day(text: str) -> Readings:
    """The library finds a date in almost anything, so it gets only what has a date's parts."""
    if _COMPACT_DATE.fullmatch(text):
        text = f"{text[:4]}-{text[4:6]}-{text[6:]}"
    parts = [number or word for number, word in _DATE_PARTS.findall(text)]
    parts = [part for part in parts if part != "of" and _CALENDAR.weekday(part) is None]
    numbers = [part for part in parts if part.isdecimal()]
    months = [part for part in parts if _CALENDAR.month(part)]
    years = [number for number in numbers if len(number) > 2]
    if len(numbers) + len(months) != len(parts) or len(months) > 1 or len(years) > 1:
        return {}
    has_year = len(years[0]) == 4 and "1000" <= years[0] <= "2200" if years else len(parts) == 3
    is_month = len(parts) == 2 and (months or "." not in text)  # 1999.10 is a price.
    if not (has_year and (len(parts) == 3 or is_month) and (years or len(parts[-1]) == 2)):
        return {}
    if months or is_month or len(parts[0]) == 4:
        orders = {"": False}
    else:
        firsts = (("month first", False), ("day first", True))
        orders = {name: day_first for name, day_first in firsts if int(parts[day_first]) <= 12}
    readings = {}
    for name, day_first in orders.items():
        try:
            day = parser.parse("-".join(parts), _CALENDAR, dayfirst=day_first, default=datetime(2000, 1, 1))
        except ValueError:
            continue
        if not (len(parts[0]) == 4 and parts[1].isdecimal() and day.month != int(parts[1])):
            readings[name] = day.date().isoformat()[: 7 if is_month else 10]
    return _distinct(readings)


def normal_code(text: str) -> str:
    """A phone number's national digits, or a whole number without the zeros that spreadsheets drop."""
    plain = _plain(text)
    if whole := _WHOLE.fullmatch(plain):
        plain = whole[1] if "." in plain or len(plain) < _FEWEST_PHONE_DIGITS else plain
    if (phone := _PHONE.fullmatch(plain)) and len(_DIGIT.findall(phone[1])) >= _FEWEST_PHONE_DIGITS:
        national = "".join(_DIGIT.findall(_country_code().sub("", phone[1]))).lstrip("0")
        return f"{national} x{''.join(_DIGIT.findall(phone[2]))}" if phone[2] else national
    return plain if whole else simplified(text)


@cache
def _country_code() -> re.Pattern[str]:
    """Without a plus or a separator, only China's is known: a padded id also starts with 00."""
    from phonenumbers import COUNTRY_CODE_TO_REGION_CODE

    codes = "|".join(map(str, COUNTRY_CODE_TO_REGION_CODE))
    china, america = r"(00)?86\D?(?=1(\D?\d){10}$)", r"1\D+(?=\d{3}\D+\d{3}\D)"
    return re.compile(rf"^(\(?\+\(?({codes})|\(?00 ?({codes})\D|{china}|{america})")


def normal_text(text: str) -> str:
    """In simplified characters, and with the quantities and the plain dates in it in their normal forms."""
    text = simplified(text)
    return _IN_TEXT.sub(_normal_part, text) if _DIGIT.search(text) else text


def _normal_part(found: re.Match[str]) -> str:
    return next(iter((read_date if found[1] else read_number)(found[0]).values()), found[0])
