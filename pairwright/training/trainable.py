"""The base of every matcher that learns weights, and its options."""

import math
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import astuple, fields, replace
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import torch
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from pairwright.core.checks import blank_error, check_labels
from pairwright.core.errors import InputError
from pairwright.core.metrics import validation_metric, validation_metric_name
from pairwright.core.pair import Label, Pair, has_grades, named_classes, texts_of
from pairwright.core.progress import log
from pairwright.core.records import fields_of
from pairwright.core.run import Run
from pairwright.core.scores import Scores
from pairwright.core.usage import counted
from pairwright.matchers.base import Matcher, decide
from pairwright.matchers.calibration import Calibration, deciding
from pairwright.matchers.capabilities import Capabilities
from pairwright.matchers.coverage import TokenizingMatcher, silent_run, without_unreadable
from pairwright.matchers.fitting import as_matches, hold_out_dev, with_random_non_matches
from pairwright.matchers.manifest import TrainingRecord
from pairwright.matchers.spec import MACHINE_OPTIONS, Options
from pairwright.storage.digest import digest, digest_of_pairs
from pairwright.tables.pairs import PairsLike
from pairwright.tables.splits import hold_out
from pairwright.training.checkpoint import Checkpoint
from pairwright.training.curves import Curves, read_curves, write_curves
from pairwright.training.device import Precision, free_device_memory, pick_device, pick_dtype
from pairwright.training.loop import Schedule, Task, seconds_per_token, train
from pairwright.training.passes import Passes

_HELD_OUT_SHARE = 0.1
_MOST_FOR_A_THRESHOLD = 2000
_NEARLY_ALL = 0.98
_FREE_TO_CHANGE = {*MACHINE_OPTIONS, "checkpoint_minutes", "gradient_checkpointing", "metric", "threshold"}


class TrainingOptions(Options):
    epochs: NonNegativeInt = 2
    lr: PositiveFloat | None = None
    batch_size: PositiveInt = 16
    accumulate: PositiveInt = 1
    """Batches whose gradients add up to one step."""
    warmup: float = Field(default=0.1, ge=0, le=1)
    """The share of the steps over which the learning rate rises."""
    clip: PositiveFloat = 1.0
    checks: PositiveInt = 1
    """How often dev is scored in each epoch."""
    patience: PositiveInt | None = None
    """Stop after this many checks without a gain."""
    time: PositiveFloat | None = None
    """The most seconds to train. The learning rate falls faster where the epochs would not fit."""
    checkpoint_minutes: NonNegativeFloat = 5
    seed: NonNegativeInt = 0
    device: str | None = None
    precision: Precision = "auto"


class TrainableMatcher(TokenizingMatcher):
    options_type = TrainingOptions
    options: TrainingOptions
    scores_on_dev: Scores | None = None
    """Of the weights that the last `fit` kept, for the dev pairs that it can read."""
    epoch_seconds = 0.0
    """Of the last `fit`, at its steady pace."""
    _curves: Curves | None = None
    _passes = Passes()
    """`_task` may replace them."""
    _options_for_timing: ClassVar[dict[str, Any]] = {"class_weights": None}
    _unfinished = ""
    """The fingerprint of a run that has not ended."""

    @property
    def capabilities(self) -> Capabilities:
        return replace(super().capabilities, trains=True, accelerators=1)

    def _task(self, pairs: Sequence[Pair]) -> Task:
        """The model, made ready for these pairs' labels, and their loss."""
        raise NotImplementedError

    def _default_lr(self) -> float:
        raise NotImplementedError

    def _validation_metric(self, dev: Sequence[Pair], scores: Scores) -> tuple[str, float]:
        """What chooses the checkpoint: its name and its value."""
        return validation_metric_name(self.classes, graded=has_grades(dev)), validation_metric(dev, scores)

    @cached_property
    def device(self) -> torch.device:
        return pick_device(self.options.device)

    @cached_property
    def dtype(self) -> torch.dtype:
        return pick_dtype(self.device, self.options.precision)

    def release(self) -> None:
        super().release()
        if self.device.type != "cpu":
            free_device_memory()

    def fit(self, pairs: PairsLike, *, dev: PairsLike | None = None, run: Run | None = None) -> Self:
        """Train, and choose the checkpoint and threshold on `dev`, or else on a held-out slice."""
        started = time.perf_counter()
        self.fails_unknown_texts = True
        training, held_out = self._split(*self._training_pairs(pairs, dev))
        torch.manual_seed(self.options.seed)
        task = replace(self._task(training), passes=self._passes)
        for labelled in filter(
            None, (training if self.capabilities.learns_from != "texts" else [], held_out)
        ):
            self._check_classes(labelled)
        if task.truncated:
            log.info(f"Cut to fit: {counted(task.truncated, 'training text')}. max_length= sets the limit.")
        checkpoint = Checkpoint(self.fingerprint(task, training, held_out), self.options.checkpoint_minutes)
        best: list[tuple[float, Scores]] = []
        self.training = TrainingRecord.of_pairs(training)  # Dev is read as these pairs are.

        def validate() -> tuple[str, float]:
            with silent_run(self.name) if best else nullcontext(run) as active:
                scores = self.score(held_out, run=active)
            name, rating = self._validation_metric(held_out, scores)
            if not best or rating >= best[0][0]:
                best[:] = [(rating, scores)]
            return name, rating

        seconds = time.perf_counter() - started
        curves = Curves(steps_per_epoch=1)
        if self.options.epochs:
            limit = self.options.time and max(self.options.time - seconds, 1e-3)
            curves = train(task, self._schedule(), validate if held_out else None, checkpoint, limit)
        curves.dev_metric = validation_metric_name(self.classes)
        self._curves = curves if curves.losses else None
        self.calibration = Calibration()
        if held_out:
            if not best or best[0][0] < max(curves.dev_ratings):  # The best check was before a resume.
                best.clear()
                validate()
            curves.dev_metric = self._validation_metric(held_out, best[0][1])[0]
            self.calibrate(held_out, scores=best[0][1])
            self._warn_if_collapsed(held_out, best[0][1])
        else:
            self._set_threshold_without_dev(training)
        self.scores_on_dev, self.epoch_seconds = best[0][1] if held_out else None, curves.epoch_seconds
        self.training |= TrainingRecord(
            dev_pairs=len(held_out),
            dev_ratings=curves.dev_ratings or [rating for rating, _ in best],
            best_epoch=math.ceil(curves.best_step / curves.steps_per_epoch),
            truncated_texts=task.truncated,
            seconds=seconds + curves.seconds,
        )
        checkpoint.remove()
        self._unfinished = ""
        return self

    def _set_threshold_without_dev(self, training: list[Pair]) -> None:
        """The training pairs show where its scores divide. A curve fitted to them would be too sure."""
        labelled = [pair for pair in training if pair.label is not None]
        if self.classes or not {0, 1} <= {pair.hard_label for pair in labelled}:
            return
        share = _MOST_FOR_A_THRESHOLD / len(labelled)
        sample = hold_out(labelled, share, self.options.seed)[1] if share < 1 else labelled
        with silent_run(self.name) as run:
            self._fit_calibration(sample, self._calibration_scores(sample, run, None))
        self.calibration = Calibration(self.calibration.threshold)

    def _readable(self, pairs: list[Pair], role: str) -> list[Pair]:
        return without_unreadable(self, pairs, role)

    def _schedule(self) -> Schedule:
        settings = self.options.model_dump(include={field.name for field in fields(Schedule)})
        settings["lr"] = self.options.lr or self._default_lr()
        return Schedule(**settings)

    def fingerprint(self, task: Task, *splits: Sequence[Pair]) -> str:
        """Of all that decides where training leads: the recipe, and the weights that it starts from."""
        options = self.options.model_dump(mode="json", exclude_defaults=True, exclude=_FREE_TO_CHANGE)
        rows = list(map(digest_of_pairs, splits))
        recipe = digest([self.spec.kind, options, astuple(self._schedule()), task.recipe, rows])
        # After an interruption in this very process, the weights are no longer those that the run began with.
        if not self._unfinished.startswith(recipe):
            start = [(name, w.shape, w.flatten()[:8].tolist()) for name, w in task.model.named_parameters()]
            self._unfinished = recipe + digest(start)
        return self._unfinished

    def _split(self, pairs: list[Pair], dev: list[Pair] | None) -> tuple[list[Pair], list[Pair]]:
        if fault := next(filter(None, map(blank_error, pairs + (dev or []))), None):
            raise InputError(f"Cannot train on a pair in which {fault}.")
        if dev and fields_of(pairs) and all(errors := TrainingRecord.of_pairs(pairs).record_errors(dev)):
            raise InputError(f"The training pairs are records, but in dev {errors[0]}.")
        pairs, dev = self._readable(pairs, "training"), dev and self._readable(dev, "dev")
        if self.capabilities.learns_from == "matches" and dev and (matches := as_matches(dev)):
            dev = with_random_non_matches(matches, self.options.seed)
        if self.capabilities.learns_from == "matches" and (matches := as_matches(pairs)):
            if len({pair.text_b for pair in matches}) < 2:
                raise InputError("training: matches alone need two different second texts at least.")
            pairs = matches
        elif self.capabilities.learns_from != "texts":
            check_labels(pairs, "training")
        elif len(texts_of(pairs)) < 2:
            raise InputError("training: two different texts at least are needed.")
        if dev is not None:
            check_labels(dev, "dev")
            if self.capabilities.learns_from != "texts" and named_classes(dev) and not named_classes(pairs):
                raise InputError(
                    "The dev pairs have named classes, but the training pairs have binary labels."
                )
        if dev := deciding(dev):
            return pairs, dev
        labels = {pair.hard_label for pair in pairs} - {None}
        if len(labels) < 2 or (self.capabilities.learns_from == "texts" and not {0, 1} <= labels):
            return pairs, []
        return hold_out_dev(pairs, _HELD_OUT_SHARE, self.options.seed)

    def before_training(self) -> Matcher | None:
        """None where the model starts from nothing, or has no head for pairs."""
        try:
            (untrained := self.clone()).prepare()
        except InputError:
            return None
        return untrained

    def training_seconds(self, sample: Sequence[Pair], count: int, dev_count: int) -> float:
        """Times a few steps, under made-up labels where there are none, without changing any weight."""
        if self.capabilities.learns_from == "matches" and (matches := as_matches(sample)):
            sample = matches
        elif len({pair.hard_label for pair in sample} - {None}) < 2:
            labels: Sequence[Label] = self.classes or (1.0, 0.0)
            sample = [replace(pair, label=labels[i % len(labels)]) for i, pair in enumerate(sample)]
        # The sample may lack a class that `class_weights` names, or the rest of a pair's group.
        options, self.options = self.options, self.options.model_copy(update=self._options_for_timing)
        try:
            task = replace(self._task(sample), passes=self._passes)
        finally:
            self.options = options
        scored = self.options.checks * dev_count / 3  # Scoring is a third of a training step.
        tokens = sum(task.lengths) * count / len(sample) + np.mean(task.lengths) * scored
        return float(seconds_per_token(task, options.batch_size) * tokens * options.epochs)

    def _warn_if_collapsed(self, dev: Sequence[Pair], scores: Scores) -> None:
        label, count = Counter(decide(self, scores).predicted).most_common(1)[0]
        deserved = sum(pair.hard_label == label for pair in dev)
        # Where matches are truly rare, a model that finds about as few is right to.
        if count >= _NEARLY_ALL * len(dev) and len(dev) - count < (len(dev) - deserved) / 2:
            advice = "try more labels, more epochs or another model."
            if (lr := self._schedule().lr) > self._default_lr():
                advice = (
                    f"lr={lr:g} may have made it collapse, so try the default of {self._default_lr():g}. "
                    f"If that fails too, {advice}"
                )
            log.warning(
                f"{self.name} gives {count / len(dev):.0%} of the dev pairs one class ({label}). It has "
                f"learned little: {advice}"
            )

    def write_files(self, folder: Path) -> None:
        super().write_files(folder)
        if self._curves:
            write_curves(folder, self._curves)

    def read_files(self, folder: Path) -> None:
        super().read_files(folder)
        self._curves = read_curves(folder)
