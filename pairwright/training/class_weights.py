"""Numeric and named labels as one kind of target, with the weights of pairs and classes in it."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal

import numpy as np
import torch
from pydantic import BeforeValidator

from pairwright.core.errors import InputError, suggest
from pairwright.core.pair import Pair
from pairwright.core.scores import Floats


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
