"""The report on the student, and the decision whether a candidate is no worse than what is in use."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Literal

import numpy as np

from pairwright.core.messages import message, say
from pairwright.core.metrics import validation_metric_name
from pairwright.core.pair import Pair, has_grades
from pairwright.core.run import Run
from pairwright.core.scores import Scores
from pairwright.core.usage import Usage
from pairwright.distill.behaviour import add_behaviour
from pairwright.distill.history import MOST_HELD_OUT
from pairwright.distill.job import DistillJob
from pairwright.distill.selection import Selection
from pairwright.eval.comparison import ReportSettings, compare_systems, headline_metric
from pairwright.eval.costs import Rates, labelling_cost
from pairwright.eval.pages import Report
from pairwright.eval.statistics import measure
from pairwright.eval.systems import (
    SystemResult,
    evaluate,
    missing_baselines,
    prepare_system,
    result_of_system,
)
from pairwright.eval.terms import shortened
from pairwright.eval.truth import Truth, failures_as_wrong
from pairwright.matchers.base import Matcher
from pairwright.matchers.capabilities import ReportsNotes
from pairwright.matchers.fitting import StartsPretrained
from pairwright.matchers.scoring import score_with_progress
from pairwright.tables.reader import display_name
from pairwright.tables.splits import Splits

_BASELINES = ("majority", "bm25", "tfidf", "levenshtein")


def build_report(job: DistillJob, selection: Selection, student: Matcher, tested: Scores | None) -> Report:
    """`student` is the one in use from now on. `tested` holds the teacher's scores on the test file."""
    settings = job.settings
    # This report decides nothing, so too few held-out labels for it do not stop an update.
    lack = None if job.splits.test else _lack_in(selection.test)
    test = job.splits.test or selection.test or selection.train[-MOST_HELD_OUT:]
    splits = Splits(test, job.splits.dev, selection.train)
    rates = Rates.settle(settings.currency, settings.hour_price, [job.history.usage.currency])
    held_out = message("notes.held_out_slice", file=display_name(settings.pool))
    report = compare_systems(
        _results(job, student, splits, _held_out_answers(job, test) if tested is None else tested),
        test,
        test_name=held_out if settings.test is None else display_name(settings.test),
        metric="accuracy" if lack == "one_class_held_out" else settings.metric,
        rates=rates,
        notes=[*job.notes, *selection.notes, *job.probing.notes],
        settings=ReportSettings(language=settings.language),
        inputs={
            "pool": (settings.pool, job.pool.pairs),
            "dev": (settings.dev, splits.dev),
            "test": (settings.test, test),
        },
    )
    if lack:
        report["warnings"].append(say(f"update.{lack}", report["language"]))
    add_behaviour(report, job, student, job.for_training(selection.train))
    if selection.curve:
        metric = validation_metric_name(student.classes, graded=has_grades(splits.dev or splits.train))
        report["learning_curve"] = {
            "rating": message(
                "notes.rating_on_dev" if splits.dev else "notes.rating_on_labels", metric=metric
            ),
            "rounds": [
                {"cost": labelling_cost(bill, rates), "labels": bill.labels, "rating": rating, "kept": kept}
                for bill, rating, kept in selection.curve
            ],
        }
    return report


def _lack_in(held_out: list[Pair]) -> str | None:
    """The key of the warning, where these cannot stand in for a test file."""
    if not held_out:
        return "none_held_out"
    has_one_class = len({pair.hard_label for pair in held_out}) == 1 and not has_grades(held_out)
    return "one_class_held_out" if has_one_class else None


def _results(job: DistillJob, student: Matcher, splits: Splits, theirs: Scores) -> list[SystemResult]:
    """Of the teacher, the student, the baselines, and the student's model before training."""
    teacher, run, test = job.teacher.matcher, job.run, splits.test
    named = student if student is job.in_use.student else job.student
    ours = score_with_progress(student, test, run, "Testing the student")
    results = [
        result_of_system(teacher, test, theirs, run, message("notes.teacher", name=teacher.spec.short_name)),
        result_of_system(student, test, ours, run, message("notes.student", name=named.spec.short_name)),
    ]
    results[0] = replace(results[0], is_reference=not job.splits.test)
    for baseline in missing_baselines(_BASELINES, [], test):
        prepare_system(baseline, splits, run)
        results.append(evaluate(baseline, splits, run))
    untrained = (
        student.before_training() if isinstance(student, StartsPretrained) and not named.folder else None
    )
    if untrained and set(untrained.classes) == set(student.classes):
        name = message("notes.untrained", name=untrained.spec.short_name)
        results.append(evaluate(untrained, Splits(test, splits.dev or splits.train[:500]), run, name))
    return results


def _held_out_answers(job: DistillJob, labelled: Sequence[Pair]) -> Scores:
    """An update reads them back from the history, so that they are not bought again if the ledger is gone.

    Each then counts with the mean usage of the history's labels.
    """
    teacher, history = job.teacher.matcher, job.history
    if not job.in_use.exists or isinstance(teacher, ReportsNotes):  # Its notes need more than the labels.
        return teacher.score(labelled, run=job.run)
    whole, share = history.usage, len(labelled) / history.answer_count
    usage = Usage(
        input_tokens=share * whole.input_tokens,
        output_tokens=share * whole.output_tokens,
        seconds=share * whole.seconds,
        machine_seconds=share * whole.machine_seconds,
        cost=whole.cost and share * whole.cost,
        currency=whole.currency,
    )
    classes = teacher.classes or (0, 1)
    return Scores(
        scores=np.array(
            [p.label == classes[0] if teacher.classes else p.label for p in labelled], dtype=float
        ),
        errors=[None] * len(labelled),
        predicted=[pair.hard_label for pair in labelled],
        classes=classes,
        usage=usage,
    )


Answer = int | str | None


@dataclass(frozen=True)
class Change:
    texts: list[str]
    """A query, or a pair's two texts."""
    right: Answer
    before: Answer
    after: Answer


@dataclass(frozen=True)
class Decision:
    subject: Literal["index", "student"]
    measured_on: str
    """`dev`, or `teacher` for its held-out labels."""
    metric: str = "accuracy"
    compared: int = 0
    before: float | None = None
    after: float | None = None
    fixed: list[Change] = field(default_factory=list)
    broke: list[Change] = field(default_factory=list)

    @property
    def no_worse(self) -> bool:
        return (self.after or 0) >= (self.before or 0) - 1e-12

    def as_section(self) -> dict[str, Any]:
        return {"replaced": self.no_worse, **asdict(self)}


def compare_matchers(
    current: Matcher, candidate: Matcher, pairs: Sequence[Pair], role: str, metric: str | None, run: Run
) -> Decision:
    if not pairs:
        return Decision("student", role)
    truth = Truth.of(pairs, [*current.classes, *candidate.classes])
    metric = metric or headline_metric(truth)
    old, new = (score_with_progress(each, pairs, run, "Comparing") for each in (current, candidate))
    changes = [
        Change([shortened(pair.text_a), shortened(pair.text_b)], pair.hard_label, before, after)
        for pair, before, after in zip(pairs, old.predicted, new.predicted, strict=True)
        if before != after
    ]
    fixed = [each for each in changes if each.after == each.right]
    broke = [each for each in changes if each.before == each.right]
    qualities = [measure(truth, failures_as_wrong(scores, truth))[0][metric] for scores in (old, new)]
    return Decision("student", role, metric, len(pairs), qualities[0], qualities[1], fixed, broke)
