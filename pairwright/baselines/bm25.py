"""BM25 in Lucene's form, with the first text as the query and the second as the document."""

import math
from collections import Counter
from functools import cache

from pydantic import Field, NonNegativeFloat

from pairwright.baselines.corpus import CorpusMatcher, TokenOptions
from pairwright.core.pair import Pair
from pairwright.core.text import tokenize

_SHORT = 20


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

    def score_batch(self, pairs: list[Pair]) -> list[float]:
        if (corpus := self._corpus) is None:
            return []
        k1, b = self.options.k1, self.options.b

        @cache
        def idf(term: str) -> float:
            frequency = corpus.frequencies.get(term, 0)
            return math.log(1 + (corpus.documents - frequency + 0.5) / (frequency + 0.5))

        def raw(query: list[str], document: list[str]) -> float:
            # In a short list, counting each time is faster than building a Counter.
            count_of = document.count if len(document) < _SHORT else Counter(document).__getitem__
            saturation = k1 * (1 - b + b * len(document) / corpus.mean_length)
            score = 0.0
            for term in query:
                if count := count_of(term):
                    score += idf(term) * count / (count + saturation)
            return score

        sides = ((tokenize(pair.text_a, corpus.unit), tokenize(pair.text_b, corpus.unit)) for pair in pairs)
        return [raw(query, document) / raw(query, query) for query, document in sides]
