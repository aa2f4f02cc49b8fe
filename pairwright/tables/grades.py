"""Graded labels, such as STS-B's 0 to 5."""

import math
from collections.abc import Sequence
from typing import Any

from pairwright.core.errors import InputError
from pairwright.core.text import fold

Scale = tuple[float, float]
"""The lowest and the highest grade."""

_USUAL_TOPS = (2, 3, 4, 5, 10, 100)


def parse_scale(given: str | Sequence[Any] | None) -> Scale | None:
    """From `"0:5"` or `(0, 5)`."""
    if given is None:
        return None
    try:
        low, high = map(float, fold(given).split(":") if isinstance(given, str) else given)
    except (TypeError, ValueError):
        low = high = math.nan
    if not -math.inf < low < high < math.inf:
        raise InputError(f"--scale takes the lowest grade and the highest, as in --scale 0:5, not '{given}'.")
    return low, high


def grades_advice(lowest: float, highest: float) -> str:
    """For labels outside 0 to 1, where no scale is given."""
    high = next((top for top in _USUAL_TOPS if highest <= top), math.ceil(highest)) if highest > 1 else 1
    low = 1 if lowest >= 1 else min(math.floor(lowest), 0)
    return (
        f"Its numbers run from {lowest:g} to {highest:g}, but a number as a label must be from 0 to 1. "
        f"If they are grades, give their range, as in --scale {low}:{high}. "
        "If they are classes, give them names."
    )
