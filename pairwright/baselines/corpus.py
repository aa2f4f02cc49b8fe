"""The bases of lexical matchers, and of those that weight terms by how rare they are."""

import json
from dataclasses import asdict, replace
from pathlib import Path

from pairwright.core.errors import InputError
from pairwright.core.matchers.base import Matcher
from pairwright.core.matchers.capabilities import Capabilities
from pairwright.core.matchers.spec import Options
from pairwright.core.pair import Pair, texts_of
from pairwright.core.storage.parts import read_json
from pairwright.core.term_weights import CorpusStatistics
from pairwright.core.text import TokenUnit
from pairwright.training.observing import ObservingMatcher

_FILE = "corpus.json"


class TokenOptions(Options):
    tokens: TokenUnit = "word"


class LexicalMatcher(Matcher):
    options_type = TokenOptions
    options: TokenOptions

    @property
    def capabilities(self) -> Capabilities:
        return replace(super().capabilities, lexical=True)


class CorpusMatcher(LexicalMatcher, ObservingMatcher):
    _corpus: CorpusStatistics | None = None

    @property
    def awaits_statistics(self) -> bool:
        return self._corpus is None

    def learn(self, pairs: list[Pair]) -> None:
        self._corpus = CorpusStatistics.of(texts_of(pairs), self.options.tokens)

    def write_files(self, folder: Path) -> None:
        content = asdict(self._corpus) if self._corpus else None
        (folder / _FILE).write_text(json.dumps(content, ensure_ascii=False), encoding="utf-8")

    def read_files(self, folder: Path) -> None:
        # Only a matcher that was saved before it saw any text has no statistics.
        schema = CorpusStatistics if self.trained_on else CorpusStatistics | None
        self._corpus = read_json(folder / _FILE, schema)
        if self._corpus and self._corpus.unit != self.options.tokens:
            raise InputError(f"{folder} was fitted with tokens={self._corpus.unit}, which cannot be changed.")
