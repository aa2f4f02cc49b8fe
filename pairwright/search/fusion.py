"""Weighted reciprocal rank fusion of several rankings."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence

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


def best_weights(
    choices: Iterable[dict[str, float]], known: Sequence[tuple[Mapping[str, Ranking], int]]
) -> dict[str, float]:
    """By the mean reciprocal rank of the right answers. The first choice wins a tie."""

    def quality(weights: dict[str, float]) -> float:
        found = ((reciprocal_rank_fusion(rankings, weights), answer) for rankings, answer in known)
        return sum(1 / (1 + order.index(answer)) for order, answer in found if answer in order)

    return max(choices, key=quality)
