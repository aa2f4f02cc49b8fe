"""The encoders that `auto` may train: which they are, and loading and timing each."""

from contextlib import nullcontext
from dataclasses import dataclass
from typing import TYPE_CHECKING, cast

from pairwright.core.pair import Pair
from pairwright.core.run import Run
from pairwright.core.text import Language
from pairwright.ensembles.options import AutoOptions, Clock
from pairwright.ensembles.planning import Pace
from pairwright.matchers.coverage import split_readable
from pairwright.matchers.fitting import TIMED_SAMPLE
from pairwright.matchers.loading import load
from pairwright.matchers.pretrained import hub_answers, is_on_disk
from pairwright.tables.splits import sample_and_count

if TYPE_CHECKING:
    from pairwright.encoders.base import EncoderMatcher

MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"

SECONDS_TO_SAVE = 2
"""For each encoder."""
SCORING_SHARE = 0.3
"""Scoring a pair takes about this share of the time for training on it."""
_LEAST_READ = 0.98
"""A blend fails every pair that a member cannot read, so an encoder must read this share of them."""
_MANY_PAIRS, _LARGER_BATCH = 16_000, 32
"""A larger batch trains faster. With this many pairs, enough steps remain."""


@dataclass(frozen=True)
class Step:
    """One of the encoders that are tried after `features`."""

    name: str
    """The option that replaces its model, and its folder."""
    kind: str
    model: str
    work: float
    """Millions of weights outside the word table, which predict its speed. 0 if unknown."""
    fewest_pairs: int
    """It is left out unless the time allows training on this many pairs, or on all."""
    fewest_labels: int = 0
    """With fewer training pairs it is not worth its download, unless the user names a model."""


STEPS: dict[Language, list[Step]] = {
    "en": [
        Step("bi", "bi", "sentence-transformers/all-MiniLM-L6-v2", 11, 200),
        Step("cross", "cross", "cross-encoder/ms-marco-MiniLM-L6-v2", 11, 2000),
        Step("base", "cross", "cross-encoder/stsb-roberta-base", 85, 3000, 500),
    ],
    "zh": [
        Step("bi", "bi", MULTILINGUAL, 21, 200),
        Step("cross", "cross", MULTILINGUAL, 21, 2000),
        Step("base", "cross", "google-bert/bert-base-chinese", 85, 3000, 500),
    ],
}


@dataclass
class Contender:
    """An encoder that is loaded, and may get time to train."""

    step: Step
    matcher: "EncoderMatcher"
    pace: Pace
    seconds: float
    """Spent on it so far."""

    @property
    def name(self) -> str:
        return f"{self.step.kind}:{self.matcher.spec.short_name}"


def work_of(encoder: "EncoderMatcher") -> float:
    model = encoder.transformer()[0]
    return float(model.num_parameters() - model.get_input_embeddings().weight.numel()) / 1e6


class EncoderLoader:
    def __init__(
        self, options: AutoOptions, train: list[Pair], dev_count: int, clock: Clock, run: Run
    ) -> None:
        self._options, self._train, self._dev_count = options, train, dev_count
        self._clock, self._run = clock, run
        self._hub_answers: bool | None = None

    def can_get(self, model: str) -> bool:
        if is_on_disk(model):
            return True
        if self._hub_answers is None:
            with self._clock.paused():
                self._hub_answers = hub_answers(model)
        return self._hub_answers

    def load(self, step: Step) -> Contender | None:
        """None if it cannot read the pairs."""
        started = self._clock.seconds
        options: dict[str, object] = {"seed": self._options.seed, **self._options.device_option}
        if len(self._train) >= _MANY_PAIRS:
            options["batch_size"] = _LARGER_BATCH
        matcher = cast("EncoderMatcher", load(f"{step.kind}:{step.model}", **options))
        with nullcontext() if is_on_disk(step.model) else self._clock.paused():
            matcher.prepare(will_fit=True, run=self._run)
        readable = split_readable(matcher, self._train)[0]
        if len(readable) < _LEAST_READ * len(self._train) - 1:
            return None
        sample, epochs = sample_and_count(readable, TIMED_SAMPLE)[0], matcher.options.epochs
        per_pair = matcher.training_seconds(sample, 1, 0) / epochs
        matcher.release()
        return Contender(step, matcher, self.pace(per_pair, epochs), self._clock.seconds - started)

    def pace(self, per_pair: float, epochs: int) -> Pace:
        """Dev is scored after each epoch."""
        overhead = epochs * self._dev_count * SCORING_SHARE * per_pair + SECONDS_TO_SAVE
        return Pace(per_pair, overhead, len(self._train), epochs)
