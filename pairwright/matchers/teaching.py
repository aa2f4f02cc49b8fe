"""What the teacher is asked, and how its answers become labels."""

import random
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from pairwright.core.errors import InputError
from pairwright.core.messages import message
from pairwright.core.pair import Pair, has_grades
from pairwright.core.progress import log
from pairwright.core.run import Run, stopped_by
from pairwright.core.scores import Scores, with_gaps
from pairwright.matchers.base import Matcher, decide
from pairwright.matchers.calibration import can_decide, is_graded, warn_of_small_dev
from pairwright.matchers.scoring import estimate_of, match_probabilities, score_with_progress
from pairwright.matchers.tally import check_answered

_MOST_OF_THE_BUDGET = 0.25
PROBE = 8
"""The pool's first pairs, whose answers show whether the teacher gives probabilities."""


def score_within_share(teacher: Matcher, pairs: Sequence[Pair], run: Run, what: str) -> Scores:
    """Judging the teacher must leave most of a budget for labels, so it may see only a random part.

    Answers that are in the ledger cost nothing, so they always count.
    """
    asked = set(range(len(pairs)))
    cost = estimate_of(teacher, pairs, run).cost if run.budget is not None else None
    if cost and run.budget is not None and (share := _MOST_OF_THE_BUDGET * run.budget / cost) < 1:
        order = random.Random(0).sample(range(len(pairs)), len(pairs))
        missing = _not_in_ledger(teacher, pairs, order, run)
        asked -= set(missing[int(len(missing) * share) :])
        log.info(f"{what}: only {len(asked):,} of {len(pairs):,} pairs, to leave the budget for labels.")
    scores = score_with_progress(teacher, [pairs[index] for index in sorted(asked)], run, what)
    not_asked = message("notes.not_asked")
    gaps = [None if index in asked else not_asked for index in range(len(pairs))]
    return decide(teacher, with_gaps(scores, gaps))


def _not_in_ledger(teacher: Matcher, pairs: Sequence[Pair], order: list[int], run: Run) -> list[int]:
    """By halves, since the answers that earlier runs bought are mostly at the start of `order`."""
    estimate = estimate_of(teacher, [pairs[index] for index in order], run)
    if not estimate.calls:
        return []
    if not estimate.reused or len(order) == 1:
        return order
    halves = order[: len(order) // 2], order[len(order) // 2 :]
    return [index for half in halves for index in _not_in_ledger(teacher, pairs, half, run)]


def needs_calibration(teacher: Matcher, gold: Sequence[Pair]) -> bool:
    """Grades are taught and judged without a threshold."""
    return not (teacher.classes or teacher.calibrated or (teacher.capabilities.scale and has_grades(gold)))


def calibrate_teacher(teacher: Matcher, gold: Sequence[Pair], pool: Sequence[Pair], run: Run) -> None:
    """A teacher that only says yes or no is not asked: nothing could be tuned."""
    if not gold or not needs_calibration(teacher, gold):
        return
    if not can_decide(gold):
        warn_of_small_dev(gold, f"{teacher.name} keeps its threshold of {teacher.threshold:.3g}")
        return
    probe = teacher.score(pool[:PROBE], run=run)
    if probe.answered.any() and not is_graded(probe.scores):
        return
    scores = score_within_share(teacher, gold, run, "Calibrating the teacher")
    answered = {pair.hard_label for pair, ok in zip(gold, scores.answered, strict=True) if ok}
    if len(answered) > 1 and (stopped_by(run, "budget") or not run.stop):
        teacher.calibrate(gold, scores=scores)


def as_labelled(teacher: Matcher, pairs: Sequence[Pair], scores: Scores) -> list[Pair]:
    """The answered pairs, under the teacher's labels. A soft label stays on the side of its decision."""
    graded = teacher.capabilities.scale is not None
    labels: list[Any] = scores.predicted
    if not teacher.classes:
        labels = (scores.scores if graded else match_probabilities(scores)).tolist()
    rows = zip(pairs, labels, scores.errors, strict=True)
    return [replace(pair, label=label, graded=graded) for pair, label, error in rows if not error]


def check_teachable(teacher: Matcher, labelled: Sequence[Pair], scores: Scores) -> None:
    check_answered(teacher, scores)
    counts = Counter(pair.hard_label for pair in labelled)
    if len(counts) == 1 and has_grades(labelled):
        raise InputError(
            f"{teacher.name} graded all {len(labelled):,} pairs in one half of its scale, so there is little "
            "to learn. Try another prompt or a more varied pool."
        )
    if len(counts) == 1:
        raise InputError(
            f"{teacher.name} gave all {len(labelled):,} pairs one label ({next(iter(counts))}), so there is "
            "nothing to learn. Give --dev to calibrate it, or try another prompt or a more varied pool."
        )
