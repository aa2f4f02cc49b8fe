"""The cosine of two texts' mean word vectors."""

import json
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from pairwright.baselines.lexical import CorpusMatcher, TokenOptions
from pairwright.core.messages import message
from pairwright.core.pair import Pair
from pairwright.core.run import Run
from pairwright.core.scores import Scores, plain_scores
from pairwright.core.text import is_chinese, units_in_order
from pairwright.matchers.capabilities import Capabilities
from pairwright.matchers.coverage import VocabularyMatcher
from pairwright.matchers.manifest import read_array, read_json
from pairwright.tables.word_vectors import WordVectors, read_word_vectors

_WORDS, _VECTORS = "words.json", "vectors.npy"
_UNKNOWN = "unknown_share"


class WordvecOptions(TokenOptions):
    weights: Literal["mean", "idf"] = "mean"


class WordvecMatcher(CorpusMatcher, VocabularyMatcher):
    options_type = WordvecOptions
    options: WordvecOptions
    model_example = "glove.6B.300d.txt"

    @property
    def capabilities(self) -> Capabilities:
        return replace(super().capabilities, lexical=False)

    @cached_property
    def _table(self) -> WordVectors:
        return read_word_vectors(Path(self.spec.model or ""))

    @cached_property
    def _rows(self) -> dict[str, int]:
        return {word: row for row, word in enumerate(self._table.words)}

    @property
    def awaits_statistics(self) -> bool:
        return self.options.weights == "idf" and self._corpus is None

    def check(self, sample: Sequence[Pair], run: Run) -> None:
        _ = self._table

    def _rows_of(self, word: str) -> list[int]:
        """A Chinese word that the file lacks is made of its characters, if the file has those."""
        parts = word if word not in self._rows and is_chinese(word) else [word]
        return [self._rows[part] for part in parts if part in self._rows]

    def _unknown_among(self, texts: Sequence[str]) -> set[str]:
        def is_unknown(text: str) -> bool:
            words = units_in_order(text, self.options.tokens)
            return 2 * sum(not self._rows_of(word) for word in words) > len(words)

        return set(filter(is_unknown, texts))

    def _sum(self, words: list[str]) -> NDArray[np.float64]:
        corpus = self._corpus if self.options.weights == "idf" else None
        total = np.zeros(self._table.vectors.shape[1])
        for word in words:
            if rows := self._rows_of(word):
                total += self._table.vectors[rows].mean(axis=0) * (corpus.idf(word) if corpus else 1)
        return total

    def score_batch(self, pairs: list[Pair]) -> Scores:
        cosines, unknown = [], []
        for pair in pairs:
            sides = [units_in_order(text, self.options.tokens) for text in (pair.text_a, pair.text_b)]
            a, b = map(self._sum, sides)
            cosines.append(min(float(a @ b / (np.linalg.norm(a) * np.linalg.norm(b) or 1)), 1.0))
            unknown.append(float(np.mean([not self._rows_of(word) for side in sides for word in side])))
        return replace(plain_scores(cosines), extras={_UNKNOWN: unknown})

    @property
    def extra_columns(self) -> list[str]:
        return [_UNKNOWN]

    def notes(self, scores: Scores) -> list[str]:
        shares = [share for share in scores.extras[_UNKNOWN] if share is not None]
        return [message("notes.unknown_words", share=f"{np.mean(shares):.1%}")] if shares else []

    def write_files(self, folder: Path) -> None:
        super().write_files(folder)
        (folder / _WORDS).write_text(json.dumps(self._table.words), encoding="utf-8")
        np.save(folder / _VECTORS, self._table.vectors)

    def read_files(self, folder: Path) -> None:
        super().read_files(folder)
        words, vectors = read_json(folder / _WORDS, list[str]), read_array(folder / _VECTORS, 2)
        if len(vectors) != len(words):
            raise ValueError(f"{_VECTORS} and {_WORDS} do not hold the same number of words.")
        self._table = WordVectors(words, vectors)
