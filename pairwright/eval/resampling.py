"""The bootstrap: each metric of a matcher's answers, on the sample itself and on every resample.

Arrays of draws have the sample's own value first. Matchers that answered the same pairs get the same
resamples, so their draws can be subtracted. The work hardly grows with the pairs, since pairs that count
alike are added up before they are drawn.
"""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from pairwright.core.metrics import (
    Classes,
    calibration_error,
    confusion,
    correlation_metrics,
    decision_metrics,
    ranking_metrics,
)
from pairwright.core.scores import Floats, Scores
from pairwright.eval.truth import Truth

RESAMPLES = 1000
SEED = 0

_MOST_EXACT = 2000
"""Up to this many units are resampled one by one, and up to this many scores are kept apart."""
_BUCKETS, _FEWEST_BUCKETS = _MOST_EXACT // 2, 20
_SCORE_BINS = 128
_GRADE_BINS = 24


@dataclass(frozen=True, eq=False)
class Bootstrap:
    unit_of: Classes
    weights: Floats
    """Of each pair."""
    counts: Floats
    """How often each unit (a column) is drawn. Row 0 is the sample itself."""

    @classmethod
    def of(cls, units: Classes, weights: Floats, strata: Classes | None = None) -> Self:
        """A unit, such as a query's pairs, is drawn whole, and from its own stratum."""
        unit_of, sizes = np.zeros(len(units), dtype=np.int64), list[int]()
        parts: list[Any] = [slice(None)] if strata is None else [strata == each for each in np.unique(strata)]
        for members in parts:
            own = fewer_units(units[members], len(parts) if len(units) > _MOST_EXACT else 1)
            unit_of[members] = sum(sizes) + own
            sizes.append(int(own.max()) + 1)
        return cls(unit_of, weights, _counts(tuple(sizes), strata is not None))

    def with_unseen(self, weights: Floats, expected: float) -> Self:
        """With further pairs that the sample lacks, each drawn `expected` times on average."""
        counts = np.random.default_rng(SEED + 1).gamma(expected, size=(len(self.counts), len(weights)))
        counts[0] = 0
        return replace(
            self,
            unit_of=np.r_[self.unit_of, self.counts.shape[1] + np.arange(len(weights))],
            weights=np.r_[self.weights, weights],
            counts=np.hstack([self.counts, counts]),
        )

    def collapse(self, *keys: NDArray[Any]) -> tuple[Classes, Floats]:
        """Joins the pairs that agree in all `keys`, which are whole numbers from 0.

        Returns the index of one pair of each kind, and the kind's weight in each row of `counts`.
        """
        cells = np.ravel_multi_index(keys, [int(key.max()) + 1 for key in keys])
        cell_of = _renumbered(cells)
        kinds, units = int(cell_of.max()) + 1, self.counts.shape[1]
        if len(cells) <= min(_MOST_EXACT, 8 * kinds):  # Joining so few would take longer than it saves.
            return np.arange(len(cells)), np.take(self.counts, self.unit_of, axis=1) * self.weights
        examples = np.zeros(kinds, dtype=np.int64)
        examples[cell_of] = np.arange(len(cells))
        tallies = np.bincount(self.unit_of * kinds + cell_of, self.weights, units * kinds)
        return examples, self.counts @ tallies.reshape(units, kinds)


def fewer_units(units: Classes, parts: int = 1) -> Classes:
    """Numbered from 0. Many units are dealt at random into buckets, which keeps the variance of a total.

    The buckets are shared among `parts` calls, one for each stratum.
    """
    unit_of, buckets = _renumbered(units), max(_BUCKETS // parts, _FEWEST_BUCKETS)
    if (count := int(unit_of.max()) + 1) <= 2 * buckets:
        return unit_of
    return (np.random.default_rng(SEED).permutation(count) % buckets)[unit_of]


def _renumbered(numbers: Classes) -> Classes:
    """From 0 without gaps, in their order. Counting is quicker than sorting, unless the gaps are wide."""
    if numbers.max() > 10 * len(numbers):
        return np.unique(numbers, return_inverse=True)[1]
    return (np.cumsum(np.bincount(numbers) > 0) - 1)[numbers]


@lru_cache(maxsize=2)
def _counts(sizes: tuple[int, ...], stratified: bool) -> Floats:
    generator, parts = np.random.default_rng(SEED), []
    for size in sizes:
        # Rao and Wu's correction: drawing all of a small stratum would understate its variance.
        draws = max(size - stratified, 1)
        drawn = generator.integers(size, size=(RESAMPLES, draws)) + size * np.arange(RESAMPLES)[:, None]
        parts.append(np.bincount(drawn.ravel(), minlength=RESAMPLES * size).reshape(-1, size) * size / draws)
    return np.vstack([np.ones(sum(sizes)), np.hstack(parts)])


@dataclass(frozen=True, eq=False)
class Predictions:
    """One matcher's answers to the pairs of `truth`, none of which failed."""

    truth: Truth
    bootstrap: Bootstrap
    predicted: Classes
    scores: Floats
    scored_class: int = 1
    stated: Floats | None = None
    """The probability that it gives to a match, or with named classes to its answer."""

    @classmethod
    def of(cls, truth: Truth, scores: Scores, kept: NDArray[np.bool_]) -> Self:
        own, table = truth.only(kept), scores.probabilities
        return cls(
            own,
            Bootstrap.of(own.units, own.weights, own.strata),
            truth.numbered(scores)[kept],
            scores.scores[kept],
            truth.classes.index(1 if truth.binary else scores.classes[0]),
            None if table is None else table[kept, 1] if truth.binary else table[kept].max(axis=1),
        )

    def with_unseen(self, like: Classes, gold: Classes, predicted: Classes, expected: float) -> Self:
        """With pairs that resamples may hold though the sample does not. They weigh and score as `like`."""
        rows = np.r_[np.arange(len(self.scores)), like]
        return replace(
            self,
            truth=replace(self.truth.only(rows), gold=np.r_[self.truth.gold, gold]),
            bootstrap=self.bootstrap.with_unseen(self.truth.weights[like], expected),
            predicted=np.r_[self.predicted, predicted],
            scores=self.scores[rows],
            stated=None if self.stated is None else self.stated[rows],
        )

    def all_draws(self) -> dict[str, Floats]:
        return self.decision_draws() | self._score_draws() | self.correlation_draws()

    def decision_draws(self) -> dict[str, Floats]:
        truth = self.truth
        rows, weights = self.bootstrap.collapse(truth.gold, self.predicted)
        counts = confusion(truth.gold[rows], self.predicted[rows], len(truth.classes), weights)
        return decision_metrics(counts, binary=truth.binary)

    def correlation_draws(self) -> dict[str, Floats]:
        if (grades := self.truth.grades) is None:
            return {}
        exact = correlation_metrics(grades, self.scores, self.truth.weights[None])
        (grade_bin, grade), (score_bin, score) = (_binned(x, _GRADE_BINS) for x in (grades, self.scores))
        rows, weights = self.bootstrap.collapse(grade_bin, score_bin)
        return _around(exact, correlation_metrics(grade[rows], score[rows], weights))

    def _score_draws(self) -> dict[str, Floats]:
        truth = self.truth
        is_match = truth.gold == self.scored_class
        happened = is_match if truth.binary else truth.gold == self.predicted
        exact = ranking_metrics(is_match, self.scores, truth.weights[None])
        bins, scores = _binned(self.scores, _SCORE_BINS, is_match)
        rows, weights = self.bootstrap.collapse(bins, is_match)
        draws = ranking_metrics(is_match[rows], scores[rows], weights)
        if self.stated is not None:
            exact["calibration_error"] = calibration_error(happened, self.stated, truth.weights[None])
            bins, stated = _binned(self.stated, _SCORE_BINS)
            rows, weights = self.bootstrap.collapse(bins, happened)
            draws["calibration_error"] = calibration_error(happened[rows], stated[rows], weights)
        return _around(exact, draws)


def _binned(values: Floats, count: int, rare: NDArray[np.bool_] | None = None) -> tuple[Classes, Floats]:
    """Each value's bin, and that bin's mean. The `rare` values get `count` bins of their own."""
    if len(values) <= _MOST_EXACT:
        return np.unique(values, return_inverse=True)[1], values
    parts = [values] if rare is None else [values[rare], values[~rare]]
    ordered = [np.sort(part) for part in parts if len(part)]
    edges = np.concatenate([part[np.linspace(0, len(part) - 1, count + 1).astype(int)] for part in ordered])
    bins = np.searchsorted(np.unique(edges), values, side="right")
    return bins, np.bincount(bins, values)[bins] / np.bincount(bins)[bins]


def _around(exact: dict[str, Floats], draws: dict[str, Floats]) -> dict[str, Floats]:
    """Bins shift a metric a little, and alike in every resample, so the shift is taken out."""
    return {name: exact[name][0] + (each - each[0]) for name, each in draws.items()}
