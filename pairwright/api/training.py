"""Fitting one matcher to labelled pairs."""

import os
from pathlib import Path

from pairwright.core.matchers.base import Matcher
from pairwright.core.matchers.loading import MatcherLike, as_matcher, named_paths
from pairwright.core.matchers.manifest import check_saveable
from pairwright.core.progress import log
from pairwright.core.runs.dry_run import Workload, end_dry_run
from pairwright.core.runs.run import Run
from pairwright.core.storage.outputs import check_not_replaced
from pairwright.core.usage import duration
from pairwright.data.columns import Columns
from pairwright.data.reader import Source
from pairwright.data.splits import letters_key, sample_and_count, without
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
    check_not_replaced(Path(output), [learner._folder_for_workers()])
    splits, _ = read_splits(
        train=pairs,
        dev=dev,
        columns=columns,
        main="train",
        labelled=learner._needs_labels,
        matches_suffice=learner.learns_from_matches_alone,
    )
    with Run(budget=budget) as run:
        learner._withhold(splits.dev)
        if learner._is_llm and not learner._learns_weights:  # Its examples follow the stricter rule.
            learner._learn(without(splits.train, splits.dev, letters_key))
        end_dry_run(run, lambda: _workload(learner, splits))
        sample, count = sample_and_count(splits.train, _TIMED_SAMPLE)
        if (seconds := learner._training_seconds(sample, count, len(splits.dev))) is not None:
            log.info(f"Training on {count:,} rows will take about {duration(seconds)} here.")
        learner.fit(splits.train, dev=splits.dev or None, run=run)
    learner.save(output)
    threshold = "" if learner.classes else f", with the threshold {learner.threshold:.3g}"
    log.info(f"Saved {learner.name} in {output}{threshold}.")
    if not (learner.calibrated or learner.classes):
        log.info("That is the default threshold. Give --dev to have one chosen.")
    return learner


def _workload(learner: Matcher, splits: Splits) -> Workload:
    if not (learner._runs_here or learner.classes):
        learner._learn(list(splits.train))
        yield learner, splits.dev or splits.train
