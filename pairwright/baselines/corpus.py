"""The bases of lexical matchers, and of those that weight terms by how rare they are."""

import json
from collections.abc import Iterator
from dataclasses import asdict, replace
from pathlib import Path

from pairwright.core.errors import InputError
from pairwright.core.pair import Pair, texts_of
from pairwright.core.records import without_field_names
from pairwright.core.run import Run
from pairwright.core.scores import Scores
from pairwright.core.term_weights import CorpusStatistics
from pairwright.core.text import TokenUnit
from pairwright.matchers.base import Matcher
from pairwright.matchers.capabilities import Capabilities
from pairwright.matchers.manifest import Manifest
from pairwright.matchers.observing import ObservingMatcher
from pairwright.matchers.spec import Options, Spec
from pairwright.storage.parts import read_json

_FILE = "corpus.json"


class TokenOptions(Options):
    tokens: TokenUnit = "word"
    field_names: bool = False
    """Whether the names of a record's fields count as its text."""


class LexicalMatcher(Matcher):
    options_type = TokenOptions
    options: TokenOptions

    _fixed_options = ("field_names",)

    @property
    def capabilities(self) -> Capabilities:
        return replace(super().capabilities, lexical=True)

    def _read(self, pairs: list[Pair]) -> list[Pair]:
        return pairs if self.options.field_names else [without_field_names(pair) for pair in pairs]

    def _score_batches(self, batches: Iterator[list[Pair]], run: Run) -> Iterator[Scores]:
        return super()._score_batches(map(self._read, batches), run)

    def _restore(self, folder: Path, manifest: Manifest, given: Spec) -> None:
        super()._restore(folder, manifest, given)
        if "field_names" not in manifest.options:  # Its threshold and statistics were fitted with the names.
            self.options = self.options.model_copy(update={"field_names": True})


class CorpusMatcher(LexicalMatcher, ObservingMatcher):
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
