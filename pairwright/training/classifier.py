"""Matchers whose network gives logits for a pair, and their losses: cross-entropy, and the ranking hinge."""

import random
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
import torch
from pydantic import BeforeValidator
from torch.nn import functional

from pairwright.core.errors import InputError, suggest
from pairwright.core.metrics import group_metrics, rankable_groups
from pairwright.core.pair import Pair, has_grades, is_entailment, named_classes
from pairwright.core.scores import Floats, Scores
from pairwright.matchers.capabilities import Capabilities
from pairwright.storage.digest import digest
from pairwright.training.loop import Task
from pairwright.training.trainable import TrainableMatcher, TrainingOptions

MARGIN = 1.0
_MAX_NEGATIVES = 7


def _parse(value: Any) -> Any:
    if value is None or value == "balanced":
        return value
    try:
        items = (
            value.items() if isinstance(value, dict) else (i.rsplit(":", 1) for i in str(value).split(","))
        )
        weights = {str(name).strip(): float(weight) for name, weight in items}
    except (TypeError, ValueError):
        weights = {}
    if not weights or not all(0 < weight < float("inf") for weight in weights.values()):
        raise ValueError("write 'balanced', or weights above 0, as in 1:3 or neutral:2,other:0.5")
    return weights


ClassWeights = Annotated[Literal["balanced"] | dict[str, float] | None, BeforeValidator(_parse)]


def weighted_targets(
    pairs: Sequence[Pair], classes: Sequence[float | str], weights: ClassWeights
) -> torch.Tensor:
    """[pair, class], for cross-entropy. Class weights are scaled to leave the total weight as it was."""
    shares = _shares(pairs, classes) * np.array([float(pair.weight) for pair in pairs])[:, None]
    targets = torch.tensor(shares, dtype=torch.float32)
    if weights is None:
        return targets
    totals, names = targets.sum(dim=0), list(map(str, classes))
    if weights == "balanced":
        factors = torch.where(totals > 0, 1 / totals, 0)
    elif unknown := next((name for name in weights if name not in names), None):
        raise InputError(f"class_weights names '{unknown}', which is not a class. {suggest(unknown, names)}")
    else:
        factors = torch.tensor([weights.get(name, 1.0) for name in names])
    return targets * factors * totals.sum() / (totals @ factors)


def _shares(pairs: Sequence[Pair], classes: Sequence[float | str]) -> Floats:
    """A number is split between the two nearest numeric classes, so that it is their expected value."""
    if any(isinstance(each, str) for each in (*classes, *(pair.label for pair in pairs))):
        return np.array([[pair.label == name for name in classes] for pair in pairs], dtype=np.float64)
    levels = np.sort(np.array(classes, dtype=np.float64))
    labels, scaled = [float(pair.label or 0) for pair in pairs], (levels - levels[0]) / np.ptp(levels)
    return np.stack([np.interp(labels, scaled, levels == each) for each in classes], axis=1)


def ranking_groups(pairs: Sequence[Pair], seed: int) -> list[list[int]]:
    """Each is the index of a match, and then of some non-matches of its group, or else of its first text."""
    groups: dict[str, tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
    for index, pair in enumerate(pairs):
        groups[pair.group or pair.text_a][pair.hard_label == 1].append(index)
    generator, found = random.Random(seed), []
    for others, matches in groups.values():
        if matches and others:
            generator.shuffle(others)
            chunks = [
                others[start : start + _MAX_NEGATIVES] for start in range(0, len(others), _MAX_NEGATIVES)
            ]
            turns = range(max(len(matches), len(chunks)))
            found += [[matches[turn % len(matches)], *chunks[turn % len(chunks)]] for turn in turns]
    if not found:
        raise InputError("loss=hinge needs groups that hold both a match and a non-match. Give --group.")
    return found


def hinge_loss(scores: torch.Tensor, sizes: Sequence[int], weights: Sequence[float]) -> torch.Tensor:
    """Each match must outscore its negatives by a margin. `scores` holds the groups one after another."""
    losses = [(MARGIN - each[0] + each[1:]).relu().mean() for each in scores.split(list(sizes))]
    return (torch.stack(losses) * scores.new_tensor(weights)).mean()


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
