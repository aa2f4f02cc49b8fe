"""Scoring with a progress bar, and what any matcher's scoring takes in time and money."""

import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from statistics import median

from pairwright.core.pair import Pair
from pairwright.core.progress import progress
from pairwright.core.run import Run
from pairwright.core.scores import Scores, concatenate
from pairwright.core.usage import Estimate, Usage
from pairwright.matchers.base import Matcher
from pairwright.matchers.capabilities import EstimatesCost, ReportsLatency

_PAIRS_TIMED = 15


def score_with_progress(matcher: Matcher, pairs: Sequence[Pair], run: Run, what: str) -> Scores:
    parts = []
    with progress(what, len(pairs)) as advance:
        for batch, scores in matcher.stream(pairs, run=run):
            parts.append(scores)
            advance(len(batch))
    return concatenate(parts)


def billed(matcher: Matcher, usage: Usage) -> Usage:
    """With its seconds counted as this machine's, if they were."""
    return usage if matcher.capabilities.costs_money else replace(usage, machine_seconds=usage.seconds)


def estimate_of(matcher: Matcher, pairs: Iterable[Pair], run: Run) -> Estimate:
    if isinstance(matcher, EstimatesCost):
        return matcher.estimate(pairs, run)
    return Estimate(basis="It makes no paid calls.")


def latency_of(matcher: Matcher, pairs: Sequence[Pair], run: Run) -> float | None:
    """The median seconds for one pair on its own. None where measuring would cost money."""
    if isinstance(matcher, ReportsLatency):
        return matcher.latency(pairs, run)

    def seconds(pair: Pair) -> float:
        started = time.perf_counter()
        matcher.score_batch([pair])
        return time.perf_counter() - started

    return None if matcher.capabilities.costs_money else median_seconds(seconds, pairs)


def median_seconds(seconds: Callable[[Pair], float], pairs: Sequence[Pair]) -> float | None:
    return median(map(seconds, pairs[:_PAIRS_TIMED])) if pairs else None
