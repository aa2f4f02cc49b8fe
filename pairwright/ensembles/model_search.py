"""The search of `auto`: training candidates from the fastest to the slowest, and choosing among them."""

import copy
import math
import random
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np
from pydantic import NonNegativeInt, PositiveFloat

from pairwright.core.errors import InputError
from pairwright.core.installation import has_torch, how_to_install
from pairwright.core.metrics import validation_metric, validation_metric_name
from pairwright.core.pair import Pair, chunked, has_grades, named_classes, texts_of
from pairwright.core.progress import log, progress
from pairwright.core.run import Run
from pairwright.core.scores import Floats, plain_scores
from pairwright.core.text import Language, language_of
from pairwright.core.usage import duration
from pairwright.ensembles.leaderboard import Leaderboard, Trial
from pairwright.ensembles.stacking import Stacker, forward_selection, logits_of, out_of_fold_logits
from pairwright.matchers.base import Matcher
from pairwright.matchers.calibration import can_decide
from pairwright.matchers.capabilities import EstimatesTraining, UsesPool
from pairwright.matchers.coverage import silent_run, split_readable
from pairwright.matchers.loading import load
from pairwright.matchers.pretrained import hub_answers, is_on_disk
from pairwright.matchers.spec import Options

MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"

_SAMPLE = 96
_SECONDS_TO_IMPORT_TORCH = 30
_SECONDS_TO_SAVE = 4
"""For each encoder."""
_MARGIN = 0.03
_CANNOT_READ = "its vocabulary lacks too many of the texts"
_TOO_FEW = "there are too few labelled pairs"
_LEAST_READ = 0.98
"""A blend fails every pair that a member cannot read, so an encoder must read this share of them."""
# Shares of `time`, where a model that is too slow teaches a faster one.
_TEACHER_TRAINED_BY, _POOL_LABELLED_BY = 0.3, 0.85


@dataclass(frozen=True)
class Step:
    """One of the encoders that are tried after `features`."""

    name: str
    """The option that replaces its model, and its folder."""
    kind: str
    model: str
    work: float
    """Millions of weights outside the word table. From these, one step's time predicts the next one's."""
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


class AutoOptions(Options):
    time: PositiveFloat = 600
    speed: PositiveFloat | None = None
    seed: NonNegativeInt = 0
    bi: str | None = None
    """This and the next two replace a step's model. `none` leaves the step out."""
    cross: str | None = None
    base: str | None = None
    device: str | None = None


@dataclass(frozen=True)
class Candidate:
    step: str
    """A blend holds at most one candidate of each step."""
    matcher: Matcher
    logits: Floats
    """On dev."""
    trial: Trial


@dataclass(frozen=True)
class Blend:
    members: list[Candidate]
    stacker: Stacker

    @property
    def on_dev(self) -> Floats:
        return self.stacker([member.logits for member in self.members])


def _speed_of(members: Sequence[Candidate]) -> float:
    return 1 / sum(1 / member.trial.pairs_per_second for member in members)


class ModelSearch:
    def __init__(
        self, options: AutoOptions, train: list[Pair], dev: list[Pair], pool: Sequence[Pair], run: Run
    ) -> None:
        self._options, self._train, self._pool, self._run = options, train, pool, run
        self._holds_out = bool(dev)
        self.dev = dev = dev or (train if can_decide(train) else [])
        """Without held-out pairs, the training pairs rate what has not learned from them, if they can."""
        self._classes = named_classes(train)
        self._metric = validation_metric_name(self._classes, graded=has_grades(dev or train))
        self._truth = (
            np.array([pair.label for pair in dev], dtype=np.float64)
            if has_grades(dev)
            else np.array([(self._classes or (0, 1)).index(pair.hard_label) for pair in dev])
        )
        self._started, self._reserved = time.monotonic(), _MARGIN * options.time
        self._seconds_per_work: float | None = None
        """For one training pair and a million weights, as last measured."""
        self.candidates: list[Candidate] = []
        self._notes: list[str] = []
        self._hub_answers: bool | None = None

    @property
    def seconds(self) -> float:
        """Used so far, without downloads."""
        return time.monotonic() - self._started

    def run(self) -> None:
        self._try_features("features", self._train)
        if not self.dev:
            self._notes.append("The pairs are too few to choose on, so no encoder was tried.")
            return
        if not has_torch():
            self._notes.append("No encoder was tried, since torch is not installed.")
            log.info(f"auto trains only `features` here. Its encoders need torch. {how_to_install('full')}")
            return
        for step in STEPS[language_of(texts_of(self._train[:500]))]:
            given = getattr(self._options, step.name)
            if given and given != "none":
                self._try_step(replace(step, model=given, fewest_labels=0))
            elif not given:
                self._try_step(step, instead=MULTILINGUAL if step.name != "base" else None)
        if self._options.speed and self._pool and self._holds_out:
            teacher = self._select(fast_enough=False)
            if _speed_of(teacher.members) < self._options.speed:
                self._teach_a_faster_kind(teacher)

    def finish(self) -> tuple[Blend, Leaderboard]:
        blend = self._select(fast_enough=True)
        trials = [each.trial.model_copy(update={"kept": _is_among(each, blend)}) for each in self.candidates]
        if len(blend.members) > 1:
            seconds, speed = sum(each.trial.seconds for each in blend.members), _speed_of(blend.members)
            quality = self._quality(blend.on_dev)
            trials.append(
                Trial(name="their blend", quality=quality, seconds=seconds, pairs_per_second=speed, kept=True)
            )
        if _speed_of(blend.members) < (self._options.speed or 0):
            self._notes.append(f"Nothing reaches speed={self._options.speed:g} here, so the fastest is kept.")
        return blend, Leaderboard(
            metric=self._metric,
            dev_pairs=len(self.dev),
            trials=trials,
            notes=self._notes,
            members=[member.step for member in blend.members],
            stacker=blend.stacker,
        )

    def _left(self, share: float = 1.0) -> float:
        return share * self._options.time - self.seconds - self._reserved

    def _try_step(self, step: Step, instead: str | None = None) -> None:
        """`instead` is the model for texts that the step's own cannot read."""
        try:
            why = self._try_encoder(step)
        except InputError as error:  # Such as a model that cannot be downloaded.
            self._notes.append(f"{step.kind}:{step.model} was not trained. {error}")
            return
        if why:
            self._notes.append(f"{step.kind}:{step.model} was not trained: {why}.")
        if why == _CANNOT_READ and instead and instead != step.model:
            self._try_step(replace(step, model=instead))

    def _try_features(self, name: str, train: list[Pair]) -> None:
        started, matcher = self.seconds, load("features", seed=self._options.seed)
        assert isinstance(matcher, UsesPool)
        matcher.use_pool(self._pool)
        logits = out_of_fold_logits(matcher, train, self._run) if self.dev and not self._holds_out else None
        self._add("features", name, matcher.fit(train, run=self._run), started, logits=logits)

    def _try_encoder(self, step: Step) -> str | None:
        """Returns why it was not trained, if it was not."""
        fewest = min(step.fewest_pairs, len(self._train))
        if step.kind == "bi" and (self._classes or len({pair.weight for pair in self._train}) > 1):
            return "it cannot learn named classes or weighted pairs"
        if self._seconds_per_work:  # Known without downloading or loading the model.
            if why := self._why_not(self._seconds_per_work * step.work, fewest):
                return why
        elif self._left() < _SECONDS_TO_IMPORT_TORCH * ("torch" not in sys.modules) + _SECONDS_TO_SAVE:
            return "there was too little time left"
        if len(self._train) < step.fewest_labels or not (self._holds_out or step.kind == "bi"):
            return _TOO_FEW
        if not self._can_get(step.model):
            return "it is not on this machine, and huggingface.co (or HF_ENDPOINT) cannot be reached"
        started, matcher = self.seconds, self._load(step)
        assert isinstance(matcher, EstimatesTraining)
        readable = split_readable(matcher, self._train)[0]
        if len(readable) < _LEAST_READ * len(self._train) - 1:
            return _CANNOT_READ
        sample = random.Random(0).sample(readable, min(_SAMPLE, len(readable)))
        per_pair = matcher.training_seconds(sample, 1, 0) / _epochs(matcher)
        self._seconds_per_work = per_pair / step.work
        name = f"{step.kind}:{matcher.spec.short_name}"
        if step.kind == "bi" and not self._why_not(per_pair, 0):
            self._add(step.name, f"{name}, untrained", copy.deepcopy(matcher), started, trained=False)
        if why := self._why_not(per_pair, fewest) if self._holds_out else _TOO_FEW:
            return why
        self._reserved += _SECONDS_TO_SAVE
        self._fit_within(matcher, self._train, self._training_time(per_pair))
        self._add(step.name, name, matcher, started)
        return None

    def _is_too_slow(self, per_pair: float) -> bool:
        return 3 / per_pair < (self._options.speed or 0)  # Scoring takes a third of a training step.

    def _training_time(self, per_pair: float) -> float:
        """What is left after scoring dev twice more: to choose the checkpoint, and for the leaderboard."""
        share = _TEACHER_TRAINED_BY if self._is_too_slow(per_pair) else 1
        return self._left(share) - 2 * len(self.dev) * per_pair / 3

    def _why_not(self, per_pair: float, pairs: int) -> str | None:
        if self._is_too_slow(per_pair) and not self._pool:
            return "it is slower than speed=, and there is no pool in which it could teach a faster kind"
        if self._training_time(per_pair) - _SECONDS_TO_SAVE < pairs * per_pair:
            return "there was too little time left"
        return None

    def _can_get(self, model: str) -> bool:
        if is_on_disk(model):
            return True
        if self._hub_answers is None:
            with self._paused_for_download(model):
                self._hub_answers = hub_answers(model)
        return self._hub_answers

    def _load(self, step: Step, **options: object) -> Matcher:
        settings = {"seed": self._options.seed, **options}
        if self._options.device:
            settings["device"] = self._options.device
        matcher = load(f"{step.kind}:{step.model}", **settings)
        with self._paused_for_download(step.model):
            matcher.prepare(will_fit=True, run=self._run)
        return matcher

    @contextmanager
    def _paused_for_download(self, model: str) -> Iterator[None]:
        before, is_here = time.monotonic(), is_on_disk(model)
        try:
            yield
        finally:
            self._started += 0 if is_here else time.monotonic() - before

    def _fit_within(self, matcher: Matcher, train: list[Pair], seconds: float) -> None:
        log.info(f"Training {matcher.name} for at most {duration(seconds)}.")
        options = matcher.options
        matcher.options = options.model_copy(update={"time": max(seconds, 1)})
        matcher.fit(train, dev=self.dev, run=self._run)
        matcher.options = options

    def _add(
        self, step: str, name: str, matcher: Matcher, started: float, *,
        trained: bool = True, logits: Floats | None = None,
    ) -> None:  # fmt: skip
        """`logits` replaces its own for dev, where it has learned from those pairs."""
        seconds = self.seconds - started
        with silent_run(matcher.name) as run:  # Training has said what was cut.
            scores = matcher.score(self.dev or self._train, run=run)
        if logits is None:
            logits = logits_of(matcher, scores)
            if self.dev:
                matcher.calibrate(self.dev, scores=scores)
        matcher.release()
        # The few pairs that it cannot read count as average ones.
        logits = np.where(np.isnan(logits), np.nanmean(logits, axis=0), logits)
        trial = Trial(
            name=name,
            spec=matcher.name,
            trained=trained,
            quality=self._quality(logits) if self.dev else None,
            seconds=seconds,
            pairs_per_second=len(scores) / scores.usage.seconds,
        )
        self.candidates.append(Candidate(step, matcher, logits, trial))
        if self.dev:
            log.info(f"{name}: {self._metric} on dev {trial.quality:.3f}")

    def _quality(self, table: Floats) -> float:
        if self._classes:
            return float(np.mean(table.argmax(axis=1) == self._truth))
        return validation_metric(self.dev, plain_scores(table[:, 1]))

    def _select(self, *, fast_enough: bool) -> Blend:
        if not self.dev:
            return Blend(self.candidates, Stacker(weights=[1], biases=[0] * (len(self._classes) or 2)))
        slowest = (self._options.speed or 0) if fast_enough else 0

        def allowed(numbers: list[int]) -> bool:
            members = [self.candidates[number] for number in numbers]
            return len({each.step for each in members}) == len(members) and _speed_of(members) >= slowest

        def blend(members: list[Candidate]) -> Blend:
            return Blend(members, Stacker.fit([each.logits for each in members], self._truth))

        numbers = forward_selection([each.logits for each in self.candidates], self._truth, allowed)
        fastest = max(self.candidates, key=lambda each: each.trial.pairs_per_second)
        best = blend([self.candidates[number] for number in numbers] or [fastest])
        for number, each in enumerate(self.candidates):
            if (
                not each.trial.trained
                and allowed([number])
                and self._quality(each.logits) > self._quality(best.on_dev)
            ):
                best = blend([each])
        return best

    def _teach_a_faster_kind(self, teacher: Blend) -> None:
        """The slow blend labels the pool for nothing, for as long as the time allows."""
        known = {(pair.text_a, pair.text_b) for pair in self._train}
        pool = [pair for pair in self._pool if (pair.text_a, pair.text_b) not in known]
        taught: list[Pair] = []
        size = math.ceil(_speed_of(teacher.members) * self._options.time / 200)
        with progress("Labelling the pool", len(pool), time_limit=self._left(_POOL_LABELLED_BY)) as advance:
            for batch in chunked(pool, size):
                if not batch or self._left(_POOL_LABELLED_BY) <= 0:
                    break
                members = [each.matcher for each in teacher.members]
                table = teacher.stacker(
                    [logits_of(each, each.score(batch, run=self._run)) for each in members]
                )
                labels = [self._classes[row.argmax()] if self._classes else float(row[1]) for row in table]
                answered = compress(zip(batch, labels, strict=True), ~np.isnan(table[:, 0]))
                taught += [replace(pair, label=label) for pair, label in answered]
                advance(len(batch))
        if taught:
            self._try_features(f"features, taught on {len(taught):,} more pairs", [*self._train, *taught])


def _epochs(matcher: Matcher) -> int:
    return matcher.options.model_dump()["epochs"]


def _is_among(candidate: Candidate, blend: Blend) -> bool:
    return any(candidate is member for member in blend.members)
