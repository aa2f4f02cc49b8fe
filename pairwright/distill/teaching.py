"""What the teacher is asked, and how its answers become labels."""

import random
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pairwright.core.calibration import is_graded
from pairwright.core.errors import InputError
from pairwright.core.matcher import Matcher
from pairwright.core.pair import Label, Pair
from pairwright.core.progress import log
from pairwright.core.run import Run
from pairwright.core.scores import Scores, with_gaps
from pairwright.core.watching import score_with_progress

_MOST_OF_THE_BUDGET = 0.25
_PROBE = 8


def score_within_share(teacher: Matcher, pairs: Sequence[Pair], run: Run, what: str) -> Scores:
    """Judging the teacher must leave most of a budget for labels, so it may see only a random part."""
    cost = teacher._estimate(pairs, run).cost if run.budget is not None else None
    count = len(pairs)
    if cost and run.budget is not None:
        count = min(count, int(count * _MOST_OF_THE_BUDGET * run.budget / cost))
    asked = set(random.Random(0).sample(range(len(pairs)), len(pairs))[:count])
    if count < len(pairs):
        log.info(f"{what}: only {count:,} of {len(pairs):,} pairs, to leave the budget for labels.")
    scores = score_with_progress(teacher, [pairs[index] for index in sorted(asked)], run, what)
    gaps = [None if index in asked else "not asked, to save the budget" for index in range(len(pairs))]
    return teacher._decide(with_gaps(scores, gaps))


def calibrate_teacher(teacher: Matcher, dev: Sequence[Pair], pool: Sequence[Pair], run: Run) -> None:
    """A teacher that only says yes or no is not asked: nothing could be tuned."""
    if (
        not dev
        or teacher.classes
        or teacher.calibrated
        or not is_graded(teacher.score(pool[:_PROBE], run=run).scores)
    ):
        return
    scores = score_within_share(teacher, dev, run, "Calibrating the teacher on dev")
    answered = {pair.hard_label for pair, ok in zip(dev, scores.answered, strict=True) if ok}
    if len(answered) > 1 and not run.stopped:
        teacher._calibrate_on(dev, scores)


def as_labelled(teacher: Matcher, pairs: Sequence[Pair], scores: Scores) -> list[Pair]:
    """The answered pairs, under the teacher's labels. A soft label stays on the side of its decision."""
    labels: list[Label | None] = [
        label if label is None or isinstance(label, str) else float(label) for label in scores.predicted
    ]
    if not teacher.classes and scores.probabilities is not None:
        match = scores.probabilities[:, 1]
        decided = np.where(
            scores.scores >= teacher.threshold, np.maximum(match, 0.5), np.minimum(match, 0.499)
        )
        labels = decided.tolist()
    rows = zip(pairs, labels, scores.errors, strict=True)
    return [replace(pair, label=label) for pair, label, error in rows if not error]


def check_teachable(teacher: Matcher, labelled: Sequence[Pair], scores: Scores) -> None:
    counts = Counter(pair.hard_label for pair in labelled)
    if not counts:
        raise InputError(
            f"{teacher.name} answered no pair. The first error: {next(filter(None, scores.errors))}"
        )
    if len(counts) == 1:
        raise InputError(
            f"{teacher.name} gave all {len(labelled):,} pairs one label ({next(iter(counts))}), so there is "
            "nothing to learn. Give --dev to calibrate it, or try another prompt or a more varied pool."
        )
