"""Tokenising and comparing text, in Chinese and English alike."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from typing import Literal

Language = Literal["en", "zh"]
TokenUnit = Literal["word", "char"]

_HAN_RANGES = "\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U000323af"
_HAN = re.compile(f"[{_HAN_RANGES}]")
_RUNS = re.compile(f"([{_HAN_RANGES}]+)|([^\\W_{_HAN_RANGES}]+)")
_LATIN_WORD = re.compile(r"[A-Za-z]+")
_NOT_LETTERS = re.compile(r"[\W_]+")

_FILLERS = re.compile(  # Invisible, though Unicode files them under letters, marks and symbols.
    "[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0\U000e0100-\U000e01ef]"
)
_RAISED = re.compile("(?<=\\d)[⁻⁰¹²³⁴-⁹]+")
_FRACTION = re.compile("(?<=\\d)(?=[¼-¾⅐-⅞])")
_NOT_ASCII_SYMBOL = re.compile(r"[^\w -~]|[\u115f\u1160]")
_ASCII_FORMS = dict(zip("‐‒–−⁄∕∶〜“”‘’′", "----//:~\"\"'''", strict=True))
_QUOTED = re.compile(r"""(?<![a-z\d"'])(["'])([^"']*)\1""")
_THOUSANDS = re.compile(r"(?<![\d.,])[1-9]\d{0,2}(?:,\d{3})+(?!,?\d)")
_OPERATOR = re.compile(r"(?<=\d) *([-—/~*^]) *(?=\d)")
_PUNCTUATION = re.compile(
    r"""(?=[-—!"&'()*,./:;?@\[\\\]^_`{|}~])(?!
        (?<=\d)[-./:~*]\d                          # 2.5, 3-5, 1/2, 10:30
      | (?<![a-z\d.])\.\d | (?<!\S)\.[a-z]         # .5, .NET
      | (?<![a-z-])-[$€£¥]?\.?\d | (?<=\de)-\d     # -18, 1e-5, but not COVID-19
      | (?:(?<=(?<![a-z\d])[a-z]) | (?<=(?<![a-z\d])[a-z]{2}) | (?<=aaa|bbb|ccc))[-*](?![-a-z\d])  # A-, A*
      | (?<=\d)["'](?!s\b) | (?<=\d')'             # feet and inches
      | (?<=[a-z\d])\^-?\d | !=
    ).""",
    re.VERBOSE,
)
_SPACE = re.compile(r"(?<!\d) | (?!\d)")


def fold(text: str) -> str:
    """Remove differences of case and width."""
    return unicodedata.normalize("NFKC", text).casefold()


def fold_all(texts: Sequence[str]) -> list[str]:
    """As `fold`. A text that is normal already takes no time, so the commonest wide marks go first."""
    joined = "\0".join(texts)
    for mark in "，？！：；（）":
        joined = joined.replace(mark, fold(mark))
    parts = joined.split("\0")
    return [
        unicodedata.normalize("NFKC", each).casefold()
        for each in (parts if len(parts) == len(texts) else texts)
    ]


class _Simplified(dict[int, str]):
    """A table for `str.translate` that looks each character up once."""

    def __missing__(self, point: int) -> str:
        self[point] = _to_simplified()(chr(point)) if is_chinese(chr(point)) else chr(point)
        return self[point]


_SIMPLIFIED = _Simplified()


@cache
def _to_simplified() -> Callable[[str], str]:
    from opencc import OpenCC

    return OpenCC("t2s").convert


def simplified(text: str) -> str:
    """Character by character, so that a word comes out the same whatever stands beside it."""
    return text if text.isascii() else text.translate(_SIMPLIFIED)


@cache
def simplified_characters() -> dict[str, str]:
    """Every character that `simplified` changes."""
    chinese = _HAN.findall("".join(map(chr, range(0x3400, 0x32400))))
    simple = _to_simplified()("\n".join(chinese)).split("\n")
    return {old: new for old, new in zip(chinese, simple, strict=True) if old != new}


def letters(text: str) -> str:
    """The text without case, spaces and punctuation; a text of symbols alone keeps them."""
    return _NOT_LETTERS.sub("", fold(text)) or text.strip()


def is_blank(text: str) -> bool:
    """Whether the text has nothing but white space and invisible characters."""
    return all(map(_is_invisible, text))


def canonical(text: str) -> str:
    """The form under which two texts are the same.

    Case, width, spacing and sentence punctuation do not count. Symbols that change the meaning do:
    2.5 is not 25, nor C++ C#, nor -18 18, nor "1 5" 15. A text of punctuation alone keeps it.
    """
    return _SPACE.sub("", spelled_out(text)) or "".join(c for c in fold(text) if not _is_invisible(c))


def spelled_out(text: str) -> str:
    """What `canonical` keeps, with one space wherever there was spacing or sentence punctuation."""
    if not text.isascii():  # Folding alone would make 10² 102, 1½ 11/2, and ™ a word.
        text = _FRACTION.sub(" ", _RAISED.sub(r"^\g<0>", text)).replace("™", " ")
    text = _NOT_ASCII_SYMBOL.sub(lambda found: _plain_form(found[0]), fold(text))
    text = _THOUSANDS.sub(lambda found: found[0].replace(",", ""), _QUOTED.sub(r" \2 ", text))
    text = _OPERATOR.sub(lambda found: found[1].replace("—", "-"), text)
    return " ".join(_PUNCTUATION.sub(" ", text).split())


@cache
def _is_invisible(char: str) -> bool:
    return char.isspace() or unicodedata.category(char) in ("Cf", "Cc") or bool(_FILLERS.match(char))


@cache
def _plain_form(char: str) -> str:
    if _is_invisible(char):
        return " " if char.isspace() else ""
    is_punctuation = unicodedata.category(char)[0] == "P" and char not in "—‰‱"
    return _ASCII_FORMS.get(char, " " if is_punctuation or char in "®©" else char)


def tokenize(text: str, unit: TokenUnit) -> list[str]:
    """Words (jieba's for Chinese), or character n-grams: 1 and 2 for Chinese, 3 for other scripts."""
    tokens: list[str] = []
    for han, word in _RUNS.findall(fold(text)):
        if unit == "word":
            tokens += _segmenter()(han) if han else [word]
        elif han:
            tokens += [*han, *(han[i : i + 2] for i in range(len(han) - 1))]
        else:
            padded = f" {word} "
            tokens += [padded[i : i + 3] for i in range(len(word))]
    return tokens or text.split()


@cache
def _segmenter() -> Callable[[str], list[str]]:
    import rjieba  # It loads its dictionary, which most commands never need.

    return rjieba.cut


def chinese_words(folded: str) -> list[str]:
    """As `tokenize`, for a text that has no other letters or digits."""
    return [word for run in _NOT_LETTERS.split(folded) if run for word in _segmenter()(run)]


def dictionary_words(chinese: str) -> list[str]:
    """What jieba's dictionary lacks falls into single characters, rather than into guessed words."""
    import rjieba

    words: list[str] = rjieba.cut(chinese, False)
    return words


def units_in_order(text: str, unit: TokenUnit) -> list[str]:
    """Words, or single characters, for whatever gives each a vector."""
    return tokenize(text, "word") if unit == "word" else list(letters(text))


def is_chinese(word: str) -> bool:
    return bool(_HAN.match(word))


def language_of(texts: Iterable[str]) -> Language:
    """Chinese where there is a Chinese character for every two Latin words."""
    joined = " ".join(texts)
    han = len(_HAN.findall(joined))
    return "zh" if han and 2 * han >= len(_LATIN_WORD.findall(joined)) else "en"
