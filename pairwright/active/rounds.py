"""The loop of active learning: pick some pairs, ask the teacher, learn, and pick again."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from pairwright.active.labels import Key
from pairwright.active.teacher import LabelBatch, Teacher

_MOST_STRETCH = 1.5


@dataclass(frozen=True, kw_only=True)
class RoundPlan:
    smallest: int
    growth: float = 0.0
    """A round adds this share of the pairs picked so far, if that is more than `smallest`."""
    first: int | None = None
    stretches: bool = True
    """Whether the last round takes all that is left, so that no tiny one follows."""
    last_growth: float = 0.0
    """It also does where that is at most this share of the pairs picked so far."""
    share: float | None = None
    """Of the teacher's limits. With it, rounds are priced first. Without, a spent budget stops the run."""
    whole: bool = False
    """Whether a round that does not fit is left out, so that a rerun with less money finds the same ones."""

    def size(self, picked: int, left: int) -> int:
        size = max(round(self.growth * picked), self.smallest)
        if self.first and not picked:
            size = self.first
        is_last = self.stretches and left <= max(_MOST_STRETCH * size, self.last_growth * picked)
        return left if is_last else size

    def totals(self, most: int) -> list[int]:
        """How many pairs are picked after each round, should none stop early."""
        totals = [self.size(0, most)]
        while totals[-1] < most:
            totals.append(totals[-1] + self.size(totals[-1], most - totals[-1]))
        return totals


def buy_in_rounds(
    teacher: Teacher[Key],
    plan: RoundPlan,
    pick: Callable[[int], Sequence[Key]],
    learn: Callable[[LabelBatch[Key]], None],
    *,
    picked: int = 0,
) -> None:
    """Until the teacher's limits are reached, or `pick` gives nothing. `picked` counts earlier rounds.

    `pick` is told the round's size, and gives the best pairs first.
    """
    while left := teacher.room(plan.share or 1):
        picks = pick(plan.size(picked, left))
        count = len(picks) if plan.share is None else teacher.affordable(picks, plan.share)
        is_cut = count < len(picks)
        if not count or (is_cut and plan.whole):
            return
        learn(teacher.ask(picks[:count]))
        picked += count
        if is_cut:
            return
