"""How often a report calls a cheap matcher as good as a dear one, over simulated tests."""

import argparse
import json
from collections import Counter
from functools import cache
from typing import Any

import numpy as np

from pairwright import Pair, Scores
from pairwright.eval import recommendation
from pairwright.eval.truth import Truth

# The dear matcher is wrong on a tenth of the pairs, and the cheap one shares half of those errors.
BOTH_WRONG, ONLY_DEAR_WRONG = 0.05, 0.05
CASES = ((100, 0.05), (300, 0.05), (2000, 0.05), (2000, 0.0))
"""The pairs in a test, and how far the cheap matcher truly is behind in accuracy."""
PRICES = {"dear": 1.0, "cheap": 0.01}
"""USD for 1,000 pairs."""


@cache
def verdict(size: int, only_dear: int, only_cheap: int) -> str:
    """Under accuracy, only the numbers of pairs that one matcher alone gets wrong decide it."""
    labels, index = np.arange(size) % 2, np.arange(size)
    shared = index >= size * (1 - BOTH_WRONG)
    wrong = {
        "dear": shared | (index < only_dear),
        "cheap": shared | ((index >= only_dear) & (index < only_dear + only_cheap)),
    }
    truth = Truth.of([Pair("a", "b", float(label)) for label in labels])
    scores = [
        Scores(scores=(labels ^ each) * 1.0, errors=[None] * size, predicted=(labels ^ each).tolist())
        for each in wrong.values()
    ]
    rows: list[dict[str, Any]] = [
        {
            "name": name, "display_name": name, "kind": "column", "is_reference": False, "is_constant": False,
            "coverage": 1.0, "metrics": {"accuracy": 1 - wrong[name].mean()}, "standing": "unranked",
            "against_best": None,
            "cost": {"per_1000_pairs": price, "total": 1000 * price, "machine": 0.0, "noise": 0.0},
        }
        for name, price in PRICES.items()
    ]  # fmt: skip
    report = {
        "metric": "accuracy", "measure": "accuracy", "margin": 0.02, "test": {"pairs": size},
        "currency": "USD", "per_dollar": {"USD": 1.0}, "matchers": rows,
    }  # fmt: skip
    report["floor"] = recommendation.rank(rows, [[each] for each in scores], truth, "accuracy")
    advice = recommendation.recommend(report)
    if advice["matcher"] != "cheap":
        return "not chosen"
    return "named the best so far" if advice["reason"] == "best_so_far" else "called as good"


def shares(size: int, gap: float, tests: int) -> dict[str, float]:
    chances = [ONLY_DEAR_WRONG, ONLY_DEAR_WRONG + gap, 1 - 2 * ONLY_DEAR_WRONG - gap]
    counts = (np.random.default_rng(seed).multinomial(size, chances).tolist() for seed in range(tests))
    found = Counter(verdict(size, only_dear, only_cheap) for only_dear, only_cheap, _ in counts)
    return {name: count / tests for name, count in sorted(found.items())}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tests", type=int, default=1000)
    given = parser.parse_args()
    for size, gap in CASES:
        found = shares(size, gap, given.tests)
        print(json.dumps({"pairs": size, "behind": gap, **found}), flush=True)


if __name__ == "__main__":
    main()
