"""What each encoder would reach with more training, and how to share the time that is left among them.

Quality is the normal quantile of AUC. On that scale, each doubling of the pairs adds about the same.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from statistics import NormalDist

import numpy as np

from pairwright.core.scores import Floats

_GAIN_OF_SMALL, _GAIN_OF_LARGE, _GAIN_SPREAD = 0.055, 0.09, 0.012
"""For each doubling of the pairs, and how far that differs between tasks."""
_REPEAT_WORTH = 0.4
"""Of a pair that is seen again, against a new one."""
_LAG_OF_SMALL, _LAG_OF_LARGE = (0.6, 1.0), (0.3, 0.9)
"""A new head starts late. Each doubling leaves a share in this range of its lag behind the best trial."""
_TRIAL_SPREAD = 0.04

_BLEND_WIDTH = 0.08
"""A blend gains from a member that is about this near to the best."""
_LEAST_GAIN = 0.003
"""What makes training one more encoder worth the wait. It is under 0.001 of AUC."""
_LEVELS, _DRAWS = 20, 400


@dataclass(frozen=True)
class Pace:
    """How long an encoder takes to train."""

    per_pair: float
    overhead: float
    """Seconds for scoring dev and for saving, however long it trains."""
    pairs: int
    epochs: int

    @property
    def full_seconds(self) -> float:
        return self.overhead + self.epochs * self.pairs * self.per_pair

    def pairs_seen(self, seconds: Floats | float) -> Floats:
        return np.clip((np.asarray(seconds) - self.overhead) / self.per_pair, 0, self.epochs * self.pairs)


@dataclass(frozen=True)
class Outlook:
    """An encoder after its trial."""

    pace: Pace
    trial_pairs: int
    auc: float
    is_large: bool
    starts_late: bool
    """It must first learn to compare two texts at all, so a trial underrates it."""

    def draws(self, seconds: Floats, leader: float, generator: np.random.Generator) -> Floats:
        """[seconds, draw]: qualities that it may reach by training on. `leader` is the best trial's."""
        seen = self.trial_pairs + self.pace.pairs_seen(seconds)
        worth = np.minimum(seen, self.pace.pairs) + _REPEAT_WORTH * np.maximum(seen - self.pace.pairs, 0)
        doublings, start = np.log2(worth / self.trial_pairs)[:, None], _quality(self.auc)
        gain = generator.normal(_GAIN_OF_LARGE if self.is_large else _GAIN_OF_SMALL, _GAIN_SPREAD, _DRAWS)
        lag = leader - start if self.starts_late else 0
        kept = generator.uniform(*_LAG_OF_LARGE if self.is_large else _LAG_OF_SMALL, _DRAWS)
        caught_up = lag * (1 - kept**doublings)
        luck: Floats = generator.normal(0, _TRIAL_SPREAD, _DRAWS) * (1 - 2**-doublings)
        return start + gain * doublings + caught_up + luck


@dataclass(frozen=True)
class Allowance:
    seconds: float
    """0 for an encoder that cannot win."""
    forecast: float
    """The AUC that it would reach with all the time."""


def plan(
    outlooks: Sequence[Outlook], best_auc: float, seconds: float, *, only_one: bool = False
) -> list[Allowance]:
    """The shares of `seconds` that give the best blend on average. `best_auc` is what is already in hand.

    `only_one` is for encoders that would be too slow together.
    """
    seconds = max(seconds, 0)
    generator, leader = np.random.default_rng(0), max(_quality(each.auc) for each in outlooks)
    levels = [np.linspace(0, min(seconds, each.pace.full_seconds), _LEVELS + 1) for each in outlooks]
    draws = [each.draws(own, leader, generator) for each, own in zip(outlooks, levels, strict=True)]
    # From here on there is an axis for each encoder's seconds, and then one for the draws.
    strengths = reduce(
        lambda before, own: before[..., None, :] + np.exp(own / _BLEND_WIDTH),
        draws,
        np.full(_DRAWS, math.exp(_quality(best_auc) / _BLEND_WIDTH)),
    )
    given = np.stack(np.meshgrid(*levels, indexing="ij"), axis=-1)
    trained = (given > 0).sum(axis=-1)
    value = _BLEND_WIDTH * np.log(strengths).mean(axis=-1) - _LEAST_GAIN * trained
    value[(given.sum(axis=-1) > seconds) | (only_one & (trained > 1))] = -np.inf
    chosen = given[np.unravel_index(value.argmax(), value.shape)].tolist()
    spare = seconds - sum(chosen)  # What falls between the levels.
    for number in np.argsort(chosen)[::-1]:
        if chosen[number]:
            more = min(spare, outlooks[number].pace.full_seconds - chosen[number])
            chosen[number], spare = chosen[number] + more, spare - more
    forecasts = (NormalDist().cdf(each[-1].mean()) for each in draws)
    return list(map(Allowance, chosen, forecasts))


def _quality(auc: float) -> float:
    return NormalDist().inv_cdf(min(max(auc, 0.5), 0.999))
