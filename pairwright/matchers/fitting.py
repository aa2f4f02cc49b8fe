"""Fitting any matcher, with or without torch: its dev pairs, its time, and saving it."""

import math
import random
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Protocol, runtime_checkable

from pairwright.core.errors import InputError, Interrupted
from pairwright.core.pair import Pair
from pairwright.core.progress import log
from pairwright.core.run import Run
from pairwright.core.usage import duration
from pairwright.matchers.base import Matcher
from pairwright.matchers.calibration import FEWEST_PAIRS, can_decide
from pairwright.matchers.capabilities import EstimatesTraining
from pairwright.matchers.dry_run import end_dry_run
from pairwright.tables.splits import hold_out, sample_and_count

TIMED_SAMPLE = 500
_MOST_PAIRS = 2000
_LARGER_SHARES = (0.2, 0.3)
_DRAWS = 20


@runtime_checkable
class HasSelector(Protocol):
    def selector(self) -> Matcher:
        """A matcher that trains in seconds, and picks the pairs of active learning for this one."""


@runtime_checkable
class StartsPretrained(Protocol):
    def before_training(self) -> Matcher | None:
        """The pretrained model that its training started from, where that could score."""


@contextmanager
def saving_on_interrupt(matcher: Matcher, folder: Path) -> Iterator[None]:
    """Around `fit`, for a kind that still has a usable result after Ctrl-C."""
    before = matcher.training
    try:
        yield
    except (KeyboardInterrupt, Interrupted):
        if matcher.training is not before and matcher.training.interrupted:
            matcher.save(folder)
            log.warning(f"Saved the best that {matcher.name} had so far in {folder}.")
        raise


def fit_and_save(
    learner: Matcher, train: Sequence[Pair], dev: Sequence[Pair], output: Path, budget: float | None
) -> Matcher:
    is_paid = learner.capabilities.costs_money and not learner.classes
    with Run(budget=budget) as run:
        learner.prepare(train=train, dev=dev, will_fit=True, run=run)
        end_dry_run(run, lambda: [(learner, dev or train)] if is_paid else [])
        sample, count = sample_and_count(train, TIMED_SAMPLE)
        announce_training(learner, sample, [count], len(dev), "rows")
        with saving_on_interrupt(learner, output):
            learner.fit(train, dev=dev or None, run=run)
    learner.save(output)
    threshold = "" if learner.classes else f", with the threshold {learner.threshold:.3g}"
    log.info(f"Saved {learner.name} in {output}{threshold}.")
    if not (learner.calibrated or learner.classes):
        log.info(f"That is the default threshold. A --dev of {FEWEST_PAIRS} pairs or more chooses one.")
    return learner


def announce_training(
    learner: Matcher, pairs: Sequence[Pair], counts: Sequence[int], dev_count: int, noun: str = "pairs"
) -> None:
    """`counts` has the training pairs of each round. The first of `pairs` are timed."""
    if not isinstance(learner, EstimatesTraining):
        return
    needed = learner.training_seconds(pairs[:TIMED_SAMPLE], sum(counts), dev_count * len(counts))
    limit = learner.options.model_dump().get("time") or math.inf
    allowed = sum(min(needed * count / (sum(counts) or 1), limit) for count in counts)
    rounds = f" in {len(counts)} rounds, unless dev stops improving sooner," if len(counts) > 1 else ""
    message = f"Training on {counts[-1]:,} {noun}{rounds} will take about {duration(allowed)} here."
    if allowed < 0.99 * needed:  # A smaller share is lost in the estimate's own error.
        message += f" time={limit:g} ends it early: all its epochs would take about {duration(needed)}."
    log.info(message)


def hold_out_dev(pairs: list[Pair], share: float, seed: int) -> tuple[list[Pair], list[Pair]]:
    """About `share`, or more if that could decide nothing. Dev is empty where no share could."""
    # Minimal pairs are no sample of what will be scored, so they must not choose a threshold.
    ordinary, edits = [p for p in pairs if not p.contrast], [p for p in pairs if p.contrast]
    for each in (min(share, _MOST_PAIRS / len(pairs)), *_LARGER_SHARES):
        kept, held = hold_out(ordinary, each, seed)
        if can_decide(dev := [pair for pair in held if pair.label is not None]):
            log.info(f"{len(dev):,} training pairs are held out as dev.")
            return kept + edits, dev
    log.info("The pairs are too few to hold some out as dev, so all are learned from.")
    return pairs, []


def as_matches(pairs: Sequence[Pair]) -> list[Pair]:
    """The pairs, labelled, if all are matches or none has a label. Otherwise empty."""
    labels = {pair.hard_label for pair in pairs}
    if labels == {None}:
        return [replace(pair, label=1.0) for pair in pairs]
    return list(pairs) if labels == {1} else []


def with_random_non_matches(matches: Sequence[Pair], seed: int) -> list[Pair]:
    """Dev needs both classes, so each first text is also paired with the second text of another pair."""
    known = {frozenset((pair.text_a, pair.text_b)) for pair in matches}
    generator, others = random.Random(seed), []
    for pair in matches:
        drawn = (generator.choice(matches).text_b for _ in range(_DRAWS))
        usable = (text for text in drawn if text != pair.text_a and {pair.text_a, text} not in known)
        if text := next(usable, None):
            others.append(Pair(pair.text_a, text, 0.0, group=pair.group))
    if not others:
        raise InputError("dev: it has only matches, and too few to make non-matches of them. Add more pairs.")
    log.warning(
        "Dev has only matches, so random pairs of its texts serve as non-matches. Real non-matches are "
        "usually closer: add some to dev for a better threshold."
    )
    return [*matches, *others]
