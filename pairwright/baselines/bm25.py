"""BM25 in Lucene's form, with the first text as the query and the second as the document."""

import math
from collections import Counter

from pydantic import Field, NonNegativeFloat

from pairwright.baselines.corpus import CorpusMatcher, TokenOptions
from pairwright.core.pair import Pair
from pairwright.core.term_weights import CorpusStatistics
from pairwright.core.text import tokenize


class Bm25Options(TokenOptions):
    k1: NonNegativeFloat = 1.5
    b: float = Field(default=0.75, ge=0, le=1)


class Bm25Matcher(CorpusMatcher):
    """The score is divided by the query's score against itself.

    Raw BM25 grows with the query's length, so no one threshold would suit all pairs. The division leaves
    the ranking for any one query as it is.
    """

    options_type = Bm25Options
    options: Bm25Options

    def _similarity(self, pair: Pair, corpus: CorpusStatistics) -> float:
        query = tokenize(pair.text_a, corpus.unit)
        document = tokenize(pair.text_b, corpus.unit)
        return self._raw(query, document, corpus) / self._raw(query, query, corpus)

    def _raw(self, query: list[str], document: list[str], corpus: CorpusStatistics) -> float:
        counts = Counter(document)
        k1, b = self.options.k1, self.options.b
        saturation = k1 * (1 - b + b * len(document) / corpus.mean_length)
        score = 0.0
        for term in query:
            if count := counts.get(term):
                frequency = corpus.frequencies.get(term, 0)
                idf = math.log(1 + (corpus.documents - frequency + 0.5) / (frequency + 0.5))
                score += idf * count / (count + saturation)
        return score
