"""The letters and digits of many texts as one array, and hashes of their words."""

import unicodedata
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from pairwright.candidates.ranking import Indices
from pairwright.core.text import fold, is_chinese
from pairwright.tables.blocks import TEXT, Texts

Hashes = NDArray[Any]
"""Unsigned, of 64 bits."""

_LETTER, _DIGIT, _HAN = 1, 2, 3
_SCRIPT_SHIFT = 24
_UNKNOWN = np.iinfo(np.uint32).max
_FOLDED = np.full(0x110000, _UNKNOWN, dtype=np.uint32)
"""For each code point that was seen: its script and its folded form, or 0 if it is no letter or digit."""
_BASE = 0x9E3779B97F4A7C15


def code_points(texts: Texts) -> tuple[NDArray[np.uint8 | np.uint32], Indices]:
    """Also where each text starts, and where the last one ends."""
    _, offsets, data = texts.buffers()
    ends = np.frombuffer(offsets, np.int64)[texts.offset : texts.offset + len(texts) + 1]
    points = np.frombuffer(data or b"", np.uint8)[ends[0] : ends[-1]]
    if points.max(initial=0) < 128:
        return points, ends - ends[0]
    wide = np.frombuffer(points.tobytes().decode().encode("utf-32-le"), np.uint32)
    return wide, np.append(0, np.cumsum(pc.utf8_length(texts).to_numpy()))


def mixed(hashes: Hashes) -> Hashes:
    """So that every bit depends on all."""
    hashes = (hashes ^ hashes >> 32) * np.uint64(_BASE)
    return hashes ^ hashes >> 29


class Letters:
    """Without case, width, accents and punctuation. A word also ends where the script changes."""

    def __init__(self, texts: Texts) -> None:
        points, ends = code_points(texts)
        if ((folded := _FOLDED[points]) == _UNKNOWN).any():
            for point in np.unique(points[folded == _UNKNOWN]).tolist():
                _FOLDED[point] = _folded(chr(point))
            folded = _FOLDED[points]
        scripts = (folded >> _SCRIPT_SHIFT).astype(np.uint8)
        kept = np.flatnonzero(scripts != 0)
        self._points = folded[kept] & (2**_SCRIPT_SHIFT - 1)
        self._is_ascii = points.dtype == np.uint8
        self._scripts, self._kept = scripts, kept
        bounds = np.searchsorted(kept, ends)
        self.starts, self.stops = bounds[:-1], bounds[1:]

    def compact(self) -> Texts:
        """Each text's letters and digits."""
        offsets = np.append(0, self.stops)
        if self._is_ascii:
            data = self._points.astype(np.uint8).tobytes()
        else:
            data = self._points.tobytes().decode("utf-32-le").encode()
            sizes = 1 + sum((self._points >= least).view(np.uint8) for least in (0x80, 0x800, 0x10000))
            offsets = np.append(0, np.cumsum(sizes, dtype=np.int64))[offsets]
        return pa.Array.from_buffers(TEXT, len(self.stops), [None, pa.py_buffer(offsets), pa.py_buffer(data)])

    def hashes(self, starts: Indices, stops: Indices) -> Hashes:
        """Of these stretches. The same letters have the same hash anywhere, and none have 0."""
        sums, inverses = self._sums
        return mixed((sums[stops] - sums[starts]) * inverses[starts])

    def words(self) -> tuple[Indices, Indices, Indices]:
        """Each word's text, start and stop. Chinese has no spaces, so any two characters count as a word."""
        scripts = self._scripts[self._kept]
        opens = np.ones(len(scripts) + 1, dtype=bool)
        opens[1:-1] = (scripts[1:] != scripts[:-1]) | (np.diff(self._kept) > 1)
        opens[self.starts] = True
        is_han = scripts == _HAN
        starts = np.flatnonzero(opens[:-1] | (is_han & ~opens[1:]))
        bounds = np.flatnonzero(opens)
        stops = bounds[np.cumsum(opens)[starts]]
        stops = np.where(is_han[starts], np.minimum(stops, starts + 2), stops)
        counts = np.diff(np.searchsorted(starts, np.append(self.starts, len(scripts))))
        return np.repeat(np.arange(len(counts)), counts), starts, stops

    def numbers(self) -> NDArray[np.float64]:
        """For each text, a hash of the numbers in it, in any order. 0 where it has none."""
        owners, starts, stops = self.words()
        chosen = self._scripts[self._kept[starts]] == _DIGIT
        hashes = self.hashes(starts[chosen], stops[chosen]) >> 32
        return np.bincount(owners[chosen], hashes.astype(float), len(self.starts)).astype(float)

    def grams(self) -> tuple[Indices, Indices, Indices]:
        """As `words`, for the three letters from each letter on, or the two from a Chinese character on."""
        starts, owners = (
            np.arange(len(self._points)),
            np.repeat(np.arange(len(self.starts)), self.stops - self.starts),
        )
        return (
            owners,
            starts,
            np.minimum(starts + 3 - (self._scripts[self._kept] == _HAN), self.stops[owners]),
        )

    @cached_property
    def _sums(self) -> tuple[Hashes, Hashes]:
        """A polynomial hash: the running sums, and the powers that shift a stretch back to the start."""
        powers, inverses = (
            np.cumprod(np.full(len(self._points) + 1, base, dtype=np.uint64))
            for base in (_BASE, pow(_BASE, -1, 2**64))
        )
        sums = np.zeros(len(powers), dtype=np.uint64)
        np.cumsum(self._points * powers[:-1], out=sums[1:])
        return sums, inverses


def _folded(character: str) -> int:
    plain = unicodedata.normalize("NFD", fold(character))
    plain = next(filter(str.isalnum, plain if plain[0].isascii() else fold(character)), "")
    script = _HAN if is_chinese(plain) else _DIGIT if plain.isdecimal() else _LETTER
    return script << _SCRIPT_SHIFT | ord(plain) if plain else 0
