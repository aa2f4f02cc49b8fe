"""Several rankings of the same things, made one by their weighted reciprocal ranks."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence

Ranking = Sequence[int]

# The usual 60 suits deep lists. Here a first place must count, even if one ranking alone gives it.
_DAMPING = 2


def reciprocal_rank_fusion(
    rankings: Mapping[str, Ranking],
    weights: Mapping[str, float],
    priority: Callable[[int], float] = lambda _: 0,
) -> list[int]:
    """Ties go by `priority`, then to the earlier ranking. What only one without weight holds comes last."""
    credit: dict[int, float] = defaultdict(float)
    for source, ranking in rankings.items():
        for place, item in enumerate(ranking):
            credit[item] += weights.get(source, 0.0) / (_DAMPING + place)
    return sorted(credit, key=lambda item: (-credit[item], -priority(item)))


def best_weights(
    choices: Iterable[dict[str, float]], known: Sequence[tuple[Mapping[str, Ranking], int]]
) -> dict[str, float]:
    """By the mean reciprocal rank of the right answers. Of equals, the first."""

    def quality(weights: dict[str, float]) -> float:
        found = ((reciprocal_rank_fusion(rankings, weights), answer) for rankings, answer in known)
        return sum(1 / (1 + order.index(answer)) for order, answer in found if answer in order)

    return max(choices, key=quality)
