"""Logistic regression with soft labels, named classes and offsets, and its use on a pair's words."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse
from scipy.optimize import minimize

from pairwright.features.terms import Array, hashes, word_matrix
from pairwright.matchers.calibration import probabilities_of

_FOLDS = 5
_PENALTY = 4.0


def fit_linear(
    inputs: Any,
    targets: Array,
    weights: Array,
    penalty: Array | float,
    *,
    offsets: Array | float = 0,
    prior: Array | float = 0,
) -> Array:
    """A row of coefficients for each input, dense or sparse. The L2 penalty pulls them towards `prior`."""
    shape = (inputs.shape[1], targets.shape[1])
    transposed = inputs.T

    def loss(flat: Array) -> tuple[float, Array]:
        change = flat.reshape(shape)
        logits = inputs @ (change + prior) + offsets
        total = np.logaddexp(0, logits[:, 0]) if shape[1] == 1 else np.logaddexp.reduce(logits, axis=1)
        value = weights @ (total - (targets * logits).sum(axis=1)) + (penalty * change**2).sum() / 2
        gradient = transposed @ (weights[:, None] * (probabilities_of(logits) - targets)) + penalty * change
        return value, gradient.ravel()

    start = np.zeros(shape).ravel()
    if start.size:
        start = minimize(loss, start, jac=True, method="L-BFGS-B", options={"maxiter": 100, "ftol": 1e-5}).x
    return start.reshape(shape) + prior


@dataclass(frozen=True)
class WordModel:
    """A regression over which words a pair shares, and in which it differs."""

    terms: Array  # sorted hashes
    coefficients: Array  # a row for each term

    @classmethod
    def fit(
        cls, terms: sparse.csr_array, targets: Array, weights: Array, offsets: Array, seed: int
    ) -> tuple[Self, Array]:
        """Learn what the logits in `offsets` miss. Also give each pair's score from the folds without it."""
        distinct, counts = np.unique(terms.indices, return_counts=True)
        known = distinct[counts >= 2]
        inputs = _select(terms, known)
        # A repeated pair stays in one fold, where it cannot give away its own label.
        _, groups = np.unique(_sums(terms), return_inverse=True)
        folds = np.random.default_rng(seed).permutation(groups.max() + 1)[groups] % _FOLDS
        mean, held_out = np.zeros((len(known), targets.shape[1])), np.zeros(targets.shape)
        for fold in range(_FOLDS):
            rest = folds != fold
            fitted = fit_linear(inputs[rest], targets[rest], weights[rest], _PENALTY, offsets=offsets[rest])
            held_out[~rest] = inputs[~rest] @ fitted
            mean += fitted / _FOLDS
        return cls(known, mean), held_out

    def score(self, terms: sparse.csr_array) -> Array:
        return _select(terms, self.terms) @ self.coefficients

    def effects(self, words: Sequence[str], shared: Sequence[bool]) -> Array:
        """Each word's coefficients, as a shared word or as a differing one."""
        single = word_matrix([[word] for word in words])
        single.indices[:] = hashes(words) & ~1 | np.array(shared, bool)
        return self.score(single)


def _sums(terms: sparse.csr_array) -> Array:
    return np.diff(np.concatenate([[0], np.cumsum(terms.indices, dtype=np.int64)])[terms.indptr])


def _select(terms: sparse.csr_array, known: Array) -> sparse.csr_array:
    """The same rows, with one column for each known term."""
    places = np.searchsorted(known, terms.indices)
    kept = np.concatenate([known, [-1]])[places] == terms.indices
    starts = np.concatenate([[0], np.cumsum(kept)])[terms.indptr]
    return sparse.csr_array((np.ones(starts[-1]), places[kept], starts), (terms.shape[0], len(known)))
