"""Which pairs to buy: a varied sample, those nearest the threshold, and a fair share to hold out."""

import math
from collections.abc import Sequence
from functools import cached_property
from itertools import zip_longest
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from pairwright.core.pair import Pair, chunked
from pairwright.core.run import Run
from pairwright.core.scores import Floats
from pairwright.matchers.base import Matcher
from pairwright.matchers.loading import load
from pairwright.matchers.scoring import margins, score_with_progress

Indices = NDArray[np.int64]
Item = TypeVar("Item")

ONE_HELD_OUT_IN = 5

_CANDIDATES_PER_PICK = 10
_FEWEST_CANDIDATES = 2000
_SHORTLISTED_PER_PICK = 3
_MOST_COMPARED_AT_ONCE = 1500


def interleaved(held_out: Sequence[Item], others: Sequence[Item]) -> list[Item]:
    """So that a budget that ends early has bought its share of each."""
    turns = zip_longest(chunked(held_out, 1), chunked(others, ONE_HELD_OUT_IN - 1), fillvalue=())
    return [each for held, some in turns for each in (*held, *some)]


class UncertaintySampler:
    """Its picks come best first, so a budget may cut them anywhere."""

    def __init__(self, pairs: Sequence[Pair]) -> None:
        self._pairs = pairs

    def varied(self, free: Sequence[int], count: int) -> list[int]:
        return self._diversified(self._draw(free, _SHORTLISTED_PER_PICK * count), count)

    def uncertain(self, student: Matcher, free: Sequence[int], count: int, run: Run) -> list[int]:
        """The predicted classes take turns, so that a rare one gets as many picks as a common one."""
        if count >= len(free):
            return list(free)
        drawn = self._draw(free, max(_CANDIDATES_PER_PICK * count, _FEWEST_CANDIDATES))
        scores = score_with_progress(student, [self._pairs[index] for index in drawn], run, "Choosing pairs")
        order = np.argsort(margins(student, scores), kind="stable")
        predicted = np.array(list(map(str, scores.predicted)))[order]
        turns = np.empty(len(order))
        for name in set(predicted):
            turns[predicted == name] = np.arange((predicted == name).sum())
        shortlist = drawn[order[np.argsort(turns, kind="stable")]][: _SHORTLISTED_PER_PICK * count]
        return self._diversified(shortlist, count)

    @cached_property
    def _weights(self) -> Floats:
        """Half is uniform. Half goes to the pairs that look most alike, which hold most rare matches."""
        ranks = np.argsort(np.argsort(-load("tfidf").score(self._pairs).scores, kind="stable"))
        tilt = 1 / (ranks / len(ranks) + 0.01)
        return 1 + tilt / tilt.mean()

    def _draw(self, free: Sequence[int], count: int) -> Indices:
        indices = np.array(free, dtype=np.int64)
        waits = np.random.default_rng(len(free)).exponential(size=len(free)) / self._weights[indices]
        return indices[np.argsort(waits)[:count]]

    def _diversified(self, ranked: Indices, count: int) -> list[int]:
        """Comparing all with all is quadratic, so a long list is split into parts, which take turns."""
        parts = math.ceil(len(ranked) / _MOST_COMPARED_AT_ONCE)
        picks = [
            self._without_near_repeats(ranked[part::parts], math.ceil(count / parts)) for part in range(parts)
        ]
        turns = sorted((turn, part) for part, some in enumerate(picks) for turn in range(len(some)))
        return [picks[part][turn] for turn, part in turns[:count]]

    def _without_near_repeats(self, ranked: Indices, count: int) -> list[int]:
        """Goes down the ranking, and marks a pair down by how nearly it repeats one already picked."""
        from sklearn.feature_extraction.text import TfidfVectorizer

        texts = [f"{self._pairs[index].text_a} {self._pairs[index].text_b}" for index in ranked]
        vectors = TfidfVectorizer(analyzer="char", ngram_range=(2, 3), use_idf=False).fit_transform(texts)
        likeness = (vectors @ vectors.T).toarray()
        merit, nearest, picks = 1 - np.arange(len(ranked)) / len(ranked), np.zeros(len(ranked)), []
        for _ in range(min(count, len(ranked))):
            best = int(np.argmax(merit - nearest**4))
            picks.append(int(ranked[best]))
            merit[best], nearest = -np.inf, np.maximum(nearest, likeness[best])
        return picks
