"""Stratified samples: pairs whose rows have both a `weight` and a `stratum`."""

import math
from collections.abc import Sequence

import numpy as np

from pairwright.core.errors import InputError
from pairwright.core.pair import Pair
from pairwright.core.scores import Floats

WEIGHT, STRATUM = "weight", "stratum"


def is_stratified(pairs: Sequence[Pair]) -> bool:
    return any(STRATUM in pair.fields and WEIGHT in pair.fields for pair in pairs)


def stratum_of(pair: Pair) -> str:
    """A spreadsheet may turn 1 into 1.0."""
    return "" if (cell := pair.fields.get(STRATUM)) is None else str(cell).strip().removesuffix(".0")


def sampling_fault(pair: Pair) -> str | None:
    """What is wrong with a row of a stratified sample."""
    if not 0 < _weight(pair) < math.inf:
        cell = pair.fields.get(WEIGHT)
        return f"the {WEIGHT} " + ("is empty" if cell in (None, "") else f"'{cell}' is not a number above 0")
    return None if stratum_of(pair) else f"the {STRATUM} is empty"


def sampling_weights(pairs: Sequence[Pair]) -> Floats:
    """How many pairs of the population each stands for. A pair from an ordinary file stands for itself."""
    weights = np.ones(len(pairs))
    for index, pair in enumerate(pairs):
        if STRATUM in pair.fields and WEIGHT in pair.fields:
            if fault := sampling_fault(pair):
                raise InputError(f"Pair {index + 1} of a stratified sample: {fault}.")
            weights[index] = _weight(pair)
    return weights


def _weight(pair: Pair) -> float:
    try:
        return float(str(pair.fields.get(WEIGHT)))
    except ValueError:
        return math.nan
