"""What a small difference, such as 花呗 for 借呗, takes from a score, and what a greeting gives back.

The comparisons cannot tell it from a harmless one. If they learned from such pairs, they would doubt all
that look alike. So they learn from the other pairs, and this regression corrects them.
"""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache
from typing import Self

import numpy as np
from pydantic import BaseModel, ConfigDict, model_validator
from rapidfuzz import fuzz
from rapidfuzz.distance import LCSseq
from scipy import sparse

from pairwright.core.contrasts import (
    CODE,
    NEGATION,
    NUMBER,
    Contrast,
    has_swapped_roles,
    is_negated,
    without_courtesies,
)
from pairwright.core.numerals import to_digits
from pairwright.core.rules import Rule, Rules, plain, without_swap
from pairwright.core.text import canonical, letters, spelled_out
from pairwright.features.comparer import Comparer
from pairwright.features.linear import fit_linear
from pairwright.features.terms import Array
from pairwright.features.values import Record
from pairwright.matchers.calibration import log_odds, probabilities_of
from pairwright.tables.values import FieldType, normal_form

FILE = "contrasts.json"

_PENALTIES = (0.5, 0.02)
"""For a difference anywhere, and for one that is the pair's only difference."""
_NEAR, _SAME = 70, 95
_WORTH_A_LOOK = 50
"""Other contrasts than swaps count only in pairs that are this alike."""
_SHARED_BESIDE_COURTESY = 0.75
_LEAST_NAMED = 1.0
"""In log-odds."""


class ContrastModel(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)

    contrasts: list[Contrast] = []
    weights: list[tuple[float, float]] = []
    """For each contrast: where a pair has it, and as far as the pair is otherwise the same."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        has_words = all((each.kind == "swap") == (len(each.words) == 2) for each in self.contrasts)
        if not (has_words and len(self.contrasts) == len(self.weights)):
            raise ValueError("the contrasts do not fit their weights")
        return self

    @classmethod
    def fit(
        cls, contrasts: list[Contrast], comparer: Comparer, sides: tuple[Sequence[Record], Sequence[Record]],
        scores: Array, targets: Array, weights: Array,
    ) -> Self:  # fmt: skip
        """`scores` are those of the comparisons alone."""
        blank = cls(contrasts=contrasts, weights=[(0, 0)] * len(contrasts))
        penalties = np.tile(_PENALTIES, len(contrasts))[:, None]
        inputs, offsets = blank._inputs(comparer, *sides), log_odds(scores)[:, None]
        fitted = fit_linear(inputs, targets[:, None], weights, penalties, offsets=offsets)
        signs = np.array([[1 if each.kind == "wording" else -1] for each in contrasts])
        return cls(
            contrasts=contrasts, weights=(signs * np.maximum(signs * fitted.reshape(-1, 2), 0)).tolist()
        )

    def corrected(
        self, comparer: Comparer, left: Sequence[Record], right: Sequence[Record], scores: Array
    ) -> Array:
        if not self.contrasts:
            return scores
        moves = self._inputs(comparer, left, right) @ np.ravel(self.weights)
        return np.where(moves != 0, probabilities_of((log_odds(scores) + moves)[:, None])[:, 0], scores)

    def strongest(self, comparer: Comparer, left: Record, right: Record) -> Contrast | None:
        """The one that lowers the score most, if it lowers it much."""
        moves = [
            (self.weights[number][0] + self.weights[number][1] * alone, number)
            for number, alone in self._found(comparer, left, right)
        ]
        return self.contrasts[min(moves)[1]] if moves and min(moves)[0] <= -_LEAST_NAMED else None

    @cached_property
    def _swaps(self) -> dict[Rule, int]:
        return {(each.words[0], each.words[1]): n for n, each in enumerate(self.contrasts) if each.words}

    @cached_property
    def _rules(self) -> Rules:
        return Rules(self._swaps)

    @cached_property
    def _others(self) -> list[tuple[int, Contrast]]:
        return [
            (number, each)
            for number, each in enumerate(self.contrasts)
            if each.kind not in ("swap", "wording")
        ]

    @cached_property
    def _wording(self) -> int | None:
        return next((number for number, each in enumerate(self.contrasts) if each.kind == "wording"), None)

    def _inputs(
        self, comparer: Comparer, left: Sequence[Record], right: Sequence[Record]
    ) -> sparse.csr_array:
        cells = [
            (amount, row, 2 * number + column)
            for row, records in enumerate(zip(left, right, strict=True))
            for number, alone in self._found(comparer, *records)
            for column, amount in enumerate((bool(self.contrasts[number].words), alone))
        ]
        amounts, rows, columns = np.array(cells, float).reshape(-1, 3).T
        shape = (len(left), 2 * len(self.contrasts))
        return sparse.csr_array((amounts, (rows.astype(int), columns.astype(int))), shape)

    def _found(self, comparer: Comparer, left: Record, right: Record) -> Iterator[tuple[int, float]]:
        """The number of each contrast that the pair has, and from 0 to 1, how far it is the only one."""
        a, b = _folded(" | ".join(left)), _folded(" | ".join(right))
        if self._wording is not None and _may_differ_in_courtesy(a, b):
            ours, theirs = (canonical(without_courtesies(each)) for each in (a, b))
            if ours and ours == theirs:
                yield self._wording, 1.0
                return
        for swap in self._rules.between(a, b, are_plain=True) if self._swaps else ():
            yield self._swaps[swap], _sameness(*without_swap(swap, a, b))
        is_alike = self._others and (len(left) > 1 or fuzz.ratio(a, b) >= _WORTH_A_LOOK)
        for number, contrast in self._others if is_alike else ():
            at = comparer.fields.index(contrast.field) if contrast.field in comparer.fields else 0
            if rests := _rests(contrast, left, right, at, comparer.types[at]):
                yield number, _sameness(*rests)


def _may_differ_in_courtesy(a: str, b: str) -> bool:
    """A quick test, which most pairs fail."""
    return LCSseq.similarity(a, b) >= _SHARED_BESIDE_COURTESY * min(len(a), len(b))


def _rests(contrast: Contrast, left: Record, right: Record, at: int, kind: FieldType) -> list[str] | None:
    """The two sides without the contrast, if they have it in the field `at`."""
    a, b, records = left[at], right[at], (left, right)
    if a == b or not (a and b):
        return None
    match contrast.kind:
        case "number" | "code":
            pattern = NUMBER if contrast.kind == "number" else CODE
            ours, theirs = (_items(pattern, each, kind) for each in (a, b))
            if ours - theirs and theirs - ours:
                return [CODE.sub("", NUMBER.sub("", _with_digits(" ".join(each)))) for each in records]
        case "negation" if is_negated(a) != is_negated(b):
            return [NEGATION.sub("", " ".join(each)) for each in records]
        case "roles" if has_swapped_roles(_folded(a), _folded(b)):
            return ["".join(sorted(letters(" ".join(each)))) for each in records]
        case "field" if _are_unrelated(a, b, kind):
            return [" ".join(each[:at] + each[at + 1 :]) for each in records]
    return None


_folded = lru_cache(maxsize=2**14)(plain)


@lru_cache(maxsize=2**14)
def _with_digits(text: str) -> str:
    return to_digits(plain(text))


@lru_cache(maxsize=2**14)
def _items(pattern: re.Pattern[str], text: str, kind: FieldType) -> frozenset[str]:
    """As values, so 1 kg and 1,000 g hold the same number."""
    found = pattern.findall(spelled_out(normal_form(_with_digits(text), kind)))
    if pattern is CODE:
        return frozenset(map(letters, found))
    return frozenset((each.rstrip("0").rstrip(".") if "." in each else each).lstrip("0") for each in found)


def _are_unrelated(a: str, b: str, kind: FieldType) -> bool:
    """A typo or a short form is no other value."""
    a, b = (letters(normal_form(each, kind)) for each in (a, b))
    if kind in ("number", "date"):
        return a != b
    return fuzz.ratio(a, b) < _NEAR and LCSseq.similarity(a, b) < min(len(a), len(b))


def _sameness(a: str, b: str) -> float:
    return min(max((fuzz.ratio(letters(a), letters(b)) - _NEAR) / (_SAME - _NEAR), 0), 1)
