"""`compare`, from the matchers and their splits to the report."""

from collections import Counter
from pathlib import Path

from pairwright.core.errors import InputError
from pairwright.core.matchers.base import Matcher
from pairwright.core.matchers.dry_run import end_dry_run
from pairwright.core.metrics.classification import DecisionMetric
from pairwright.core.runs.run import Run
from pairwright.eval.comparison import compare_systems
from pairwright.eval.costs import Rates
from pairwright.eval.pages import Report
from pairwright.eval.report import write_report
from pairwright.eval.splits import Splits
from pairwright.eval.systems import evaluate, missing_baselines, prepare_system, tuning_pairs

_BASELINES = ("majority", "bm25")


def run_comparison(
    systems: list[Matcher], splits: Splits, folder: Path, run: Run, *, test_name: str, notes: list[str],
    metric: DecisionMetric | None, top: int, currency: str | None, hour_price: float | None,
) -> Report:  # fmt: skip
    systems += missing_baselines(_BASELINES, systems, splits.test)
    for name, count in Counter(system.name for system in systems).items():
        if count > 1:
            raise InputError(f"{name} is listed twice.")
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
        results, splits.test, test_name=test_name, metric=metric, rates=rates, notes=notes, top=top
    )
    write_report(folder, report)
    run.raise_if_stopped()
    return report
