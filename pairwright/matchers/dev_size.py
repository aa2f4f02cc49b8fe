"""Whether labelled pairs are enough to choose a threshold, a checkpoint or a model."""

from collections import Counter
from collections.abc import Sequence

from pairwright.core.pair import Pair
from pairwright.core.progress import log
from pairwright.core.usage import counted

FEWEST_PAIRS = 20
"""With fewer, one pair moves accuracy by more than five points."""
FEWEST_OF_A_CLASS = 5
"""With fewer, a coin gets the whole class right more often than one time in twenty."""


def can_decide(dev: Sequence[Pair]) -> bool:
    """A repeated pair counts once. Of named classes, the two commonest count."""
    labels = {(pair.text_a, pair.text_b): pair.hard_label for pair in dev if pair.label is not None}
    counts = sorted(Counter(labels.values()).values())
    return len(labels) >= FEWEST_PAIRS and len(counts) > 1 and counts[-2] >= FEWEST_OF_A_CLASS


def warn_of_small_dev(dev: Sequence[Pair], outcome: str) -> None:
    log.warning(
        f"Dev is too small to decide, so {outcome}. It has {counted(len(dev), 'pair')}, and needs "
        f"{FEWEST_PAIRS} different ones, with {FEWEST_OF_A_CLASS} of each class."
    )


def deciding(dev: list[Pair] | None) -> list[Pair] | None:
    """A dev set that is too small counts as none."""
    if dev is None or can_decide(dev):
        return dev
    warn_of_small_dev(dev, "it is not used")
    return None
