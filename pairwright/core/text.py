"""Tokenising and comparing text, in Chinese and English alike."""

import re
import unicodedata
from collections.abc import Iterable
from typing import Literal

import rjieba

Language = Literal["en", "zh"]
TokenUnit = Literal["word", "char"]

_HAN_RANGES = "\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U000323af"
_HAN = re.compile(f"[{_HAN_RANGES}]")
_RUNS = re.compile(f"([{_HAN_RANGES}]+)|([^\\W_{_HAN_RANGES}]+)")
_LATIN_WORD = re.compile(r"[A-Za-z]+")
_NOT_LETTERS = re.compile(r"[\W_]+")


def fold(text: str) -> str:
    """Remove differences of case and width."""
    return unicodedata.normalize("NFKC", text).casefold()


def letters(text: str) -> str:
    """The text without case, spaces and punctuation; a text of symbols alone keeps them."""
    return _NOT_LETTERS.sub("", fold(text)) or text.strip()


def tokenize(text: str, unit: TokenUnit) -> list[str]:
    """Words (jieba's for Chinese), or character n-grams: 1 and 2 for Chinese, 3 for other scripts."""
    tokens: list[str] = []
    for han, word in _RUNS.findall(fold(text)):
        if unit == "word":
            tokens += rjieba.cut(han) if han else [word]
        elif han:
            tokens += [*han, *(han[i : i + 2] for i in range(len(han) - 1))]
        else:
            padded = f" {word} "
            tokens += [padded[i : i + 3] for i in range(len(word))]
    return tokens or text.split()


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
