"""The base of every matcher that learns weights."""

import random
import time
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np
import torch
from pydantic import NonNegativeInt, PositiveFloat, PositiveInt

from pairwright.core.errors import InputError
from pairwright.core.matcher import Matcher, blank_error, check_labels
from pairwright.core.metrics import ranking_metrics
from pairwright.core.pair import Label, Pair, named_classes
from pairwright.core.progress import log
from pairwright.core.run import Run
from pairwright.core.scores import Scores
from pairwright.core.spec import MACHINE_OPTIONS, Options
from pairwright.data.splits import hold_out
from pairwright.training.batching import training_batches
from pairwright.training.device import Precision, pick_device, pick_dtype
from pairwright.training.loop import Schedule, Task, train

_HELD_OUT_SHARE = 0.1
_MOST_HELD_OUT = 2000
_NEARLY_ALL = 0.98


class TrainingOptions(Options):
    epochs: NonNegativeInt = 2
    lr: PositiveFloat | None = None
    batch_size: PositiveInt = 16
    seed: NonNegativeInt = 0
    device: str | None = None
    precision: Precision = "auto"


class TrainableMatcher(Matcher):
    _options_type = TrainingOptions
    _learns_weights = True
    _options: TrainingOptions

    def _task(self, pairs: Sequence[Pair]) -> Task:
        """The model, made ready for these pairs' labels, and their loss."""
        raise NotImplementedError

    def _default_lr(self) -> float:
        raise NotImplementedError

    @cached_property
    def _device(self) -> torch.device:
        return pick_device(self._options.device)

    @cached_property
    def _dtype(self) -> torch.dtype:
        return pick_dtype(self._device, self._options.precision)

    def fit(
        self, pairs: Iterable[Pair], *, dev: Iterable[Pair] | None = None, run: Run | None = None
    ) -> Self:
        """Train, and choose the checkpoint and threshold on `dev`, or else on a held-out slice."""
        options, started = self._options, time.perf_counter()
        training, held_out = self._split(list(pairs), None if dev is None else list(dev))
        torch.manual_seed(options.seed)
        task = self._task(training)
        self._check_classes(training)
        self._check_classes(held_out)
        dev_scores: list[Scores] = []

        def judge() -> float:
            dev_scores.append(self.score(held_out))
            return _rating(held_out, dev_scores[-1])

        schedule = Schedule(
            options.epochs, options.lr or self._default_lr(), options.batch_size, options.seed
        )
        ratings = train(task, schedule, judge) if options.epochs else [judge()]
        best = max(range(len(ratings)), key=lambda epoch: (ratings[epoch], epoch))
        if not self.classes:
            self._calibrate_on(held_out, dev_scores[best])
        self._warn_if_collapsed(held_out, dev_scores[best])
        self.trained_on = {
            "pairs": len(training),
            "dev_pairs": len(held_out),
            "dev_ratings": ratings,
            "best_epoch": min(best + 1, options.epochs),
            "seconds": time.perf_counter() - started,
        }
        return self

    def _split(self, pairs: list[Pair], dev: list[Pair] | None) -> tuple[list[Pair], list[Pair]]:
        if fault := next(filter(None, map(blank_error, pairs + (dev or []))), None):
            raise InputError(f"Cannot train on a pair in which {fault}.")
        check_labels(pairs, "training")
        if dev is None:
            share = min(_HELD_OUT_SHARE, _MOST_HELD_OUT / len(pairs))
            pairs, dev = hold_out(pairs, share, self._options.seed)
            log.info(f"No dev pairs were given, so {len(dev):,} training pairs are held out as dev.")
            check_labels(dev, "too few training pairs to hold some out, so give --dev. Held out")
        check_labels(dev, "dev")
        if named_classes(dev) and not named_classes(pairs):
            raise InputError("The dev pairs have named classes, but the training pairs have binary labels.")
        return pairs, dev

    def _training_seconds(self, sample: Sequence[Pair], count: int, dev_count: int) -> float:
        """Times a few steps under made-up labels, without changing any weight."""
        labels: Sequence[Label] = named_classes(sample) or self.classes or (0.0, 1.0)
        task = self._task([Pair(p.text_a, p.text_b, labels[i % len(labels)]) for i, p in enumerate(sample)])
        batches = training_batches(task.lengths, self._options.batch_size, random.Random(0))[:4]
        task.model.train()
        rates = []
        for batch in batches:
            started = time.perf_counter()
            task.loss(batch).backward()
            next(weight.grad for weight in task.model.parameters() if weight.grad is not None).sum().item()
            rates.append((time.perf_counter() - started) / sum(task.lengths[index] for index in batch))
        task.model.zero_grad()
        task.model.eval()
        passes = self._options.epochs * (count + dev_count / 3)  # Scoring is a third of a training step.
        return float(np.median(rates) * np.mean(task.lengths) * passes)

    def _warn_if_collapsed(self, dev: Sequence[Pair], scores: Scores) -> None:
        label, count = Counter(self._decide(scores).predicted).most_common(1)[0]
        deserved = sum(pair.hard_label == label for pair in dev)
        # Where matches are truly rare, a model that finds about as few is right to.
        if count >= _NEARLY_ALL * len(dev) and len(dev) - count < (len(dev) - deserved) / 2:
            log.warning(
                f"{self.name} gives {count / len(dev):.0%} of the dev pairs one class ({label}). It has "
                "learned little: try more labels, more epochs or another model."
            )

    def _saved_options(self) -> dict[str, Any]:
        saved = super()._saved_options()
        return {name: value for name, value in saved.items() if name not in MACHINE_OPTIONS}


def _rating(dev: Sequence[Pair], scores: Scores) -> float:
    """Average precision, which needs no threshold; with named classes, accuracy."""
    gold = [pair.hard_label for pair in dev]
    if named_classes(dev):
        return float(np.mean([label == truth for label, truth in zip(scores.predicted, gold, strict=True)]))
    ranking = ranking_metrics(np.array(gold), scores.scores, np.ones((1, len(gold))))
    return float(ranking["average_precision"][0])
