"""Which of the pool's pairs to have labelled."""

import random
from collections.abc import Sequence
from dataclasses import dataclass

from pairwright.core.errors import InputError
from pairwright.core.matcher import blank_error
from pairwright.core.pair import Pair
from pairwright.core.usage import counted
from pairwright.data.reader import PairFile
from pairwright.data.splits import pair_key


@dataclass(frozen=True)
class Selection:
    pairs: list[Pair]
    """In the order of buying: any first part is a random sample, so a budget may cut it anywhere."""
    positions: list[int]
    """Where each pair stands in the pool."""
    notes: list[str]


def select_at_random(pool: PairFile, held_out: Sequence[Pair], most: int | None, seed: int) -> Selection:
    """A larger `most` keeps the pairs of a smaller one, so their answers are not bought again."""
    banned = {pair_key(pair) for pair in held_out}
    distinct: dict[tuple[str, str], tuple[int, Pair]] = {}
    leaked = blank = repeated = 0
    for position, pair in enumerate(pool):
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
        raise InputError(f"{pool.name} holds no pair to label. {' '.join(notes)}")
    chosen = random.Random(seed).sample(list(distinct.values()), len(distinct))[:most]
    return Selection([pair for _, pair in chosen], [position for position, _ in chosen], notes)
