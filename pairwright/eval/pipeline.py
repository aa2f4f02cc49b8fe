"""`compare`, from the matchers and their splits to the report."""

from collections import Counter
from collections.abc import Mapping
from itertools import chain
from pathlib import Path

from pairwright.core.errors import InputError
from pairwright.core.messages import message
from pairwright.core.metrics import DecisionMetric
from pairwright.core.run import Run
from pairwright.eval.comparison import ReportSettings, compare_systems
from pairwright.eval.costs import Rates
from pairwright.eval.mistakes import slice_column
from pairwright.eval.pages import Report
from pairwright.eval.report import write_report
from pairwright.eval.systems import (
    depends_on_seed,
    evaluate,
    evaluate_seeds,
    missing_baselines,
    prepare_system,
    tuning_pairs,
    with_further_seeds,
)
from pairwright.matchers.base import Matcher
from pairwright.matchers.dry_run import Workload, end_dry_run
from pairwright.tables.reader import Source, display_name
from pairwright.tables.splits import Splits

_BASELINES = ("majority", "bm25")


def run_comparison(
    systems: list[Matcher], splits: Splits, folder: Path, run: Run, *, test: Source,
    others: Mapping[str, Source | None], notes: list[str], metric: DecisionMetric | None, seeds: int,
    settings: ReportSettings, currency: str | None, hour_price: float | None,
) -> Report:  # fmt: skip
    """`others` are the sources of the dev and the training pairs."""
    if settings.by is not None:
        slice_column(splits.test, settings.by, display_name(test))
    systems += missing_baselines(_BASELINES, systems, splits.test)
    given_names = [
        each.spec.short_name for each in systems if each.spec != each.spec.unnamed and not each.folder
    ]
    for name, count in [*Counter(each.name for each in systems).items(), *Counter(given_names).items()]:
        if count > 1:
            raise InputError(f"{name} is listed twice.")
    for system in systems:
        notes += prepare_system(system, splits, run)
    seeded = [each for each in systems if seeds > 1 and depends_on_seed(each, splits)]
    if seeds > 1 and not seeded:
        notes.append(message("report.nothing_to_seed"))

    def workload() -> Workload:
        for system in (each for each in systems if each.capabilities.costs_money):
            further = with_further_seeds(system, seeds if system in seeded else 1, splits, run)
            for each in chain([system], further):
                yield each, [*splits.test, *tuning_pairs(each, splits)]

    end_dry_run(
        run,
        workload,
        "Dev pairs are counted, but a model that gives no probabilities is not asked about them.",
    )
    results = [
        evaluate_seeds(system, seeds, splits, run) if system in seeded else evaluate(system, splits, run)
        for system in systems
    ]
    if run.stop:
        notes.append(message("report.stopped_early", cause=run.stop.message))
    rates = Rates.settle(currency, hour_price, [result.scores.usage.currency for result in results])
    inputs = {
        "test": (test, splits.test),
        "dev": (others["dev"], splits.dev),
        "train": (others["train"], splits.train),
    }
    report = compare_systems(
        results, splits.test, test_name=display_name(test), metric=metric, rates=rates, notes=notes,
        settings=settings, inputs=inputs,
    )  # fmt: skip
    write_report(folder, report)
    run.raise_if_stopped()
    return report
