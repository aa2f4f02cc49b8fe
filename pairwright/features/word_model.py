"""A logistic regression over which words a pair shares, and in which it differs."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from operator import add
from typing import Self

import numpy as np
from scipy import sparse

from pairwright.features.linear import fit_linear
from pairwright.features.terms import Array, hashes, word_matrix
from pairwright.features.values import Value

_FOLDS = 5
_PENALTY = 4.0
_WIDE = re.compile("[\u2e80-\U0010ffff]+")


def terms_of(record: Sequence[Value]) -> list[str]:
    """Words, and also single characters and pairs of them for Chinese."""
    text = " ".join([value.spaced for value in record])
    terms = text.split()
    if not text.isascii():
        for run in _WIDE.findall(" ".join([value.compact for value in record])):
            terms += [*run, *map(add, run, run[1:])]
    return terms


def pair_terms(left: sparse.csr_array, right: sparse.csr_array) -> sparse.csr_array:
    """Each term of each pair. The lowest bit of its hash is replaced by whether both sides have it."""
    either = left + right
    columns = either.indices & ~1 | (either.data > 1)
    return sparse.csr_array((np.ones(either.nnz, np.float32), columns, either.indptr), either.shape)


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
    kept = np.append(known, -1)[places] == terms.indices
    starts = np.concatenate([[0], np.cumsum(kept)])[terms.indptr]
    return sparse.csr_array((np.ones(starts[-1]), places[kept], starts), (terms.shape[0], len(known)))
