"""Several matchers on one test set."""

import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pairwright.core.errors import InputError, check_positive
from pairwright.core.matchers.dry_run import end_dry_run
from pairwright.core.matchers.loading import MatcherLike, as_matcher, named_paths
from pairwright.core.metrics.classification import DecisionMetric
from pairwright.core.runs.run import Run
from pairwright.data.columns import Columns
from pairwright.data.reader import Source, display_name
from pairwright.eval.comparison import DEFAULT_TOP, check_metric, compare_systems
from pairwright.eval.costs import Rates
from pairwright.eval.pages import check_report_folder
from pairwright.eval.report import write_report
from pairwright.eval.splits import read_splits
from pairwright.eval.systems import evaluate, missing_baselines, prepare_system, tuning_pairs

_BASELINES = ("majority", "bm25")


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
) -> dict[str, Any]:
    """Write the report into `output`, and return it. `majority` and `bm25` are added if they are missing.

    If the run has to stop, the report covers what was answered, and then `StoppedEarly` is raised.
    """
    if isinstance(matchers, str):
        raise InputError("`matchers` is a list of specs, not one spec.")
    check_metric(metric)
    check_positive("--top", top)
    Rates.settle(currency, hour_price)
    splits, notes = read_splits(test=test, dev=dev, train=train, columns=columns, main="test")
    systems = [as_matcher(matcher) for matcher in matchers]
    check_report_folder(Path(output), [test, dev, train, *named_paths(*systems)])
    systems += missing_baselines(_BASELINES, systems, splits.test)
    for name, count in Counter(system.name for system in systems).items():
        if count > 1:
            raise InputError(f"{name} is listed twice.")
    with Run(budget=budget, retry_failed=retry_failed) as run:
        for system in systems:
            notes += prepare_system(system, splits, run)
        paying = [each for each in systems if each.capabilities.costs_money]
        end_dry_run(
            run,
            lambda: ((each, [*splits.test, *tuning_pairs(each, splits)]) for each in paying),
            "Dev pairs are counted, but a model that gives no probabilities is not asked about them.",
        )
        results = [evaluate(system, splits, run) for system in systems]
        if run.stopped:
            notes.append(f"The run stopped early. {run.stopped}")
        rates = Rates.settle(currency, hour_price, [result.scores.usage.currency for result in results])
        report = compare_systems(
            results,
            splits.test,
            test_name=display_name(test),
            metric=metric,
            rates=rates,
            notes=notes,
            top=top,
        )
        write_report(Path(output), report)
        run.raise_if_stopped()
    return report
