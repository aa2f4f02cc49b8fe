"""Checking labels and weights, and turning them into arrays."""

from collections.abc import Sequence

import numpy as np

from pairwright.core.errors import InputError
from pairwright.core.pair import Pair, named_classes
from pairwright.features.comparing.terms import Array


def targets_of(labels: Sequence[float | str], count: int) -> tuple[tuple[str, ...], Array]:
    """The classes, and a column for each. Numbers give no classes and one column."""
    if len(labels) != count:
        raise InputError(f"There are {count} pairs, but {len(labels)} labels.")
    if not count:
        raise InputError("There are no labelled pairs to learn from.")
    names = [str(label) for label in labels if isinstance(label, str)]
    if not names:
        targets = np.array(labels, float)
        if (bad := np.flatnonzero(~((targets >= 0) & (targets <= 1)))).size:
            raise InputError(
                f"A label must be from 0 to 1, but that of pair {bad[0] + 1} is {labels[bad[0]]}."
            )
        return (), targets[:, None]
    if len(names) < count:
        raise InputError("The labels must be all numbers or all class names, but there are both.")
    classes = named_classes(Pair("", "", name) for name in set(names))
    if len(classes) < 2:
        raise InputError(f"Learning classes needs at least two, but every label is '{classes[0]}'.")
    return classes, np.array([[name == other for other in classes] for name in names], float)


def weights_of(weights: Sequence[float] | Array | None, count: int) -> Array:
    """Those above 0 are scaled to a mean of 1, so that only their ratios matter."""
    scaled = np.ones(count) if weights is None else np.array(weights, float)
    if len(scaled) != count:
        raise InputError(f"There are {count} pairs, but {len(scaled)} weights.")
    if not (np.isfinite(scaled).all() and scaled.min() >= 0 and scaled.max() > 0):
        raise InputError("Weights must be finite numbers of 0 or more, and at least one must be above 0.")
    return scaled / scaled[scaled > 0].mean()
