"""A logistic regression over which words a pair shares, and in which it differs."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from pairwright.features.comparing.terms import Array, hashes, word_matrix
from pairwright.features.learning.linear import fit_linear

_FOLDS = 5
_PENALTY = 4.0


@dataclass(frozen=True)
class WordModel:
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
