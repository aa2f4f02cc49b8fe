"""How wide a band of student scores must go to the teacher, for a target to hold with some confidence.

Each width on a fixed grid is a hypothesis, "this width misses the target", with an exact binomial test.
They are tested from wide to narrow by Wiens's fallback procedure (2003): a test that passes hands its share
of the risk to the next, and one that fails loses it. The chance of passing any width that misses is then at
most the risk, so the narrowest that passes may be chosen freely.
"""

import math
from bisect import bisect_left
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from pairwright.core.scores import Floats

# From every pair to none. The grid may not depend on the data.
WIDTHS = np.r_[np.inf, np.geomspace(100, 0.001, 101), 0]
# The rest is spread evenly, for where the teacher alone misses a target that a narrower band meets.
_RISK_ON_THE_WIDEST = 0.75
_TARGETS = [thousandths / 1000 for thousandths in range(1, 1000)]

Flags = NDArray[np.bool_]


def in_band(margins: Floats, width: float) -> Flags:
    """A pair that the student could not answer is in every band."""
    return ~(margins >= width)


@dataclass(frozen=True)
class Evidence:
    """For each dev pair: the student's margin, and whether each of the two would get it wrong."""

    margins: Floats
    student_wrong: Flags
    teacher_wrong: Flags

    def mistakes(self, width: float) -> int:
        return int(np.where(in_band(self.margins, width), self.teacher_wrong, self.student_wrong).sum())

    @cached_property
    def _mistakes_by_width(self) -> list[int]:
        return [self.mistakes(width) for width in WIDTHS]

    def narrowest(self, target: float, confidence: float) -> float | None:
        """None if no width can be certified."""
        return _narrowest(self._mistakes_by_width, len(self.margins), target, confidence)

    def best_target(self, confidence: float) -> float | None:
        """The highest that some width certifies, to three decimals."""
        passing = bisect_left(_TARGETS, True, key=lambda target: self.narrowest(target, confidence) is None)
        return _TARGETS[passing - 1] if passing else None

    @property
    def best_observed(self) -> float:
        return 1 - min(self._mistakes_by_width) / len(self.margins)

    def pairs_needed(self, target: float, confidence: float) -> int | None:
        """About how many pairs like these would certify the target. None if no number would."""
        if self.best_observed <= target + 1e-6:
            return None
        count, rates = len(self.margins), np.array(self._mistakes_by_width) / len(self.margins)
        while _narrowest(np.ceil(rates * count).astype(int).tolist(), count, target, confidence) is None:
            count = math.ceil(count * 1.05)
        return count


def _narrowest(mistakes: list[int], count: int, target: float, confidence: float) -> float | None:
    from scipy.stats import binom

    risk = 1 - confidence
    held, chosen = risk * _RISK_ON_THE_WIDEST, None
    for width, p_value in zip(WIDTHS, binom.cdf(mistakes, count, 1 - target), strict=True):
        held += risk * (1 - _RISK_ON_THE_WIDEST) / len(WIDTHS)
        if p_value <= held:
            chosen = float(width)
        else:
            held = 0.0
    return chosen
