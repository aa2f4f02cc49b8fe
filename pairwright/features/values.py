"""Preparing one field's value for comparison: folded, with numerals as digits, and in pinyin."""

import re
import unicodedata
from functools import lru_cache
from itertools import filterfalse
from typing import NamedTuple

from pairwright.core.numerals import to_digits
from pairwright.core.text import chinese_words, fold, is_chinese, tokenize

Record = tuple[str, ...]

UNREADABLE = "\N{REPLACEMENT CHARACTER}"
"""Stands for a number or a date that cannot be read. It has no words to share, and is far from any value."""

_DROPPED = re.compile("[\u0300-\u036f\u200b-\u200d\ufeff\ud800-\udfff]")  # accents, and what is invisible
_DASHES = re.compile("[\u2010-\u2015\u2212]")
_THOUSANDS = re.compile(r",(?<=\d,)(?=\d{3}(?!\d))")
_ZERO_DECIMALS = re.compile(r"\.(?<=\d\.)0+(?![\w.])", re.ASCII)
_ORDINAL = re.compile(r"\d+(st|nd|rd|th)")
_IS_SIMPLE, _IS_ONLY_CHINESE = re.compile("[ -~一-鿿。、]+"), re.compile("[一-鿿。、,?!]+")
_NOT_ASCII = re.compile(r"[^\0-\x7f]+")
# Tables over bytes, which translate many times faster than a regular expression replaces.
_PUNCTUATION = bytes(byte for byte in range(128) if not chr(byte).isalnum())
_TO_SPACES = bytes.maketrans(_PUNCTUATION, b" " * len(_PUNCTUATION))
_DIGITS_ONLY = bytes(byte if byte in b"0123456789" else 32 for byte in range(256))
_JOINERS = b"-_/.#'+"

_NUMERAL_OF = dict(zip("0123456789", "零一二三四五六七八九", strict=True))


class Value(NamedTuple):
    folded: str  # without differences of case, width, accents and numerals
    spaced: str  # its words, with one space between them
    compact: str  # its words, joined
    codes: str  # its words of four or more characters with a digit, without their punctuation
    numbers: str  # its runs of digits, in order, without leading zeros


def prepare(text: str) -> Value:
    if text == UNREADABLE:
        return Value(text, "", "", "", "")
    folded = fold(text).strip()
    if not folded.isascii():
        if _IS_SIMPLE.fullmatch(folded):
            folded = to_digits(folded)
        else:
            folded = to_digits(_DROPPED.sub("", unicodedata.normalize("NFD", folded)))
            folded = _DASHES.sub("-", unicodedata.normalize("NFC", folded)).strip()
        if _IS_ONLY_CHINESE.fullmatch(folded) and (words := chinese_words(folded)):
            return Value(folded, " ".join(words), "".join(words), "", "")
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


@lru_cache(maxsize=2**15)
def sounds_of(spaced: str) -> str:
    """Its `syllables`, with spaces between them."""
    return " ".join(syllables(spaced))
