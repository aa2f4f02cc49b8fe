"""The cosine of TF-IDF vectors."""

from functools import cache

from pairwright.baselines.corpus import CorpusMatcher, TokenOptions
from pairwright.core.pair import Pair
from pairwright.core.term_weights import dot
from pairwright.core.text import TokenUnit


class TfidfOptions(TokenOptions):
    tokens: TokenUnit = "char"


class TfidfMatcher(CorpusMatcher):
    options_type = TfidfOptions

    def score_batch(self, pairs: list[Pair]) -> list[float]:
        if self._corpus is None:
            return []
        vector = cache(self._corpus.tfidf)  # Among candidates, a text recurs many times.
        return [min(dot(vector(pair.text_a), vector(pair.text_b)), 1.0) for pair in pairs]
