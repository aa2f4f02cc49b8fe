"""Sampling, holding out, and keeping evaluation pairs away from training."""

import random
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

from pairwright.core.pair import Pair
from pairwright.core.text import canonical, letters

SAMPLE_SIZE = 20_000
"""Pairs enough for corpus statistics, however long the input is."""

PairKey = tuple[str, str]


def pair_key(pair: Pair) -> PairKey:
    """Equal for the same two texts in either order, whatever their case and sentence punctuation."""
    a, b = canonical(pair.text_a), canonical(pair.text_b)
    return (a, b) if a <= b else (b, a)


def letters_key(pair: Pair) -> PairKey:
    """Also equal where symbols differ. It decides what goes into prompts, which the ledger's keys hash."""
    a, b = letters(pair.text_a), letters(pair.text_b)
    return (a, b) if a <= b else (b, a)


def without(
    pairs: Sequence[Pair], others: Iterable[Pair], key: Callable[[Pair], PairKey] = pair_key
) -> list[Pair]:
    banned = {key(pair) for pair in others}
    return [pair for pair in pairs if key(pair) not in banned] if banned else list(pairs)


def sample_and_count(pairs: Iterable[Pair], size: int) -> tuple[list[Pair], int]:
    """A uniform sample of a stream, the same on every run, and the stream's length."""
    generator = random.Random(0)
    sample: list[Pair] = []
    count = 0
    for count, pair in enumerate(pairs, 1):
        if count <= size:
            sample.append(pair)
        elif (slot := generator.randrange(count)) < size:
            sample[slot] = pair
    return sample, count


def hold_out(pairs: Sequence[Pair], share: float, seed: int = 0) -> tuple[list[Pair], list[Pair]]:
    """Split off about `share` of each class. Variants of a pair stay on one side, and so do groups."""
    by_group = len({pair.group for pair in pairs}) >= 3 / share
    units: dict[object, list[int]] = defaultdict(list)
    for index, pair in enumerate(pairs):
        units[pair.group if by_group and pair.group else letters_key(pair)].append(index)
    strata: dict[object, list[list[int]]] = defaultdict(list)
    for members in units.values():
        strata[frozenset(pairs[index].hard_label for index in members)].append(members)
    generator = random.Random(seed)
    held: set[int] = set()
    for stratum in strata.values():
        count = min(max(1, round(share * len(stratum))), len(stratum) - 1)
        held.update(index for members in generator.sample(stratum, count) for index in members)
    return [p for i, p in enumerate(pairs) if i not in held], [p for i, p in enumerate(pairs) if i in held]
