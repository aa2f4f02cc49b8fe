"""Weighted reciprocal rank fusion of several rankings."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence

Ranking = Sequence[int]

# The usual 60 suits long lists. Here, rank 1 in a single ranking must outweigh low ranks in several.
_DAMPING = 2


def reciprocal_rank_fusion(
    rankings: Mapping[str, Ranking],
    weights: Mapping[str, float],
    priority: Callable[[int], float] = lambda _: 0,
) -> list[int]:
    """Ties go by `priority`, then to the earlier ranking. Items only in rankings of weight 0 come last."""
    totals: dict[int, float] = defaultdict(float)
    for source, ranking in rankings.items():
        for rank, item in enumerate(ranking):
            totals[item] += weights.get(source, 0.0) / (_DAMPING + rank)
    return sorted(totals, key=lambda item: (-totals[item], -priority(item)))
