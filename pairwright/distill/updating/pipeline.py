"""An update, from what the folder holds to the version that is in use afterwards."""

from dataclasses import replace

import numpy as np

from pairwright.candidates.retriever import check_binary
from pairwright.core.errors import InputError
from pairwright.core.messages import say
from pairwright.core.pair import Pair, has_grades
from pairwright.core.progress import log
from pairwright.core.run import Run, stopped_by
from pairwright.core.scores import Scores
from pairwright.core.usage import Usage
from pairwright.distill import review
from pairwright.distill.context import INDEX, STUDENT, DistillContext, LabelBatch, Outcome
from pairwright.distill.gold import Gold, read_gold
from pairwright.distill.history import History, Purchase, pairs_of
from pairwright.distill.pipeline import build_report, teacher_workload
from pairwright.distill.settings import DistillSettings
from pairwright.distill.student import choose_student, fingerprint_of, reopen, saved_fingerprint
from pairwright.distill.updating.earlier import read_histories, untrained_student
from pairwright.distill.updating.matcher import MatcherUpdate
from pairwright.distill.updating.selection import MOST_HELD_OUT
from pairwright.distill.updating.subject import Subject
from pairwright.distill.updating.versions import (
    CANDIDATE,
    check_versions,
    clear_candidate,
    promote_candidate,
)
from pairwright.eval.pages import Report
from pairwright.eval.report import write_report
from pairwright.eval.systems import prepare_system
from pairwright.faq.learning.update import IndexUpdate
from pairwright.matchers.base import Matcher
from pairwright.matchers.capabilities import ReportsNotes
from pairwright.matchers.dry_run import end_dry_run
from pairwright.matchers.fitting import announce_training
from pairwright.matchers.loading import as_matcher, load
from pairwright.matchers.manifest import TrainingRecord, is_saved_matcher
from pairwright.matchers.scoring import billed
from pairwright.matchers.tally import check_answered
from pairwright.matchers.teaching import calibrate_teacher, score_within_share
from pairwright.search.index import Index
from pairwright.tables.splits import SAMPLE_SIZE, pair_key, without


def run_update(settings: DistillSettings) -> Report:
    folder, teacher = settings.folder, as_matcher(settings.teacher)
    check_versions(folder)
    with Run(budget=settings.budget, retry_failed=settings.retry_failed) as run:
        # 1. Open what is in use, and find the pairs that have no label yet.
        current = load(folder / STUDENT) if is_saved_matcher(folder / STUDENT) else None
        index = None if settings.catalogue is None else Index.load(folder / INDEX)
        in_use, history = read_histories(folder, settings.columns, index)
        subject: Subject
        if index and settings.catalogue is not None:
            check_binary(teacher, run)
            subject = IndexUpdate(settings, settings.catalogue, index, history, run)
        else:
            assert current
            subject = MatcherUpdate(settings, current, in_use, history, run)
        limit = _labels_left(settings, history, subject.inputs)
        splits, pool = subject.splits, subject.new_pairs(limit)
        most = len(pool.pairs[:limit])

        # 2. Check the teacher, the gold labels and the student, before anything is bought or written.
        sample = [*pool.pairs, *subject.learnable(history.labelled)]
        notes = [*subject.notes, *prepare_system(teacher, splits, run, sample[:SAMPLE_SIZE])]
        _check_same_answers(teacher, history)
        gold = _all_gold(settings, subject, teacher, history, sample)
        learner = None
        if settings.student is not None or subject.needs_student or current is None:
            given = untrained_student(folder, history) if settings.student is None else settings.student
            learner = choose_student(given, teacher, sample, run)
        student = learner or current
        assert student
        context = DistillContext(teacher, student, pool, most, gold, splits, folder, run)
        end_dry_run(
            run,
            lambda: [*teacher_workload(context), *subject.other_paid_work()],
            "This is about the most that it may take.",
        )

        # 3. Buy the new labels. The ledger has the teacher's answers on dev and test from earlier runs.
        if learner:
            announce_training(learner, sample, [len(history.train) + context.most], len(splits.dev))
        if not _says_only_yes_or_no(teacher, history):
            calibrate_teacher(teacher, [*splits.dev, *gold.unbiased], history.labelled, run)
        tested = score_within_share(teacher, splits.test, run, "Testing the teacher") if splits.test else None
        bought = _buy(settings, subject, context, history)
        train, held_out = _split(subject, context, history)

        # 4. Build a candidate, and compare it with what is in use.
        history.teacher, history.student = teacher.name, learner.name if learner else history.student
        decision, trained = None, None
        other_student = learner is not None and (
            current is None or in_use.student not in (None, learner.name)
        )
        if history.fingerprint != in_use.fingerprint or subject.has_other_changes or other_student:
            clear_candidate(folder, student=learner is None)
            if learner:
                trained = _train(context, gold.added_to(train), history, current)
            decision = subject.judge(trained).as_section() | {"labels": len(bought.labelled)}
            history.decision = decision if decision["replaced"] else None
            history.write(folder / CANDIDATE)
        else:
            log.info(f"Nothing is new, so {folder} stays as it is.")
        replaced = bool(decision and decision["replaced"])

        # 5. Report on what is in use from now on, and put the candidate there if it is no worse.
        kept = trained if replaced and trained else current or trained
        assert kept
        kept.name = str(folder / STUDENT)
        paid = replace(bought, scores=replace(bought.scores, usage=history.usage))
        # The matchers' table decides nothing here, so too few held-out labels for it do not stop an update.
        lack = None if splits.test else _lack_in(held_out)
        held_out = train[-MOST_HELD_OUT:] if lack == "none_held_out" else held_out
        outcome = Outcome(kept, paid, train, held_out, [])
        report = build_report(
            replace(settings, metric="accuracy") if lack == "one_class_held_out" else settings,
            context if kept is trained else replace(context, student=kept),
            outcome,
            _stored_answers(teacher, held_out, history, run) if tested is None else tested,
            [*notes, *gold.notes],
        )
        report["warnings"] += [say(f"update.{lack}", report["language"])] if lack else []
        subject.add_to_report(report, replaced=replaced)
        if section := decision or in_use.decision:
            report["update"] = section
        if bought.labelled:
            review.write_review(folder / review.FILE, kept, bought.labelled, run, teacher.capabilities.scale)
        write_report(folder / CANDIDATE if replaced else folder, report)
        if replaced:
            promote_candidate(folder, in_use)
        run.raise_if_stopped()
    return report


def _labels_left(settings: DistillSettings, history: History, inputs: str) -> int | None:
    """None for no limit. The same input buys more under another --max-labels, or if the budget ran out."""
    earlier, most = [each for each in history.purchases if each.inputs == inputs], settings.max_labels
    if (
        earlier
        and earlier[-1].finished
        and most in (None, earlier[-1].max_labels)
        and not settings.retry_failed
    ):
        log.info("This input has had its labels. To buy more of them, raise --max-labels.")
        return 0
    return None if most is None else max(most - sum(each.labels for each in earlier), 0)


def _check_same_answers(teacher: Matcher, history: History) -> None:
    labelled = history.labelled
    classes, graded = {pair.hard_label for pair in labelled}, any(pair.graded for pair in labelled)
    if not classes <= set(teacher.classes or (0, 1)) or graded != bool(teacher.capabilities.scale):
        raise InputError(
            f"{teacher.name} gives another kind of label than {history.teacher} did. Name a new folder."
        )


def _says_only_yes_or_no(teacher: Matcher, history: History) -> bool:
    """As far as its earlier labels show, which saves the calls that would find it out."""
    is_known = teacher.capabilities.costs_money and teacher.name == history.teacher
    return is_known and all(pair.label in (0, 1) for pair in history.labelled)


def _all_gold(
    settings: DistillSettings, subject: Subject, teacher: Matcher, history: History, pool: list[Pair]
) -> Gold:
    new = read_gold(subject.gold_files, settings.columns, teacher, subject.splits.held_out, pool)
    history.keep_gold(
        every := replace(new, pairs={pair_key(p): p for p in pairs_of(history.gold)} | new.pairs)
    )
    usable = {pair_key(pair): pair for pair in subject.learnable(list(every.pairs.values()))}
    return subject.with_corrections(replace(new, pairs=usable))


def _buy(
    settings: DistillSettings, subject: Subject, context: DistillContext, history: History
) -> LabelBatch:
    """Of all stops, only a spent budget lets the update go on with what was bought."""
    bought, held_out = subject.buy(context)
    run = context.run
    if bought.indices:
        context.add_labels(bought)
    if not stopped_by(run, "budget"):
        run.raise_if_stopped()
    if bought.labelled or (bought.indices and not run.stop):
        check_answered(context.teacher, bought.scores)
        purchase = Purchase.of(bought, subject.inputs, settings.max_labels, finished=not run.stop)
        history.add_labels(bought.labelled, held_out, purchase)
    return bought


def _split(subject: Subject, context: DistillContext, history: History) -> tuple[list[Pair], list[Pair]]:
    """The teacher's labels that the student learns from, and those that stand in for a test file."""
    splits = context.splits
    released = max(len(history.held_out) - (0 if splits.dev and splits.test else MOST_HELD_OUT), 0)
    history.train += history.held_out[:released]
    del history.held_out[:released]
    train, held_out = (
        [pair for pair in subject.learnable(pairs_of(part)) if not context.gold.covers(pair)]
        for part in (history.train, history.held_out)
    )
    return without(train, held_out), held_out


def _lack_in(held_out: list[Pair]) -> str | None:
    """The key of the warning, where these cannot stand in for a test file."""
    if not held_out:
        return "none_held_out"
    has_one_class = len({pair.hard_label for pair in held_out}) == 1 and not has_grades(held_out)
    return "one_class_held_out" if has_one_class else None


def _train(context: DistillContext, pairs: list[Pair], history: History, current: Matcher | None) -> Matcher:
    """On all the labels so far. Returns the candidate's student as it is saved."""
    student, dev, folder = context.student, list(context.splits.dev), context.folder / CANDIDATE / STUDENT
    if saved_fingerprint(folder) != (fingerprint := fingerprint_of(student, pairs, dev)):
        student.fit(pairs, dev=dev or None, run=context.run)
        if current and _shares_scale(current, student):
            student.calibration = replace(student.calibration, threshold=current.threshold)
        labels = TrainingRecord(
            teacher=context.teacher.name, labels=len(history.labelled), fingerprint=fingerprint
        )
        student.training |= labels | TrainingRecord.of_labels(billed(context.teacher, history.usage))
        student.save(folder)
    return reopen(student, folder)


def _shares_scale(old: Matcher, new: Matcher) -> bool:
    """Training moves a score that is no probability, such as a cosine, so its threshold is chosen again."""
    fixed = all(each.capabilities.gives_probabilities or not each.capabilities.trains for each in (old, new))
    return fixed and old.calibrated and old.spec.head == new.spec.head


def _stored_answers(teacher: Matcher, labelled: list[Pair], history: History, run: Run) -> Scores:
    """The teacher's scores for its own labels, so that they are not bought again where the ledger is gone."""
    if isinstance(teacher, ReportsNotes):  # Its notes need more than the labels.
        return teacher.score(labelled, run=run)
    whole, share = history.usage, len(labelled) / len(history.labelled)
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
