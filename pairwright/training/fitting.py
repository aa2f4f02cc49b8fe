"""`train`: fitting any matcher, with or without torch, and saving it."""

from collections.abc import Sequence
from pathlib import Path

from pairwright.core.matchers.base import Matcher
from pairwright.core.matchers.capabilities import EstimatesTraining
from pairwright.core.matchers.dry_run import end_dry_run
from pairwright.core.matchers.students import saving_on_interrupt
from pairwright.core.pair import Pair
from pairwright.core.progress import log
from pairwright.core.runs.run import Run
from pairwright.core.usage import duration
from pairwright.data.splits import sample_and_count

_TIMED_SAMPLE = 500


def fit_and_save(
    learner: Matcher, train: Sequence[Pair], dev: Sequence[Pair], output: Path, budget: float | None
) -> Matcher:
    is_paid = learner.capabilities.costs_money and not learner.classes
    with Run(budget=budget) as run:
        learner.prepare(train=train, dev=dev, will_fit=True, run=run)
        end_dry_run(run, lambda: [(learner, dev or train)] if is_paid else [])
        sample, count = sample_and_count(train, _TIMED_SAMPLE)
        if isinstance(learner, EstimatesTraining):
            seconds = learner.training_seconds(sample, count, len(dev))
            log.info(f"Training on {count:,} rows will take about {duration(seconds)} here.")
        with saving_on_interrupt(learner, output):
            learner.fit(train, dev=dev or None, run=run)
    learner.save(output)
    threshold = "" if learner.classes else f", with the threshold {learner.threshold:.3g}"
    log.info(f"Saved {learner.name} in {output}{threshold}.")
    if not (learner.calibrated or learner.classes):
        log.info("That is the default threshold. Give --dev to have one chosen.")
    return learner
