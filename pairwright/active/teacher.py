"""Asking the teacher for labels, within `--max-labels` and `--budget`, and judging it on known pairs."""

import random
from bisect import bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Generic

from pairwright.active.labels import Key
from pairwright.core.messages import message
from pairwright.core.pair import Pair, has_grades
from pairwright.core.progress import log
from pairwright.core.run import Run, stopped_by
from pairwright.core.scores import Scores, concatenate, with_gaps
from pairwright.core.usage import Usage, counted, spending
from pairwright.matchers.base import Matcher, decide
from pairwright.matchers.calibration import can_decide, is_graded, warn_of_small_dev
from pairwright.matchers.manifest import TrainingRecord
from pairwright.matchers.scoring import (
    as_labelled,
    billed,
    estimate_of,
    match_probabilities,
    score_with_progress,
)
from pairwright.matchers.tally import ScoringTally

FEWEST_LABELS = 20
PROBE = 8
"""The pool's first pairs, whose answers show whether the teacher gives probabilities."""

_PRICED = 200
_SHARE_FOR_JUDGING = 0.25


@dataclass(frozen=True)
class LabelBatch(Generic[Key]):
    keys: list[Key]
    """Of the pairs that were asked about."""
    scores: Scores
    labelled: list[Pair]
    """Those that were answered, under the teacher's labels."""

    def __add__(self, other: "LabelBatch[Key]") -> "LabelBatch[Key]":
        scores = concatenate([self.scores, other.scores])
        return LabelBatch(self.keys + other.keys, scores, self.labelled + other.labelled)

    @property
    def probabilities(self) -> dict[Key, float]:
        """Of a match, for each pair that was answered."""
        rows = zip(self.keys, match_probabilities(self.scores).tolist(), self.scores.errors, strict=True)
        return {key: probability for key, probability, error in rows if not error}


class Teacher(Generic[Key]):
    """A job names its pairs by keys of its own, such as their places in a pool.

    A `share` says how much of both limits may be used up once a step is over.
    """

    def __init__(
        self,
        matcher: Matcher,
        run: Run,
        most: int,
        *,
        pair_of: Callable[[Key], Pair],
        place_of: Callable[[Key], str],
        has_gold: Callable[[Key], bool],
    ) -> None:
        self.matcher, self.most, self._run = matcher, most, run
        self._pair_of, self.has_gold = pair_of, has_gold
        self.asked: set[Key] = set()
        """What counts towards `most`."""
        self.tally = ScoringTally(matcher.name, place=place_of)
        self._over_budget = False

    def room(self, share: float = 1) -> int:
        return 0 if self._run.stop else max(int(share * self.most) - len(self.asked), 0)

    def affordable(self, keys: Sequence[Key], share: float) -> int:
        """How many of the first `keys` the limits allow. Answers in the ledger cost nothing."""
        allowed = self.as_pairs(keys[: self.room(share)])
        if self._run.budget is None:
            return len(allowed)
        money = max(share * self._run.budget - (self.tally.usage.spent or 0), 0)

        def cost(count: int) -> float:
            return estimate_of(self.matcher, allowed[:count], self._run).cost or 0

        if cost(len(allowed)) <= money:
            return len(allowed)
        self._over_budget = True
        return bisect_right(range(1, len(allowed)), money, key=cost)

    def expected_labels(self, pool: Sequence[Pair], most: int) -> int:
        """About how many of `most` labels the budget allows, before any of a shuffled `pool` is picked."""
        if self._run.budget is None:
            return most
        sample = pool[-_PRICED:]
        cost = estimate_of(self.matcher, sample, self._run).cost
        return min(most, int(self._run.budget / (cost / len(sample)))) if cost else most

    def ask(self, keys: Sequence[Key]) -> LabelBatch[Key]:
        """A pair with a gold label is not bought. It still counts, so that a correction buys no other."""
        self.asked.update(keys)
        keys = [key for key in keys if not self.has_gold(key)]
        pairs = self.as_pairs(keys)
        scores = score_with_progress(self.matcher, pairs, self._run, "Asking the teacher")
        self.tally.usage += scores.usage
        for key, error in zip(keys, scores.errors, strict=True):
            # After a stop, an error may only say that the pair was not reached.
            self.tally.add(key, None if self._run.stop else error, answered=not error)
        return LabelBatch(keys, scores, as_labelled(self.matcher, pairs, scores))

    def paid_for(self, keys: Sequence[Key]) -> int:
        """How many of these have their answers in the ledger."""
        pairs = self.as_pairs(keys)
        if not estimate_of(self.matcher, pairs, self._run).reused:
            return 0
        return len(pairs) - len(self._not_in_ledger(pairs, list(range(len(pairs)))))

    def as_pairs(self, keys: Sequence[Key]) -> list[Pair]:
        return list(map(self._pair_of, keys))

    def provenance(self, labels: int, usage: Usage) -> TrainingRecord:
        """For a student that learned from so many of its labels."""
        bill = TrainingRecord.of_labels(billed(self.matcher, usage))
        return TrainingRecord(teacher=self.matcher.name, labels=labels) | bill

    @property
    def was_cut_short(self) -> bool:
        """Of all stops, only a spent budget lets a job go on with what it has bought."""
        return self._run.stop is not None and not stopped_by(self._run, "budget")

    def raise_if_cut_short(self) -> None:
        if self.was_cut_short:
            self._run.raise_if_stopped()

    def log_summary(self) -> None:
        """Of everything so far."""
        tally, limit = self.tally, "The budget allowed no more." if self._over_budget else ""
        sentences = f"The teacher gave {counted(tally.answered, 'answer')}.", spending(tally.usage), limit
        log.info(" ".join(filter(None, sentences)))
        tally.warn_of_failures()

    def needs_calibration(self, known: Sequence[Pair]) -> bool:
        """Grades are taught and judged without a threshold."""
        matcher = self.matcher
        only_grades = matcher.capabilities.scale and has_grades(known)
        return not (matcher.classes or matcher.calibrated or only_grades)

    def calibrate(self, known: Sequence[Pair], pool: Sequence[Pair]) -> None:
        """On pairs whose labels are `known`. One that only says yes or no has nothing to tune."""
        matcher = self.matcher
        if not known or not self.needs_calibration(known):
            return
        if not can_decide(known):
            warn_of_small_dev(known, f"{matcher.name} keeps its threshold of {matcher.threshold:.3g}")
            return
        probe = matcher.score(pool[:PROBE], run=self._run)
        if probe.answered.any() and not is_graded(probe.scores):
            return
        scores = self.examine(known, "Calibrating the teacher")
        answered = {pair.hard_label for pair, ok in zip(known, scores.answered, strict=True) if ok}
        if len(answered) > 1 and not self.was_cut_short:
            matcher.calibrate(known, scores=scores)

    def examine(self, known: Sequence[Pair], what: str) -> Scores:
        """Judging the teacher must leave most of a budget for labels, so it may see only a random part.

        Answers that are in the ledger cost nothing, so they always count.
        """
        matcher, run, places = self.matcher, self._run, range(len(known))
        asked = set(places)
        cost = estimate_of(matcher, known, run).cost if run.budget is not None else None
        if cost and run.budget is not None and (share := _SHARE_FOR_JUDGING * run.budget / cost) < 1:
            missing = self._not_in_ledger(known, random.Random(0).sample(places, len(known)))
            asked -= set(missing[int(len(missing) * share) :])
            log.info(f"{what}: only {len(asked):,} of {len(known):,} pairs, to leave the budget for labels.")
        scores = score_with_progress(matcher, [known[place] for place in sorted(asked)], run, what)
        not_asked = message("notes.not_asked")
        return decide(matcher, with_gaps(scores, [None if place in asked else not_asked for place in places]))

    def _not_in_ledger(self, pairs: Sequence[Pair], order: list[int]) -> list[int]:
        """By halves, since the answers that earlier runs bought are mostly at the start of `order`."""
        estimate = estimate_of(self.matcher, [pairs[place] for place in order], self._run)
        if not estimate.calls:
            return []
        if not estimate.reused or len(order) == 1:
            return order
        halves = order[: len(order) // 2], order[len(order) // 2 :]
        return [place for half in halves for place in self._not_in_ledger(pairs, half)]
