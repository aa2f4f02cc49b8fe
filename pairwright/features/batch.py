"""A chunk of pairs in which each distinct record stands once, and the bulk operations on it."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from operator import contains
from typing import Any

import numpy as np
from rapidfuzz import process

from pairwright.core.installation import usable_cores
from pairwright.features.terms import Array, Rarity, flatten, hashes
from pairwright.features.values import Value, sounds_of

EDIT_CHARACTERS = 128  # edit distances take time in the square of the length


def objects(items: Sequence[str]) -> Array:
    return np.array(items, dtype=object)


def is_partial(word: str, inside: int) -> bool:
    """Whether a word is also found as part of others: it is Chinese, or has `inside` characters."""
    return len(word) >= inside or word >= "\u2e80"


class Words:
    """The distinct words of each value, rarest first, and at most `limit` of them."""

    def __init__(self, texts: Sequence[str], rarity: Rarity, kind: int, *, inside: int, limit: int) -> None:
        rows, words = flatten(list(map(dict.fromkeys, map(str.split, texts))))
        distinct = {word: number for number, word in enumerate(dict.fromkeys(words))}
        numbers = np.fromiter(map(distinct.__getitem__, words), np.int64, len(words))
        self.words = objects(list(distinct))
        self.partial = np.array([is_partial(word, inside) for word in distinct], bool)
        self.needles = self.words.copy()
        self.needles[~self.partial] = " " + self.words[~self.partial] + " "
        self.lengths = np.fromiter(map(len, distinct), np.int64, len(distinct))
        self.rarities = rarity.of(kind, hashes(list(distinct)))
        rank = (self.rarities * 4095).astype(np.int64) << 6 | np.minimum(self.lengths, 63)
        self.numbers = numbers[np.argsort((rows << 20) - rank[numbers], kind="stable")]
        counts = np.bincount(rows, minlength=len(texts))
        self.starts, self.counts = np.cumsum(counts) - counts, np.minimum(counts, limit)


class Lookup:
    """One entry for each word of each pair's value: whether the other record has it.

    A word is looked for in the pair's text in `within`, or, if it must stand alone, in `alone`.
    """

    def __init__(self, words: Words, rows: Array, within: Array, alone: Array) -> None:
        self.counts = words.counts[rows]
        self.pairs = np.repeat(np.arange(len(rows)), self.counts)
        shifts = words.starts[rows] - (np.cumsum(self.counts) - self.counts)
        numbers = words.numbers[np.arange(len(self.pairs)) + shifts[self.pairs]]
        self.words, self.rarities = words.words[numbers], words.rarities[numbers]
        self.lengths = words.lengths[numbers]
        texts = np.concatenate([alone, within])[self.pairs + len(rows) * words.partial[numbers]]
        found = map(contains, texts.tolist(), words.needles[numbers].tolist())
        self.found = np.fromiter(found, bool, len(numbers))

    def total(self, amounts: Array) -> Array:
        return np.bincount(self.pairs, amounts, len(self.counts))

    def share(self, amounts: Array) -> Array:
        """The mean, weighted by rarity. NaN for a value without words."""
        weights = self.rarities**2
        return self.total(weights * amounts) / np.where(self.counts, self.total(weights), np.nan)

    def nth(self, chosen: Array, n: int = 0) -> Array:
        """The entries that are the nth rarest of those chosen in their pair."""
        entries = np.flatnonzero(chosen)
        pairs = self.pairs[entries]
        places = np.flatnonzero(np.diff(pairs, prepend=-1))
        return entries[places[np.diff(places, append=len(pairs)) > n] + n]

    def spread(self, entries: Array, amounts: Array, otherwise: float) -> Array:
        """One amount for each pair, from at most one entry of each."""
        result = np.full(len(self.counts), otherwise, float)
        result[self.pairs[entries]] = amounts
        return result

    def rarest(self, chosen: Array, n: int = 0) -> Array:
        entries = self.nth(chosen, n)
        return self.spread(entries, self.rarities[entries], 0)

    def largest(self, amounts: Array) -> Array:
        result = np.zeros(len(self.counts))
        np.maximum.at(result, self.pairs, amounts)
        return result


def score_pairs(scorer: Any, left: Array, right: Array, **options: Any) -> Array:
    workers = usable_cores() if len(left) >= 500 else 1
    return process.cpdist(
        left.tolist(), right.tolist(), scorer=scorer, dtype=np.float32, workers=workers, **options
    )


class Batch:
    """`left` and `right` are row numbers in `columns`, which holds a list of values for each field."""

    def __init__(self, left: Array, right: Array, columns: list[list[Value]], rarity: Rarity) -> None:
        self.left, self.right, self.columns, self.rarity = left, right, columns, rarity
        self.own, self.others = np.concatenate([left, right]), np.concatenate([right, left])
        # Each whole record, in the forms in which the other side's words are looked for.
        self.compact = self._joined([value.compact for value in column] for column in columns)
        self.numbers = self._joined([value.numbers for value in column] for column in columns)
        self.codes = self._joined([value.codes for value in column] for column in columns)
        self.spaced = self._joined([value.spaced for value in column] for column in columns)

    @staticmethod
    def _joined(columns: Iterable[list[str]]) -> Array:
        return objects([f" {' '.join(texts)} " for texts in zip(*columns, strict=True)])

    @cached_property
    def sounds(self) -> Array:
        return self._joined([sounds_of(value.spaced) for value in column] for column in self.columns)

    def look_up(self, words: Words, within: Array, alone: Array) -> Lookup:
        """Left in right for every pair, and then right in left."""
        return Lookup(words, self.own, within[self.others], alone[self.others])

    def both(self, texts: Sequence[str]) -> tuple[Array, Array]:
        """The start of each pair's left text, and of its right one."""
        cut = objects([text[:EDIT_CHARACTERS] for text in texts])
        return cut[self.left], cut[self.right]

    def sides(self, amounts: Any) -> Array:
        amounts = np.asarray(amounts, float)
        return np.stack([amounts[self.left], amounts[self.right]])
