"""The matchers that `export` saves."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pydantic import PositiveInt

from pairwright.core.matcher import Matcher
from pairwright.core.pair import Pair
from pairwright.core.progress import log
from pairwright.core.scores import Scores
from pairwright.core.spec import Options
from pairwright.encoders.outputs import CosineMatcher, Vectors, scores_of_logits
from pairwright.encoders.runtime import Exported, Runtime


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
        return scores_of_logits(self._runtime.run([(pair.text_a, pair.text_b) for pair in pairs]))


class OnnxBiMatcher(OnnxMatcher, CosineMatcher):
    def embed(self, texts: Sequence[str]) -> Vectors:
        return self._runtime.run(texts)
