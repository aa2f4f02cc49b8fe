"""Fitting one matcher to labelled pairs."""

import os
from pathlib import Path

from pairwright.core.matchers.base import Matcher
from pairwright.core.matchers.capabilities import EstimatesTraining
from pairwright.core.matchers.dry_run import Workload, end_dry_run
from pairwright.core.matchers.loading import MatcherLike, as_matcher, model_folders, named_paths
from pairwright.core.matchers.manifest import check_saveable
from pairwright.core.progress import log
from pairwright.core.runs.run import Run
from pairwright.core.storage.outputs import check_not_replaced
from pairwright.core.usage import duration
from pairwright.data.columns import Columns
from pairwright.data.reader import Source
from pairwright.data.splits import sample_and_count
from pairwright.eval.splits import Splits, read_splits

_TIMED_SAMPLE = 500


def train(
    matcher: MatcherLike,
    pairs: Source,
    *,
    output: str | os.PathLike[str],
    dev: Source | None = None,
    budget: float | None = None,
    columns: Columns | None = None,
) -> Matcher:
    """Fit the matcher, choose its threshold on `dev`, save it in `output`, and return it.

    For `bi:` with `loss=simcse`, `pairs` may be a list of texts.
    """
    learner = as_matcher(matcher)
    check_saveable(Path(output), [pairs, dev, *named_paths(learner)])
    check_not_replaced(Path(output), model_folders(learner))
    splits, _ = read_splits(
        train=pairs,
        dev=dev,
        columns=columns,
        main="train",
        labelled=learner.capabilities.learns_from != "texts",
        matches_suffice=learner.capabilities.learns_from == "matches",
    )
    with Run(budget=budget) as run:
        learner.prepare(train=splits.train, dev=splits.dev, will_fit=True, run=run)
        end_dry_run(run, lambda: _workload(learner, splits))
        sample, count = sample_and_count(splits.train, _TIMED_SAMPLE)
        if isinstance(learner, EstimatesTraining):
            seconds = learner.training_seconds(sample, count, len(splits.dev))
            log.info(f"Training on {count:,} rows will take about {duration(seconds)} here.")
        learner.fit(splits.train, dev=splits.dev or None, run=run)
    learner.save(output)
    threshold = "" if learner.classes else f", with the threshold {learner.threshold:.3g}"
    log.info(f"Saved {learner.name} in {output}{threshold}.")
    if not (learner.calibrated or learner.classes):
        log.info("That is the default threshold. Give --dev to have one chosen.")
    return learner


def _workload(learner: Matcher, splits: Splits) -> Workload:
    if learner.capabilities.costs_money and not learner.classes:
        yield learner, splits.dev or splits.train
