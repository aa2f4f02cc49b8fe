"""Several matchers on one test set."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pairwright.api.writing import writing
from pairwright.core.errors import InputError, check_positive
from pairwright.core.metrics.classification import DecisionMetric
from pairwright.core.run import Run
from pairwright.core.text import Language
from pairwright.eval.comparison import check_metric
from pairwright.eval.costs import Rates
from pairwright.eval.pages import check_report_folder
from pairwright.eval.pipeline import run_comparison
from pairwright.eval.settings import DEFAULT_MARGIN, DEFAULT_TOP, DEFAULT_VOLUME, ReportSettings
from pairwright.eval.splits import read_splits
from pairwright.matchers.loading import MatcherLike, as_matcher, named_paths
from pairwright.matchers.sides import with_fields_of
from pairwright.tables.columns import Columns
from pairwright.tables.reader import Source, tables_of


def compare(
    test: Source,
    matchers: Sequence[MatcherLike],
    *,
    output: str | os.PathLike[str],
    dev: Source | None = None,
    train: Source | None = None,
    budget: float | None = None,
    metric: DecisionMetric | None = None,
    top: int = DEFAULT_TOP,
    currency: str | None = None,
    hour_price: float | None = None,
    columns: Columns | None = None,
    retry_failed: bool = False,
    margin: float = DEFAULT_MARGIN,
    volume: int = DEFAULT_VOLUME,
    seeds: int = 1,
    by: str | None = None,
    language: Language | None = None,
) -> dict[str, Any]:
    """Write the report into `output`, and return it. `majority` and `bm25` are added if they are missing.

    A cheaper matcher is advised only if it is shown to be within `margin` of the best, and saves enough on
    `volume` pairs. Whatever trains is trained `seeds` times. `by` names a column that slices the figures.
    If the run has to stop, the report covers what was answered, and then `StoppedEarly` is raised.
    """
    if isinstance(matchers, str):
        raise InputError("`matchers` is a list of specs, not one spec.")
    check_metric(metric)
    check_positive("--seeds", seeds)
    settings = ReportSettings(language=language, margin=margin, volume=volume, top=top, by=by)
    Rates.settle(currency, hour_price)
    systems = [as_matcher(matcher) for matcher in matchers]
    columns = with_fields_of(columns, *systems)
    splits, notes = read_splits(test=test, dev=dev, train=train, columns=columns, main="test")
    check_report_folder(Path(output), [test, dev, train, *tables_of(columns), *named_paths(*systems)])
    with writing(output), Run(budget=budget, retry_failed=retry_failed) as run:
        return run_comparison(
            systems, splits, Path(output), run, test=test, others={"dev": dev, "train": train}, notes=notes,
            metric=metric, seeds=seeds, settings=settings, currency=currency, hour_price=hour_price,
        )  # fmt: skip
