"""`train`: fitting any matcher, with or without torch, and saving it."""

from collections.abc import Sequence
from pathlib import Path

from pairwright.core.matchers.base import Matcher
from pairwright.core.matchers.dev_size import FEWEST_PAIRS
from pairwright.core.matchers.dry_run import end_dry_run
from pairwright.core.matchers.students import saving_on_interrupt
from pairwright.core.pair import Pair
from pairwright.core.progress import log
from pairwright.core.runs.run import Run
from pairwright.data.splits import sample_and_count
from pairwright.training.estimates import TIMED_SAMPLE, announce_training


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
