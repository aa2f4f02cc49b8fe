"""The base of matchers that weight terms by how rare they are."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from pathlib import Path

from pairwright.core.errors import InputError
from pairwright.core.matcher import Matcher
from pairwright.core.pair import Pair, texts_of
from pairwright.core.run import Run
from pairwright.core.scores import Scores, plain_scores
from pairwright.core.spec import Options
from pairwright.core.term_weights import CorpusStatistics
from pairwright.core.text import TokenUnit
from pairwright.data.splits import SAMPLE_SIZE, sample_and_count

_FILE = "corpus.json"


class CorpusOptions(Options):
    tokens: TokenUnit = "word"


class CorpusMatcher(Matcher):
    """Statistics come from the training pairs, or else from the first input, and then stay frozen."""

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

    def _observe(self, sample: Sequence[Pair]) -> None:
        if self._corpus is None and sample:
            self._learn(list(sample))

    def _start(self, pairs: Iterable[Pair], run: Run) -> Iterable[Pair]:
        if self._corpus is None:
            pairs = list(pairs) if iter(pairs) is pairs else pairs
            self._observe(sample_and_count(pairs, SAMPLE_SIZE)[0])
        return pairs

    def _score_chunk(self, pairs: list[Pair]) -> Scores:
        corpus = self._corpus
        return plain_scores([self._similarity(pair, corpus) for pair in pairs] if corpus else [])

    def _write_files(self, folder: Path) -> None:
        content = asdict(self._corpus) if self._corpus else None
        (folder / _FILE).write_text(json.dumps(content, ensure_ascii=False), encoding="utf-8")

    def _read_files(self, folder: Path) -> None:
        content = json.loads((folder / _FILE).read_bytes())
        self._corpus = CorpusStatistics(**content) if content else None
        if self._corpus and self._corpus.unit != self._options.tokens:
            raise InputError(f"{folder} was fitted with tokens={self._corpus.unit}, which cannot be changed.")
