"""The main job: a teacher labels a pool, a student learns from the labels, and a report compares them."""

import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

from pairwright.core.errors import InputError, StoppedEarly
from pairwright.core.folder import check_saveable
from pairwright.core.loading import MatcherLike, as_matcher
from pairwright.core.matcher import Matcher
from pairwright.core.metrics import DecisionMetric
from pairwright.core.pair import Pair
from pairwright.core.progress import log
from pairwright.core.run import Run
from pairwright.core.scores import Scores
from pairwright.core.usage import spending
from pairwright.core.watching import score_with_progress
from pairwright.data.columns import Columns
from pairwright.data.reader import PairFile, Source, display_name
from pairwright.data.results import ResultLayout
from pairwright.data.splits import SAMPLE_SIZE, hold_out
from pairwright.data.writer import check_output, write_rows
from pairwright.distill.pool import Selection, select_at_random
from pairwright.distill.student import choose_student, train_student
from pairwright.distill.teaching import as_labelled, calibrate_teacher, check_teachable, score_within_share
from pairwright.eval.comparison import check_metric, compare_entries
from pairwright.eval.costs import Rates
from pairwright.eval.entries import Entry, check_entrant, enter, entry_for, missing_baselines
from pairwright.eval.pages import check_report_folder
from pairwright.eval.report import write_report
from pairwright.eval.splits import Splits, read_splits

_BASELINES = ("majority", "bm25", "tfidf", "levenshtein")
_AGREEMENT_SHARE = 0.1
_MOST_FOR_AGREEMENT = 2000
_FEWEST_LABELS = 20


def distill(
    pool: Source,
    *,
    teacher: MatcherLike,
    output: str | os.PathLike[str],
    student: MatcherLike | None = None,
    dev: Source | None = None,
    test: Source | None = None,
    budget: float | None = None,
    max_labels: int | None = None,
    select: Literal["random"] | None = None,
    metric: DecisionMetric | None = None,
    currency: str | None = None,
    hour_price: float | None = None,
    columns: Columns | None = None,
) -> dict[str, Any]:
    """Write `labels.jsonl`, `student/` and the report into `output`, and return the report.

    If the budget runs out, the student learns from what was bought, and then `StoppedEarly` is raised.
    """
    folder = Path(output)
    _check_arguments(folder, max_labels, select, metric)
    Rates.settle(currency, hour_price)
    source = PairFile(pool, columns)
    gold, notes = read_splits(test=test, dev=dev, columns=columns)
    selection = select_at_random(source, [*gold.dev, *gold.test], max_labels, seed=0)
    for note in selection.notes:
        log.info(note)
    with Run(budget=budget) as run:
        labeller = as_matcher(teacher)
        labeller._observe(selection.pairs[:SAMPLE_SIZE])
        notes += [*selection.notes, *check_entrant(labeller, gold, run)]
        learner = choose_student(student, selection.pairs, len(gold.dev), run)
        if labeller.classes and not learner._can_learn_classes:
            raise InputError(f"{learner.name} cannot learn named classes. Use a cross: student.")
        if learner._is_llm and set(learner.classes) != set(labeller.classes):
            raise InputError(
                f"{learner.name} and its teacher answer in different classes. Give both one prompt=."
            )
        taught = _ask_teacher(labeller, selection, gold, run)
        _write_labels(folder / "labels.jsonl", source, selection, labeller, taught.on_pool)
        if run.stopped and not (run._out_of_budget and taught.on_pool.answered.sum() >= _FEWEST_LABELS):
            raise StoppedEarly(run.stopped)
        if run.stopped:
            notes.append(
                f"The budget covered {taught.on_pool.answered.sum():,} of {len(selection.pairs):,} labels."
            )
        splits, entries = _train_and_enter(labeller, learner, selection, taught, gold, folder, run)
        rates = Rates.settle(currency, hour_price, [taught.on_pool.usage.currency])
        name = display_name(test) if test else f"a held-out slice of {display_name(pool)}"
        report = compare_entries(
            entries, splits.test, test_name=name, metric=metric, rates=rates, notes=notes
        )
        write_report(folder, report)
        run.raise_if_stopped()
    return report


def _check_arguments(folder: Path, max_labels: int | None, select: str | None, metric: str | None) -> None:
    if max_labels is not None and max_labels < _FEWEST_LABELS:
        raise InputError(f"--max-labels must be at least {_FEWEST_LABELS}, not {max_labels}.")
    if select not in (None, "random"):
        raise InputError(f"Unknown selection '{select}'. Choose from: random.")
    check_metric(metric)
    check_report_folder(folder)
    check_output(folder / "labels.jsonl")
    check_saveable(folder / "student")


@dataclass(frozen=True)
class _Taught:
    on_pool: Scores
    on_test: Scores | None


def _ask_teacher(teacher: Matcher, selection: Selection, gold: Splits, run: Run) -> _Taught:
    """The pool comes last, because it may take all the money that is left."""
    calibrate_teacher(teacher, gold.dev, selection.pairs, run)
    on_test = score_within_share(teacher, gold.test, run, "Testing the teacher") if gold.test else None
    on_pool = score_with_progress(teacher, selection.pairs, run, "Labelling")
    log.info(f"Labelled {on_pool.answered.sum():,} of {len(on_pool):,} pairs. {spending(on_pool.usage)}")
    return _Taught(on_pool, on_test)


def _write_labels(
    path: Path, source: PairFile, selection: Selection, teacher: Matcher, scores: Scores
) -> None:
    layout = ResultLayout(source.table.columns, teacher)
    placed = sorted(zip(selection.positions, layout.rows(selection.pairs, scores), strict=True))
    write_rows(path, layout.columns, (row for _, row in placed))


def _train_and_enter(
    teacher: Matcher,
    student: Matcher,
    selection: Selection,
    taught: _Taught,
    gold: Splits,
    folder: Path,
    run: Run,
) -> tuple[Splits, list[Entry]]:
    labelled, usage = as_labelled(teacher, selection.pairs, taught.on_pool), taught.on_pool.usage
    check_teachable(teacher, labelled, taught.on_pool)
    provenance = {
        "teacher": teacher.name,
        "labels": len(labelled),
        "labels_cost": usage.cost,
        "labels_currency": usage.currency,
        "labels_machine_seconds": usage.seconds if teacher._runs_here else 0.0,
    }
    splits, on_test = replace(gold, train=labelled), taught.on_test
    if on_test is None:
        train, held_out = _hold_out_for_agreement(labelled)
        splits, on_test = Splits(held_out, gold.dev, train), teacher.score(held_out, run=run)
    teachers = entry_for(teacher, splits.test, on_test, run, f"teacher ({teacher._short_name})")
    entries = [replace(teachers, is_reference=not gold.test)]
    with Run() as free:  # What follows costs nothing, so a spent budget must not stop it.
        saved = train_student(
            student, list(splits.train), list(gold.dev), folder / "student", provenance, free
        )
        on_test = score_with_progress(saved, splits.test, free, "Testing the student")
        entries.append(entry_for(saved, splits.test, on_test, free, f"student ({student._short_name})"))
        for baseline in missing_baselines(_BASELINES, [], splits.test):
            check_entrant(baseline, splits, free)
            entries.append(enter(baseline, splits, free))
    return splits, entries


def _hold_out_for_agreement(labelled: list[Pair]) -> tuple[list[Pair], list[Pair]]:
    train, held_out = hold_out(labelled, min(_AGREEMENT_SHARE, _MOST_FOR_AGREEMENT / len(labelled)))
    if len({pair.hard_label for pair in held_out}) < 2:
        raise InputError(
            "The teacher's labels hold too few of one class to test on. Label more, or give --test."
        )
    return train, held_out
