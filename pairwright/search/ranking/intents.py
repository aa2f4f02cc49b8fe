"""The intent classifier: kernel ridge regression over embeddings and terms.

Its weights are the solution of one linear system, so a changed catalogue needs no training loop.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import solve

from pairwright.candidates.terms import Indices
from pairwright.candidates.vectors import Vectors, centred
from pairwright.search.ranking.settings import KernelRidgeParams

MOST_DOCUMENTS = 8000
"""The system's memory grows with the square of this."""

_MOST_FOR_CHOOSING = 1500
_FOLDS = 5
_GAMMA = 1.5
_NEAR_TIE = 0.0025
_NAME_WEIGHT = 5  # A name is never mislabelled, as an example may be.
_MEANING_SHARES = (0.9, 0.75, 0.5, 0.25)
_PENALTIES = (10, 3, 1, 0.3, 0.1)

Matrix = NDArray[np.float32]


@dataclass(frozen=True)
class TextVectors:
    terms: Any
    vectors: Vectors | None

    def __getitem__(self, rows: Indices) -> "TextVectors":
        return TextVectors(self.terms[rows], None if self.vectors is None else self.vectors[rows])


@dataclass(frozen=True)
class Examples:
    texts: TextVectors
    keys: Indices
    is_name: NDArray[np.bool_]

    def __getitem__(self, rows: Indices) -> "Examples":
        return Examples(self.texts[rows], self.keys[rows], self.is_name[rows])

    def ranks_in_key(self) -> Indices:
        """Each example's position in a fixed random order of its key's examples. A name comes first."""
        order = np.lexsort((np.random.default_rng(0).random(len(self.keys)), ~self.is_name, self.keys))
        ranks = np.empty(len(order), dtype=np.int64)
        ranks[order] = np.arange(len(order)) - np.searchsorted(self.keys[order], self.keys[order])
        return ranks


class IntentModel:
    def __init__(self, params: KernelRidgeParams, texts: TextVectors, rows: Indices, weights: Matrix) -> None:
        self._params, self.rows, self.weights = params, rows, weights
        self._kernel = _Kernel(texts[rows])

    @classmethod
    def solve(cls, examples: Examples, params: KernelRidgeParams) -> "IntentModel":
        rows = np.sort(np.argsort(examples.ranks_in_key(), kind="stable")[:MOST_DOCUMENTS])
        used = examples[rows]
        system = _kernel_values(_Kernel(used.texts).cosines(used.texts), params)
        return cls(params, examples.texts, rows, _weights(system, used, examples.keys.max() + 1, params))

    def scores(self, queries: TextVectors) -> Matrix:
        """A column for each key: up to about 1 for a query like its examples, and near 0 for any other."""
        return _kernel_values(self._kernel.cosines(queries), self._params) @ self.weights


def choose_params(examples: Examples) -> KernelRidgeParams:
    """By cross-validation within the catalogue. Noisy labels get a higher penalty."""
    sample = _sample_by_key(examples)
    cosines, count = _Kernel(sample.texts).cosines(sample.texts), sample.keys.max() + 1
    folds = np.where(sample.is_name, -1, (sample.ranks_in_key() + sample.keys) % _FOLDS)

    def quality(params: KernelRidgeParams) -> float:
        kernel, total = _kernel_values(cosines, params), 0.0
        for held, kept in ((np.flatnonzero(folds == n), np.flatnonzero(folds != n)) for n in range(_FOLDS)):
            if len(held) and len(kept):
                weights = _weights(kernel[np.ix_(kept, kept)], sample[kept], count, params)
                scores = kernel[np.ix_(held, kept)] @ weights
                right = scores[np.arange(len(held)), sample.keys[held]]
                total += (1 / (scores >= right[:, None]).sum(axis=1)).sum()
        return total

    shares: Sequence[float] = (0,) if examples.texts.vectors is None else _MEANING_SHARES
    grid = [KernelRidgeParams(meaning_share=s, penalty=p) for s, p in product(shares, _PENALTIES)]
    qualities = list(map(quality, grid))
    # So small a lead depends on the order of the rows. The higher penalty is then the safer choice.
    tied = [at for at, each in enumerate(qualities) if each >= (1 - _NEAR_TIE) * max(qualities)]
    return grid[max(tied, key=lambda at: (grid[at].penalty, qualities[at]))]


def _sample_by_key(examples: Examples) -> Examples:
    """Sample whole keys, because the number of examples for each key affects the best penalty."""
    rows = np.flatnonzero(examples.ranks_in_key() < _MOST_FOR_CHOOSING // 20)
    shuffled = np.random.default_rng(0).permutation(examples.keys.max() + 1)[examples.keys[rows]]
    sample = examples[rows[np.argsort(shuffled, kind="stable")[:_MOST_FOR_CHOOSING]]]
    return Examples(sample.texts, np.unique(sample.keys, return_inverse=True)[1], sample.is_name)


class _Kernel:
    def __init__(self, examples: TextVectors) -> None:
        self._terms = examples.terms.T.tocsr()
        self._centre = 0.0 if examples.vectors is None else examples.vectors.mean(axis=0)
        self._vectors = None if examples.vectors is None else centred(examples.vectors, self._centre)

    def cosines(self, queries: TextVectors) -> tuple[Matrix, Matrix]:
        """The cosines with each example: of the TF-IDF vectors, and of the embeddings."""
        by_terms = (queries.terms @ self._terms).toarray()
        if self._vectors is None or queries.vectors is None:
            return by_terms, by_terms
        return by_terms, centred(queries.vectors, self._centre) @ self._vectors.T


def _kernel_values(cosines: tuple[Matrix, Matrix], params: KernelRidgeParams) -> Matrix:
    by_terms, by_meaning = cosines
    return np.exp(_GAMMA * (by_terms + params.meaning_share * (by_meaning - by_terms) - 1))


def _weights(kernel: Matrix, examples: Examples, key_count: int, params: KernelRidgeParams) -> Matrix:
    """Overwrites `kernel`. A key with few examples, as a new one has, counts as much as a typical key."""
    importance = np.where(examples.is_name, _NAME_WEIGHT, 1.0)
    totals = np.bincount(examples.keys, importance)[examples.keys]
    typical = np.median(totals[np.unique(examples.keys, return_index=True)[1]])
    kernel[np.diag_indices_from(kernel)] += params.penalty / (importance * np.maximum(typical / totals, 1))
    targets = np.zeros((len(kernel), key_count), dtype=np.float32)
    targets[np.arange(len(kernel)), examples.keys] = 1
    return solve(kernel, targets, assume_a="pos", overwrite_a=True, check_finite=False)
