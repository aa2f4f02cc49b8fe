"""The steps of `distill` for pairs and for an FAQ: a teacher labels a pool, and a student learns from it.

A first run has nothing in use to pick its pairs, so it learns in rounds.
"""

from pathlib import Path
from typing import Any

from pairwright.active.labels import LabelSet
from pairwright.active.teacher import LabelBatch, Teacher
from pairwright.core.errors import InputError
from pairwright.core.pair import Pair
from pairwright.core.progress import log
from pairwright.core.rules import Rules
from pairwright.core.run import Run
from pairwright.core.scores import Scores
from pairwright.core.usage import counted
from pairwright.distill import review
from pairwright.distill.edits import Editor
from pairwright.distill.folder import clear_candidate
from pairwright.distill.gold import read_gold
from pairwright.distill.history import MOST_HELD_OUT, History, Purchase, StoredEdit, pairs_of
from pairwright.distill.in_use import InUse
from pairwright.distill.job import DistillJob, choose_student, recipe_of
from pairwright.distill.picks import EditLog, RoundLog
from pairwright.distill.pipeline import Steps
from pairwright.distill.probing import Probing
from pairwright.distill.report import build_report
from pairwright.distill.selection import (
    ActiveLearning,
    Selection,
    buy_a_sample,
    labels_for_rounds,
    student_rounds,
)
from pairwright.distill.settings import HISTORY, STUDENT, DistillSettings
from pairwright.distill.subject import Subject
from pairwright.eval.pages import REPORT_FILES, Report
from pairwright.eval.report import write_report
from pairwright.eval.systems import prepare_system
from pairwright.matchers.base import Matcher
from pairwright.matchers.dry_run import Workload
from pairwright.matchers.fitting import announce_training
from pairwright.matchers.manifest import is_saved_matcher
from pairwright.storage.digest import digest
from pairwright.tables.results import REVIEW_FILE
from pairwright.tables.splits import SAMPLE_SIZE, pair_key, without


class StudentSteps(Steps):
    dry_run_note = (
        "This is about the most that it may take: active learning may stop sooner, and a teacher "
        "that gives no probabilities is not asked about dev."
    )

    def __init__(
        self, settings: DistillSettings, kind: type[Subject], in_use: InUse, history: History, run: Run
    ) -> None:
        self._subject = kind(settings, in_use, history, run)
        self._job = _prepare_job(settings, self._subject, in_use, history, run)
        self._trained: Matcher | None = None

    def workload(self) -> Workload:
        return _workload(self._job, self._subject)

    def prepare_folder(self) -> None:
        self._subject.prepare_folder()
        self._job.probing.use(
            _edit_log(self._job, self._subject)
        )  # Those of other pairs are set aside by now.

    def buy(self) -> None:
        """The teacher is calibrated and tested first, as the pool may take all the money left."""
        job, subject = self._job, self._subject
        planned = labels_for_rounds(job)
        _announce_training(job, planned)
        self._tested = _judge_teacher(job)
        self._selection = _buy_more(job, subject) if job.in_use.exists else _buy_first(job, subject, planned)
        job.probing.finish()
        job.teacher.matcher.release()  # The student may need the same GPU.

    def has_news(self) -> bool:
        return _has_news(self._job, self._subject)

    def build(self, version: Path) -> None:
        self._trained = _build(self._job, self._subject, self._selection, version)

    def compare(self) -> dict[str, Any]:
        return self._subject.compare().as_section() | {"labels": len(self._selection.bought.labelled)}

    def report(self, *, replaced: bool) -> Report:
        """Also lists the labels that look wrong."""
        job, folder = self._job, self._job.settings.folder
        kept = self._trained if replaced and self._trained else job.in_use.student or self._trained
        assert kept
        kept.name = str(folder / STUDENT)
        report = build_report(job, self._selection, kept, self._tested)
        self._subject.add_to_report(report, replaced=replaced)
        if labelled := self._selection.bought.labelled:
            scale = job.teacher.matcher.capabilities.scale
            review.write_review(folder / REVIEW_FILE, kept, labelled, job.run, scale)
        return report

    def write_report(self, version: Path, report: Report) -> None:
        write_report(version, report)


def _prepare_job(
    settings: DistillSettings, subject: Subject, in_use: InUse, history: History, run: Run
) -> DistillJob:
    limit = history.labels_left(subject.inputs, settings.max_labels, retry=settings.retry_failed)
    splits, pool = subject.splits, subject.new_pairs(limit)
    pairs = [*pool.pairs, *subject.learnable(history.labelled)]
    notes = [*subject.notes, *pool.notes, *prepare_system(settings.teacher, splits, run, pairs[:SAMPLE_SIZE])]
    _check_same_answers(settings.teacher, history)

    given = read_gold(subject.gold_files, settings.columns, settings.teacher, splits.held_out, pairs)
    gold = LabelSet(pair_key, gold=subject.learnable(history.add_gold(given.pairs.values())))
    gold.add("gold", subject.corrected_pairs(pairs))

    student = in_use.student
    if student is None or settings.student is not None or subject.needs_student:
        last = history.student or in_use.history.student
        student = choose_student(
            last if settings.student is None else settings.student, settings.teacher, pairs, run
        )

    teacher = Teacher[int](
        settings.teacher,
        run,
        len(pool.pairs[:limit]),
        pair_of=lambda index: pool.pairs[index],
        place_of=lambda index: f"{pool.name}, row {pool.row_name(pool.rows[index])}",
        has_gold=lambda index: gold.has_gold(pool.pairs[index]),
    )
    editor = Editor(pairs, splits.held_out)
    return DistillJob(
        settings=settings,
        run=run,
        in_use=in_use,
        history=history,
        splits=splits,
        pool=pool,
        teacher=teacher,
        editor=editor,
        probing=Probing(teacher, editor, run, settings.folder, history.edit_answers, limit),
        never_match=_rules(settings, history, student),
        gold=gold,
        calibration=[*splits.dev, *given.unbiased],
        student=student,
        recipe=recipe_of(student),
        notes=[*notes, *given.notes],
    )


def _rules(settings: DistillSettings, history: History, student: Matcher) -> Rules:
    """Those that are given, or else those of the last run, or else those that the student came with."""
    given = settings.never_match
    rules = Rules(history.never_match or student.never_match) if given is None else given
    if rules and settings.teacher.classes:
        raise InputError(
            f"--never-match needs a teacher that says match or no match, unlike {settings.teacher.name}."
        )
    if rules:
        log.info(f"--never-match has {counted(len(rules.all), 'rule')}, such as {' ↔ '.join(rules.all[0])}.")
    history.never_match = rules.all
    return rules


def _edit_log(job: DistillJob, subject: Subject) -> EditLog:
    """One that is finished and empty turns the step off."""
    settings, teacher = job.settings, job.teacher.matcher
    gives_verdicts = not (teacher.classes or teacher.capabilities.scale)
    if not (gives_verdicts and subject.ships_student and job.trains and job.student.capabilities.trains):
        return EditLog(finished=True)
    name = digest([subject.inputs, job.history.fingerprint]) if job.in_use.exists else ""
    saved = EditLog.read(settings.folder, name, settings.max_labels)
    if not (saved.questions or job.in_use.exists) and _was_finished(job, subject.inputs):
        return EditLog(finished=True)
    return saved


def _was_finished(job: DistillJob, inputs: str) -> bool:
    """Whether the same command has had its result. Its rerun must buy nothing, also after an upgrade."""
    settings, folder = job.settings, job.settings.folder
    if not (folder / HISTORY).is_file():  # The first release wrote none.
        return is_saved_matcher(folder / STUDENT) and (folder / REPORT_FILES[0]).is_file()
    last = History.read_if_sound(folder)
    return (
        last is not None and last.student == job.student.name and last.has_bought(inputs, settings.max_labels)
    )


def _check_same_answers(teacher: Matcher, history: History) -> None:
    labelled = history.labelled
    classes, graded = {pair.hard_label for pair in labelled}, any(pair.graded for pair in labelled)
    is_alike = classes <= set(teacher.classes or (0, 1)) and graded == bool(teacher.capabilities.scale)
    if labelled and not is_alike:
        raise InputError(
            f"{teacher.name} gives another kind of label than {history.teacher} did. Name a new folder."
        )


def _workload(job: DistillJob, subject: Subject) -> Workload:
    teacher = job.teacher
    calibration = job.calibration if teacher.needs_calibration(job.calibration) else []
    picked = {} if job.in_use.exists else RoundLog.read(job.settings.folder).taken
    job.probing.use(_edit_log(job, subject))
    edits = job.probing.workload(job.pool.pairs, lambda: len(picked) or teacher.paid_for(range(teacher.most)))
    pool = teacher.as_pairs([index for index in range(teacher.most) if not teacher.has_gold(index)])
    return [(teacher.matcher, [*calibration, *job.splits.test, *edits, *pool]), *subject.other_paid_work()]


def _announce_training(job: DistillJob, planned: int | None) -> None:
    if job.trains:
        most = len(job.history.train) + job.teacher.most
        counts = student_rounds(planned).totals(planned) if planned else [most]
        announce_training(job.student, [*job.pool.pairs, *job.history.labelled], counts, len(job.splits.dev))


def _judge_teacher(job: DistillJob) -> Scores | None:
    """Returns its scores on the test file. The ledger has its answers from earlier runs."""
    teacher, earlier = job.teacher, job.history.labelled
    # Its earlier labels may show that it gives no probabilities. That saves the calls to find it out.
    is_known = teacher.matcher.capabilities.costs_money and teacher.matcher.name == job.history.teacher
    if not (is_known and all(pair.label in (0, 1) for pair in earlier)):
        teacher.calibrate(job.calibration, earlier or job.pool.pairs)
    return teacher.examine(job.splits.test, "Testing the teacher") if job.splits.test else None


def _buy_first(job: DistillJob, subject: Subject, planned: int | None) -> Selection:
    selection = ActiveLearning(job, planned).run() if planned else buy_a_sample(job)
    bought = selection.bought
    _add_to_history(job, subject, bought, list(set(bought.labelled) - set(selection.train)))
    return selection


def _buy_more(job: DistillJob, subject: Subject) -> Selection:
    history, splits = job.history, job.splits
    bought, held_out = subject.buy(job)
    if bought.keys:
        job.append_labels(bought)
    job.teacher.raise_if_cut_short()
    job.teacher.tally.check_answered()
    if bought.labelled or job.probing.bought:
        _add_to_history(job, subject, bought, held_out)
    history.hold_out_at_most(0 if splits.dev and splits.test else MOST_HELD_OUT)
    train, test = (
        job.gold.with_taught(subject.learnable(pairs_of(part))).not_overruled()
        for part in (history.train, history.held_out)
    )
    return Selection(bought=bought, train=without(train, test), dev=list(splits.dev), test=test)


def _add_to_history(job: DistillJob, subject: Subject, bought: LabelBatch[int], held_out: list[Pair]) -> None:
    edits, most = job.probing, job.settings.max_labels
    count, usage = len(bought.labelled) + len(edits.bought), bought.scores.usage + edits.usage
    purchase = Purchase.of(count, usage, subject.inputs, most, finished=not job.run.stop)
    job.history.edits += map(StoredEdit.of, edits.bought)
    job.history.add_labels(bought.labelled, held_out, purchase)


def _has_news(job: DistillJob, subject: Subject) -> bool:
    current, earlier = job.in_use.student, job.in_use.history
    has_other_student = job.trains and (current is None or earlier.student != job.student.name)
    return job.history.fingerprint != earlier.fingerprint or has_other_student or subject.has_other_changes()


def _build(job: DistillJob, subject: Subject, selection: Selection, version: Path) -> Matcher | None:
    """Returns the student as it is saved, if one was trained."""
    if job.in_use.exists:
        clear_candidate(job.settings.folder, student=not job.trains)
    student, job.history.teacher = None, job.teacher.matcher.name
    if job.trains:
        student = selection.student or job.train_student(selection.train, selection.dev, version / STUDENT)
        job.history.student = job.student.name
    subject.build(student, version)
    return student
