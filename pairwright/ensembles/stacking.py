"""Stacking: a weighted sum of the members' logits, and the choice of members by cross-validation."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict

from pairwright.core.metrics import rank_losses
from pairwright.core.pair import Pair, named_classes
from pairwright.core.run import Run
from pairwright.core.scores import Floats, Scores
from pairwright.matchers.base import Matcher
from pairwright.matchers.calibration import LEAST_PROBABILITY, log_odds, probabilities_of

_FOLDS, _REPEATS = 5, 2
_PENALTY = 1.0
_STANDARD_ERRORS = 0.5
"""By how many a further member must lower the cross-validated loss, which already charges for its weight."""

Truth = NDArray[Any]
"""Each pair's class as a whole number, or its grade as a float."""


def logits_of(matcher: Matcher, scores: Scores) -> Floats:
    """A column for each class. With binary labels, the column for no match is 0."""
    if matcher.classes and scores.probabilities is not None:
        return np.log(np.maximum(scores.probabilities, LEAST_PROBABILITY))
    match = log_odds(scores.scores) if matcher.capabilities.gives_probabilities else scores.scores
    return np.stack([np.zeros_like(match), match], axis=1)


class Stacker(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)

    weights: list[float]
    biases: list[float]

    @classmethod
    def fit(cls, logits: Sequence[Floats], truth: Truth) -> "Stacker":
        """Ridge logistic regression. No weight is negative, so that no member counts against itself."""
        from scipy.optimize import minimize

        inputs = np.stack(logits)
        means = inputs.mean(axis=1, keepdims=True)
        scales = np.maximum((inputs - means).std(axis=1).max(axis=1), 1e-9)
        inputs = (inputs - means) / scales[:, None, None]
        count, wanted = len(inputs), _targets(truth, inputs.shape[2])

        def loss(values: Floats) -> tuple[float, Floats]:
            weights, biases = values[:count], values[count:]
            found = probabilities_of(np.tensordot(weights, inputs, 1) + biases)
            gap, penalty = found - wanted, _PENALTY * weights
            gradient = np.r_[(inputs * gap).sum(axis=(1, 2)) + penalty, gap.sum(axis=0)]
            return _losses(found, wanted).sum() + penalty @ weights / 2, gradient

        bounds = [(0, None)] * count + [(None, None)] * inputs.shape[2]
        values = minimize(loss, np.zeros(len(bounds)), jac=True, bounds=bounds, method="L-BFGS-B").x
        weights = np.maximum(values[:count], 1e-3) / scales  # At 0, a lone member would lose its ranking.
        return cls(weights=weights.tolist(), biases=(values[count:] - weights @ means[:, 0]).tolist())

    def __call__(self, logits: Sequence[Floats]) -> Floats:
        """A probability for each class."""
        weighted = (weight * each for weight, each in zip(self.weights, logits, strict=True))
        return probabilities_of(sum(weighted, np.array(self.biases)))


def forward_selection(
    logits: Sequence[Floats], truth: Truth, allowed: Callable[[list[int]], bool]
) -> list[int]:
    """The best member, and then each that helps on pairs that did not set its weight.

    `allowed` says whether some members may be used together. Empty if none is allowed alone.
    """
    chosen: list[int] = []
    current = None
    while options := [[*chosen, n] for n in range(len(logits)) if n not in chosen and allowed([*chosen, n])]:
        losses = [_cross_validated_losses([logits[n] for n in option], truth) for option in options]
        best = int(np.argmin([each.mean() for each in losses]))
        if current is not None:
            gain = current - losses[best]
            if gain.mean() <= _STANDARD_ERRORS * gain.std() / np.sqrt(len(gain)):
                break
        chosen, current = options[best], losses[best]
    return chosen


def _cross_validated_losses(logits: Sequence[Floats], truth: Truth) -> Floats:
    """For each pair. The folds are stratified, and the same for every set of members."""
    generator, losses = np.random.default_rng(0), np.zeros(len(truth))
    found, wanted = np.zeros_like(logits[0]), _targets(truth, logits[0].shape[1])
    for _ in range(_REPEATS):
        order = np.lexsort((generator.random(len(truth)), truth))
        for held in (order[fold::_FOLDS] for fold in range(min(_FOLDS, len(order)))):
            kept = np.setdiff1d(order, held)
            stacker = Stacker.fit([each[kept] for each in logits], truth[kept])
            found[held] = stacker([each[held] for each in logits])
        losses += rank_losses(truth, found[:, 1]) if _is_grades(truth) else _losses(found, wanted)
    return losses / _REPEATS


def _is_grades(truth: Truth) -> bool:
    return truth.dtype.kind == "f"


def _targets(truth: Truth, classes: int) -> Floats:
    return np.stack([1 - truth, truth], axis=1) if _is_grades(truth) else np.eye(classes)[truth]


def _losses(probabilities: Floats, targets: Floats) -> Floats:
    return -(targets * np.log(np.maximum(probabilities, 1e-12))).sum(axis=1)


def out_of_fold_logits(learner: Matcher, pairs: list[Pair], run: Run) -> Floats:
    """Each pair's row comes from a fit without that pair. The folds are stratified."""
    classes = named_classes(pairs) or (0, 1)
    order = sorted(range(len(pairs)), key=lambda row: classes.index(pairs[row].hard_label))
    logits = np.full((len(pairs), len(classes)), np.log(LEAST_PROBABILITY))
    for fold in range(_FOLDS):
        held = order[fold::_FOLDS]
        learner.fit([pair for row, pair in enumerate(pairs) if row not in held], run=run)
        scores = learner.score([pairs[row] for row in held], run=run)
        columns = [classes.index(name) for name in scores.classes]  # A fold may lack a rare class.
        logits[np.ix_(held, columns)] = logits_of(learner, scores)
    return logits
