"""Document frequencies, and the TF-IDF vectors that follow from them."""

import math
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from pairwright.core.text import TokenUnit, tokenize

Vector = dict[str, float]


def smoothed_idf(documents: int, frequency: Any, log: Callable[[Any], Any] = math.log) -> Any:
    """For arrays, pass `numpy.log`. It may differ from `math.log` in the last bit."""
    return 1 + log((1 + documents) / (1 + frequency))


def term_weight(count: Any, idf: Any, log: Callable[[Any], Any] = math.log) -> Any:
    return (1 + log(count)) * idf


@dataclass(frozen=True)
class CorpusStatistics:
    unit: TokenUnit
    documents: int
    mean_length: float
    frequencies: dict[str, int]
    """In how many documents each term occurs."""

    def __post_init__(self) -> None:
        counts = self.frequencies.values()
        if not (0 < self.mean_length < math.inf and all(0 < count <= self.documents for count in counts)):
            raise ValueError("The counts do not fit each other.")

    @classmethod
    def of(cls, texts: Iterable[str], unit: TokenUnit) -> "CorpusStatistics":
        frequencies: Counter[str] = Counter()
        documents = length = 0
        for text in texts:
            tokens = tokenize(text, unit)
            frequencies.update(dict.fromkeys(tokens, 1))
            documents, length = documents + 1, length + len(tokens)
        return cls(unit, documents, length / documents if length else 1.0, dict(frequencies))

    def idf(self, term: str) -> float:
        """An unseen term counts as the rarest."""
        return smoothed_idf(self.documents, self.frequencies.get(term, 0))

    def tfidf(self, text: str) -> Vector:
        """A unit vector with sublinear counts."""
        counts = Counter(tokenize(text, self.unit))
        weights = {term: term_weight(count, self.idf(term)) for term, count in counts.items()}
        norm = math.hypot(*weights.values())
        return {term: weight / norm for term, weight in weights.items()}


def dot(a: Vector, b: Vector) -> float:
    return sum(weight * b[term] for term, weight in a.items() if term in b)
