"""How often a certified cascade misses its target, in simulated worlds where the truth is known."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from benchmarks.harness import arguments, record, workspace
from pairwright.ensembles.certificate import WIDTHS, Evidence
from pairwright.matchers.calibration import best_threshold

POPULATION = 200_000


@dataclass(frozen=True)
class World:
    dev_pairs: int
    target: float
    teacher_error: float
    """Where the student is unsure, the teacher errs twice as often."""
    tunes_threshold: bool = False
    """Whether the same dev pairs also choose the student's threshold."""


WORLDS = {
    "a teacher that errs": World(700, 0.93, 0.03),
    "the threshold chosen on the same pairs": World(700, 0.93, 0.03, tunes_threshold=True),
    "a teacher barely above the target": World(700, 0.93, 0.042),
    "agreement, on few pairs": World(200, 0.97, 0.0),
}


def simulate(world: World, trials: int, confidence: float) -> dict[str, Any]:
    generator = np.random.default_rng(0)
    is_match = generator.random(POPULATION) < 0.3
    log_odds = generator.normal(np.where(is_match, 2.4, -2.4), 2)
    teacher_wrong = generator.random(POPULATION) < world.teacher_error * (1 + (np.abs(log_odds) < 1))

    def evidence(rows: Any, threshold: float) -> Evidence:
        student_wrong = (log_odds[rows] >= threshold) != is_match[rows]
        return Evidence(np.abs(log_odds[rows] - threshold), student_wrong, teacher_wrong[rows])

    shares, missed, naive_missed = [], 0, 0
    for _ in range(trials):
        rows = generator.integers(POPULATION, size=world.dev_pairs)
        threshold = best_threshold(is_match[rows], log_odds[rows], "macro_f1") if world.tunes_threshold else 0
        dev, everything = evidence(rows, threshold), evidence(slice(None), threshold)
        allowed = 1 - world.target
        if (width := dev.narrowest(world.target, confidence)) is not None:
            missed += everything.mistakes(width) > allowed * POPULATION
            shares.append(np.mean(everything.margins < width))
        if good_on_dev := [each for each in WIDTHS if dev.mistakes(each) <= allowed * world.dev_pairs]:
            naive_missed += everything.mistakes(good_on_dev[-1]) > allowed * POPULATION
    return {
        "certified": len(shares) / trials,
        "missed": missed / trials,
        "teacher_share": float(np.median(shares)) if shares else None,
        "missed_without_a_bound": naive_missed / trials,
    }


def main() -> None:
    arguments(__doc__).parse_args()
    figures = {name: simulate(world, trials=1000, confidence=0.95) for name, world in WORLDS.items()}
    record(workspace("cascade_promise", fresh=True), figures)


if __name__ == "__main__":
    main()
