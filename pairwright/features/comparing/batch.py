"""A chunk of pairs in which each distinct record stands once, and the bulk operations on it."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from rapidfuzz import process

from pairwright.core.cpu import usable_cores
from pairwright.features.comparing.lookup import Lookup, Words, objects
from pairwright.features.comparing.rarity import Rarity
from pairwright.features.comparing.terms import Array
from pairwright.features.preparing.sounds import syllables
from pairwright.features.preparing.values import Value

EDIT_CHARACTERS = 128  # edit distances take time in the square of the length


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
        return objects([f" {' '.join(syllables(text))} " for text in self.spaced])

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
