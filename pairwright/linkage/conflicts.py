"""Differences that make two rows different things, however alike the rest is.

A similarity cannot see that one digit or "not" changes the meaning. So these rules guard any matcher
that has not learned from labels.
"""

import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from rapidfuzz.distance import OSA, LCSseq

from pairwright.candidates.ranking import details
from pairwright.core.numerals import to_digits
from pairwright.core.text import is_chinese, spelled_out
from pairwright.features.field_types import amount_of, days_of
from pairwright.features.values import prepare, syllables
from pairwright.linkage.roles import Role

COMPARED_BY_VALUE = ("date", "amount", "phone", "identifier")
ANCHORS = ("phone", "identifier", "address")
"""Few things share such a value."""
_WORDED = ("text", "first name", "attribute", "address")

_HAN = "\u3400-\u9fff"
_WORDS = re.compile(rf"[{_HAN}]|[^\W\d_{_HAN}]+")
_DIGITS, _WHOLE = re.compile(r"\d+"), re.compile(r"\d+(\.0+)?")
_GROUPED_DIGITS = re.compile(r"(?<!\d)\d{3,}+(?:[- ]\d{3,}+)+")
_PHONE_DIGITS, _LOCAL_DIGITS = 10, 7
# These look like a number or a direction, and are none.
_NO_NUMBER = re.compile(
    r"#\s*(?=\d)|(?<=\d)(?:st|nd|rd|th)\b|(?<![第十])一(?=[下些点个直样起定般])|东西", re.IGNORECASE
)
_CONTRACTED_NOT = re.compile(
    r"\b(?:(can)(?:no|['’])?t|(do|does|did|is|are|was|were|has|have|had|wo|would|could|should)n['’]?t)\b",
    re.IGNORECASE,
)
_APOSTROPHE = re.compile(r"(?<=[A-Za-z])['’](?=[A-Za-z])")
_CODES = re.compile(
    r"""(?<=\d)[A-Za-z]{1,4}(?![A-Za-z]) | (?<![A-Za-z])[A-Za-z]{1,4}(?=\d)  # 12B, SX500
      | (?<=\w\ )A\b | \b[aiI](?=\W*$)                                       # Plan A, but not "a plan"
    """,
    re.VERBOSE,
)
_CAPITALS, _SHORT_LATIN = re.compile(r"\b[A-Z]{2,6}\b"), re.compile(r"(?<![A-Za-z])[A-Za-z]{1,5}(?![A-Za-z])")
# Lone letters, Roman numerals, sizes, directions, numbers in words, grades of a product, and codes.
_TELLING = re.compile(
    r"[^\Wai\u3400-\u9fff]|(xl|l?x{0,3})(ix|iv|v?i{0,3})(?<!^i)|x{0,3}[sl]|jr|sr|[ns][ew]|(nor|sou)th(ea|we)st"
    r"|zero|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|(thir|four|fif|six|seven|eigh|nine)teen"
    r"|(twen|thir|for|fif|six|seven|eigh|nine)ty|hundred|thousand|million|half|twice"
    r"|first|second|third|(four|fif|six|seven|eigh|nin|ten)th"
    r"|pro|max|plus|mini|ultra|lite|[b-df-hj-np-tv-xz]{5,}"
    r"|[甲乙丙丁东西南北上下左右男女百千万半]"
)
_NEGATION = re.compile("no|not|non|never|neither|nor|none|nothing|nobody|without|[不没无非未别勿否莫]")
_INITIAL = re.compile(r"(?<![\w.])([A-Z])\.(?![A-Za-z]\.)")
_DOTTED = re.compile(r"\b(?:[A-Za-z]\.){2,}")
_SAME_AS = {"north": "n", "south": "s", "east": "e", "west": "w", "senior": "sr", "junior": "jr"}
_NEGATING_PREFIXES = ("un", "non", "dis", "de", "in", "im", "il", "ir", "anti")
_SMALL_WORDS = {
    "a", "an", "the", "my", "our", "this", "that", "of", "and", "at", "please", *"的地得了吗呢啊吧呀请",
}  # fmt: skip
_DIRECTED = {"to", "from", "into", "从", "到", "给", "成"}
_SHORTEST_WITH_A_TYPO, _SHORTEST_WITH_TWO = 4, 9
_SHORTEST_ACRONYM, _LONGEST_ABBREVIATION = 3, 4


class _Marks(NamedTuple):
    numbers: list[str]
    symbols: list[str]
    words: list[str]
    """Each Chinese character is one."""
    codes: set[str]
    """The words that are written as a code is: in capitals, or beside a digit."""
    initials: set[str]


def in_conflict(
    first: Sequence[str], second: Sequence[str], roles: Sequence[Role], *, as_copies: bool
) -> bool:
    """A missing value forbids nothing. `as_copies` also forbids one word in the place of another."""
    fields = [(a, b, role) for a, b, role in zip(first, second, roles, strict=True) if a and b]
    is_anchored = any(role in ANCHORS for *_, role in fields)
    return any(
        _differ(a, b, role) or (as_copies and role in _WORDED and _has_other_words(a, b, is_anchored))
        for a, b, role in fields
        if a != b
    )


def is_abridged(short: str, long: str) -> bool:
    """Whether each word of `short` is in `long`, perhaps spelled otherwise."""
    ours, theirs = _marks(short).words, _marks(long).words
    return bool(ours) and not any(_unexplained(_only_in(ours, theirs), theirs))


def _differ(a: str, b: str, role: Role) -> bool:
    if role == "incidental":
        return False
    if role in COMPARED_BY_VALUE or (role == "attribute" and _WHOLE.fullmatch(a) and _WHOLE.fullmatch(b)):
        return not _same_value(a, b, role)
    ours, theirs = _marks(a), _marks(b)
    if (ours.numbers, ours.symbols) != (theirs.numbers, theirs.symbols) or _are_reversed(ours, theirs):
        return True
    if "".join(ours.words) == "".join(theirs.words):
        return False
    only_ours, only_theirs = _only_in(ours.words, theirs.words), _only_in(theirs.words, ours.words)
    is_negated = _negates(only_ours, only_theirs) or _negates(only_theirs, only_ours)
    return is_negated or _tells_apart(ours, theirs) or _tells_apart(theirs, ours)


def _has_other_words(a: str, b: str, is_anchored: bool) -> bool:
    """Whether each has a word that is no spelling of one of the other's."""
    ours, theirs = _marks(a).words, _marks(b).words
    rest = [
        list(_unexplained(_only_in(own, other), other)) for own, other in ((ours, theirs), (theirs, ours))
    ]
    if is_anchored and all(map(is_chinese, rest[0] + rest[1])):
        # At the same address, one wrong character is a typo in a long name, but makes a short one another.
        return all(rest) and 3 * min(map(len, rest)) >= min(len(ours), len(theirs))
    return all(rest)


def _tells_apart(ours: _Marks, theirs: _Marks) -> bool:
    """Whether only ours has some code, letter, numeral or negation."""
    own = set(ours.words) - set(theirs.words)
    # An initial may be left out, but not replaced.
    if not any(len(word) == 1 for word in set(theirs.words) - set(ours.words)):
        own -= ours.initials
    own |= {word for word in Counter(ours.words) - Counter(theirs.words) if _NEGATION.fullmatch(word)}
    acronyms = "".join(word[0] for word in theirs.words if word not in _SMALL_WORDS)
    codes = {code for code in ours.codes if len(code) < _SHORTEST_ACRONYM or code not in acronyms}
    return any(word in codes or _TELLING.fullmatch(word) or _NEGATION.fullmatch(word) for word in own)


def _same_value(a: str, b: str, role: Role) -> bool:
    ours, theirs = prepare(a), prepare(b)
    if role == "amount" and not math.isnan(amount := amount_of(ours.folded)):
        return amount == amount_of(theirs.folded)
    if role == "date" and ":" not in a + b and not math.isnan((days := days_of(ours.folded))[0]):
        return days == days_of(theirs.folded) or (days[0] == days[1] and days[0] in days_of(theirs.folded))
    short, long = sorted((ours.compact.lstrip("0"), theirs.compact.lstrip("0")), key=len)
    if role == "phone":  # One may lack the code of its area or country.
        return short == long or (len(short) >= _LOCAL_DIGITS and long.endswith(short))
    return short == long and _signs(a) == _signs(b)


def _signs(identifier: str) -> str:
    """Hyphens and spaces only group an identifier, but 1.5 is not 15."""
    return re.sub(r"[^.+#]|\.0+$", "", identifier)


@lru_cache(maxsize=2**16)
def _marks(text: str) -> _Marks:
    text = _APOSTROPHE.sub("", _CONTRACTED_NOT.sub(r"\1\2 not", _NO_NUMBER.sub(" ", text)))
    text = _DOTTED.sub(lambda found: found[0].replace(".", "") + " ", text)
    spelled = _GROUPED_DIGITS.sub(_ungrouped, spelled_out(to_digits(text)))
    codes = _CODES.findall(text)
    if any(map(is_chinese, text)):
        codes += _SHORT_LATIN.findall(text)
    elif 2 * sum(map(str.isupper, text)) < sum(map(str.isalpha, text)):
        codes += _CAPITALS.findall(text)
    return _Marks(
        numbers=_DIGITS.findall(spelled),
        symbols=sorted(each for each in details(spelled) if not each.isalnum()),
        words=[_SAME_AS.get(word, word) for word in _WORDS.findall(spelled)],
        codes={code.casefold() for code in codes},
        initials={letter.casefold() for letter in _INITIAL.findall(text)},
    )


def _ungrouped(found: re.Match[str]) -> str:
    """The grouping of a telephone number's digits is ignored."""
    digits = "".join(_DIGITS.findall(found[0]))
    return digits if len(digits) >= _PHONE_DIGITS else found[0]


def _only_in(words: list[str], others: list[str]) -> list[str]:
    known = set(others)
    return [word for word in dict.fromkeys(words) if word not in known]


def _unexplained(words: list[str], others: list[str]) -> Iterator[str]:
    """Those that are no spelling of any of `others`."""
    joined, distinct = set(map("".join, pairwise(others))), set(others)
    for word in words:
        if not (word in _SMALL_WORDS or word in joined or any(_are_one(word, each) for each in distinct)):
            yield word


def _negates(words: list[str], others: list[str]) -> bool:
    return not set(words).isdisjoint(prefix + other for other in others for prefix in _NEGATING_PREFIXES)


def _are_reversed(ours: _Marks, theirs: _Marks) -> bool:
    """As "Paris to Rome" and "Rome to Paris" are, or "block A, flat B" and "block B, flat A"."""
    if ours.words == theirs.words or set(ours.words) != set(theirs.words):
        return False
    first, second = (
        {each for each in pairwise(marks.words) if each[0] in _DIRECTED} for marks in (ours, theirs)
    )
    letters = [
        [word for word in dict.fromkeys(marks.words) if word in marks.codes or _TELLING.fullmatch(word)]
        for marks in (ours, theirs)
    ]
    is_reordered = letters[0] != letters[1] and set(letters[0]) == set(letters[1])
    return is_reordered or (bool(first - second) and bool(second - first))


@lru_cache(maxsize=8192)
def _sound(character: str) -> str:
    """Many typists do not tell zh from z, or ng from n."""
    return re.sub(r"(?<=[zcs])h|(?<=n)g", "", "".join(syllables(character)))


def _are_one(a: str, b: str) -> bool:
    """A typo, an abbreviation, or characters that sound the same."""
    if is_chinese(a) or is_chinese(b):
        return _sound(a) == _sound(b)
    short, long = sorted((a, b), key=len)
    if 1 < len(short) <= _LONGEST_ABBREVIATION and short[0] == long[0] and len(long) > len(short) + 1:
        return LCSseq.similarity(short, long) == len(short)
    edits = (len(long) >= _SHORTEST_WITH_A_TYPO) + (len(long) >= _SHORTEST_WITH_TWO)
    return OSA.distance(a, b, score_cutoff=edits) <= edits
