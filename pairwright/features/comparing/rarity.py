"""How rare each term is among the records."""

from collections.abc import Sequence
from functools import reduce
from operator import add
from typing import Self

import numpy as np
from scipy import sparse

from pairwright.features.comparing.terms import Array, gram_matrix, word_matrix
from pairwright.features.preparing.sounds import syllables
from pairwright.features.preparing.values import Value

WORDS, GRAMS, SOUNDS = range(3)
SHAPE = (3, 2**20)  # terms share slots, so the size does not grow with the corpus

_CHUNK = 5000


class Rarity:
    """Inverse document frequency, scaled so that the rarest terms have 1."""

    def __init__(self, table: Array) -> None:
        self.table = table

    @classmethod
    def fit(cls, columns: Sequence[Sequence[Value]], chinese: bool) -> Self:
        counts = np.zeros(SHAPE, np.float32)
        total = len(columns[0])
        for start in range(0, total, _CHUNK):
            chunk = [column[start : start + _CHUNK] for column in columns]
            records = list(zip(*chunk, strict=True))
            words = [" ".join(f"{v.spaced} {v.codes} {v.numbers}" for v in record) for record in records]
            found = {
                WORDS: word_matrix([text.split() for text in words]),
                GRAMS: reduce(add, (gram_matrix([value.compact for value in column]) for column in chunk)),
            }
            if chinese:
                found[SOUNDS] = word_matrix([syllables(text) for text in words])
            for kind, matrix in found.items():
                counts[kind] += np.bincount(matrix.indices % SHAPE[1], minlength=SHAPE[1])
        # A term that two training records share is counted at least twice. Unseen terms must look the same.
        return cls((np.log((total + 3) / np.maximum(counts, 2)) / np.log((total + 3) / 2)).astype(np.float16))

    def of(self, kind: int, terms: Array) -> Array:
        return np.maximum(self.table[kind][terms & (SHAPE[1] - 1)].astype(np.float32), 0.01)

    def weigh(self, kind: int, matrix: sparse.csr_array) -> sparse.csr_array:
        return sparse.csr_array((self.of(kind, matrix.indices), matrix.indices, matrix.indptr), matrix.shape)
