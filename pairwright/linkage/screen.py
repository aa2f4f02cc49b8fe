"""Cheap comparisons, and a small model that estimates a matcher's score from them.

It learns from that matcher's own scores within the job, so it serves any matcher and is never saved.
"""

from collections.abc import Callable, Sequence

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray
from rapidfuzz import process
from rapidfuzz.distance import Indel

from pairwright.candidates.fields import VALUES_AT_ONCE, FieldColumn
from pairwright.candidates.letters import Letters
from pairwright.candidates.ranking import Indices
from pairwright.core.scores import Floats
from pairwright.core.threads import in_threads, slices
from pairwright.features.batch import EDIT_CHARACTERS
from pairwright.features.trees import import_lightgbm

Inputs = NDArray[np.float32]

_PAIRS_AT_ONCE = 50_000
_ROUNDS = 40
_SETTINGS = {
    "objective": "regression",
    "learning_rate": 0.3,
    "num_leaves": 12,
    "min_data_in_leaf": 10,
    "max_bin": 63,
    "deterministic": True,
    "force_col_wise": True,
    "num_threads": 1,
    "verbose": -1,
}


class Screen:
    def __init__(
        self,
        columns: Sequence[FieldColumn],
        overlap: Callable[[Indices], Inputs],
        pairs: Indices,
        targets: Floats,
    ) -> None:
        self._fields, self._overlap = list(map(_FieldComparer, columns)), overlap
        lightgbm = import_lightgbm()
        self._trees = lightgbm.train(_SETTINGS, lightgbm.Dataset(self._inputs(pairs), targets), _ROUNDS)

    def estimate(self, pairs: Indices) -> Floats:
        def of_part(part: slice) -> Floats:
            return np.asarray(self._trees.predict(self._inputs(pairs[part]), num_threads=1))

        return (
            np.concatenate(in_threads(of_part, slices(len(pairs), _PAIRS_AT_ONCE)))
            if len(pairs)
            else np.empty(0)
        )

    def _inputs(self, pairs: Indices) -> Inputs:
        columns = [each for field in self._fields for each in field.compare(pairs)]
        return np.stack([*columns, self._overlap(pairs)], axis=1, dtype=np.float32)


def same_letters(columns: Sequence[FieldColumn], pairs: Indices) -> NDArray[np.bool_]:
    """Whether two records differ at most in case, spacing and symbols."""
    return np.logical_and.reduce([np.equal(*each.letters[1][each.codes[pairs.T]]) for each in columns])


class _FieldComparer:
    def __init__(self, column: FieldColumn) -> None:
        self._codes, self._kind = column.codes, column.kind
        self._texts, self._hashes = column.letters
        if pc.max(pc.binary_length(self._texts)).as_py() > EDIT_CHARACTERS:
            self._texts = pc.utf8_slice_codeunits(self._texts, 0, EDIT_CHARACTERS)
        self._commonness = np.log1p(np.bincount(column.codes, minlength=len(self._hashes)), dtype=np.float32)
        self._numbers = None
        if column.kind in ("text", "chinese") and column.has(r"\d").any():
            parts = slices(len(self._hashes), VALUES_AT_ONCE)
            self._numbers = np.concatenate(
                in_threads(lambda part: Letters(column.given(part)).numbers(), parts)
            )
        self._sizes = column.sizes if column.kind in ("number", "date") else None

    def compare(self, pairs: Indices) -> list[Inputs]:
        """A missing value gives -1."""
        a, b = self._codes[pairs[:, 0]], self._codes[pairs[:, 1]]
        ours, theirs = self._hashes[a], self._hashes[b]
        is_given = (ours != 0) & (theirs != 0)
        similarity = np.where(is_given, np.float32(1), np.float32(-1))
        differing = np.flatnonzero(is_given & (ours != theirs))
        left, right = (self._texts.take(each[differing]).to_numpy(zero_copy_only=False) for each in (a, b))
        similarity[differing] = process.cpdist(
            left, right, scorer=Indel.normalized_similarity, dtype=np.float32
        )
        found = [similarity, np.where(similarity == 1, self._commonness[a], -1)]
        if self._numbers is not None:  # One digit makes another product, and hardly changes the similarity.
            found.append(np.where(is_given, self._numbers[a] == self._numbers[b], -1))
        if self._sizes is not None:
            x, y = self._sizes[a], self._sizes[b]
            gap = x - y if self._kind == "date" else (x - y) / np.maximum(np.maximum(abs(x), abs(y)), 1e-300)
            found.append(np.nan_to_num(abs(gap), nan=-1))
        return found
