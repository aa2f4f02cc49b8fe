"""Scoring with any matcher: where it runs, what it takes in time and money, and how sure it is."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from statistics import median
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from pairwright.core.pair import Pair
from pairwright.core.progress import progress
from pairwright.core.run import Run
from pairwright.core.scores import Floats, Scores, concatenate
from pairwright.core.usage import Estimate, Usage
from pairwright.matchers.base import Matcher
from pairwright.matchers.calibration import log_odds
from pairwright.matchers.capabilities import Embedder, EstimatesCost, ReportsLatency

_PAIRS_TIMED = 15

State = TypeVar("State")
Item = TypeVar("Item")
Result = TypeVar("Result")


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


def margins(matcher: Matcher, scores: Scores) -> Floats:
    """The distance from the threshold, or between the two likeliest classes. NaN where a pair failed.

    It is in log-odds wherever scores are probabilities.
    """
    if matcher.classes and scores.probabilities is not None:
        second, first = np.log(np.sort(np.maximum(scores.probabilities, 1e-12), axis=1)[:, -2:]).T
        return first - second
    if matcher.capabilities.gives_probabilities:
        return np.abs(log_odds(scores.scores) - log_odds(matcher.threshold))
    return np.abs(scores.scores - matcher.threshold)


def match_probabilities(scores: Scores) -> Floats:
    """Each is kept on its decision's side of one half. Without probabilities, they are the decisions."""
    decided = np.array([np.nan if label is None else label for label in scores.predicted], dtype=np.float64)
    if scores.probabilities is None:
        return decided
    match = scores.probabilities[:, 1]
    return np.where(decided == 1, np.maximum(match, 0.5), np.minimum(match, 0.499))


def probability_table(matcher: Matcher, scores: Scores) -> Floats:
    """A column for each of `scores.classes`, whose largest is the matcher's answer."""
    if matcher.classes and scores.probabilities is not None:
        return scores.probabilities
    match = match_probabilities(scores)
    return np.stack([1 - match, match], axis=1)


class Workers:
    """Where a command's heavy work is done. This class does it in this process, and `distributed` on Ray."""

    def stream(
        self, matcher: Matcher, pairs: Iterable[Pair], run: Run
    ) -> Iterator[tuple[list[Pair], Scores]]:
        """Like `Matcher.stream`."""
        return matcher.stream(pairs, run=run)

    def embed(self, retriever: Matcher, texts: Sequence[str]) -> NDArray[np.float32]:
        assert isinstance(retriever, Embedder)
        return retriever.embed(texts)

    def map(
        self, function: Callable[[State, Item], Result], state: State, items: Iterable[Item]
    ) -> Iterator[Result]:
        """In order. Each worker gets `state` once."""
        return (function(state, item) for item in items)


THIS_PROCESS = Workers()


def as_labelled(teacher: Matcher, pairs: Sequence[Pair], scores: Scores) -> list[Pair]:
    """The answered pairs, under the teacher's labels. A soft label stays on the side of its decision."""
    graded = teacher.capabilities.scale is not None
    labels: list[Any] = scores.predicted
    if not teacher.classes:
        labels = (scores.scores if graded else match_probabilities(scores)).tolist()
    rows = zip(pairs, labels, scores.errors, strict=True)
    return [replace(pair, label=label, graded=graded) for pair, label, error in rows if not error]
