"""The bootstrap, as counts of how often each resample draws each unit. Every matcher gets the same draws."""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from pairwright.core.metrics.classification import Classes
from pairwright.core.scores import Floats

RESAMPLES = 1000
MOST_UNITS = 2000
"""More units are dealt at random into this many, which keeps the variance of every total."""


@dataclass(frozen=True)
class Bootstrap:
    unit_of: Classes
    weights: Floats
    """Of each pair."""
    counts: Floats
    """A column for each unit. Row 0 is the sample itself, and each further row a resample."""

    @classmethod
    def of(cls, units: Classes, weights: Floats, strata: Classes | None = None) -> Self:
        """A unit, such as a query's pairs, is drawn whole, and from its own stratum."""
        unit_of, sizes = np.zeros(len(units), dtype=np.int64), list[int]()
        stratum_of = np.zeros(len(units), dtype=np.int64) if strata is None else strata
        names = np.unique(stratum_of)
        for members in (stratum_of == name for name in names):
            own = fewer_units(units[members], max(MOST_UNITS // len(names), 50))
            unit_of[members] = sum(sizes) + own
            sizes.append(int(own.max()) + 1)
        return cls(unit_of, weights, _counts(tuple(sizes), strata is not None))

    def with_unseen(self, weights: Floats, expected: float) -> Self:
        """With further pairs that the sample lacks, each drawn `expected` times on average."""
        counts = np.random.default_rng(1).gamma(expected, size=(len(self.counts), len(weights)))
        counts[0] = 0
        return replace(
            self,
            unit_of=np.r_[self.unit_of, self.counts.shape[1] + np.arange(len(weights))],
            weights=np.r_[self.weights, weights],
            counts=np.hstack([self.counts, counts]),
        )

    def collapse(self, *keys: NDArray[Any]) -> tuple[Classes, Floats]:
        """Treat the pairs that agree in all `keys` as one: the index of one of them, and their total weight
        in each row of `counts`. The keys are whole numbers from 0."""
        from scipy.sparse import csr_array

        cells = np.ravel_multi_index(keys, [int(key.max()) + 1 for key in keys])
        _, first, cell_of = np.unique(cells, return_index=True, return_inverse=True)
        tallies = csr_array((self.weights, (cell_of, self.unit_of)), shape=(len(first), self.counts.shape[1]))
        return first, np.ascontiguousarray((tallies @ self.counts.T).T)

    def means(self, *columns: Floats) -> Floats:
        """The mean of each column, in each row of `counts`."""
        totals = self.counts @ np.stack(
            [np.bincount(self.unit_of, self.weights * column) for column in (1.0, *columns)], axis=1
        )
        return (totals[:, 1:] / totals[:, :1]).T


def fewer_units(units: Classes, most: int = MOST_UNITS) -> Classes:
    """Numbered from 0, and `most` at most."""
    distinct, unit_of = np.unique(units, return_inverse=True)
    if len(distinct) <= most:
        return unit_of
    return (np.random.default_rng(0).permutation(len(distinct)) % most)[unit_of]


@lru_cache(maxsize=2)
def _counts(sizes: tuple[int, ...], stratified: bool) -> Floats:
    generator, parts = np.random.default_rng(0), []
    for size in sizes:
        # Rao and Wu's correction: drawing all of a small stratum would understate its variance.
        draws = max(size - stratified, 1)
        drawn = generator.integers(size, size=(RESAMPLES, draws)) + size * np.arange(RESAMPLES)[:, None]
        parts.append(np.bincount(drawn.ravel(), minlength=RESAMPLES * size).reshape(-1, size) * size / draws)
    return np.asfortranarray(np.vstack([np.ones(sum(sizes)), np.hstack(parts)]))
