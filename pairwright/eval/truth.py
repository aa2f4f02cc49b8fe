"""The test labels as arrays, and what counts against them.

A pair that a matcher was asked about and did not answer counts as wrong, so refusing earns nothing.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pairwright.core.messages import key_of
from pairwright.core.metrics import Classes
from pairwright.core.pair import Pair, has_grades, named_classes
from pairwright.core.scores import Floats, Scores
from pairwright.tables.splits import is_stratified, sampling_weights, stratum_of

_FEWEST_GROUPS = 20
_NEVER_ASKED = ("notes.not_reached", "notes.not_asked")
"""The keys of the errors where the run had stopped, or was saving its budget."""


@dataclass(frozen=True, eq=False)
class Truth:
    classes: tuple[int | str, ...]
    gold: Classes
    """The labels as class numbers."""
    units: Classes
    """The unit of resampling that each pair belongs to."""
    grouped: bool
    weights: Floats
    """All 1, unless the sample is stratified."""
    strata: Classes | None = None
    grades: Floats | None = None
    """The labels as they are, where they are more than 1 and 0."""
    graded: bool = False
    """Whether they were read with a scale."""

    @classmethod
    def of(cls, pairs: Sequence[Pair], other_classes: Sequence[str] = ()) -> "Truth":
        named, graded = named_classes(pairs), has_grades(pairs)
        classes: tuple[int | str, ...] = tuple(dict.fromkeys([*named, *other_classes])) if named else (0, 1)
        grouped = len({pair.group for pair in pairs}) >= _FEWEST_GROUPS
        units = np.arange(len(pairs))
        if grouped:
            units = _numbers([pair.group or index for index, pair in enumerate(pairs)])
        labels = np.array([classes.index(pair.label or 0) if named else pair.label or 0 for pair in pairs])
        gold = (labels if named else labels >= 0.5).astype(np.int64)
        strata = _numbers(list(map(stratum_of, pairs))) if is_stratified(pairs) else None
        grades = labels.astype(float) if graded or (labels != gold).any() else None
        return cls(classes, gold, units, grouped, sampling_weights(pairs), strata, grades, graded)

    @property
    def binary(self) -> bool:
        return self.classes == (0, 1)

    @property
    def shares(self) -> Floats:
        """Of each class in the population."""
        return np.bincount(self.gold, self.weights, len(self.classes)) / self.weights.sum()

    def numbered(self, scores: Scores) -> Classes:
        """The predictions as class numbers; -1 where a pair failed."""
        numbers = {None: -1} | {name: number for number, name in enumerate(self.classes)}
        return np.fromiter(map(numbers.__getitem__, scores.predicted), np.int64, len(scores))

    def only(self, rows: NDArray[Any]) -> "Truth":
        return replace(
            self,
            gold=self.gold[rows],
            units=self.units[rows],
            weights=self.weights[rows],
            strata=None if self.strata is None else self.strata[rows],
            grades=None if self.grades is None else self.grades[rows],
        )


def _numbers(keys: Sequence[object]) -> Classes:
    numbers: dict[object, int] = {}
    return np.array([numbers.setdefault(key, len(numbers)) for key in keys], dtype=np.int64)


def failed_pairs(scores: Scores) -> NDArray[np.bool_]:
    failed = ~scores.answered
    for index in np.flatnonzero(failed):
        failed[index] = key_of(scores.errors[index]) not in _NEVER_ASKED
    return failed


def asked_count(scores: Scores) -> int:
    return int((scores.answered | failed_pairs(scores)).sum())


def failures_as_wrong(scores: Scores, truth: Truth) -> Scores:
    """With a wrong answer for each failed pair. Those never asked stay unanswered.

    So do all of a matcher that answered none, which leaves nothing to measure.
    """
    failed = failed_pairs(scores)
    if not (failed.any() and scores.answered.any()):
        return scores
    # The commonest other class, whose precision suffers least.
    commonest, second = np.argsort(-truth.shares, kind="stable")[:2]
    wrong = np.where(truth.gold == commonest, second, commonest)
    predicted = [
        truth.classes[number] if has_failed else said
        for said, number, has_failed in zip(scores.predicted, wrong.tolist(), failed, strict=True)
    ]
    values = np.where(failed, _reversed_scores(scores, truth), scores.scores)
    return replace(scores, scores=values, predicted=predicted, probabilities=None)


def _reversed_scores(scores: Scores, truth: Truth) -> Floats:
    """The matcher's lowest score for a match, and its highest for any other pair. Grades rank in reverse."""
    own = np.sort(scores.scores[scores.answered])
    if truth.grades is None:
        is_match = truth.gold == truth.classes.index(1 if truth.binary else scores.classes[0])
        return np.where(is_match, own[0], own[-1])
    from scipy.stats import rankdata

    share_below: Floats = (rankdata(truth.grades) - 0.5) / len(truth.grades)
    return own[((1 - share_below) * len(own)).astype(int)]
