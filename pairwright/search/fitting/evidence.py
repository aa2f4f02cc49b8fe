"""Whether dev shows that one setting is better than another, or the difference may be chance."""

from collections.abc import Sequence

from scipy.stats import binomtest

FEWEST_QUERIES = 10
"""With an answer. Fewer say nothing about the queries that a change would break."""

_SIGNIFICANCE = 0.05


def is_clearly_better(candidate: Sequence[float], current: Sequence[float]) -> bool:
    """By the sign test on each query's result. At the least, six must gain and none lose."""
    gains = [new - old for new, old in zip(candidate, current, strict=True) if new != old]
    wins = sum(gain > 0 for gain in gains)
    return sum(gains) > 0 and 2 * wins > len(gains) and binomtest(wins, len(gains)).pvalue < _SIGNIFICANCE
