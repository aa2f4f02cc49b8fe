"""The cosine of TF-IDF vectors."""

from pairwright.baselines.corpus import CorpusMatcher, TokenOptions
from pairwright.core.pair import Pair
from pairwright.core.term_weights import CorpusStatistics, dot
from pairwright.core.text import TokenUnit


class TfidfOptions(TokenOptions):
    tokens: TokenUnit = "char"


class TfidfMatcher(CorpusMatcher):
    options_type = TfidfOptions

    def _similarity(self, pair: Pair, corpus: CorpusStatistics) -> float:
        return min(dot(corpus.tfidf(pair.text_a), corpus.tfidf(pair.text_b)), 1.0)
