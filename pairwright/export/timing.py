"""How fast matchers score here, beside the original."""

import time
from collections.abc import Sequence

import numpy as np

from pairwright.core.pair import Pair
from pairwright.matchers.base import Matcher
from pairwright.matchers.coverage import silent_run

_SECONDS_A_TURN = 1.5
_TURNS = 3
_FEWEST_PAIRS = 8


def timing_sample(original: Matcher, pairs: Sequence[Pair]) -> list[Pair]:
    """Enough for one turn. They are of middling length, and so fill batches as those of a long input do."""
    ordered = sorted(pairs, key=lambda pair: len(pair.text_a) + len(pair.text_b))

    def middle(count: int) -> list[Pair]:
        return ordered[max(0, (len(ordered) - count) // 2) :][:count]

    few = middle(_FEWEST_PAIRS)
    return middle(max(_FEWEST_PAIRS, round(_SECONDS_A_TURN * len(few) / _seconds(original, few))))


def speedups(original: Matcher, others: Sequence[Matcher], sample: Sequence[Pair]) -> list[float]:
    """They take turns, and each one's best turn counts, so neither warming up nor a busy moment decides."""
    turns = [[_seconds(matcher, sample) for matcher in (original, *others)] for _ in range(_TURNS)]
    best = np.min(turns, axis=0)
    return [float(best[0] / seconds) for seconds in best[1:]]


def _seconds(matcher: Matcher, sample: Sequence[Pair]) -> float:
    with silent_run(matcher.name) as run:
        started = time.perf_counter()
        matcher.score(sample, run=run)
        return time.perf_counter() - started
