"""Candidates in a large table: records that share a rare value or word, or a rare pair of them.

A value or a word is a token here. A key is one token or two. Keys are joined by sorting.
"""

from collections.abc import Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pairwright.candidates.fields import VALUES_AT_ONCE, FieldColumn
from pairwright.candidates.letters import Hashes, Letters, mixed
from pairwright.candidates.ranking import Indices, group_starts, spans
from pairwright.core.scores import Floats
from pairwright.core.threads import in_threads, slices
from pairwright.tables.values import FieldType

_TOKENS, _TOKENS_WITH_TYPOS = 8, 10
"""The rarest so many of a record make its keys."""
_MOST_WORDS = 64
PHONE_ENDING = 7  # The digits that stay the same with and without an area code.
_SHORT = 4
_DAYS, _RATIO = 32, 1.15
_LIMITS, _LIMITS_OF_A_TEXT = (8, 4), (24, 8)
"""A key that more records have names none of them; and a record's candidates share at least this fraction of
what its best one shares. A text has no other field to make up for its common words."""
_PART_BITS = 8
_RECORDS_AT_ONCE = 16_384
_COUNT_SHIFT, _WEIGHT_BITS, _FULL_WEIGHT = 40, 14, 240
_NONE = np.uint64(2**64 - 1)


class KeyIndex:
    """A token has its count in the upper bits and its hash in the lower, so the rarest sort first."""

    def __init__(
        self,
        columns: Sequence[FieldColumn],
        blocks: Indices,
        records: Indices | None = None,
        *,
        typos: bool = False,
    ) -> None:
        """Of `records`, or of all. With `typos`, each half of a value is a token: a typo spoils only one."""
        self._blocks, self._count = (
            mixed(blocks.astype(np.uint64)),
            len(blocks if records is None else records),
        )
        width, self._place_of = _TOKENS_WITH_TYPOS if typos else _TOKENS, np.arange(len(blocks))
        self._commonest, self._weakest = _LIMITS if len(columns) > 1 else _LIMITS_OF_A_TEXT
        if records is not None:
            self._place_of[records] = np.arange(len(records))
        fields = [_FieldTokens(column, records, typos) for column in columns]
        parts = [part for field in fields for part in field.parts]
        bits = (2 * sum(len(hashes) for _, hashes, _ in parts)).bit_length() + 1
        slots = np.concatenate([(hashes >> 64 - bits).astype(np.int64) for _, hashes, _ in parts])
        counts = np.bincount(slots, np.concatenate([uses for *_, uses in parts]), 2**bits)
        of_values = [
            field.rarest(counts, bits, max(width // 2, width - 2 * (len(fields) - 1))) for field in fields
        ]

        def rarest(part: slice) -> Hashes:
            tokens = [each[field.codes[part]] for field, each in zip(fields, of_values, strict=True)]
            return _first_distinct(np.hstack(tokens), width)

        self._tokens = np.vstack(in_threads(rarest, slices(self._count, _RECORDS_AT_ONCE)))

    def neighbours(self, queries: Indices, among: Indices, count: int, *, skip_self: bool) -> Indices:
        """Up to `count` for each query."""
        commonest = max(count, self._commonest)
        bits = max(len(queries), len(among), 2).bit_length()
        is_one_side = np.array_equal(queries, among)
        keys = in_threads(partial(self._sorted_keys, bits), [queries] if is_one_side else [queries, among])
        bounds = [_parts(each, 64) for each in keys]

        def join(part: int) -> Hashes:
            ours, theirs = (keys[side][bounds[side][part] : bounds[side][part + 1]] for side in (0, -1))
            return _joined(ours, theirs, bits, commonest + skip_self, is_one_side and skip_self)

        hits = in_threads(join, range(2**_PART_BITS))
        keys.clear()
        bounds = [_parts(each, 2 * bits + _WEIGHT_BITS) for each in hits]

        def choose(part: int) -> Indices:
            shared = np.concatenate(
                [each[at[part] : at[part + 1]] for each, at in zip(hits, bounds, strict=True)]
            )
            return _best(shared, bits, count, self._weakest, (queries, among), skip_self)

        return np.concatenate(in_threads(choose, range(2**_PART_BITS)))

    def overlap(self, pairs: Indices) -> NDArray[np.float32]:
        """The cosine of each pair's tokens, weighted by their rarity."""
        hashes, weights, lengths = self._weighted

        def cosines(part: slice) -> NDArray[np.float32]:
            a, b = self._place_of[pairs[part]].T
            ours, theirs = hashes[a].T.copy(), hashes[b].T.copy()
            shared = np.logical_or.reduce([ours == each for each in theirs])
            return np.einsum("pt,tp->p", weights[a], shared) / np.maximum(lengths[a] * lengths[b], 1e-9)

        return np.concatenate(in_threads(cosines, slices(len(pairs), _RECORDS_AT_ONCE)))

    @cached_property
    def _weighted(self) -> tuple[NDArray[np.uint32], NDArray[np.float32], NDArray[np.float32]]:
        counts = (self._tokens >> _COUNT_SHIFT).astype(np.float32)
        weights = np.log((self._count + 1) / counts).clip(0) * (self._tokens != _NONE)
        return self._tokens.astype(np.uint32), weights, np.sqrt(weights.sum(axis=1))

    def _sorted_keys(self, bits: int, records: Indices) -> Hashes:
        """Each has its record's place among `records` in the lowest bits."""
        tokens = self._tokens[self._place_of[records]]
        sizes = np.count_nonzero(tokens != _NONE, axis=1)
        keys, filled = np.empty((sizes * (sizes + 1) // 2).sum(), dtype=np.uint64), 0
        for part in slices(len(records), _RECORDS_AT_ONCE):
            for size in range(1, tokens.shape[1] + 1):
                places = np.flatnonzero(sizes[part] == size) + part.start
                hashes = mixed(mixed(tokens[places, :size].T ^ self._blocks[records[places]])) >> bits << bits
                first, second = np.triu_indices(size)
                both = hashes[first] + hashes[second] | places.astype(np.uint64)
                keys[filled : (filled := filled + both.size)] = both.ravel()
        keys.sort()
        return keys


class _FieldTokens:
    def __init__(self, column: FieldColumn, records: Indices | None, typos: bool) -> None:
        self.codes, values, uses = column.used_by(records)
        self._slices = slices(len(values), VALUES_AT_ONCE)
        sample = Letters(column.given(column.codes[:: len(column.codes) // 1000 + 1]))
        lengths = sample.stops - sample.starts
        is_spelled = typos and lengths.any() and column.kind != "number"
        half = max(int(np.median(lengths[lengths > 0])) // 2, 2) if is_spelled else 0
        sizes = column.sizes if column.kind == "number" or (column.kind == "date" and typos) else None

        def tokens(part: slice) -> tuple[Indices, Hashes, Indices]:
            found = [_spelled_tokens(Letters(column.given(values[part])), column.kind, half)]
            if sizes is not None:
                found += _ranges(sizes[values[part]], column.kind)
            owners, hashes = map(np.concatenate, zip(*found, strict=True))
            order = np.argsort(owners, kind="stable")
            return owners[order], hashes[order], uses[part][owners[order]]

        self.parts = in_threads(tokens, self._slices)
        """For some values at a time: each token's value, its hash, and how many records have that value."""

    def rarest(self, counts: NDArray[Any], bits: int, width: int) -> Hashes:
        """A row for each value. A token that no other record has is left out."""

        def of_part(number: int) -> Hashes:
            (owners, hashes, _), part = self.parts[number], self._slices[number]
            found = np.minimum(counts[hashes >> 64 - bits], 2**23).astype(np.uint64)
            owners, tokens = (
                owners[found > 1],
                (found << _COUNT_SHIFT | hashes >> 64 - _COUNT_SHIFT)[found > 1],
            )
            sizes = np.bincount(owners, minlength=part.stop - part.start)
            table = np.full((len(sizes), sizes.max(initial=1)), _NONE)
            table[owners, spans(0 * sizes, sizes)] = tokens
            return _first_distinct(table, width) if table.shape[1] > width else table

        tables = in_threads(of_part, range(len(self.parts)))
        widest = max(each.shape[1] for each in tables)
        return np.vstack(
            [np.pad(each, ((0, 0), (0, widest - each.shape[1])), constant_values=_NONE) for each in tables]
        )


def _spelled_tokens(letters: Letters, kind: FieldType, half: int) -> tuple[Indices, Hashes]:
    """Each token's value, and its hash."""
    values, starts, stops = np.arange(len(letters.starts)), letters.starts, letters.stops
    lengths = stops - starts
    found: list[tuple[Any, Indices, Indices, Indices]] = [(lengths > 0, values, starts, stops)]
    if kind in ("text", "chinese"):
        owners, first, last = letters.words()
        is_early = spans(0 * values, np.bincount(owners, minlength=len(values))) < _MOST_WORDS
        found.append(((last - first < lengths[owners]) & is_early, owners, first, last))
        # Initials and house numbers say little alone, so two short words in a row are a token too.
        is_short = (owners[1:] == owners[:-1]) & (last[1:] - first[:-1] <= _SHORT) & (first[1:] == last[:-1])
        is_short &= is_early[1:] & (last[1:] - first[:-1] < lengths[owners[1:]])
        found.append((is_short, owners[1:], first[:-1], last[1:]))
    elif kind == "code":
        found.append((lengths > PHONE_ENDING + 3, values, stops - PHONE_ENDING, stops))
    if half:
        found += [
            (lengths > half, values, starts, starts + half),
            (lengths > half, values, stops - half, stops),
        ]
    owners, first, last = (np.concatenate([each[at][each[0]] for each in found]) for at in (1, 2, 3))
    return owners, letters.hashes(first, last)


def _ranges(sizes: Floats, kind: FieldType) -> list[tuple[Indices, Hashes]]:
    """The range that each amount or day lies in, on two staggered scales. Near values share one at least."""
    owners = np.flatnonzero(~np.isnan(sizes) & (sizes != 0))
    places = sizes[owners] / _DAYS if kind == "date" else np.log(abs(sizes[owners])) / np.log(_RATIO)
    return [(owners, mixed((np.floor(places + shift) + shift + 0.25).view(np.uint64))) for shift in (0, 0.5)]


def _first_distinct(tokens: Hashes, count: int) -> Hashes:
    tokens.sort(axis=1)
    if (repeats := (tokens[:, 1:] == tokens[:, :-1]) & (tokens[:, 1:] != _NONE)).any():
        tokens[:, 1:][repeats] = _NONE
        tokens.sort(axis=1)
    return tokens[:, :count]


def _parts(ordered: Hashes, bits: int) -> Indices:
    """Where each part starts, by the highest of so many bits."""
    firsts = np.arange(2**_PART_BITS, dtype=np.uint64) << bits - _PART_BITS
    return np.append(np.searchsorted(ordered, firsts), len(ordered))


def _joined(ours: Hashes, theirs: Hashes, bits: int, commonest: int, is_one_side: bool) -> Hashes:
    """Sorted: a query, a record that shares a key with it, and one over the number that share this key."""
    starts = group_starts(theirs >> bits)
    sizes = np.diff(starts, append=len(theirs))
    is_rare = (sizes <= commonest) & (sizes > is_one_side)
    starts, sizes = starts[is_rare], sizes[is_rare]
    if is_one_side:
        ours, groups = theirs[spans(starts, sizes)], np.repeat(np.arange(len(sizes)), sizes)
    else:
        keys = np.append(theirs[starts] >> bits, _NONE)
        groups = np.searchsorted(keys, ours >> bits)
        is_shared = keys[groups] == ours >> bits
        ours, groups = ours[is_shared], groups[is_shared]
    places, sizes = np.uint64(2**bits - 1), sizes[groups]
    weights = (_FULL_WEIGHT // (sizes - is_one_side)).clip(1).astype(np.uint64)
    hits = np.repeat((ours & places) << bits + _WEIGHT_BITS | weights, sizes)
    hits |= (theirs[spans(starts[groups], sizes)] & places) << _WEIGHT_BITS
    hits.sort()
    return hits


def _best(
    hits: Hashes, bits: int, count: int, weakest: int, sides: tuple[Indices, Indices], skip_self: bool
) -> Indices:
    if not len(hits):
        return np.empty((0, 2), dtype=np.int64)
    hits.sort()
    most, ordered = 2**_WEIGHT_BITS - 1, hits.view(np.int64)
    starts = group_starts(ordered >> _WEIGHT_BITS)
    weights, pairs = np.add.reduceat(ordered & most, starts), ordered[starts] >> _WEIGHT_BITS
    ours, theirs = pairs >> bits, pairs & 2**bits - 1
    if skip_self:
        weights *= sides[0][ours] != sides[1][theirs]
    ranked = np.sort((ours << _WEIGHT_BITS | most - weights) << bits | theirs)
    ours, weights, theirs = (
        ranked >> bits + _WEIGHT_BITS,
        most - (ranked >> bits & most),
        ranked & 2**bits - 1,
    )
    starts = group_starts(ours)
    firsts = np.repeat(starts, np.diff(starts, append=len(ours)))
    kept = (np.arange(len(ours)) - firsts < count) & (weakest * weights >= weights[firsts]) & (weights > 0)
    return np.stack([sides[0][ours[kept]], sides[1][theirs[kept]]], axis=1)
