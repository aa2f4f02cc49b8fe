"""Fitting one matcher to labelled pairs."""

import os
from pathlib import Path

from pairwright.core.folder import check_saveable
from pairwright.core.loading import MatcherLike, as_matcher
from pairwright.core.matcher import Matcher
from pairwright.core.progress import log
from pairwright.core.run import Run
from pairwright.core.usage import duration
from pairwright.data.columns import Columns
from pairwright.data.reader import Source
from pairwright.data.splits import sample_and_count
from pairwright.eval.splits import read_splits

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
    check_saveable(Path(output))
    learner = as_matcher(matcher)
    splits, _ = read_splits(
        train=pairs, dev=dev, columns=columns, main="train", labelled=learner._needs_labels
    )
    with Run(budget=budget) as run:
        learner._withhold(splits.dev)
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
