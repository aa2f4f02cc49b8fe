"""Telling intents apart, by kernel ridge regression over embeddings and terms.

Its weights are the solution of one linear system, so they follow a change in the catalogue at once.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import solve

from pairwright.search.settings import KernelRidgeParams
from pairwright.search.terms import Places
from pairwright.search.vectors import Vectors, centred

MOST_DOCUMENTS = 8000
"""The system's memory grows with the square of this."""

_MOST_FOR_CHOOSING = 1500
_FOLDS = 5
_SHARPNESS = 1.5
_NAME_WEIGHT = 5  # A name is never mislabelled, as an example may be.
_MEANING_SHARES = (0.9, 0.75, 0.5, 0.25)
_PENALTIES = (10, 3, 1, 0.3, 0.1)

Matrix = NDArray[np.float32]


@dataclass(frozen=True)
class Features:
    terms: Any
    vectors: Vectors | None

    def __getitem__(self, rows: Places) -> "Features":
        return Features(self.terms[rows], None if self.vectors is None else self.vectors[rows])


@dataclass(frozen=True)
class Examples:
    features: Features
    keys: Places
    is_name: NDArray[np.bool_]

    def __getitem__(self, rows: Places) -> "Examples":
        return Examples(self.features[rows], self.keys[rows], self.is_name[rows])

    def turns(self) -> Places:
        """Each one's place in a fixed random order of its key's examples. A name comes first."""
        order = np.lexsort((np.random.default_rng(0).random(len(self.keys)), ~self.is_name, self.keys))
        turns = np.empty(len(order), dtype=np.int64)
        turns[order] = np.arange(len(order)) - np.searchsorted(self.keys[order], self.keys[order])
        return turns


class IntentModel:
    def __init__(self, recipe: KernelRidgeParams, features: Features, rows: Places, weights: Matrix) -> None:
        self.recipe, self.rows, self.weights = recipe, rows, weights
        self._kernel = _Kernel(features[rows])

    @classmethod
    def solve(cls, examples: Examples, recipe: KernelRidgeParams) -> "IntentModel":
        rows = np.sort(np.argsort(examples.turns(), kind="stable")[:MOST_DOCUMENTS])
        used = examples[rows]
        system = _mixed(_Kernel(used.features).cosines(used.features), recipe)
        return cls(recipe, examples.features, rows, _weights(system, used, examples.keys.max() + 1, recipe))

    def scores(self, queries: Features) -> Matrix:
        """A column for each key: up to about 1 for a query like its examples, and near 0 for any other."""
        return _mixed(self._kernel.cosines(queries), self.recipe) @ self.weights


def choose_recipe(examples: Examples) -> KernelRidgeParams:
    """By cross-validation within the catalogue. Clean labels get a close fit, and noisy ones a loose one."""
    sample = _whole_keys(examples)
    cosines, count = _Kernel(sample.features).cosines(sample.features), sample.keys.max() + 1
    folds = np.where(sample.is_name, -1, (sample.turns() + sample.keys) % _FOLDS)

    def quality(recipe: KernelRidgeParams) -> float:
        kernel, total = _mixed(cosines, recipe), 0.0
        for held, kept in ((np.flatnonzero(folds == n), np.flatnonzero(folds != n)) for n in range(_FOLDS)):
            if len(held) and len(kept):
                weights = _weights(kernel[np.ix_(kept, kept)], sample[kept], count, recipe)
                scores = kernel[np.ix_(held, kept)] @ weights
                right = scores[np.arange(len(held)), sample.keys[held]]
                total += (1 / (scores >= right[:, None]).sum(axis=1)).sum()
        return total

    shares: Sequence[float] = (0,) if examples.features.vectors is None else _MEANING_SHARES
    return max(
        (KernelRidgeParams(meaning_share=s, penalty=p) for s, p in product(shares, _PENALTIES)), key=quality
    )


def _whole_keys(examples: Examples) -> Examples:
    """A sample of the keys, rather than of each key's examples, whose number bears on the best penalty."""
    rows = np.flatnonzero(examples.turns() < _MOST_FOR_CHOOSING // 20)
    shuffled = np.random.default_rng(0).permutation(examples.keys.max() + 1)[examples.keys[rows]]
    sample = examples[rows[np.argsort(shuffled, kind="stable")[:_MOST_FOR_CHOOSING]]]
    return Examples(sample.features, np.unique(sample.keys, return_inverse=True)[1], sample.is_name)


class _Kernel:
    def __init__(self, examples: Features) -> None:
        self._terms = examples.terms.T.tocsr()
        self._centre = 0.0 if examples.vectors is None else examples.vectors.mean(axis=0)
        self._vectors = None if examples.vectors is None else centred(examples.vectors, self._centre)

    def cosines(self, queries: Features) -> tuple[Matrix, Matrix]:
        """With each example, by terms and by meaning."""
        by_terms = (queries.terms @ self._terms).toarray()
        if self._vectors is None or queries.vectors is None:
            return by_terms, by_terms
        return by_terms, centred(queries.vectors, self._centre) @ self._vectors.T


def _mixed(cosines: tuple[Matrix, Matrix], recipe: KernelRidgeParams) -> Matrix:
    by_terms, by_meaning = cosines
    return np.exp(_SHARPNESS * (by_terms + recipe.meaning_share * (by_meaning - by_terms) - 1))


def _weights(kernel: Matrix, examples: Examples, key_count: int, recipe: KernelRidgeParams) -> Matrix:
    """Overwrites `kernel`. A key with few examples, as a new one has, counts as much as a typical key."""
    importance = np.where(examples.is_name, _NAME_WEIGHT, 1.0)
    totals = np.bincount(examples.keys, importance)[examples.keys]
    typical = np.median(totals[np.unique(examples.keys, return_index=True)[1]])
    kernel[np.diag_indices_from(kernel)] += recipe.penalty / (importance * np.maximum(typical / totals, 1))
    targets = np.zeros((len(kernel), key_count), dtype=np.float32)
    targets[np.arange(len(kernel)), examples.keys] = 1
    return solve(kernel, targets, assume_a="pos", overwrite_a=True, check_finite=False)
