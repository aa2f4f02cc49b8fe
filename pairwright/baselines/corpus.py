"""The base of matchers that weight terms by how rare they are."""

import json
from dataclasses import asdict
from pathlib import Path

from pairwright.core.errors import InputError
from pairwright.core.matchers.spec import Options
from pairwright.core.pair import Pair, texts_of
from pairwright.core.scores import Scores, plain_scores
from pairwright.core.storage.parts import read_json
from pairwright.core.term_weights import CorpusStatistics
from pairwright.core.text import TokenUnit
from pairwright.training.observing import ObservingMatcher

_FILE = "corpus.json"


class CorpusOptions(Options):
    tokens: TokenUnit = "word"


class CorpusMatcher(ObservingMatcher):
    _options: CorpusOptions
    _is_lexical = True
    _corpus: CorpusStatistics | None = None

    def _similarity(self, pair: Pair, corpus: CorpusStatistics) -> float:
        raise NotImplementedError

    @property
    def _awaits_statistics(self) -> bool:
        return self._corpus is None

    def _learn(self, pairs: list[Pair]) -> None:
        self._corpus = CorpusStatistics.of(texts_of(pairs), self._options.tokens)

    def _score_chunk(self, pairs: list[Pair]) -> Scores:
        corpus = self._corpus
        return plain_scores([self._similarity(pair, corpus) for pair in pairs] if corpus else [])

    def _write_files(self, folder: Path) -> None:
        content = asdict(self._corpus) if self._corpus else None
        (folder / _FILE).write_text(json.dumps(content, ensure_ascii=False), encoding="utf-8")

    def _read_files(self, folder: Path) -> None:
        # Only a matcher that was saved before it saw any text has no statistics.
        schema = CorpusStatistics if self.trained_on else CorpusStatistics | None
        self._corpus = read_json(folder / _FILE, schema)
        if self._corpus and self._corpus.unit != self._options.tokens:
            raise InputError(f"{folder} was fitted with tokens={self._corpus.unit}, which cannot be changed.")
