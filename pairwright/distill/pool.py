"""The pool's pairs that may be labelled."""

import random
from collections.abc import Sequence
from dataclasses import dataclass

from pairwright.core.errors import InputError
from pairwright.core.matcher import blank_error
from pairwright.core.pair import Pair
from pairwright.core.progress import log
from pairwright.core.usage import counted
from pairwright.data.reader import PairFile
from pairwright.data.splits import pair_key


@dataclass(frozen=True)
class Pool:
    pairs: list[Pair]
    """In a fixed random order: any first part is a random sample, which a longer one contains."""
    positions: list[int]
    """Where each pair stands in the file."""
    columns: list[str]
    notes: list[str]


def shuffled_pool(file: PairFile, held_out: Sequence[Pair]) -> Pool:
    banned = {pair_key(pair) for pair in held_out}
    distinct: dict[tuple[str, str], tuple[int, Pair]] = {}
    leaked = blank = repeated = 0
    for position, pair in enumerate(file):
        if blank_error(pair):
            blank += 1
        elif banned and pair_key(pair) in banned:
            leaked += 1
        elif (pair.text_a, pair.text_b) in distinct:
            repeated += 1
        else:
            distinct[pair.text_a, pair.text_b] = position, pair
    reasons = {
        "also among the dev or test pairs": leaked,
        "with an empty text": blank,
        "seen before": repeated,
    }
    notes = [
        f"Left out of the pool: {counted(count, 'row')} {why}." for why, count in reasons.items() if count
    ]
    if not distinct:
        raise InputError(f"{file.name} holds no pair to label. {' '.join(notes)}")
    chosen = random.Random(0).sample(list(distinct.values()), len(distinct))
    for note in notes:
        log.info(note)
    return Pool([pair for _, pair in chosen], [position for position, _ in chosen], file.table.columns, notes)
