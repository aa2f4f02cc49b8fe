"""More pairs for a small pool, made of its own texts."""

from collections.abc import Sequence

import numpy as np

from pairwright.candidates.generators import TextCandidates
from pairwright.candidates.ranking import rank_within
from pairwright.core.pair import Pair, sides_of, texts_of
from pairwright.tables.splits import without

_ENOUGH_PAIRS = 30_000
_NEIGHBOURS = 3


def mined_pairs(pool: Sequence[Pair], held_out: Sequence[Pair]) -> list[Pair]:
    """Each first text with the second texts that are most like it, nearest first, until there are enough.

    The sides stay apart, since a model of queries and documents never meets two queries.
    """
    if len(pool) >= _ENOUGH_PAIRS:
        return []
    texts = texts_of(pool)
    place = {text: index for index, text in enumerate(texts)}
    firsts, seconds = (np.unique([place[text] for text in side]) for side in sides_of(pool))
    found = TextCandidates(texts, None).neighbours(firsts, seconds, _NEIGHBOURS, skip_self=True)
    rank = rank_within(found[:, 0])
    pairs = [Pair(texts[a], texts[b]) for a, b in found[np.argsort(rank, kind="stable")].tolist()]
    return without(pairs, [*pool, *held_out])[: _ENOUGH_PAIRS - len(pool)]
