"""What a cascade promises, worked out from both matchers' answers on dev."""

import math
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, NonNegativeFloat

from pairwright.core.checks import blank_error, check_labels
from pairwright.core.errors import InputError
from pairwright.core.messages import message
from pairwright.core.pair import Pair
from pairwright.core.progress import log
from pairwright.core.run import Run
from pairwright.core.scores import Floats
from pairwright.core.usage import Usage, counted, spending
from pairwright.matchers.base import Matcher
from pairwright.matchers.calibration import can_decide, hashes_of, is_graded
from pairwright.matchers.dry_run import end_dry_run
from pairwright.matchers.scoring import as_labelled, margins, score_with_progress
from pairwright.matchers.tally import check_answered
from pairwright.tables.splits import SAMPLE_SIZE, hold_out, pair_key

_SHARE_FOR_A_THRESHOLD = 0.25
_MEASURES = {"accuracy": message("notes.accuracy"), "agreement": message("notes.agreement")}

# From every pair to none. The grid may not depend on the data.
WIDTHS = np.r_[np.inf, np.geomspace(100, 0.001, 101), 0]
# The rest is spread evenly, for where the teacher alone misses a target that a narrower band meets.
_RISK_ON_THE_WIDEST = 0.75
_TARGETS = [thousandths / 1000 for thousandths in range(1, 1000)]

Flags = NDArray[np.bool_]


@dataclass(frozen=True)
class Evidence:
    """For each dev pair: the student's margin, and whether each of the two would get it wrong."""

    margins: Floats
    student_wrong: Flags
    teacher_wrong: Flags

    def mistakes(self, width: float) -> int:
        return int(np.where(in_band(self.margins, width), self.teacher_wrong, self.student_wrong).sum())

    @cached_property
    def _mistakes_by_width(self) -> list[int]:
        return [self.mistakes(width) for width in WIDTHS]

    def narrowest(self, target: float, confidence: float) -> float | None:
        """None if no width can be certified."""
        return _narrowest(self._mistakes_by_width, len(self.margins), target, confidence)

    def best_target(self, confidence: float) -> float | None:
        """The highest that some width certifies, to three decimals."""
        passing = bisect_left(_TARGETS, True, key=lambda target: self.narrowest(target, confidence) is None)
        return _TARGETS[passing - 1] if passing else None

    @property
    def best_observed(self) -> float:
        return 1 - min(self._mistakes_by_width) / len(self.margins)

    def pairs_needed(self, target: float, confidence: float) -> int | None:
        """About how many pairs like these would certify the target. None if no number would."""
        if self.best_observed <= target + 1e-6:
            return None
        count, rates = len(self.margins), np.array(self._mistakes_by_width) / len(self.margins)
        while _narrowest(np.ceil(rates * count).astype(int).tolist(), count, target, confidence) is None:
            count = math.ceil(count * 1.05)
        return count


class Certificate(BaseModel):
    measure: Literal["accuracy", "agreement"]
    target: float
    confidence: float
    width: NonNegativeFloat | None
    """Pairs with a smaller margin go to the teacher. None sends them all."""
    pairs: int
    observed: float
    teacher_share: float
    reuses_dev: bool
    """Whether the pairs that certify it also chose the student's checkpoint or threshold."""

    @property
    def promise(self) -> str:
        return message(
            "notes.doubtful_promise" if self.reuses_dev else "notes.promise",
            confidence=f"{100 * self.confidence:g}%",
            measure=_MEASURES[self.measure],
            target=f"{self.target:g}",
            doubt=message("report.reused_dev"),
        )

    @property
    def findings(self) -> str:
        found = (
            f"On those {self.pairs:,} it is {self.observed:.3f}, with {self.teacher_share:.1%} of them going "
            "to the teacher."
        )
        caveat = " They have no gold labels, so this says nothing of how often the teacher is right."
        return found + caveat * (self.measure == "agreement")


def certify(
    student: Matcher, teacher: Matcher, dev: Sequence[Pair], target: float, confidence: float, run: Run
) -> tuple[Certificate, Usage]:
    """The usage is the teacher's. Pairs without labels certify agreement."""
    pairs = _independent(dev)
    has_gold = any(pair.label is not None for pair in pairs)
    _check_both(student, teacher, pairs, has_gold, run)
    end_dry_run(run, lambda: [(each, pairs) for each in (teacher, student)])
    theirs = score_with_progress(teacher, pairs, run, "Asking the teacher")
    if spent := spending(theirs.usage):
        log.info(spent)
    run.raise_if_stopped()
    check_answered(teacher, theirs)
    if failed := [error for error in theirs.errors if error]:
        log.warning(
            f"The teacher gave no answer for {counted(len(failed), 'dev pair')}. The first: {failed[0]}"
        )
    answers = dict(zip(map(pair_key, pairs), theirs.predicted, strict=True))
    judged = _after_calibrating(student, pairs if has_gold else as_labelled(teacher, pairs, theirs), run)
    ours = score_with_progress(student, judged, run, "Asking the student")
    run.raise_if_stopped()
    wrong = np.array([said != pair.hard_label for said, pair in zip(ours.predicted, judged, strict=True)])
    # Where the teacher gives no answer, the student's stands.
    teacher_wrong = [
        fallback if (said := answers[pair_key(pair)]) is None else said != pair.hard_label
        for pair, fallback in zip(judged, wrong, strict=True)
    ]
    evidence = Evidence(margins(student, ours), wrong, np.array(teacher_wrong))
    measure: Literal["accuracy", "agreement"] = "accuracy" if has_gold else "agreement"
    if (width := evidence.narrowest(target, confidence)) is None:
        raise InputError(_shortfall(evidence, _MEASURES[measure], target, confidence))
    certificate = Certificate(
        measure=measure,
        target=target,
        confidence=confidence,
        width=width if math.isfinite(width) else None,
        pairs=len(judged),
        observed=1 - evidence.mistakes(width) / len(judged),
        teacher_share=float(in_band(evidence.margins, width).mean()),
        reuses_dev=_chose(judged, student),
    )
    return certificate, theirs.usage


def _chose(pairs: Sequence[Pair], student: Matcher) -> bool:
    """Where a student has no hashes of its dev pairs, as with named classes, their number must do."""
    if student.calibration.dev_hashes:
        return student.calibration.was_chosen_on(hashes_of(pairs))
    return student.training.dev_pairs == len(pairs)


def _independent(dev: Sequence[Pair]) -> list[Pair]:
    """A repeat is no new evidence."""
    distinct: dict[object, Pair] = {}
    for pair in dev:
        if not blank_error(pair):
            distinct.setdefault(pair_key(pair), pair)
    if not distinct:
        raise InputError("dev: no pair has two texts.")
    if left_out := len(dev) - len(distinct):
        log.info(f"Left out of dev: {counted(left_out, 'row')} seen before or with an empty text.")
    return list(distinct.values())


def _check_both(student: Matcher, teacher: Matcher, dev: Sequence[Pair], has_gold: bool, run: Run) -> None:
    if has_gold:
        check_labels(dev, "dev")
    for matcher in (student, teacher):
        for note in matcher.prepare(dev[:SAMPLE_SIZE], dev=dev, run=run):
            log.info(note)
    if set(student.classes) != set(teacher.classes):
        raise InputError(f"{student.name} and {teacher.name} answer in different classes.")


def _after_calibrating(student: Matcher, pairs: list[Pair], run: Run) -> list[Pair]:
    """The band lies around the student's threshold, so pairs that choose one may not certify as well."""
    if student.calibrated or student.classes:
        return pairs
    rest, tuning = hold_out(pairs, _SHARE_FOR_A_THRESHOLD)
    if not can_decide(tuning):
        return pairs
    scores = student.score(tuning, run=run)
    run.raise_if_stopped()
    if not is_graded(scores.scores):
        return pairs
    log.info(
        f"{student.name} has no threshold yet: {len(tuning):,} dev pairs choose it, and the rest certify."
    )
    student.calibrate(tuning, scores=scores)
    return rest


def _shortfall(evidence: Evidence, measure: str, target: float, confidence: float) -> str:
    count, seen = len(evidence.margins), f"{evidence.best_observed:.3f}"
    if needed := evidence.pairs_needed(target, confidence):
        cause = (
            f"Dev is too small to certify {measure} of {target:g}: that would take about {needed:,} pairs."
        )
    else:
        cause = f"The target of {target:g} is out of reach: on dev, the best band's {measure} is {seen}."
    if (best := evidence.best_target(confidence)) is None:
        return f"{cause} These {count:,} pairs certify nothing."
    share = in_band(evidence.margins, evidence.narrowest(best, confidence) or 0).mean()
    return (
        f"{cause} With {100 * confidence:g}% confidence, these {count:,} pairs certify --target {best:g}, "
        f"with {share:.0%} of the pairs going to the teacher."
    )


def in_band(margins: Floats, width: float) -> Flags:
    """A pair that the student could not answer is in every band."""
    return ~(margins >= width)


def _narrowest(mistakes: list[int], count: int, target: float, confidence: float) -> float | None:
    from scipy.stats import binom

    risk = 1 - confidence
    held, chosen = risk * _RISK_ON_THE_WIDEST, None
    for width, p_value in zip(WIDTHS, binom.cdf(mistakes, count, 1 - target), strict=True):
        held += risk * (1 - _RISK_ON_THE_WIDEST) / len(WIDTHS)
        if p_value <= held:
            chosen = float(width)
        else:
            held = 0.0
    return chosen
