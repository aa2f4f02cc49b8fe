"""Preparing one field's value for comparison: folded, with numerals as digits, and in pinyin."""

import re
import unicodedata
from decimal import Decimal
from itertools import filterfalse
from typing import NamedTuple

from pairwright.core.text import fold, is_chinese, tokenize

Record = tuple[str, ...]

_DROPPED = re.compile("[\u0300-\u036f\u200b-\u200d\ufeff\ud800-\udfff]")  # accents, and what is invisible
_DASHES = re.compile("[\u2010-\u2015\u2212]")
_THOUSANDS = re.compile(r",(?<=\d,)(?=\d{3}(?!\d))")
_ZERO_DECIMALS = re.compile(r"\.(?<=\d\.)0+(?![\w.])", re.ASCII)
_ORDINAL = re.compile(r"\d+(st|nd|rd|th)")
_NOT_ASCII = re.compile(r"[^\0-\x7f]+")
# Tables over bytes, which translate many times faster than a regular expression replaces.
_PUNCTUATION = bytes(byte for byte in range(128) if not chr(byte).isalnum())
_TO_SPACES = bytes.maketrans(_PUNCTUATION, b" " * len(_PUNCTUATION))
_DIGITS_ONLY = bytes(byte if byte in b"0123456789" else 32 for byte in range(256))
_JOINERS = b"-_/.#'+"

_SPELLINGS = ["零〇", "一壹幺", "二贰两", "三叁", "四肆", "五伍", "六陆", "七柒", "八捌", "九玖"]
_DIGITS = {char: str(digit) for digit, chars in enumerate(_SPELLINGS) for char in chars}
_TO_DIGITS = str.maketrans(_DIGITS)
_UNITS = {"十": 10, "拾": 10, "百": 100, "佰": 100, "千": 1000, "仟": 1000, "万": 10**4, "亿": 10**8}
_ALSO_WORDS = set("陆伍肆拾幺")  # alone, as in 陆家嘴, these are numerals only before what they count
_COUNTED = set("号栋幢座楼层室期元")
_DIGIT, _UNIT = "".join(_DIGITS), "".join(_UNITS)
# No numeral starts with 百, 千 or 万, so 百度 and 万达 stay. The limits keep a long run a short number.
_NUMERAL = re.compile(
    f"(?<![0-9])([0-9]{{1,12}}(?:\\.[0-9]{{1,8}})?)([百千万亿]{{1,2}})(?![米克瓦卡])"
    f"|[{_DIGIT}十拾][{_DIGIT}{_UNIT}]{{0,23}}"
)

_NUMERAL_OF = dict(zip("0123456789", "零一二三四五六七八九", strict=True))


class Value(NamedTuple):
    folded: str  # without differences of case, width, accents and numerals
    spaced: str  # its words, with one space between them
    compact: str  # its words, joined
    codes: str  # its words of four or more characters with a digit, without their punctuation
    numbers: str  # its runs of digits, in order, without leading zeros


def prepare(text: str) -> Value:
    folded = fold(text).strip()
    if not folded.isascii():
        folded = to_digits(_DROPPED.sub("", unicodedata.normalize("NFD", folded)))
        folded = _DASHES.sub("-", unicodedata.normalize("NFC", folded)).strip()
    plain = _ZERO_DECIMALS.sub("", _THOUSANDS.sub("", folded))
    if plain.isascii():
        latin = plain.encode()
        words = latin.translate(_TO_SPACES).decode().split()
    else:
        latin = _NOT_ASCII.sub(" ", plain).encode()
        words = tokenize(plain, "word")
    joined = latin.replace(b" / ", b"/").translate(_TO_SPACES, _JOINERS).decode().split()
    codes = [
        word for word in filterfalse(str.isalpha, joined) if len(word) >= 4 and not _ORDINAL.fullmatch(word)
    ]
    numbers = " ".join(filterfalse(str.isalpha, words)).encode().translate(_DIGITS_ONLY).decode().split()
    return Value(
        folded,
        " ".join(words),
        "".join(words),
        " ".join(codes),
        " ".join([number.lstrip("0") or "0" for number in numbers]),
    )


class ValueCache(dict[str, Value]):
    """Prepared values by their text. It empties itself when full, so that memory stays flat."""

    CAPACITY = 4_000_000  # characters, with an allowance for each entry
    size = 0

    def __missing__(self, text: str) -> Value:
        if self.size > self.CAPACITY:
            self.clear()
            self.size = 0
        self.size += len(text) + 100
        self[text] = value = prepare(text)
        return value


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
    return " " * before.isdigit() + digits + " " * after.isdigit()  # 404一楼 holds two numbers


def _value(numeral: str) -> int:
    """The value of digits and units, such as 4百04."""
    if numeral.isdigit() or not numeral:
        return int(numeral or 0)
    unit = max(reversed(numeral), key=lambda char: _UNITS.get(char, 0))
    before, _, after = numeral.rpartition(unit)
    # 一百二 is 120, but 一百零二 is 102.
    scale = _UNITS[unit] // 10 if len(after) == 1 and after.isdigit() else 1
    return (_value(before) or 1) * _UNITS[unit] + _value(after) * scale


class _Syllables(dict[int, str]):
    """A table for `str.translate` that looks each character up once."""

    def __missing__(self, point: int) -> str:
        spelling = _NUMERAL_OF.get(chr(point), chr(point))
        if is_chinese(spelling):
            from pypinyin import lazy_pinyin  # slow to import, and only Chinese needs it

            spelling = f" {lazy_pinyin(spelling)[0]} "
        self[point] = spelling
        return spelling


_SYLLABLES = _Syllables()


def syllables(text: str) -> list[str]:
    """Pinyin, in which homophones and traditional forms come out alike.

    Each character has its commonest reading, without its tone. Digits are read too, and other words stay.
    """
    return text.translate(_SYLLABLES).split()
