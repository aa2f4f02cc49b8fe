"""Two signs that a query has no answer: it is like a dev query without one, or unrelated to the catalogue."""

import random
import string
from collections.abc import Sequence
from functools import cached_property
from importlib import resources

import numpy as np
from bm25s.stopwords import STOPWORDS_CHINESE, STOPWORDS_EN_PLUS
from rapidfuzz import fuzz, process

from pairwright.candidates.retriever import embed
from pairwright.candidates.terms import search_terms
from pairwright.candidates.vectors import VectorIndex, Vectors, centred
from pairwright.core.text import Language, canonical, language_of
from pairwright.matchers.base import Matcher
from pairwright.search.retrieval import Retrieval, Retrieved, similarities

_STOP_WORDS = frozenset((*STOPWORDS_EN_PLUS, *STOPWORDS_CHINESE))
_SHORTEST_STEM = 4
_NEAR_SPELLING = 77
"""Out of 100. It allows one wrong letter in five."""
_RANDOM_STRINGS = 48
_NEAREST = 20
# Not the highest cosine, since a few of the phrases may be on the catalogue's own topic.
_QUANTILE, _QUANTILE_WITH_OVERLAP = 0.9, 0.75


class Unanswerable:
    """Dev queries that have no answer. A query that is more like one than like its hit gets no match."""

    def __init__(self, texts: Sequence[str], vectors: Vectors | None, retrieval: Retrieval) -> None:
        self.texts, self.vectors, self._retrieval = texts, vectors, retrieval
        self._terms = retrieval.term_vectors(texts)
        self._forms = np.array([canonical(text) for text in texts], dtype=object)

    def leads(self, query: Retrieved, keys: Sequence[str]) -> list[float]:
        """For each key, by how much the nearest of these texts is closer to the query than the key's nearest.

        A query is not compared with itself, so that accuracy on dev stays a fair estimate.
        """
        others = similarities(query, self._terms, self.vectors)[self._forms != canonical(query.text)]
        nearest = float(others.max(initial=-1))
        return [nearest - own for own in self._retrieval.key_similarities(query, keys)]


class _Chance:
    """How near to the catalogue unrelated texts come. Cosines are taken from the random strings' mean.

    That removes what all embeddings have in common, which makes any two short texts look alike.
    """

    def __init__(self, dense: VectorIndex, off_topic: Vectors, noise: Vectors) -> None:
        self._dense, self._centre = dense, noise.mean(axis=0)
        self._noise = centred(noise, self._centre)
        self._off_topic = self._best_cosines(off_topic, self._centre)
        both = np.r_[off_topic, noise]
        self._highest = max(self._best_cosines(both, self._centre))
        self._highest_plain = max(self._best_cosines(both, 0.0))

    def explains(self, vector: Vectors, *, overlaps: bool) -> bool:
        """Whether a query is no nearer than those. If it `overlaps` the catalogue, it must be farther."""
        if self._best_cosines(vector[None], 0.0)[0] > self._highest_plain:
            return False
        (cosine,) = self._best_cosines(vector[None], self._centre)
        if overlaps:
            return bool(cosine <= np.quantile(self._off_topic, _QUANTILE_WITH_OVERLAP))
        to_noise = (centred(vector[None], self._centre) @ self._noise.T).max()
        return bool(cosine <= max(np.quantile(self._off_topic, _QUANTILE), min(to_noise, self._highest)))

    def _best_cosines(self, vectors: Vectors, centre: Vectors | float) -> list[float]:
        """A document that the model could not read has a vector of zeros, and is near to nothing."""
        nearest = (self._dense.vectors[rows] for rows in self._dense.nearest(vectors, _NEAREST))
        return [
            float((centred(documents[documents.any(axis=1)], centre) @ vector).max(initial=-1))
            for documents, vector in zip(nearest, centred(vectors, centre), strict=True)
        ]


class Relatedness:
    """Whether a query shares words or meaning with a catalogue.

    Each model has its own range of cosines. So a query is held against texts that are known to be unrelated,
    as the same model embeds them: phrases on assorted topics, and random strings. Those are embedded only
    once a query comes that has none of the catalogue's words.
    """

    def __init__(self, retrieval: Retrieval, retriever: Matcher | None) -> None:
        self._retrieval, self._retriever = retrieval, retriever
        self._chances: dict[Language, _Chance] = {}

    def is_unrelated(self, query: Retrieved) -> bool:
        words, dense = set(search_terms(query.text, "word")), self._retrieval.dense
        if query.exact_keys or self._has_any(words - _STOP_WORDS):
            return False
        overlaps = self._overlaps(words)
        # No model finds a meaning in symbols alone, nor in a text that it embeds as zeros.
        is_readable = any(map(str.isalnum, query.text))
        if dense is None or query.vector is None or not (is_readable and query.vector.any()):
            return not overlaps
        nearest = self._retrieval.documents[dense.nearest(query.vector[None], 1)[0][0]]
        chance = self._chance(language_of([nearest.text]), dense)
        return chance.explains(query.vector, overlaps=overlaps)

    def _has_any(self, words: set[str]) -> bool:
        """A word counts even if it is misspelt, inflected, or run together with another."""
        if not words.isdisjoint(self._retrieval.words):
            return True
        return any(
            process.extractOne(word, self._stems, scorer=fuzz.ratio, score_cutoff=_NEAR_SPELLING)
            or any(stem in word or stem.startswith(word) for stem in self._stems)
            for word in filter(_is_stem, words)
        )

    def _overlaps(self, words: set[str]) -> bool:
        """In a stop word, or in half of the characters: Chinese texts can share much and yet no word."""
        known = [each in self._characters for each in "".join(words) if not each.isascii()]
        return not words.isdisjoint(self._retrieval.words) or 2 * sum(known) >= max(len(known), 1)

    @cached_property
    def _stems(self) -> list[str]:
        return list(filter(_is_stem, self._retrieval.words - _STOP_WORDS))

    @cached_property
    def _characters(self) -> set[str]:
        return set("".join(self._retrieval.words))

    def _chance(self, language: Language, dense: VectorIndex) -> _Chance:
        assert self._retriever
        if language not in self._chances:
            file = resources.files("pairwright.search").joinpath(f"off_topic_{language}.txt")
            phrases = embed(self._retriever, file.read_text(encoding="utf-8").splitlines(), "queries")
            noise = embed(self._retriever, _random_strings(), "queries")
            self._chances[language] = _Chance(dense, phrases, noise)
        return self._chances[language]


def _is_stem(word: str) -> bool:
    return len(word) >= _SHORTEST_STEM and word.isalpha()


def _random_strings() -> list[str]:
    generator = random.Random(0)
    alphabets = (string.ascii_lowercase, string.ascii_lowercase, string.digits, string.punctuation)
    return [
        "".join(generator.choices(alphabets[number % len(alphabets)], k=generator.randint(3, 10)))
        for number in range(_RANDOM_STRINGS)
    ]
