"""From results to the content of `report.json`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import compress
from statistics import stdev
from typing import Any, get_args

import numpy as np

from pairwright.core.errors import InputError, check_positive, suggest
from pairwright.core.messages import check_language, message, translate
from pairwright.core.metrics import DecisionMetric, rankable_groups, tally_by_score
from pairwright.core.pair import Pair
from pairwright.core.scores import Scores
from pairwright.core.text import Language
from pairwright.ensembles.cascade import CascadeMatcher
from pairwright.eval.advice import sentence
from pairwright.eval.costs import Rates, break_even, cost_at_volume
from pairwright.eval.mistakes import Details, mistakes_of, slices_of
from pairwright.eval.pages import Report
from pairwright.eval.provenance import Inputs, provenance
from pairwright.eval.recommendation import rank, recommend
from pairwright.eval.statistics import Headline, Measurement, measure_ranking_runs, measure_runs
from pairwright.eval.systems import SystemResult, display_names, without_specs
from pairwright.eval.terms import language_for, shortened
from pairwright.eval.truth import Truth, asked_count, failed_pairs, failures_as_wrong
from pairwright.matchers.calibration import hashes_of, is_graded
from pairwright.matchers.capabilities import ReportsNotes
from pairwright.matchers.spec import parse_spec
from pairwright.storage.migrations import VERSIONS

DEFAULT_TOP = 10
DEFAULT_MARGIN = 0.02
DEFAULT_VOLUME = 1_000_000

_RARE_MATCHES = 0.4
_CURVE_POINTS = 200


@dataclass(frozen=True, kw_only=True)
class ReportSettings:
    language: Language | None = None
    """By default, that of the test pairs."""
    margin: float = DEFAULT_MARGIN
    """How far behind the best a cheaper matcher may be."""
    volume: int = DEFAULT_VOLUME
    """The number of pairs that costs are given for."""
    top: int = DEFAULT_TOP
    by: str | None = None
    """The column whose values slice the test pairs."""
    fail_under: float | None = None
    """The least headline metric that the first matcher must reach."""

    def __post_init__(self) -> None:
        check_language(self.language)
        check_positive("--top", self.top)
        check_positive("--volume", self.volume)
        if self.fail_under is not None and not 0 <= self.fail_under <= 1:
            raise InputError(
                f"--fail-under must lie between 0 and 1, as 0.9 does, and {self.fail_under:g} does not."
            )
        if not 0 <= self.margin < 1:
            raise InputError(
                f"--margin must be at least 0 and under 1, as 0.02 is, and {self.margin:g} is not."
            )


def check_metric(metric: str | None) -> None:
    if metric is not None and metric not in get_args(DecisionMetric):
        raise InputError(f"Unknown metric '{metric}'. {suggest(metric, get_args(DecisionMetric))}")


def headline_metric(truth: Truth) -> Headline:
    """Where matches are rare, a matcher that finds none still has a high accuracy."""
    if truth.graded:
        return "spearman"
    return "f1" if truth.binary and truth.shares[1] < _RARE_MATCHES else "accuracy"


def compare_systems(
    results: Sequence[SystemResult],
    test: Sequence[Pair],
    *,
    test_name: str,
    metric: DecisionMetric | None,
    rates: Rates,
    notes: Sequence[str],
    settings: ReportSettings | None = None,
    inputs: Inputs | None = None,
) -> Report:
    settings = settings or ReportSettings()
    language = settings.language or language_for(test)
    truth = Truth.of(test, [name for result in results for name in result.matcher.classes])
    headline, groups = metric or headline_metric(truth), rankable_groups(test)
    names = [translate(name, language) for name in display_names(results)]
    judged = [[failures_as_wrong(run, truth) for run in result.runs] for result in results]
    rows = [
        _row(result, runs, name, test, truth, groups, headline, rates, settings)
        for result, runs, name in zip(results, judged, names, strict=True)
    ]
    floor = rank(rows, judged, truth, headline)
    remarks, warnings = _remarks(results, rows, test, headline)
    specs = {result.matcher.name: name for result, name in zip(results, names, strict=True)}

    def worded(texts: Sequence[str]) -> list[str]:
        return [without_specs(translate(text, language), specs) for text in texts]

    report: dict[str, Any] = {
        "format_version": VERSIONS["report.json"],
        "language": language,
        "measure": "agreement" if any(result.is_reference for result in results) else "accuracy",
        "metric": headline,
        "margin": settings.margin,
        "volume": settings.volume,
        "test": _test(test_name, truth),
        "currency": rates.currency,
        "hour_price": rates.hour_price,
        "per_dollar": dict(rates.per_dollar),
        "matchers": rows,
        "floor": floor,
        "break_even": _break_even(results, names, rates),
        "notes": worded([*notes, *remarks]),
        "warnings": worded(warnings),
    }
    if groups:
        report["ranking"] = {"groups": len(groups), "top": settings.top}
    if settings.by is not None:
        report["slices"] = slices_of(results, test, truth, settings.by, headline)
    if settings.fail_under is not None:
        report["fail_under"] = check_bar(
            rows[0], headline, message(f"metrics.{headline}"), settings.fail_under, language
        )
    report["provenance"] = provenance(results, {"test": (None, test), **(inputs or {})})
    advice = recommend(report)
    whole = Report({"recommendation": {"sentence": translate(sentence(advice, report), language), **advice}})
    whole.update(report)
    whole.details = Details(results, test, truth)
    return whole


def check_bar(row: dict[str, Any], metric: str, title: str, bar: float, language: Language) -> dict[str, Any]:
    """What `--fail-under` adds to a report."""
    value = row["metrics"][metric]
    passed = value is not None and round(value, 12) >= bar
    said = message(
        "report.passed" if passed else "report.not_passed", metric=title, bar=bar,
        name=row["display_name"], value=message("common.unknown") if value is None else f"{value:.4f}",
    )  # fmt: skip
    return {"bar": bar, "value": value, "passed": passed, "sentence": translate(said, language)}


def _test(name: str, truth: Truth) -> dict[str, Any]:
    return {
        "name": name,
        "pairs": len(truth.gold),
        "classes": {str(each): int((truth.gold == index).sum()) for index, each in enumerate(truth.classes)},
        "shares": dict(zip(map(str, truth.classes), truth.shares.tolist(), strict=True)),
        "groups": int(truth.units.max()) + 1 if truth.grouped else None,
        "strata": None if truth.strata is None else int(truth.strata.max()) + 1,
        "graded": truth.graded,
    }


def _row(
    result: SystemResult, judged: Sequence[Scores], name: str, test: Sequence[Pair], truth: Truth,
    groups: Sequence[list[int]], headline: Headline, rates: Rates, settings: ReportSettings,
) -> dict[str, Any]:  # fmt: skip
    """`judged` are its runs, with their failures as wrong answers."""
    matcher, scores, usage = result.matcher, result.scores, result.scores.usage
    found = on_answered = measure_runs(truth, result.runs)
    failed = int(np.logical_or.reduce([failed_pairs(run) for run in result.runs]).sum())
    if failed:
        found = _with_calibration_of(on_answered, measure_runs(truth, judged))
    ranking = measure_ranking_runs(test, groups, judged, settings.top)
    is_timed = usage.seconds and scores.answered.any()
    row = {
        "name": result.name,
        "display_name": name,
        "kind": matcher.spec.kind,
        "spec": matcher.name,
        "is_reference": result.is_reference,
        "is_constant": matcher.capabilities.constant,
        "coverage": float(np.logical_and.reduce([run.answered for run in result.runs]).mean()),
        "asked": max(map(asked_count, result.runs)),
        "failed": failed,
        "threshold": None if matcher.classes else matcher.threshold,
        "calibrated": not _never_calibrated(result),
        "metrics": found.metrics | ranking.metrics,
        "intervals": found.intervals | ranking.intervals,
        "metrics_on_answered": on_answered.metrics,
        "standing": "unranked",
        "against_best": None,
        "pairs_per_second": asked_count(scores) / usage.seconds if is_timed else None,
        "latency_seconds": result.latency,
        "input_tokens": round(usage.input_tokens),
        "output_tokens": round(usage.output_tokens),
        "cost": cost_at_volume(result, rates, settings.volume),
        **mistakes_of(result, test, truth, by_rank=headline == "spearman"),
        "precision_recall": _curve(judged[0], truth),
    }
    if result.seeds:
        by_seed = [own | ranked for own, ranked in zip(found.by_run, ranking.by_run, strict=True)]
        defined = found.intervals | ranking.intervals
        row["spread"] = {key: stdev(each[key] or 0.0 for each in by_seed) for key in defined}
        row["seeds"] = [
            {"seed": each.seed, "threshold": each.threshold, "metrics": metrics}
            for each, metrics in zip(result.seeds, by_seed, strict=True)
        ]
    return row


def _with_calibration_of(on_answered: Measurement, found: Measurement) -> Measurement:
    """A failed pair states no probability, so calibration is measured on the others."""

    def merged(ours: dict[str, Any], theirs: dict[str, Any]) -> dict[str, Any]:
        return ours | {name: value for name, value in theirs.items() if name == "calibration_error"}

    return Measurement(
        merged(found.metrics, on_answered.metrics),
        merged(found.intervals, on_answered.intervals),
        list(map(merged, found.by_run, on_answered.by_run)),
    )


def _break_even(results: Sequence[SystemResult], names: Sequence[str], rates: Rates) -> list[dict[str, Any]]:
    shown = {result.name: name for result, name in zip(results, names, strict=True)}
    return [
        line
        | {
            f"{role}_display_name": shown.get(line[role]) or parse_spec(line[role]).short_name
            for role in ("student", "teacher")
        }
        for result in results
        if (line := break_even(result, results, rates))
    ]


def _curve(scores: Scores, truth: Truth) -> list[list[float]]:
    """Recall and precision as the threshold falls. Bare yes-or-no answers give no curve."""
    kept, values = scores.answered, scores.scores
    is_match = truth.gold[kept] == truth.classes.index(1 if truth.binary else scores.classes[0])
    if not (is_graded(values) and is_match.any()) or not np.ptp(values[kept]):
        return []
    _, matches, others = tally_by_score(is_match, values[kept], truth.weights[kept][None])
    found = matches[0].cumsum()
    points = np.stack([found / found[-1], found / (found + others[0].cumsum())], axis=1)
    return points[np.unique(np.linspace(0, len(points) - 1, _CURVE_POINTS).astype(int))].round(4).tolist()


def _never_calibrated(result: SystemResult) -> bool:
    """Some kinds call a threshold of 0.5 their own when they get no dev. They then have no curve."""
    matcher, able = result.matcher, result.matcher.capabilities
    if matcher.classes or able.constant or matcher.options.threshold is not None:
        return False
    is_default = not matcher.calibrated or not (matcher.calibration.curve or able.frozen)
    return is_default and is_graded(result.scores.scores)


def _remarks(
    results: Sequence[SystemResult], rows: Sequence[dict[str, Any]], test: Sequence[Pair], headline: Headline
) -> tuple[list[str], list[str]]:
    """Notes on each matcher, and warnings of what weakens the advice."""
    tested = (
        hashes_of(test) if any(each.matcher.folder or each.matcher.trained_on for each in results) else set()
    )
    notes: list[str] = []
    warnings: list[str] = []
    uncalibrated = []
    for result, row in zip(results, rows, strict=True):
        matcher, scores, name = result.matcher, result.scores, row["display_name"]
        own = list(_unanswered(result, row, headline))
        for note in matcher.notes(scores) if isinstance(matcher, ReportsNotes) else []:
            notes.append(message("report.note_on", name=name, note=note))
        if isinstance(matcher, CascadeMatcher) and matcher.certificate.reuses_dev:
            warnings.append(message("report.note_on", name=name, note=message("report.reused_dev")))
        if headline != "spearman" and _never_calibrated(result):
            key = "report.trained_without_dev" if matcher.calibrated else "report.never_calibrated"
            notes.append(message(key, name=name, threshold=matcher.threshold))
            uncalibrated.append(name)
        if matcher.calibration.was_chosen_on(tested):
            own.append(message("report.chosen_on_test", name=name))
        notes += own
        warnings += own
    if uncalibrated:
        warnings.append(message("report.uncalibrated", names=", ".join(uncalibrated)))
    return notes, warnings


def _unanswered(result: SystemResult, row: dict[str, Any], headline: Headline) -> Iterator[str]:
    """What it failed on, and what it was never asked about."""
    pairs, rest = len(result.scores), row["metrics_on_answered"][headline]
    failures = [error for run in result.runs for error in compress(run.errors, failed_pairs(run))]
    values = {"name": row["display_name"], "pairs": pairs}
    if failures:
        key = "report.failed" if rest is not None and not result.is_reference else "report.failed_unmeasured"
        cause = shortened(failures[0] or "")
        metric = message(f"metrics.{headline}")
        yield message(key, **values, failed=row["failed"], metric=metric, rest=rest, cause=cause)
    for run in result.runs:
        if unasked := list(compress(run.errors, ~(run.answered | failed_pairs(run)))):
            cause = shortened(unasked[0] or "")
            yield message("report.unasked", **values, unasked=len(unasked), cause=cause)
            break
