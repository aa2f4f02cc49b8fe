"""How large the rounds of active selection are."""

from pairwright.core.run import Run
from pairwright.matchers.base import Matcher
from pairwright.matchers.scoring import estimate_of
from pairwright.tables.splits import Pool

FEWEST_WORTH_ROUNDS = 300

_SAMPLE = 200
_GROWTH = 0.5


def affordable(teacher: Matcher, pool: Pool, most: int, run: Run) -> int:
    """How many labels the budget seems to allow, up to `most`."""
    if run.budget is None:
        return most
    sample = pool.pairs[-_SAMPLE:]
    estimate = estimate_of(teacher, sample, run)
    if not estimate.cost:
        return most
    price = estimate.cost / len(sample)
    return min(most, int(run.budget / price))


def slice_size(planned: int) -> int:
    return min(max(planned // 10, 10), 1000)


def round_size(planned: int, picked: int, left: int) -> int:
    """Rounds grow with the labels, so that training them all takes about three times the last one."""
    size = max(min(max(planned // 5, 50), 200), round(_GROWTH * picked))
    return left if left <= 1.5 * size else size


def pairs_trained(planned: int) -> list[int]:
    """How many pairs each round would train on, should none stop early."""
    totals = [0]
    while totals[-1] < planned:
        totals.append(totals[-1] + round_size(planned, totals[-1], planned - totals[-1]))
    return totals[1:]
