"""The choice of few-shot examples: always balanced by label, and never the pair that is asked about."""

import random
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from itertools import zip_longest
from typing import Any, Literal

import numpy as np

from pairwright.core.pair import Pair, texts_of
from pairwright.core.term_weights import CorpusStatistics
from pairwright.tables.splits import letters_key

Pick = Literal["fixed", "nearest"]


class ExampleBank:
    def __init__(self, pairs: Sequence[Pair], shots: int, pick: Pick, seed: int) -> None:
        self._pairs = pairs
        self._keys = [letters_key(pair) for pair in pairs]
        self._shots, self._pick = shots, pick
        shuffled = random.Random(seed).sample(range(len(pairs)), len(pairs))
        by_label: dict[str, list[int]] = defaultdict(list)
        for index in shuffled:
            by_label[str(pairs[index].hard_label)].append(index)
        self._by_label = [np.array(by_label[label]) for label in sorted(by_label, reverse=True)]

    def choose(self, asked: Pair | None) -> list[Pair]:
        """Labels take turns. The nearest examples come last, next to the question."""
        enough = self._shots + 8  # Some may be repeats of the question.
        if self._pick == "nearest" and asked:
            distance = -self._similarity(asked)
            ranked = [group[np.argsort(distance[group], kind="stable")[:enough]] for group in self._by_label]
        else:
            ranked = [group[:enough] for group in self._by_label]
        banned = letters_key(asked) if asked else None
        allowed = [[index for index in group if self._keys[index] != banned] for group in ranked]
        chosen = [self._pairs[i] for turn in zip_longest(*allowed) for i in turn if i is not None][
            : self._shots
        ]
        return chosen[::-1] if self._pick == "nearest" else chosen

    @cached_property
    def _index(self) -> tuple[CorpusStatistics, dict[str, Any]]:
        corpus = CorpusStatistics.of(texts_of(self._pairs), "char")
        postings: dict[str, list[tuple[int, float]]] = defaultdict(list)
        for index, pair in enumerate(self._pairs):
            for term, weight in corpus.tfidf(f"{pair.text_a} {pair.text_b}").items():
                postings[term].append((index, weight))
        return corpus, {
            term: tuple(map(np.array, zip(*hits, strict=True))) for term, hits in postings.items()
        }

    def _similarity(self, asked: Pair) -> Any:
        corpus, postings = self._index
        similarity = np.zeros(len(self._pairs))
        for term, weight in corpus.tfidf(f"{asked.text_a} {asked.text_b}").items():
            if term in postings:
                holders, weights = postings[term]
                similarity[holders] += weight * weights
        return similarity
