"""Setting training pairs aside as dev, where none was given."""

from pairwright.core.matchers.dev_size import can_decide
from pairwright.core.pair import Pair
from pairwright.core.progress import log
from pairwright.data.splits import hold_out

_MOST_PAIRS = 2000
_LARGER_SHARES = (0.2, 0.3)


def hold_out_dev(pairs: list[Pair], share: float, seed: int) -> tuple[list[Pair], list[Pair]]:
    """About `share`, or more if that could decide nothing. Dev is empty where no share could."""
    for each in (min(share, _MOST_PAIRS / len(pairs)), *_LARGER_SHARES):
        kept, held = hold_out(pairs, each, seed)
        if can_decide(dev := [pair for pair in held if pair.label is not None]):
            log.info(f"{len(dev):,} training pairs are held out as dev.")
            return kept, dev
    log.info("The pairs are too few to hold some out as dev, so all are learned from.")
    return pairs, []
