"""Words that never match each other, such as 花呗 and 借呗, and finding whole words in a text."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

from pairwright.core.pair import Pair
from pairwright.core.records import without_field_names
from pairwright.core.text import fold, is_chinese, letters, simplified

Rule = tuple[str, str]

_LETTER = r"[^\W\d_\u2e80-\U0010ffff]"
"""Of a script that puts spaces between its words."""
_NEAR_COPY = 80
"""How many in 100 of their letters two texts share in order, but for a rule's words."""


def plain(text: str) -> str:
    """Without differences of case, width, spacing and traditional characters."""
    return " ".join(simplified(fold(text)).split())


def word_pattern(word: str) -> str:
    """Java is not in JavaScript, nor C in C++, nor 5 in 2.5. Chinese has no spaces, so any place counts."""
    first, last = word[0], word[-1]
    before = rf"(?<!{_LETTER})" if first.isalnum() and not is_chinese(first) else ""
    after = rf"(?!{_LETTER}|\d|\+\+|#)" if last.isalnum() and not is_chinese(last) else ""
    if first.isdigit():
        before += r"(?<!\d)(?<!\d\.)"
    if last.isdigit():
        after += r"(?!\.\d)"
    return before + re.escape(word) + after


def without_swap(rule: Rule, *texts: str) -> list[str]:
    """Plain texts, with one of the rule's words in place of the other."""
    longer, shorter = map(plain, sorted(rule, key=len, reverse=True))
    return [text.replace(longer, shorter) for text in texts]


def are_near_copies(a: str, b: str) -> bool:
    """By the longest common subsequence (Hyyrö 2004). An export's `score.py` runs this without rapidfuzz."""
    places: dict[str, int] = {}
    for place, letter in enumerate(a):
        places[letter] = places.get(letter, 0) | 1 << place
    unmatched = every = (1 << len(a)) - 1
    for letter in b:
        found = unmatched & places.get(letter, 0)
        unmatched = (unmatched + found | unmatched - found) & every
    return 200 * (len(a) - unmatched.bit_count()) >= _NEAR_COPY * (len(a) + len(b))


def ceiling_when_broken(threshold: float) -> float:
    """The highest score of a pair that breaks a rule."""
    return 0.0 if threshold > 0 else threshold - 1


class Rules:
    """A pair breaks a rule if one side has its first word and not the second, and the other the reverse."""

    def __init__(
        self, rules: Iterable[Sequence[str]] = (), in_near_copies: Iterable[Sequence[str]] = ()
    ) -> None:
        self.all: list[Rule] = list(dict.fromkeys((first, second) for first, second in rules))
        """As the user spelled them."""
        self.in_near_copies: list[Rule] = [(first, second) for first, second in in_near_copies]
        """A teacher's rules. It was asked only about near copies, so only those break one."""

    def __bool__(self) -> bool:
        return bool(self.all or self.in_near_copies)

    def __iter__(self) -> Iterator[Rule]:
        return iter(self.all)

    def broken_by(self, pair: Pair) -> Rule | None:
        """The first one. Of a record, only the values count."""
        values = without_field_names(pair)
        a, b = plain(values.text_a), plain(values.text_b)
        near = (
            rule
            for rule in self._teachers.between(a, b, are_plain=True)
            if are_near_copies(*map(letters, without_swap(rule, a, b)))
        )
        return next(self.between(a, b, are_plain=True), None) or next(near, None)

    def between(self, text_a: str, text_b: str, *, are_plain: bool = False) -> Iterator[Rule]:
        a, b = (text_a, text_b) if are_plain else (plain(text_a), plain(text_b))
        for number in sorted(
            {n for word in self._words_in(a) for n, other in self._others[word] if other in b}
        ):
            if {self._side(number, a), self._side(number, b)} == {0, 1}:
                yield self.all[number]

    def sides_in(self, text: str) -> dict[int, int]:
        """By its number, each rule of which the text has one word alone: 0 for the first, 1 the second."""
        text = plain(text)
        numbers = sorted({number for word in self._words_in(text) for number, _ in self._others[word]})
        return {number: side for number in numbers if (side := self._side(number, text)) is not None}

    def _words_in(self, text: str) -> list[str]:
        """Whole or not, which is quicker to find."""
        return [word for word in self._others if word in text]

    def _side(self, number: int, text: str) -> int | None:
        pattern, words = self._patterns[number]
        found = set(pattern.findall(text))
        return words.index(found.pop()) if len(found) == 1 else None

    @cached_property
    def _teachers(self) -> "Rules":
        return Rules(self.in_near_copies)

    @cached_property
    def _patterns(self) -> list[tuple[re.Pattern[str], list[str]]]:
        """The longer word is tried first, so that 花呗 does not count within 花呗分期."""
        rules = [[plain(word) for word in rule] for rule in self.all]
        return [
            (re.compile("|".join(map(word_pattern, sorted(words, key=len, reverse=True)))), words)
            for words in rules
        ]

    @cached_property
    def _others(self) -> dict[str, list[tuple[int, str]]]:
        """For each word, the number and the other word of each of its rules."""
        others: dict[str, list[tuple[int, str]]] = {}
        for number, (_, words) in enumerate(self._patterns):
            for word, other in (words, words[::-1]):
                others.setdefault(word, []).append((number, other))
        return others
