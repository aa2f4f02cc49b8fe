"""Choosing among texts that score alike, as "C++" and "C#" do for whatever ignores symbols."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import lru_cache

from pairwright.core.text import canonical, letters, spelled_out

# An identical text outweighs two that are merely the same, as a one-to-one assignment adds them up.
_IDENTICAL, _SAME = 5, 2

_SYMBOL = r"[^\w ]"
_DETAIL = re.compile(
    rf"(?:\d+ ?|[^\W\d] ?(?={_SYMBOL}+(?!{_SYMBOL}| ?\d)))?(?:{_SYMBOL}+(?: ?\d+)?)+|\d+|\b[a-z]\b"
)


def details(text: str) -> list[str]:
    """Its numbers, its lone letters, and its symbols with what they belong to: 15, c, c++, -18, 2.5."""
    spelled = spelled_out(text)
    if not spelled.isascii():  # Vowel signs and accents are no symbols.
        spelled = "".join(char for char in spelled if unicodedata.category(char)[0] != "M")
    return [found.replace(" ", "") for found in _DETAIL.findall(spelled)]


def sameness(query: str, text: str) -> int:
    """Highest for an identical text, and 0 for one that is not the same at all."""
    return _IDENTICAL if query == text else _SAME * (_forms(query)[0] == _forms(text)[0])


def closeness(query: str, text: str) -> float:
    """`sameness`, or else a number under 1 that grows with the shared `details`."""
    return sameness(query, text) or 1 - 1 / (1 + len(_forms(query)[1] & _forms(text)[1]))


@lru_cache(4096)
def _forms(text: str) -> tuple[str, frozenset[str]]:
    return canonical(text), frozenset(details(text))


class Variants:
    """Texts by their places, grouped where they differ only in case, spacing and symbols."""

    def __init__(self, texts: Mapping[int, str]) -> None:
        self._texts = texts
        self._letters = {place: letters(text) for place, text in texts.items()}
        self._groups: dict[str, list[int]] = defaultdict(list)
        for place, form in self._letters.items():
            self._groups[form].append(place)

    def same_as(self, query: str) -> list[int]:
        """The identical ones first."""
        group = self._groups.get(letters(query), [])
        return self._closest_first(query, (place for place in group if sameness(query, self._texts[place])))

    def untied(self, query: str, ranking: Iterable[int]) -> list[int]:
        """Puts before each text its variants that are closer to the query, also those not in `ranking`.

        The query's own text also goes before one that has its characters in another order.
        """
        same, characters = self.same_as(query), sorted(letters(query))
        order: dict[int, None] = {}
        for place in ranking:
            rivals = self._groups[self._letters[place]]
            if same and sorted(self._letters[place]) == characters:
                rivals = rivals + same
            if len(rivals) > 1 and place not in order:
                own = closeness(query, self._texts[place])
                closer = (each for each in rivals if closeness(query, self._texts[each]) > own)
                order |= dict.fromkeys(self._closest_first(query, closer))
            order[place] = None
        return list(order)

    def _closest_first(self, query: str, places: Iterable[int]) -> list[int]:
        return sorted(places, key=lambda place: -closeness(query, self._texts[place]))
