"""The matchers that `export` saves."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic import PositiveInt

from pairwright.core.matchers.base import Matcher
from pairwright.core.matchers.spec import Options
from pairwright.core.pair import Pair
from pairwright.core.progress import log
from pairwright.core.scores import Scores
from pairwright.encoders.outputs import CosineMatcher, Vectors, scores_of_logits
from pairwright.encoders.prefixes import Prefixes
from pairwright.export.runtime import Exported, Runtime
from pairwright.training.coverage import Alphabet, CutScores, length_limit


class OnnxOptions(Options):
    threads: PositiveInt | None = None


class OnnxMatcher(Matcher):
    _options_type = OnnxOptions
    _options: OnnxOptions
    _model_example = "MODEL"
    _runtime: Runtime

    def _use(self, exported: Exported) -> None:
        self._runtime = Runtime(exported, self._options.threads)

    @property
    def classes(self) -> tuple[str, ...]:
        return self._runtime.exported.layout.classes

    @cached_property
    def _alphabet(self) -> Alphabet:
        return Alphabet.of_tokenizer(self._runtime.tokenizer)

    @property
    def _length_limit(self) -> str:
        advice = "An export keeps its limit. To read more, export the original with a higher max_length=."
        truncation = self._runtime.tokenizer.truncation
        assert truncation
        return length_limit(truncation["max_length"], advice)

    def _learn(self, pairs: list[Pair]) -> None:
        log.warning(f"{self.name} is exported, so its weights learn no more. Only its threshold is chosen.")

    def _write_files(self, folder: Path) -> None:
        self._runtime.exported.write(folder)

    def _read_files(self, folder: Path) -> None:
        self._use(Exported.read(folder))

    def _saved_options(self) -> dict[str, Any]:
        return {name: value for name, value in super()._saved_options().items() if name != "threads"}


class OnnxCrossMatcher(OnnxMatcher):
    _scores_are_probabilities = True

    def _score_chunk(self, pairs: list[Pair]) -> Scores:
        logits, cut = self._runtime.read([(pair.text_a, pair.text_b) for pair in pairs])
        return CutScores.of(scores_of_logits(logits), sum(cut))


class OnnxBiMatcher(OnnxMatcher, CosineMatcher):
    @property
    def _prefixes(self) -> Prefixes:
        return self._runtime.exported.prefixes

    def _vectors(self, texts: Sequence[str]) -> tuple[Vectors, list[bool]]:
        return self._runtime.read(texts)
