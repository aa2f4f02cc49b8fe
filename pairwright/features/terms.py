"""The terms of many values at once, as hashes of character n-grams and words, and how rare each is."""

import re
from collections.abc import Collection, Sequence
from functools import reduce
from itertools import chain
from operator import add
from typing import Any, Self
from zlib import crc32

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from pairwright.features.values import Value, syllables

Array = NDArray[Any]

HASH_BITS = 30
_FIRST_CJK = 0x2E80
_WIDE = re.compile("[\u2e80-\U0010ffff]+")
_MIX = np.uint64(0x9E3779B97F4A7C15)

WORDS, GRAMS, SOUNDS = range(3)
SHAPE = (3, 2**20)  # terms share slots, so the size does not grow with the corpus

_CHUNK = 5000


def hashes(words: Sequence[str]) -> Array:
    """The same in every process, unlike `hash`."""
    return np.fromiter(map(crc32, map(str.encode, words)), np.int64, len(words)) >> (32 - HASH_BITS)


def flatten(lists: Sequence[Collection[str]]) -> tuple[Array, list[str]]:
    """Every word, after the number of the list that each is in."""
    return np.repeat(np.arange(len(lists)), list(map(len, lists))), list(chain.from_iterable(lists))


def term_matrix(rows: Array, terms: Array, count: int) -> sparse.csr_array:
    """One row for each value, with a 1 for each distinct term."""
    keys = np.sort(rows << HASH_BITS | terms)
    keys = keys[np.diff(keys, prepend=-1) != 0]
    starts = np.searchsorted(keys, np.arange(count + 1) << HASH_BITS).astype(np.int32)
    columns = (keys & (2**HASH_BITS - 1)).astype(np.int32)
    return sparse.csr_array((np.ones(len(keys), np.float32), columns, starts), (count, 2**HASH_BITS))


def word_matrix(lists: Sequence[Sequence[str]]) -> sparse.csr_array:
    rows, words = flatten(lists)
    return term_matrix(rows, hashes(words), len(lists))


def gram_matrix(texts: Sequence[str]) -> sparse.csr_array:
    """Character n-grams: 1 and 2 for Chinese, 3 for other scripts. A space marks a text's end."""
    joined = " ".join(texts) + "   "
    points = np.frombuffer(joined.encode("utf-32-le"), np.uint32).astype(np.uint64)
    rows = np.repeat(np.arange(len(texts)), [len(text) + 1 for text in texts])
    first, second, third = (points[shift : shift + len(rows)] for shift in range(3))
    inside, wide = first != 32, first >= _FIRST_CJK
    third = third * ~(wide | (second == 32) | (second >= _FIRST_CJK))
    grams = np.concatenate([(first | second << 21 | third << 42)[inside], first[wide]])
    grams *= _MIX
    grams ^= grams >> 32
    grams *= _MIX
    grams >>= 64 - HASH_BITS
    return term_matrix(np.concatenate([rows[inside], rows[wide]]), grams.view(np.int64), len(texts))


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
