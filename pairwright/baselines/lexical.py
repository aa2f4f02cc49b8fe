"""Matchers that see only the characters or words that two texts share."""

import json
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from functools import cache
from hashlib import blake2b
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, NonNegativeFloat
from rapidfuzz import process
from rapidfuzz.distance import Levenshtein

from pairwright.baselines.cosines import GramCosines
from pairwright.core.errors import InputError
from pairwright.core.pair import Pair, sides_of, texts_of
from pairwright.core.records import without_field_names
from pairwright.core.run import Run
from pairwright.core.scores import BatchScores, Floats, Scores
from pairwright.core.term_weights import CorpusStatistics, Vector, dot
from pairwright.core.text import TokenUnit, fold_all, tokenize
from pairwright.matchers.base import Matcher
from pairwright.matchers.capabilities import Capabilities
from pairwright.matchers.manifest import read_json
from pairwright.matchers.observing import ObservingMatcher
from pairwright.matchers.spec import Options

_FILE = "corpus.json"
_SHORT_TEXT = 20
_SIMHASH_BITS = 64


class TokenOptions(Options):
    tokens: TokenUnit = "word"
    field_names: bool = False
    """Whether the names of a record's fields count as its text."""


class CharacterOptions(TokenOptions):
    tokens: TokenUnit = "char"


class LexicalMatcher(Matcher):
    options_type = TokenOptions
    options: TokenOptions

    _fixed_options = ("field_names",)

    @property
    def capabilities(self) -> Capabilities:
        return replace(super().capabilities, lexical=True)

    def score_texts(self, left: Sequence[str], right: Sequence[str]) -> BatchScores:
        return self.score_batch(list(map(Pair, left, right)))

    def _read(self, pairs: list[Pair]) -> list[Pair]:
        return pairs if self.options.field_names else [without_field_names(pair) for pair in pairs]

    def _score_batches(self, batches: Iterator[list[Pair]], run: Run) -> Iterator[Scores]:
        return super()._score_batches(map(self._read, batches), run)


class CorpusMatcher(LexicalMatcher, ObservingMatcher):
    """It weights terms by how rare they are."""

    _corpus: CorpusStatistics | None = None

    @property
    def awaits_statistics(self) -> bool:
        return self._corpus is None

    def learn(self, pairs: list[Pair]) -> None:
        self._corpus = CorpusStatistics.of(texts_of(self._read(pairs)), self.options.tokens)

    def write_files(self, folder: Path) -> None:
        content = asdict(self._corpus) if self._corpus else None
        (folder / _FILE).write_text(json.dumps(content, ensure_ascii=False), encoding="utf-8")

    def read_files(self, folder: Path) -> None:
        # Only a matcher that was saved before it saw any text has no statistics.
        schema = CorpusStatistics if self.trained_on else CorpusStatistics | None
        self._corpus = read_json(folder / _FILE, schema)
        if self._corpus and self._corpus.unit != self.options.tokens:
            raise InputError(f"{folder} was fitted with tokens={self._corpus.unit}, which cannot be changed.")


class LevenshteinMatcher(LexicalMatcher):
    """One minus the edit distance, as a share of the longer text."""

    options_type = CharacterOptions

    def score_batch(self, pairs: list[Pair]) -> Floats:
        return self.score_texts(*sides_of(pairs))

    def score_texts(self, left: Sequence[str], right: Sequence[str]) -> Floats:
        is_by_word = self.options.tokens == "word"
        sides = (
            [tokenize(text, "word") for text in each] if is_by_word else fold_all(each)
            for each in (left, right)
        )
        return process.cpdist(*sides, scorer=Levenshtein.normalized_similarity, dtype=np.float64)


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


class TfidfMatcher(CorpusMatcher):
    """The cosine of TF-IDF vectors."""

    options_type = CharacterOptions
    _cosines: GramCosines | None = None

    def score_batch(self, pairs: list[Pair]) -> Floats:
        return self.score_texts(*sides_of(pairs))

    def score_texts(self, left: Sequence[str], right: Sequence[str]) -> Floats:
        if (corpus := self._corpus) is None:
            return np.empty(0)
        scores = np.full(len(left), np.nan)
        if corpus.unit == "char":
            self._cosines = self._cosines or GramCosines(corpus)
            scores = self._cosines.of(left, right)
        vector = cache(corpus.tfidf)  # Among candidates, a text recurs many times.
        for at in np.flatnonzero(np.isnan(scores)).tolist():
            scores[at] = min(dot(vector(left[at]), vector(right[at])), 1.0)
        return scores

    def learn(self, pairs: list[Pair]) -> None:
        super().learn(pairs)
        self._cosines = None


class Bm25Options(TokenOptions):
    k1: NonNegativeFloat = 1.5
    b: float = Field(default=0.75, ge=0, le=1)


class Bm25Matcher(CorpusMatcher):
    """BM25 in Lucene's form, with the first text as the query and the second as the document.

    The score is divided by the query's score against itself. Raw BM25 grows with the query's length, so no
    one threshold would suit all pairs. The division leaves the ranking for any one query as it is.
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
            count_of = document.count if len(document) < _SHORT_TEXT else Counter(document).__getitem__
            saturation = k1 * (1 - b + b * len(document) / corpus.mean_length)
            score = 0.0
            for term in query:
                if count := count_of(term):
                    score += idf(term) * count / (count + saturation)
            return score

        sides = ((tokenize(pair.text_a, corpus.unit), tokenize(pair.text_b, corpus.unit)) for pair in pairs)
        return [raw(query, document) / raw(query, query) for query, document in sides]


def fingerprint(weights: Vector) -> NDArray[np.bool_]:
    """Each term votes with its weight for the bits of its own hash."""
    terms = sorted(weights)  # So that the order of a text's words cannot tip a near tie.
    size = _SIMHASH_BITS // 8
    hashes = (blake2b(term.encode(errors="replace"), digest_size=size).digest() for term in terms)
    bits = np.unpackbits(np.frombuffer(b"".join(hashes), dtype=np.uint8)).reshape(-1, _SIMHASH_BITS)
    return np.array([weights[term] for term in terms]) @ (2.0 * bits - 1) > 1e-9


class SimhashMatcher(CorpusMatcher):
    """SimHash (Charikar, 2002): the share of 64 bits on which two fingerprints agree."""

    _default_threshold = 2 / 3
    """Unrelated texts agree on half of the bits, and texts with a cosine of 0.5 on two thirds."""

    def score_batch(self, pairs: list[Pair]) -> list[float]:
        return [self._similarity(pair, self._corpus) for pair in pairs] if self._corpus else []

    def _similarity(self, pair: Pair, corpus: CorpusStatistics) -> float:
        a, b = fingerprint(corpus.tfidf(pair.text_a)), fingerprint(corpus.tfidf(pair.text_b))
        return float(np.mean(a == b))
