"""Matchers whose network gives logits for a pair. They learn classes or rankings."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, ClassVar, Literal

import torch
from torch.nn import functional

from pairwright.core.errors import InputError
from pairwright.core.metrics import group_metrics, rankable_groups
from pairwright.core.pair import Pair, has_grades, is_entailment, named_classes
from pairwright.core.scores import Scores
from pairwright.matchers.capabilities import Capabilities
from pairwright.storage.digest import digest
from pairwright.training.class_weights import ClassWeights, weighted_targets
from pairwright.training.hinge import hinge_loss, ranking_groups
from pairwright.training.loop import Task
from pairwright.training.options import TrainingOptions
from pairwright.training.trainable import TrainableMatcher


class ClassifierOptions(TrainingOptions):
    class_weights: ClassWeights = None
    both_orders: bool = False
    loss: Literal["cross_entropy", "hinge"] = "cross_entropy"


class Objective:
    """The loss over some pairs. An example is one pair, or for the hinge a match with its negatives."""

    def __init__(self, pairs: Sequence[Pair], classes: Sequence[str], options: ClassifierOptions) -> None:
        """`classes` names the logits in their order. Without any, one logit is the log-odds of a match."""
        if options.both_orders:
            pairs = [*pairs, *(pair.swapped() for pair in pairs)]
        self.pairs = pairs
        self._groups = ranking_groups(pairs, options.seed) if options.loss == "hinge" else []
        self._targets = weighted_targets(pairs, classes or (0, 1), options.class_weights)

    def rows(self, batch: list[int]) -> list[int]:
        """The places in `pairs` of these examples."""
        return [row for example in batch for row in self._groups[example]] if self._groups else batch

    def loss(self, logits: torch.Tensor, batch: list[int]) -> torch.Tensor:
        """`logits` follows `rows(batch)`."""
        if self._groups:
            chosen = [self._groups[example] for example in batch]
            weights = [self.pairs[match].weight for match, *_ in chosen]
            return hinge_loss(logits[:, 0], list(map(len, chosen)), weights)
        against_no_match = functional.pad(logits, (1, 0)) if logits.shape[1] == 1 else logits
        return functional.cross_entropy(against_no_match, self._targets[batch].to(logits.device))

    def task(
        self, model: torch.nn.Module, lengths: Sequence[int], loss: Callable[[list[int]], torch.Tensor]
    ) -> Task:
        """`lengths` follows `pairs`."""
        if not self._groups:
            return Task(model, lengths, loss)
        sizes = [sum(lengths[row] for row in group) for group in self._groups]
        return Task(model, sizes, loss, recipe=digest(self._groups))


class Classifier(TrainableMatcher):
    options: ClassifierOptions
    _options_for_timing: ClassVar[dict[str, Any]] = {"class_weights": None, "loss": "cross_entropy"}

    @property
    def capabilities(self) -> Capabilities:
        return replace(super().capabilities, gives_probabilities=True, learns_classes=True)

    def _classes_to_learn(self, pairs: Sequence[Pair]) -> tuple[str, ...]:
        classes, options = named_classes(pairs), self.options
        if options.both_orders and classes and is_entailment(classes[0]):
            raise InputError(f"both_orders=true is for tasks where order does not matter, not {classes[0]}.")
        if options.loss == "hinge" and (classes or options.both_orders or options.class_weights):
            raise InputError(
                "loss=hinge ranks matches, so it takes no classes, class_weights or both_orders."
            )
        return classes

    def _validation_metric(self, dev: Sequence[Pair], scores: Scores) -> tuple[str, float]:
        if self.options.loss == "hinge" and not has_grades(dev):
            grouped = [replace(pair, group=pair.group or pair.text_a) for pair in dev]
            if groups := rankable_groups(grouped):
                return "MAP", float(group_metrics(dev, scores.scores, groups, 1)[:, 0].mean())
        return super()._validation_metric(dev, scores)
