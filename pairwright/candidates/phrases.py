"""How much of a query's wording a text has: its terms, side by side as in the query."""

from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from pairwright.candidates.bm25 import passage_terms


@lru_cache(1024)
def _bigrams(text: str) -> Counter[tuple[str, str]]:
    return Counter(pairwise(passage_terms(text)))


def phrase_scores(query: str, texts: Sequence[str]) -> NDArray[np.float64]:
    """For a query's best candidates. A bigram that few of them have counts most, so no index is needed."""
    asked = list(dict.fromkeys(pairwise(passage_terms(query))))
    counts = np.array([[own[bigram] for bigram in asked] for own in map(_bigrams, texts)], dtype=float)
    counts = counts.reshape(len(texts), len(asked))
    rarity = np.log((len(texts) + 1) / ((counts > 0).sum(axis=0) + 0.5))
    return counts / (counts + 1) @ rarity
