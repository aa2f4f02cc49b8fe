"""How well scores rank the candidates of each query.

Tied scores count as the mean over every order that they could take, so a file's order never matters.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pairwright.core.metrics.classification import tally_by_score
from pairwright.core.pair import Pair
from pairwright.core.scores import Floats


def rankable_groups(pairs: Sequence[Pair]) -> list[list[int]]:
    """The indices of each group that holds a match. None at all if no group has two pairs to rank."""
    members: dict[str, list[int]] = defaultdict(list)
    for index, pair in enumerate(pairs):
        if pair.group:
            members[pair.group].append(index)
    groups = [group for group in members.values() if any(pairs[index].hard_label == 1 for index in group)]
    return groups if any(len(group) > 1 for group in groups) else []


def metric_names(top: int) -> tuple[str, ...]:
    return "map", "mrr", f"ndcg@{top}", f"recall@{top}"


def group_metrics(pairs: Sequence[Pair], scores: Floats, groups: Sequence[list[int]], top: int) -> Floats:
    """A row for each group, and a column for each of `metric_names`."""
    is_match = np.array([pair.hard_label == 1 for pair in pairs])
    return np.array([_one_group(is_match[group], scores[group], top) for group in groups])


def _one_group(is_match: NDArray[Any], scores: Floats, top: int) -> tuple[float, ...]:
    _, (matches,), (others,) = tally_by_score(is_match, scores, np.ones((1, len(scores))))
    sizes, total = (matches + others).astype(int), int(matches.sum())
    tie = np.repeat(np.arange(len(sizes)), sizes)
    ranks = np.arange(1, len(scores) + 1)
    above_in_tie = ranks - 1 - (sizes.cumsum() - sizes)[tie]
    chance = (matches / sizes)[tie]
    # Given a match at this rank, how many more are expected above it.
    mates = ((matches - 1) / np.maximum(sizes - 1, 1))[tie]
    found = (matches.cumsum() - matches)[tie] + above_in_tie * mates + 1
    # The chance of a match at this rank, given none above it.
    first_here = np.minimum(matches[tie] / (sizes[tie] - above_in_tie), 1)
    none_above = np.r_[1, np.cumprod(1 - first_here)[:-1]]
    discounts = 1 / np.log2(ranks[:top] + 1)
    return (
        (chance * found / ranks).sum() / total,
        (none_above * first_here / ranks).sum(),
        chance[:top] @ discounts / discounts[:total].sum(),
        chance[:top].sum() / total,
    )
