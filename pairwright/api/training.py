"""Fitting one matcher to labelled pairs."""

import os
from pathlib import Path

from pairwright.api.writing import writing
from pairwright.core.errors import InputError
from pairwright.eval.splits import read_splits
from pairwright.matchers.base import Matcher
from pairwright.matchers.capabilities import UsesPool
from pairwright.matchers.fitting import fit_and_save
from pairwright.matchers.loading import MatcherLike, as_matcher, model_folders, named_paths
from pairwright.matchers.manifest import check_saveable
from pairwright.matchers.sides import with_fields_of
from pairwright.storage.outputs import check_not_replaced
from pairwright.tables.columns import Columns
from pairwright.tables.reader import PairFile, Source, tables_of
from pairwright.tables.splits import read_pool


def train(
    matcher: MatcherLike,
    pairs: Source,
    *,
    output: str | os.PathLike[str],
    dev: Source | None = None,
    budget: float | None = None,
    columns: Columns | None = None,
    pool: Source | None = None,
) -> Matcher:
    """Fit the matcher, choose its threshold on `dev`, save it in `output`, and return it.

    For `bi:` with `loss=simcse`, `pairs` may be a list of texts. `auto` and `features` also learn from the
    unlabelled pairs in `pool`.
    """
    with writing(output):
        learner = as_matcher(matcher)
        check_saveable(Path(output), [pairs, dev, pool, *tables_of(columns), *named_paths(learner)])
        check_not_replaced(Path(output), model_folders(learner))
        splits, _ = read_splits(
            train=pairs,
            dev=dev,
            columns=with_fields_of(columns, learner),
            main="train",
            labelled=learner.capabilities.learns_from != "texts",
            matches_suffice=learner.capabilities.learns_from == "matches",
        )
        if pool is not None:
            if not isinstance(learner, UsesPool):
                raise InputError(f"{learner.name} cannot learn from unlabelled pairs, so it takes no --pool.")
            learner.use_pool(
                read_pool(PairFile(pool, with_fields_of(columns, learner), main=False), splits.dev).pairs
            )
        return fit_and_save(learner, splits.train, splits.dev, Path(output), budget)
