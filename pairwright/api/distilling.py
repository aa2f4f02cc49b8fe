"""The main job: a teacher labels a pool, a student learns from the labels, and a report compares them."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from pairwright.core.errors import InputError
from pairwright.core.matchers.base import Matcher
from pairwright.core.matchers.loading import MatcherLike, as_matcher
from pairwright.core.matchers.scoring import score_with_progress
from pairwright.core.metrics.classification import DecisionMetric
from pairwright.core.metrics.validation import rating_name
from pairwright.core.pair import Pair
from pairwright.core.runs.dry_run import end_dry_run
from pairwright.core.runs.run import Run
from pairwright.core.scores import Scores
from pairwright.core.storage.outputs import check_not_replaced
from pairwright.data.columns import Columns
from pairwright.data.pool import read_pool, shuffled_pool
from pairwright.data.reader import PairFile, Source, display_name
from pairwright.data.splits import SAMPLE_SIZE
from pairwright.distill import review
from pairwright.distill.active_learning import teach_in_rounds
from pairwright.distill.context import FEWEST_LABELS, POOL, STUDENT, DistillContext, Outcome
from pairwright.distill.folder import check_folder, keep_other_pools_results, replace_mined_pool
from pairwright.distill.gold import read_gold
from pairwright.distill.random_sampling import teach_at_random
from pairwright.distill.round_plan import FEWEST_WORTH_ROUNDS, affordable, pairs_trained
from pairwright.distill.student import announce_training, choose_student
from pairwright.eval.comparison import check_metric, compare_systems
from pairwright.eval.costs import Rates, labelling_cost
from pairwright.eval.report import write_report
from pairwright.eval.splits import Splits, read_splits
from pairwright.eval.systems import (
    SystemResult,
    evaluate,
    missing_baselines,
    prepare_system,
    result_of_system,
)
from pairwright.search.judging import check_judge
from pairwright.training.teaching import calibrate_teacher, score_within_share

_BASELINES = ("majority", "bm25", "tfidf", "levenshtein")


def distill(
    pool: Source,
    *,
    teacher: MatcherLike,
    output: str | os.PathLike[str],
    student: MatcherLike | None = None,
    dev: Source | None = None,
    test: Source | None = None,
    gold: Source | Sequence[Source] | None = None,
    catalogue: Source | None = None,
    retriever: MatcherLike | None = None,
    budget: float | None = None,
    max_labels: int | None = None,
    select: Literal["active", "random"] | None = None,
    metric: DecisionMetric | None = None,
    currency: str | None = None,
    hour_price: float | None = None,
    columns: Columns | None = None,
    retry_failed: bool = False,
) -> dict[str, Any]:
    """Write `labels.jsonl`, `student/`, `review.xlsx` and the report into `output`, and return the report.

    With a `catalogue`, `pool` holds texts, which are paired with its entries, and `index/` is written too.
    If the budget runs out, the student learns from what was bought, and then `StoppedEarly` is raised.
    """
    folder = Path(output)
    _check_arguments(max_labels, select, metric)
    Rates.settle(currency, hour_price)
    labeller, mined = as_matcher(teacher), None
    gold_files = [gold] if isinstance(gold, str | os.PathLike) else gold or []
    check_folder(folder, [pool, dev, test, catalogue], gold_files, labeller, with_index=catalogue is not None)
    if catalogue is not None:
        from pairwright.distill.from_texts import build_taught_index, mine_pool

        with Run(budget=budget) as run:  # Mining may take minutes, so a missing key shows first.
            check_judge(labeller, run)
        mined = mine_pool(pool, catalogue, {"dev": dev, "test": test}, retriever, columns)
        splits, notes, names = mined.splits, mined.notes, list(mined.pairs[0].fields)
        shuffled = shuffled_pool(str(folder / POOL), enumerate(mined.pairs, 1), names, splits.held_out)
    elif retriever is not None:
        raise InputError("--retriever finds a text's entries in a catalogue, so it needs --catalogue.")
    else:
        source = PairFile(pool, columns)
        splits, notes = read_splits(test=test, dev=dev, columns=columns)
        shuffled = read_pool(source, splits.held_out)
    with Run(budget=budget, retry_failed=retry_failed) as run:
        labeller._observe(shuffled.pairs[:SAMPLE_SIZE])
        notes += [*shuffled.notes, *prepare_system(labeller, splits, run)]
        known = read_gold(gold_files, columns, labeller, splits.held_out, shuffled.pairs)
        learner = choose_student(student, shuffled.pairs, run)
        _check_fit(labeller, learner)
        check_not_replaced(folder / STUDENT, [learner._folder_for_workers()])
        most = min(len(shuffled.pairs), max_labels or len(shuffled.pairs))
        context = DistillContext(labeller, learner, shuffled, most, known, splits, folder, run)
        end_dry_run(
            run,
            lambda: [(labeller, _workload(context))],
            "This is about the most that it may take: active selection may stop sooner, and a teacher "
            "that gives no probabilities is not asked about dev.",
        )
        if mined:
            replace_mined_pool(folder, mined.pairs)
        else:
            keep_other_pools_results(folder, source)
        outcome, on_test = _teach(context, select)
        tested, entries = _enter_all(context, outcome, on_test)
        rates = Rates.settle(currency, hour_price, [outcome.bought.scores.usage.currency])
        name = display_name(test) if test else f"a held-out slice of {display_name(pool)}"
        notes += [
            *known.notes,
            *outcome.notes,
            *(build_taught_index(mined, context, outcome) if mined else []),
        ]
        report = compare_systems(
            entries, tested.test, test_name=name, metric=metric, rates=rates, notes=notes
        )
        if outcome.rounds:
            report["learning_curve"] = _learning_curve(context, outcome, rates)
        write_report(folder, report)
        with Run() as free:
            review.write_review(folder / review.FILE, outcome.student, outcome.bought.labelled, free)
        run.raise_if_stopped()
    return report


def _check_arguments(max_labels: int | None, select: str | None, metric: str | None) -> None:
    if max_labels is not None and max_labels < FEWEST_LABELS:
        raise InputError(f"--max-labels must be at least {FEWEST_LABELS}, not {max_labels}.")
    if select not in (None, "active", "random"):
        raise InputError(f"Unknown selection '{select}'. Choose from: active, random.")
    check_metric(metric)


def _workload(context: DistillContext) -> list[Pair]:
    teacher, splits = context.teacher, context.splits
    calibration = [] if teacher.classes or teacher.calibrated else [*splits.dev, *context.gold.unbiased]
    pool = [pair for pair in context.pool.pairs[: context.most] if not context.gold.covers(pair)]
    return [*calibration, *splits.test, *pool]


def _check_fit(teacher: Matcher, student: Matcher) -> None:
    if teacher.classes and not student._can_learn_classes:
        raise InputError(f"{student.name} cannot learn named classes. Use a cross: student.")
    if student._is_llm and set(student.classes) != set(teacher.classes):
        raise InputError(
            f"{student.name} and its teacher answer in different classes. Give both one prompt=."
        )


def _teach(context: DistillContext, select: str | None) -> tuple[Outcome, Scores | None]:
    """Also returns the teacher's scores on test. The pool comes last, as it may take all the money left."""
    teacher, splits, run = context.teacher, context.splits, context.run
    # Each round would be a batch job of its own, and may wait a day.
    suits_rounds = context.student._learns_weights and not getattr(teacher._options, "batch", False)
    active = select == "active" or (select is None and suits_rounds and context.most >= FEWEST_WORTH_ROUNDS)
    planned = (
        max(affordable(teacher, context.pool, context.most, run), FEWEST_LABELS) if active else context.most
    )
    counts = pairs_trained(planned) if active else [planned]
    announce_training(context.student, context.pool.pairs, counts, len(splits.dev))
    calibrate_teacher(teacher, [*splits.dev, *context.gold.unbiased], context.pool.pairs, run)
    on_test = score_within_share(teacher, splits.test, run, "Testing the teacher") if splits.test else None
    return teach_in_rounds(context, planned) if active else teach_at_random(context), on_test


def _enter_all(
    context: DistillContext, outcome: Outcome, on_test: Scores | None
) -> tuple[Splits, list[SystemResult]]:
    teacher, run = context.teacher, context.run
    splits = Splits(context.splits.test or outcome.held_out, context.splits.dev, outcome.train)
    if on_test is None:
        on_test = teacher.score(splits.test, run=run)
    teachers = result_of_system(teacher, splits.test, on_test, run, f"teacher ({teacher._short_name})")
    entries = [replace(teachers, is_reference=not context.splits.test)]
    with Run() as free:  # What follows costs nothing, so a spent budget must not stop it.
        scores = score_with_progress(outcome.student, splits.test, free, "Testing the student")
        name = f"student ({context.student._short_name})"
        entries.append(result_of_system(outcome.student, splits.test, scores, free, name))
        for baseline in missing_baselines(_BASELINES, [], splits.test):
            prepare_system(baseline, splits, free)
            entries.append(evaluate(baseline, splits, free))
    return splits, entries


def _learning_curve(context: DistillContext, outcome: Outcome, rates: Rates) -> dict[str, Any]:
    against = "dev" if context.splits.dev else "the teacher's labels"
    return {
        "rating": f"{rating_name(outcome.student.classes)} on {against}",
        "rounds": [
            {"cost": labelling_cost(each, rates), **{key: each[key] for key in ("labels", "rating", "kept")}}
            for each in outcome.rounds
        ],
    }
