"""Saying how long training will take, before it starts."""

import math
from collections.abc import Sequence

from pairwright.core.matchers.base import Matcher
from pairwright.core.matchers.capabilities import EstimatesTraining
from pairwright.core.pair import Pair
from pairwright.core.progress import log
from pairwright.core.usage import duration

TIMED_SAMPLE = 500


def announce_training(
    learner: Matcher, pairs: Sequence[Pair], counts: Sequence[int], dev_count: int, noun: str = "pairs"
) -> None:
    """`counts` has the training pairs of each round. The first of `pairs` are timed."""
    if not isinstance(learner, EstimatesTraining):
        return
    needed = learner.training_seconds(pairs[:TIMED_SAMPLE], sum(counts), dev_count * len(counts))
    limit = learner.options.model_dump().get("time") or math.inf
    allowed = sum(min(needed * count / (sum(counts) or 1), limit) for count in counts)
    rounds = f" in {len(counts)} rounds, unless dev stops improving sooner," if len(counts) > 1 else ""
    message = f"Training on {counts[-1]:,} {noun}{rounds} will take about {duration(allowed)} here."
    if allowed < 0.99 * needed:  # A smaller share is lost in the estimate's own error.
        message += f" time={limit:g} ends it early: all its epochs would take about {duration(needed)}."
    log.info(message)
