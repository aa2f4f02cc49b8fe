"""The model behind the `features` kind."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import starmap
from pathlib import Path
from typing import Self

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import reverse_cuthill_mckee

from pairwright.core.errors import InputError
from pairwright.core.installation import usable_cores
from pairwright.core.pair import Pair, named_classes
from pairwright.core.text import Language
from pairwright.core.threads import slices
from pairwright.features import storage
from pairwright.features.comparer import CHUNK, Comparer, Comparisons, check_pairs
from pairwright.features.ensemble import Ensemble
from pairwright.features.explanations import Explainer
from pairwright.features.terms import Array
from pairwright.features.values import Record

Numbers = Sequence[float] | Array

_FEWEST_FOR_PROCESSES, _PAIRS_FOR_A_PROCESS = 40_000, 2 * CHUNK


@dataclass(frozen=True)
class FeatureModel:
    """Scores pairs of records. A record holds its values in field order, with "" for a missing one.

    To fit many times on one pool, compare it once:

        comparer = Comparer.fit(fields, [*left, *right])
        pool = comparer.compare(left, right)
        scores = FeatureModel.fit_compared(comparer, pool[rows], labels).predict_compared(pool)
    """

    comparer: Comparer
    ensemble: Ensemble
    classes: tuple[str, ...]  # empty if binary
    needs_cosines: bool

    @property
    def fields(self) -> tuple[str, ...]:
        return self.comparer.fields

    @classmethod
    def fit(
        cls,
        fields: Sequence[str],
        left: Sequence[Record],
        right: Sequence[Record],
        labels: Sequence[float | str],
        *,
        weights: Numbers | None = None,
        corpus: Sequence[Record] = (),
        cosines: Numbers | None = None,
        directed: bool | None = None,
        seed: int = 0,
    ) -> Self:
        """Learn from 1 and 0, probabilities, or class names.

        `corpus` holds further records, for rarity and field types. With `directed=False`, swapping a
        pair's sides never changes its score. By default, the sides count for classes, and where the labels
        depend on them.
        """
        _targets_of(labels, len(left))  # fail before the slow part
        comparer = Comparer.fit(fields, [*left, *right, *corpus])
        pairs = comparer.compare(left, right, cosines)
        return cls.fit_compared(comparer, pairs, labels, weights=weights, directed=directed, seed=seed)

    @classmethod
    def fit_compared(
        cls,
        comparer: Comparer,
        pairs: Comparisons,
        labels: Sequence[float | str],
        *,
        weights: Numbers | None = None,
        directed: bool | None = None,
        seed: int = 0,
    ) -> Self:
        classes, targets = _targets_of(labels, len(pairs))
        scaled = weights_of(weights, len(pairs))
        used = scaled > 0
        ensemble = Ensemble.fit(comparer, pairs[used], targets[used], scaled[used], directed, seed)
        return cls(comparer, ensemble, classes, pairs.cosines is not None)

    def predict(
        self, left: Sequence[Record], right: Sequence[Record], cosines: Numbers | None = None
    ) -> Array:
        """The probability of a match, or a column for each class."""
        order = np.arange(len(left))
        if len(left) == len(right) > 4 * CHUNK and cosines is None:
            order = _neighbours_together(left, right)
            left, right = ([side[at] for at in order.tolist()] for side in (left, right))
        parts = [self.ensemble.predict(pairs) for _, pairs in self._chunks(left, right, cosines)]
        return self._joined(parts)[np.argsort(order)]

    def predict_compared(self, pairs: Comparisons) -> Array:
        """As `predict`, for pairs that this model's own `comparer` has compared."""
        self._check_cosines(pairs.cosines)
        starts = range(0, len(pairs), CHUNK)
        return self._joined([self.ensemble.predict(pairs[start : start + CHUNK]) for start in starts])

    def explain(
        self,
        left: Sequence[Record],
        right: Sequence[Record],
        cosines: Numbers | None = None,
        top: int = 3,
        language: Language = "en",
    ) -> list[str]:
        """For each pair, the `top` comparisons that moved its score most, in one line."""
        explainer = Explainer(self.comparer, self.ensemble, self.needs_cosines, language)
        chunks = self._chunks(left, right, cosines)
        return [
            line for rows, pairs in chunks for line in explainer.explain(left[rows], right[rows], pairs, top)
        ]

    def save(self, folder: Path) -> None:
        storage.write(folder, self.comparer, self.ensemble, self.classes, self.needs_cosines)

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls(*storage.read(folder))

    def _chunks(
        self, left: Sequence[Record], right: Sequence[Record], cosines: Numbers | None
    ) -> Iterator[tuple[slice, Comparisons]]:
        check_pairs(left, right, cosines)
        self._check_cosines(cosines)
        with_terms = len(self.ensemble.words.terms) > 0
        compare = partial(self.comparer.compare, with_terms=with_terms)
        is_spread = len(left) >= _FEWEST_FOR_PROCESSES and usable_cores() > 1
        parts = slices(len(left), _PAIRS_FOR_A_PROCESS if is_spread else CHUNK) if left else []
        tasks = ((left[rows], right[rows], None if cosines is None else cosines[rows]) for rows in parts)
        if not is_spread:
            return zip(parts, starmap(compare, tasks), strict=True)
        from joblib import Parallel, delayed

        # Preparing texts is done in Python, so threads would only wait for each other.
        spread = Parallel(usable_cores(), return_as="generator", max_nbytes=None)
        return zip(parts, spread(starmap(delayed(compare), tasks)), strict=True)

    def _check_cosines(self, cosines: Numbers | None) -> None:
        if self.needs_cosines and cosines is None:
            raise InputError("This model learned from an embedding model's cosines, so each pair needs one.")
        if not self.needs_cosines and cosines is not None:
            raise InputError("This model learned without cosines, so it cannot use them.")

    def _joined(self, parts: list[Array]) -> Array:
        scores = np.concatenate([np.empty((0, len(self.classes) or 1)), *parts])
        return scores if self.classes else scores[:, 0]


def _neighbours_together(left: Sequence[Record], right: Sequence[Record]) -> Array:
    """An order in which a record's pairs mostly fall into one chunk, where it is prepared only once."""
    numbers: dict[Record, int] = {}
    a, b = (np.array([numbers.setdefault(record, len(numbers)) for record in side]) for side in (left, right))
    graph = sparse.csr_array((np.ones(len(a), dtype=bool), (a, b)), (len(numbers), len(numbers)))
    ranks = np.argsort(reverse_cuthill_mckee(graph))
    return np.argsort(np.minimum(ranks[a], ranks[b]), kind="stable")


def _targets_of(labels: Sequence[float | str], count: int) -> tuple[tuple[str, ...], Array]:
    """The classes, and a column for each. Numbers give no classes and one column."""
    if len(labels) != count:
        raise InputError(f"There are {count} pairs, but {len(labels)} labels.")
    if not count:
        raise InputError("There are no labelled pairs to learn from.")
    names = [str(label) for label in labels if isinstance(label, str)]
    if not names:
        targets = np.array(labels, float)
        if (bad := np.flatnonzero(~((targets >= 0) & (targets <= 1)))).size:
            raise InputError(
                f"A label must be from 0 to 1, but that of pair {bad[0] + 1} is {labels[bad[0]]}."
            )
        return (), targets[:, None]
    if len(names) < count:
        raise InputError("The labels must be all numbers or all class names, but there are both.")
    classes = named_classes(Pair("", "", name) for name in set(names))
    if len(classes) < 2:
        raise InputError(f"Learning classes needs at least two, but every label is '{classes[0]}'.")
    return classes, np.array([[name == other for other in classes] for name in names], float)


def weights_of(weights: Sequence[float] | Array | None, count: int) -> Array:
    """Those above 0 are scaled to a mean of 1, so that only their ratios matter."""
    scaled = np.ones(count) if weights is None else np.array(weights, float)
    if len(scaled) != count:
        raise InputError(f"There are {count} pairs, but {len(scaled)} weights.")
    if not (np.isfinite(scaled).all() and scaled.min() >= 0 and scaled.max() > 0):
        raise InputError("Weights must be finite numbers of 0 or more, and at least one must be above 0.")
    return scaled / scaled[scaled > 0].mean()
