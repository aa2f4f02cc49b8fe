"""Chinese numerals, as digits."""

import re
from decimal import Decimal

_SPELLINGS = ["零〇", "一壹幺", "二贰两", "三叁", "四肆", "五伍", "六陆", "七柒", "八捌", "九玖"]
_DIGITS = {char: str(digit) for digit, chars in enumerate(_SPELLINGS) for char in chars}
_TO_DIGITS = str.maketrans(_DIGITS)
_UNITS = {"十": 10, "拾": 10, "百": 100, "佰": 100, "千": 1000, "仟": 1000, "万": 10**4, "亿": 10**8}
_ALSO_WORDS = set("陆伍肆拾幺")  # alone, as in 陆家嘴, these are numerals only before what they count
_COUNTED = set("号栋幢座楼层室期元")
_DIGIT, _UNIT = "".join(_DIGITS), "".join(_UNITS)
HAS_NUMERAL = f"[{_DIGIT}{_UNIT}]"
# No numeral starts with 百, 千 or 万, so 百度 and 万达 stay. The limits keep a long run a short number.
_NUMERAL = re.compile(
    f"(?<![0-9])([0-9]{{1,12}}(?:\\.[0-9]{{1,8}})?)([百千万亿]{{1,2}})(?![米克瓦卡])"
    f"|[{_DIGIT}十拾][{_DIGIT}{_UNIT}]{{0,23}}"
)


def to_digits(text: str) -> str:
    """四零四 and 四百零四 become 404, and 1.5万 becomes 15000."""
    return _NUMERAL.sub(_rewrite, text)


def _rewrite(match: re.Match[str]) -> str:
    if match[1]:
        amount = Decimal(match[1])
        for unit in match[2]:
            amount *= _UNITS[unit]
        return f"{amount.normalize():f}"
    before, after = (
        match.string[max(match.start() - 1, 0) : match.start()],
        match.string[match.end() : match.end() + 1],
    )
    if match[0] in _ALSO_WORDS and after not in _COUNTED:
        return match[0]
    numeral = match[0].translate(_TO_DIGITS)
    digits = numeral if numeral.isdigit() else str(_value(numeral))
    # 404一楼 holds two numbers.
    return f"{' ' if before.isdigit() else ''}{digits}{' ' if after.isdigit() else ''}"


def _value(numeral: str) -> int:
    """The value of digits and units, such as 4百04."""
    if numeral.isdigit() or not numeral:
        return int(numeral or 0)
    unit = max(reversed(numeral), key=lambda char: _UNITS.get(char, 0))
    before, _, after = numeral.rpartition(unit)
    # 一百二 is 120, but 一百零二 is 102.
    scale = _UNITS[unit] // 10 if len(after) == 1 and after.isdigit() else 1
    return (_value(before) or 1) * _UNITS[unit] + _value(after) * scale
