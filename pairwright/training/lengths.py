"""How much of each text a model is trained to read."""

from collections.abc import Sequence

import numpy as np

LEAST_LIMIT = 512
_ROOM_FOR_LONGER = 2


def fitting_length(lengths: Sequence[int], most: int, least: int = LEAST_LIMIT) -> int:
    """Twice what 99% of the texts need. A stray text of many times that could use up the memory."""
    return min(most, max(least, _ROOM_FOR_LONGER * int(np.quantile(lengths, 0.99, method="higher"))))
