"""The main job, from the pool to the student and its report."""

from dataclasses import replace
from typing import Any

from pairwright.candidates.retriever import check_binary
from pairwright.core.metrics import validation_metric_name
from pairwright.core.pair import has_grades
from pairwright.core.run import Run
from pairwright.core.scores import Scores
from pairwright.distill import review
from pairwright.distill.active_learning import ActiveLearning
from pairwright.distill.context import INDEX, POOL, DistillContext, Outcome
from pairwright.distill.fast_rounds import FastActiveLearning
from pairwright.distill.folder import keep_other_pools_results, replace_mined_pool
from pairwright.distill.gold import read_gold
from pairwright.distill.history import History, Purchase, pool_digest
from pairwright.distill.random_sampling import learn_from_a_sample
from pairwright.distill.round_plan import FEWEST_WORTH_ROUNDS, affordable, pairs_trained
from pairwright.distill.settings import FEWEST_LABELS, DistillSettings
from pairwright.distill.student import choose_student
from pairwright.eval.comparison import ReportSettings, compare_systems
from pairwright.eval.costs import Rates, labelling_cost
from pairwright.eval.pages import Report
from pairwright.eval.report import write_report
from pairwright.eval.systems import (
    evaluate,
    missing_baselines,
    prepare_system,
    result_of_system,
    with_deciding_dev,
)
from pairwright.faq.learning.corrections import add_corrections, with_corrections
from pairwright.faq.learning.inputs import read_faq_inputs
from pairwright.faq.learning.report import add_index_section
from pairwright.faq.learning.teaching import build_taught_index
from pairwright.matchers.dry_run import Workload, end_dry_run
from pairwright.matchers.fitting import HasSelector, StartsPretrained, announce_training
from pairwright.matchers.loading import as_matcher
from pairwright.matchers.scoring import score_with_progress
from pairwright.matchers.teaching import calibrate_teacher, needs_calibration, score_within_share
from pairwright.tables.reader import PairFile, display_name
from pairwright.tables.split_files import Splits, read_splits
from pairwright.tables.splits import SAMPLE_SIZE, read_pool, shuffled_pool

_BASELINES = ("majority", "bm25", "tfidf", "levenshtein")
_DRY_RUN_NOTE = (
    "This is about the most that it may take: active learning may stop sooner, and a teacher "
    "that gives no probabilities is not asked about dev."
)


def run_pipeline(settings: DistillSettings) -> Report:
    folder, teacher = settings.folder, as_matcher(settings.teacher)
    with Run(budget=settings.budget, retry_failed=settings.retry_failed) as run:
        # 1. Read the pool, or mine it from texts. Dev and test pairs stay out of it.
        if settings.catalogue is None:
            faq, source = None, PairFile(settings.pool, settings.columns)
            splits, notes = read_splits(test=settings.test, dev=settings.dev, columns=settings.columns)
            pool = read_pool(source, splits.held_out)
        else:
            check_binary(teacher, run)  # Mining may take minutes, so a missing key shows first.
            faq = read_faq_inputs(settings, settings.catalogue)
            splits, notes, mined = faq.splits, faq.notes, faq.mine_pool()
            names = list(mined[0].fields)
            pool = shuffled_pool(str(folder / POOL), enumerate(mined, 1), names, splits.held_out)
        splits = with_deciding_dev(splits)

        # 2. Check the teacher, the gold labels and the student, before anything is bought or written.
        notes += [*pool.notes, *prepare_system(teacher, splits, run, pool.pairs[:SAMPLE_SIZE])]
        gold_files = faq.gold_files if faq else settings.gold
        gold = read_gold(gold_files, settings.columns, teacher, splits.held_out, pool.pairs)
        student = choose_student(settings.student, teacher, pool.pairs, run)
        history = History(teacher=teacher.name, student=student.name)
        history.keep_gold(gold)
        if faq:
            add_corrections(history, faq)
            gold = with_corrections(gold, history, faq, pool.pairs)
        most = min(len(pool.pairs), settings.max_labels or len(pool.pairs))
        context = DistillContext(teacher, student, pool, most, gold, splits, folder, run)
        end_dry_run(run, lambda: teacher_workload(context), _DRY_RUN_NOTE)
        if faq:
            replace_mined_pool(folder, mined)
        else:
            keep_other_pools_results(folder, source)

        # 3. Calibrate and test the teacher. The pool comes last, as it may take all the money left.
        planned = _planned_labels(context, settings.select)
        announce_training(student, pool.pairs, pairs_trained(planned) if planned else [most], len(splits.dev))
        calibrate_teacher(teacher, [*splits.dev, *gold.unbiased], pool.pairs, run)
        tested = score_within_share(teacher, splits.test, run, "Testing the teacher") if splits.test else None

        # 4. Buy labels, and train the student.
        if not planned:
            outcome = learn_from_a_sample(context)
        elif isinstance(student, HasSelector):
            outcome = FastActiveLearning(context, planned, student.selector()).run()
        else:
            outcome = ActiveLearning(context, planned).run()
        notes += [*gold.notes, *outcome.notes]
        bought, inputs = outcome.bought, faq.digest if faq else pool_digest(pool.pairs)
        purchase = Purchase.of(bought, inputs, settings.max_labels, finished=not run.stop)
        history.add_labels(bought.labelled, set(bought.labelled) - set(outcome.train), purchase)
        if faq:
            index = build_taught_index(history, faq, outcome.student, run)
            index.save(folder / INDEX)
        history.write(folder)

        # 5. Compare teacher, student and baselines, and list the labels that look wrong.
        report = build_report(settings, context, outcome, tested, notes)
        if faq:
            add_index_section(report, index, history, faq, run)
        write_report(folder, report)
        review.write_review(
            folder / review.FILE, outcome.student, outcome.bought.labelled, run, teacher.capabilities.scale
        )
        run.raise_if_stopped()
    return report


def teacher_workload(context: DistillContext) -> Workload:
    teacher, splits, gold = context.teacher, context.splits, context.gold
    labelled = [*splits.dev, *gold.unbiased]
    calibration = labelled if needs_calibration(teacher, labelled) else []
    pool = (pair for pair in context.pool.pairs[: context.most] if not gold.covers(pair))
    return [(teacher, [*calibration, *splits.test, *pool])]


def _planned_labels(context: DistillContext, select: str | None) -> int | None:
    """How many labels active learning should plan for. None for a random sample."""
    # With batch=true, each round would be a job of its own, and may wait a day.
    suits_rounds = context.student.capabilities.trains and context.teacher.capabilities.answers_at_once
    if select == "active" or (select is None and suits_rounds and context.most >= FEWEST_WORTH_ROUNDS):
        return max(affordable(context.teacher, context.pool, context.most, context.run), FEWEST_LABELS)
    return None


def build_report(
    settings: DistillSettings,
    context: DistillContext,
    outcome: Outcome,
    tested: Scores | None,
    notes: list[str],
) -> Report:
    """`tested` holds the teacher's scores on the test file, or on the held-out labels in its place."""
    teacher, run = context.teacher, context.run
    splits = Splits(context.splits.test or outcome.held_out, context.splits.dev, outcome.train)
    theirs = teacher.score(splits.test, run=run) if tested is None else tested
    ours = score_with_progress(outcome.student, splits.test, run, "Testing the student")
    results = [
        result_of_system(teacher, splits.test, theirs, run, f"teacher ({teacher.spec.short_name})"),
        result_of_system(
            outcome.student, splits.test, ours, run, f"student ({context.student.spec.short_name})"
        ),
    ]
    results[0] = replace(results[0], is_reference=not context.splits.test)
    for baseline in missing_baselines(_BASELINES, [], splits.test):
        prepare_system(baseline, splits, run)
        results.append(evaluate(baseline, splits, run))
    if (
        isinstance(student := outcome.student, StartsPretrained)
        and not context.student.folder
        and (untrained := student.before_training())
        and set(untrained.classes) == set(student.classes)
    ):
        name = f"the student before training ({untrained.spec.short_name})"
        results.append(evaluate(untrained, Splits(splits.test, splits.dev or splits.train[:500]), run, name))
    rates = Rates.settle(settings.currency, settings.hour_price, [outcome.bought.scores.usage.currency])
    name = f"a held-out slice of {display_name(settings.pool)}"
    name = name if settings.test is None else display_name(settings.test)
    report = compare_systems(
        results, splits.test, test_name=name, metric=settings.metric, rates=rates, notes=notes,
        settings=ReportSettings(language=settings.language),
        inputs={
            "pool": (settings.pool, context.pool.pairs), "dev": (settings.dev, splits.dev),
            "test": (settings.test, splits.test),
        },
    )  # fmt: skip
    if outcome.rounds:
        report["learning_curve"] = _learning_curve(context, outcome, rates)
    return report


def _learning_curve(context: DistillContext, outcome: Outcome, rates: Rates) -> dict[str, Any]:
    against = "dev" if context.splits.dev else "the teacher's labels"
    graded = has_grades(context.splits.dev or outcome.train)
    return {
        "rating": f"{validation_metric_name(outcome.student.classes, graded=graded)} on {against}",
        "rounds": [
            {"cost": labelling_cost(record, rates), "labels": record.labels, "rating": rating, "kept": kept}
            for record, rating, kept in outcome.rounds
        ],
    }
