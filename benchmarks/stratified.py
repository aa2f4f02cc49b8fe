"""How often the interval for F1 holds the truth, on stratified gold sets from a pool where 5% match."""

from typing import Any

import numpy as np

from benchmarks.harness import arguments, record, workspace
from pairwright.annotate.gold import stratified_sample
from pairwright.eval.statistics import f1_interval
from pairwright.matchers.calibration import best_threshold

POOL, MATCHES = 20_000, 1_000
CASES = {
    "a strong matcher, which also made the strata": (4.0, None),
    "a fair matcher, which also made the strata": (2.5, None),
    "a strong matcher, on a fair one's strata": (2.5, 4.0),
    "a strong matcher, on a weak one's strata": (1.0, 4.0),
    "a fair matcher, on a strong one's strata": (4.0, 2.5),
}
"""How many standard deviations a match scores higher: with the matcher that makes the strata, and with the
one that is measured."""


def coverage(sampler: float, measured: float | None, size: int, draws: int) -> dict[str, Any]:
    random, labels = np.random.default_rng(0), np.arange(POOL) < MATCHES
    scores = sampler * labels + random.normal(size=POOL)
    theirs = scores if measured is None else measured * labels + random.normal(size=POOL)
    predicted = theirs >= best_threshold(labels, theirs, "f1")
    truth = 2 * (labels & predicted).sum() / (labels.sum() + predicted.sum())
    intervals = []
    for seed in range(draws):
        rows, strata, weights = stratified_sample(scores, size, seed)
        intervals.append(f1_interval(labels[rows], predicted[rows], weights, strata))
    low, high = np.array(intervals).T
    return {
        "f1": round(truth, 3),
        "covered": ((low <= truth) & (truth <= high)).mean(),
        "median_width": round(np.median(high - low), 3),
    }


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--size", type=int, default=300)
    parser.add_argument("--draws", type=int, default=1000)
    given = parser.parse_args()
    figures = {name: coverage(*case, given.size, given.draws) for name, case in CASES.items()}
    record(workspace("stratified", fresh=True), figures)


if __name__ == "__main__":
    main()
