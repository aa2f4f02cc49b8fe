"""The test labels, and how their pairs were sampled, as arrays."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pairwright.core.metrics.classification import Classes
from pairwright.core.pair import Pair, has_grades, named_classes
from pairwright.core.scores import Floats, Scores
from pairwright.tables.splits import is_stratified, sampling_weights, stratum_of

_FEWEST_GROUPS = 20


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
