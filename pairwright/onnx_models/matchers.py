"""The matchers that `export` saves."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic import PositiveInt

from pairwright.core.pair import Pair
from pairwright.core.progress import log
from pairwright.core.scores import Scores
from pairwright.encoders.outputs import CosineMatcher, Vectors, scores_of_logits
from pairwright.encoders.prefixes import Prefixes
from pairwright.matchers.capabilities import Capabilities
from pairwright.matchers.coverage import Alphabet, CutScores, TokenizingMatcher, length_limit
from pairwright.matchers.spec import Options
from pairwright.onnx_models.runtime import Exported, Runtime


class OnnxOptions(Options):
    threads: PositiveInt | None = None


class OnnxMatcher(TokenizingMatcher):
    options_type = OnnxOptions
    options: OnnxOptions
    model_example = "MODEL"
    _runtime: Runtime

    @property
    def capabilities(self) -> Capabilities:
        return replace(super().capabilities, frozen=True)

    def use(self, exported: Exported) -> None:
        self._runtime = Runtime(exported, self.options.threads)

    @property
    def classes(self) -> tuple[str, ...]:
        return self._runtime.exported.config.classes

    @cached_property
    def alphabet(self) -> Alphabet:
        return Alphabet.of_tokenizer(self._runtime.tokenizer, reads_bytes=False)

    @property
    def length_limit(self) -> str:
        advice = "An export keeps its limit. To read more, export the original with a higher max_length=."
        truncation = self._runtime.tokenizer.truncation
        assert truncation
        return length_limit(truncation["max_length"], advice)

    def learn(self, pairs: list[Pair]) -> None:
        log.warning(f"{self.name} is exported, so its weights learn no more. Only its threshold is chosen.")

    def write_files(self, folder: Path) -> None:
        self._runtime.exported.write(folder)

    def read_files(self, folder: Path) -> None:
        self.use(Exported.read(folder))

    def _saved_options(self) -> dict[str, Any]:
        return {name: value for name, value in super()._saved_options().items() if name != "threads"}


class OnnxCrossMatcher(OnnxMatcher):
    @property
    def capabilities(self) -> Capabilities:
        return replace(super().capabilities, gives_probabilities=True)

    def score_batch(self, pairs: list[Pair]) -> Scores:
        logits, cut = self._runtime.read([(pair.text_a, pair.text_b) for pair in pairs])
        return CutScores.of(scores_of_logits(logits), sum(cut))


class OnnxBiMatcher(OnnxMatcher, CosineMatcher):
    @property
    def prefixes(self) -> Prefixes:
        return self._runtime.exported.prefixes

    def vectors(self, texts: Sequence[str]) -> tuple[Vectors, list[bool]]:
        return self._runtime.read(texts)
