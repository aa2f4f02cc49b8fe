"""Putting candidates in order: fusing rankings, breaking ties, and ranking within groups.

Ties are between texts such as "C++" and "C#", which score alike when symbols are ignored.
"""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pairwright.core.text import canonical, letters, spelled_out

Ranking = Sequence[int]
Indices = NDArray[np.int64]

# The usual 60 suits long lists. Here, rank 1 in a single ranking must outweigh low ranks in several.
_DAMPING = 2
# One identical text must outweigh two with the same canonical form, since one-to-one linking sums them.
_IDENTICAL, _SAME = 5, 2

_SYMBOL = r"[^\w ]"
_DETAIL = re.compile(
    rf"(?:\d+ ?|[^\W\d] ?(?={_SYMBOL}+(?!{_SYMBOL}| ?\d)))?(?:{_SYMBOL}+(?: ?\d+)?)+|\d+|\b[a-z]\b"
)


def reciprocal_rank_fusion(
    rankings: Mapping[str, Ranking],
    weights: Mapping[str, float],
    priority: Callable[[int], float] = lambda _: 0,
) -> list[int]:
    """Ties go by `priority`, then to the earlier ranking. Items only in rankings of weight 0 come last."""
    totals: dict[int, float] = defaultdict(float)
    for source, ranking in rankings.items():
        for rank, item in enumerate(ranking):
            totals[item] += weights.get(source, 0.0) / (_DAMPING + rank)
    return sorted(totals, key=lambda item: (-totals[item], -priority(item)))


def standardised(scores: NDArray[Any]) -> NDArray[np.float64]:
    """With a mean of 0 and a variance of 1. Scores that differ only by rounding all become 0."""
    values = scores.astype(np.float64)
    if not len(values) or np.ptp(values) <= 1e-6 * np.abs(values).max():
        return np.zeros(len(values))
    return (values - values.mean()) / values.std()


def best_first(scores: NDArray[Any], count: int) -> Indices:
    """The places of the highest scores. The earlier one wins a tie."""
    least = np.partition(scores, -count)[-count] if len(scores) > count else -np.inf
    indices = np.flatnonzero(scores >= least)
    return indices[np.argsort(-scores[indices], kind="stable")[:count]]


def rank_within(groups: NDArray[np.int64], *values: NDArray[Any]) -> NDArray[np.int64]:
    """Each item's rank in its group, from 0 for the highest. Ties go by the next `values`, then by order."""
    order = np.lexsort((*(-each.astype(float) for each in reversed(values)), groups))
    ranks = np.empty(len(order), dtype=np.int64)
    ranks[order] = np.arange(len(order)) - np.searchsorted(groups[order], groups[order])
    return ranks


def best_within(groups: NDArray[np.int64], *values: NDArray[Any], count: int) -> NDArray[np.int64]:
    """For each of `count` groups, the place of its item of rank 0, or -1 if it has none."""
    places = np.arange(len(groups))
    for each in values:
        highest = np.full(count, -np.inf)
        np.fmax.at(highest, groups[places], each[places].astype(float))
        places = places[each[places] == highest[groups[places]]]
    best = np.full(count, len(groups))
    np.minimum.at(best, groups[places], places)
    return np.where(best < len(groups), best, -1)


def group_starts(ordered: NDArray[Any]) -> Indices:
    """Where each run of equal values starts."""
    return np.flatnonzero(np.append(len(ordered) > 0, ordered[1:] != ordered[:-1]))


def union(first: Indices, second: Indices) -> Indices:
    """Sorted."""
    return np.flatnonzero(np.bincount(np.concatenate([first, second])))


def spans(starts: Indices, sizes: Indices) -> Indices:
    """The numbers from each start on, as many as its size."""
    return np.repeat(starts - (np.cumsum(sizes) - sizes), sizes) + np.arange(sizes.sum())


def details(text: str) -> list[str]:
    """Its numbers, its lone letters, and its symbols with what they belong to: 15, c, c++, -18, 2.5."""
    spelled = spelled_out(text)
    if not spelled.isascii():  # Vowel signs and accents are no symbols.
        spelled = "".join(char for char in spelled if unicodedata.category(char)[0] != "M")
    return [found.replace(" ", "") for found in _DETAIL.findall(spelled)]


def exactness(query: str, text: str) -> int:
    """Highest for an identical text, lower for the same canonical form, and else 0."""
    return _IDENTICAL if query == text else _SAME * (_forms(query)[0] == _forms(text)[0])


def tie_score(query: str, text: str) -> float:
    """`exactness`, or else a number under 1 that grows with the shared `details`."""
    return exactness(query, text) or 1 - 1 / (1 + len(_forms(query)[1] & _forms(text)[1]))


@lru_cache(4096)
def _forms(text: str) -> tuple[str, frozenset[str]]:
    return canonical(text), frozenset(details(text))


class Variants:
    """Texts by their indices, grouped where they differ only in case, spacing and symbols."""

    def __init__(self, texts: Mapping[int, str]) -> None:
        self._texts = texts
        self._letters = {index: letters(text) for index, text in texts.items()}
        self._groups: dict[str, list[int]] = defaultdict(list)
        for index, form in self._letters.items():
            self._groups[form].append(index)
        self._have_variants = {index for group in self._groups.values() if len(group) > 1 for index in group}

    def same_as(self, query: str) -> list[int]:
        """The identical ones first."""
        group = self._groups.get(letters(query), [])
        return self._closest_first(query, (index for index in group if exactness(query, self._texts[index])))

    def with_ties_broken(self, query: str, ranking: list[int]) -> list[int]:
        """With the query's own text first."""
        own = self._groups.get(letters(query), [])
        is_plain = own == ranking[: len(own)] and self._have_variants.isdisjoint(ranking)
        return ranking if is_plain else self.break_ties(query, self.same_as(query) + ranking)

    def break_ties(self, query: str, ranking: Iterable[int]) -> list[int]:
        """Puts before each text its variants that are closer to the query, also those not in `ranking`.

        The query's own text also goes before one that has its characters in another order.
        """
        same, characters = self.same_as(query), sorted(letters(query))
        order: dict[int, None] = {}
        for index in ranking:
            tied = self._groups[self._letters[index]]
            if same and sorted(self._letters[index]) == characters:
                tied = tied + same
            if len(tied) > 1 and index not in order:
                own = tie_score(query, self._texts[index])
                closer = (each for each in tied if tie_score(query, self._texts[each]) > own)
                order |= dict.fromkeys(self._closest_first(query, closer))
            order[index] = None
        return list(order)

    def _closest_first(self, query: str, indices: Iterable[int]) -> list[int]:
        return sorted(indices, key=lambda index: -tie_score(query, self._texts[index]))
