"""How well a ranking of a whole corpus answers a query, as trec_eval defines it."""

from collections.abc import Mapping, Sequence

import numpy as np

from pairwright.core.scores import Floats

METRIC_TITLES = {
    "ndcg@10": "nDCG@10",
    "recall@10": "Recall@10",
    "recall@100": "Recall@100",
    "mrr@10": "MRR@10",
}
METRICS = tuple(METRIC_TITLES)
SHOWN, DEEPEST = 10, 100

_DISCOUNTS = 1 / np.log2(np.arange(SHOWN) + 2)


def query_metrics(rankings: Sequence[Sequence[str]], grades: Sequence[Mapping[str, int]]) -> Floats:
    """A row for each query, and a column for each of `METRICS`. A passage's gain is its grade."""
    rows = [_one_query(ranking, own) for ranking, own in zip(rankings, grades, strict=True)]
    return np.array(rows, dtype=float).reshape(-1, len(METRICS))


def _one_query(ranking: Sequence[str], grades: Mapping[str, int]) -> tuple[float, ...]:
    best = sorted((grade for grade in grades.values() if grade > 0), reverse=True)
    gains = [max(grades.get(key, 0), 0) for key in ranking[:DEEPEST]]
    if not (ranks := [rank for rank, gain in enumerate(gains, 1) if gain]):
        return (0.0,) * len(METRICS)
    return (
        _discounted(gains) / _discounted(best),
        sum(rank <= SHOWN for rank in ranks) / len(best),
        len(ranks) / len(best),
        1 / ranks[0] if ranks[0] <= SHOWN else 0.0,
    )


def _discounted(gains: Sequence[int]) -> float:
    return float(_DISCOUNTS[: len(gains)] @ gains[:SHOWN])
