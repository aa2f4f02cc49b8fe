"""The TF-IDF cosines of many pairs at once, over the n-grams of `tokenize(text, "char")`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pairwright.core.scores import Floats
from pairwright.core.term_weights import CorpusStatistics, smoothed_idf, term_weight
from pairwright.core.text import fold_all, is_chinese
from pairwright.core.threads import in_threads, slices

_TEXT_BITS = 13
_PAIRS_AT_ONCE = 2 ** (_TEXT_BITS - 1)
_OTHER, _LETTER, _HAN = 1, 2, 3
_SCRIPTS = np.zeros(0x110000, dtype=np.uint8)
"""Of each code point that was seen."""
_SPACE, _MIX = ord(" "), np.uint64(0x9E3779B97F4A7C15)


class GramCosines:
    def __init__(self, corpus: CorpusStatistics) -> None:
        grams = [term for term in corpus.frequencies if len(term) <= 3]
        points = _code_points("".join(each.ljust(3, "\0") for each in grams)).reshape(-1, 3)
        order = np.argsort(hashes := _hashed(*points.T))
        counts = np.array([corpus.frequencies[each] for each in grams])[order]
        self._hashes = np.append(hashes[order], np.uint64(2**63))
        self._idf = smoothed_idf(corpus.documents, np.append(counts, 0), np.log)

    def of(self, left: Sequence[str], right: Sequence[str]) -> Floats:
        """NaN where a text has no letter or digit."""
        return np.concatenate(
            in_threads(lambda part: self._of(left[part], right[part]), slices(len(left), _PAIRS_AT_ONCE))
        )

    def _of(self, left: Sequence[str], right: Sequence[str]) -> Floats:
        keys = _grams(fold_all([text for pair in zip(left, right, strict=True) for text in pair]))
        keys.sort()
        starts = np.flatnonzero(np.diff(keys, prepend=~keys[:1]) != 0)
        keys, counts = keys[starts], np.diff(starts, append=len(keys))
        terms, texts = keys >> _TEXT_BITS, (keys & 2**_TEXT_BITS - 1).astype(np.int64)
        places = np.searchsorted(self._hashes, terms)
        weights = term_weight(counts, self._idf[np.where(self._hashes[places] == terms, places, -1)], np.log)
        # Both texts of a pair stand side by side under a term that they share.
        shared = np.flatnonzero(keys[1:] >> 1 == keys[:-1] >> 1)
        products = np.bincount(texts[shared] >> 1, weights[shared] * weights[shared + 1], len(left))
        squares = np.bincount(texts, weights**2, 2 * len(left)).reshape(-1, 2).prod(axis=1)
        return np.minimum(products / np.sqrt(np.where(squares, squares, np.nan)), 1)


def _grams(texts: Sequence[str]) -> NDArray[Any]:
    """Each is its hash, with its text's number in the lowest bits."""
    points = _code_points(f" {' '.join(texts)} ")
    for point in np.unique(points[_SCRIPTS[points] == 0]).tolist():
        _SCRIPTS[point] = _HAN if is_chinese(chr(point)) else _LETTER if chr(point).isalnum() else _OTHER
    scripts = _SCRIPTS[points]
    owners = np.repeat(
        np.arange(len(texts), dtype=np.uint64), np.fromiter(map(len, texts), int, len(texts)) + 1
    )
    letters, single = np.flatnonzero(scripts == _LETTER), np.flatnonzero(scripts == _HAN)
    double, padded = single[scripts[single + 1] == _HAN], np.where(scripts == _LETTER, points, _SPACE)
    parts = (
        (letters, _hashed(padded[letters - 1], points[letters], padded[letters + 1])),
        (single, _hashed(points[single], 0, 0)),
        (double, _hashed(points[double], points[double + 1], 0)),
    )
    return np.concatenate([hashes << _TEXT_BITS | owners[places - 1] for places, hashes in parts])


def _code_points(text: str) -> NDArray[np.uint64]:
    return np.frombuffer(text.encode("utf-32-le", "surrogatepass"), np.uint32).astype(np.uint64)


def _hashed(first: Any, second: Any, third: Any) -> NDArray[Any]:
    return (first | second << 21 | third << 42) * _MIX >> _TEXT_BITS
