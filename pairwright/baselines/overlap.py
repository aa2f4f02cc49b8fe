"""Two measures of shared tokens that need no statistics."""

import math
from collections import Counter

from pairwright.baselines.corpus import LexicalMatcher
from pairwright.core.pair import Pair
from pairwright.core.text import tokenize


class OverlapMatcher(LexicalMatcher):
    def _similarity(self, a: Counter[str], b: Counter[str]) -> float:
        raise NotImplementedError

    def score_batch(self, pairs: list[Pair]) -> list[float]:
        def counts(text: str) -> Counter[str]:
            return Counter(tokenize(text, self.options.tokens))

        return [self._similarity(counts(pair.text_a), counts(pair.text_b)) for pair in pairs]


class JaccardMatcher(OverlapMatcher):
    """The tokens in both texts, as a share of those in either."""

    def _similarity(self, a: Counter[str], b: Counter[str]) -> float:
        return len(a.keys() & b.keys()) / len(a.keys() | b.keys())


class VsmMatcher(OverlapMatcher):
    """The cosine of term counts."""

    def _similarity(self, a: Counter[str], b: Counter[str]) -> float:
        squares = [sum(count**2 for count in counts.values()) for counts in (a, b)]
        return sum(count * b[term] for term, count in a.items()) / math.sqrt(math.prod(squares))
