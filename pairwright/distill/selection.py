"""Which pairs a run buys: rounds of active learning or a random sample at first, and later one batch.

A round's picks are written down before they are bought, and the ledger keeps the answers, so a rerun finds
the same labels.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache, reduce
from operator import add
from typing import NamedTuple

from pairwright.active.rounds import RoundPlan, buy_in_rounds
from pairwright.active.samplers import UncertaintySampler
from pairwright.active.teacher import FEWEST_LABELS, PROBE, LabelBatch
from pairwright.core.errors import InputError
from pairwright.core.messages import message
from pairwright.core.metrics import validation_metric, validation_metric_name
from pairwright.core.pair import Pair, has_grades, named_classes
from pairwright.core.progress import log
from pairwright.core.usage import counted
from pairwright.distill.job import DistillJob, fingerprint_of, recipe_of, saved_fingerprint
from pairwright.distill.lessons import verdicts_of
from pairwright.distill.picks import RoundLog, RoundResult
from pairwright.distill.settings import STUDENT
from pairwright.matchers.base import Matcher, write_card
from pairwright.matchers.calibration import FEWEST_OF_A_CLASS, can_decide
from pairwright.matchers.capabilities import UsesPool
from pairwright.matchers.fitting import HasSelector
from pairwright.matchers.manifest import MANIFEST, TrainingRecord, read_manifest
from pairwright.storage.digest import digest, digest_of_pairs
from pairwright.storage.migrations import write_record
from pairwright.storage.outputs import keeping_edits
from pairwright.tables.splits import hold_out

_FEWEST_WORTH_ROUNDS = 300
_AGREEMENT_SHARE, _MOST_FOR_AGREEMENT = 0.1, 2000
_OPENING = 100
"""So many labels come before the minimal pairs, and show what a student would make of those."""
_PATIENCE = 2
_SELECTOR_PATIENCE = 8
"""Its rounds are small, and dev is noisy from one to the next, so it waits longer for a gain."""


class CurvePoint(NamedTuple):
    labels: TrainingRecord
    rating: float
    kept: bool


@dataclass(frozen=True, kw_only=True)
class Selection:
    bought: LabelBatch[int]
    train: list[Pair]
    """The teacher's labels that the student learns from."""
    dev: list[Pair]
    test: list[Pair]
    """The teacher's labels that stand in for a missing test file."""
    student: Matcher | None = None
    """Where the rounds have trained and saved it."""
    curve: list[CurvePoint] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def labels_for_rounds(job: DistillJob) -> int | None:
    """How many labels the limits seem to allow, which sets the rounds' sizes. None where none are held."""
    teacher, select = job.teacher, job.settings.select
    # With batch=true, each round would be a job of its own, and may wait a day.
    suits_rounds = job.student.capabilities.trains and teacher.matcher.capabilities.answers_at_once
    by_default = select is None and suits_rounds and job.probing.most_labels >= _FEWEST_WORTH_ROUNDS
    if job.in_use.exists or not (select == "active" or by_default):
        return None
    return max(job.probing.expected_labels(job.pool.pairs), FEWEST_LABELS)


def student_rounds(planned: int) -> RoundPlan:
    """They grow with the labels, so that training them all takes about three times the last one."""
    return RoundPlan(smallest=min(max(planned // 5, 50), 200), growth=0.5, last_growth=0.8)


def buy_a_sample(job: DistillJob) -> Selection:
    """The pool is in a random order, so its first pairs are one."""
    teacher, taken = job.teacher, cache(lambda: job.teacher.paid_for(range(job.teacher.most)))
    has_opening = teacher.matcher.capabilities.answers_at_once and job.probing.allowance(
        job.pool.pairs, taken
    )
    bought = teacher.ask(range(_OPENING if has_opening else 0))
    if not job.run.stop and (bought.labelled or not has_opening):
        job.ask_about_edits(lambda: max(taken(), len(teacher.asked)), bought.labelled)
    bought += teacher.ask(range(len(teacher.asked), teacher.most))
    _write_labels(job, bought)
    _check_teachable(job, bought.labelled)
    train, test, notes = bought.labelled, list[Pair](), list[str]()
    if job.run.stop:
        notes.append(
            message("notes.budget_covered", bought=f"{len(train):,}", wanted=f"{len(bought.keys):,}")
        )
    if not job.splits.test:
        train, test = hold_out(train, min(_AGREEMENT_SHARE, _MOST_FOR_AGREEMENT / max(len(train), 1)))
        if len({pair.hard_label for pair in test}) < 2:
            raise InputError(
                "The teacher's labels hold too few of one class to test on. Label more, or give --test."
            )
    return Selection(bought=bought, train=train, dev=list(job.splits.dev), test=test, notes=notes)


class ActiveLearning:
    """Uncertainty sampling. A student with a fast selector leaves the rounds to it, and trains once, later.

    Any other student trains in each round. It goes on from the best so far, which is the one that is saved.
    """

    def __init__(self, job: DistillJob, planned: int) -> None:
        self._job, self._teacher, self._planned = job, job.teacher, planned
        self._folder, self._sampler = job.settings.folder / STUDENT, UncertaintySampler(job.pool.pairs)
        self._selector = job.student.selector() if isinstance(job.student, HasSelector) else None
        self._recipe = fingerprint_of(recipe_of(self._selector or job.student), [], [])
        if isinstance(self._selector, UsesPool):
            self._selector.use_pool(job.pool.pairs)
        self._plan, self._patience = student_rounds(planned), _PATIENCE
        if self._selector:
            self._plan = RoundPlan(first=min(100, planned // 3), smallest=50, growth=0.15)
            self._patience = _SELECTOR_PATIENCE
        self._selector_rounds = 0
        self._names = [digest([pair.text_a, pair.text_b]) for pair in job.pool.pairs]
        self._index_of = {name: index for index, name in enumerate(self._names)}
        self._log = RoundLog.read(job.settings.folder)
        missing = [role for role in ("dev", "test") if not getattr(job.splits, role)]
        self._log.confine(self._names, missing, job.teacher.most)
        self._slices: dict[str, LabelBatch[int]] = {}
        self._rounds: list[LabelBatch[int]] = []

    def run(self) -> Selection:
        for role in self._log.slices:
            self._buy_slice(role)
        self._rounds = [self._buy(names) for names in self._log.picks]
        if self._rounds:
            self._write_labels()
            self._ask_about_edits()
        if not self._results_hold():
            self._log.results.clear()
        self._train()
        teacher = self._teacher
        teacher.most = min(teacher.most, len(teacher.asked) + len(self._unlabelled()))  # Gold needs no room.
        buy_in_rounds(teacher, self._plan, self._pick, self._learn, picked=sum(map(len, self._log.picks)))
        return self._finish()

    def _buy_slice(self, role: str) -> None:
        """The rounds' picks are no fair sample, so they can neither rate nor test the student."""
        teacher, run = self._teacher, self._job.run
        names, step = self._log.slices[role], min(max(self._planned // 10, 10), 1000)
        bought = self._slices[role] = self._buy(names)
        may_grow = not self._log.picks
        while (may_grow or _rarest(bought.labelled) == 0) and not run.stop:
            rarest = _rarest(bought.labelled)
            limit = min(teacher.most // 4, (3 if rarest else 5) * step)
            room = min(step, limit - len(names), teacher.most - len(self._log.taken))
            more = [self._names[index] for index in self._unlabelled()[: max(room, 0)]]
            if not more or (rarest >= FEWEST_OF_A_CLASS and can_decide(bought.labelled)):
                break
            names += more
            self._log.write(self._job.settings.folder)
            bought = self._slices[role] = bought + self._buy(more)
        if _rarest(bought.labelled) == 0:
            self._job.write_labels(self._bought())
            run.raise_if_stopped()
            teacher.tally.check_answered()
            raise InputError(
                f"{teacher.matcher.name} gave all {len(bought.labelled):,} random pairs one label, so "
                f"they cannot stand in for a {role} file. Give --{role}, or label more."
            )

    def _pick(self, count: int) -> list[int]:
        if can_decide(self._dev) and self._log.rounds_without_gain >= self._patience:
            return []
        free = self._unlabelled()
        # With grades, pairs near the threshold teach no more than others.
        if self._log.best is None or has_grades(self._dev):
            probed = [index for index in free[:count] if index < PROBE]  # These may be paid for already.
            picks = probed + self._sampler.varied(free[len(probed) :], count - len(probed))
        else:
            picker = self._fitted_selector(len(self._rounds)) if self._selector else self._best_student()
            picks = self._sampler.uncertain(picker, free, count, self._job.run)
        self._log.picks.append([self._names[index] for index in picks])
        self._log.write(self._job.settings.folder)
        return picks

    def _learn(self, bought: LabelBatch[int]) -> None:
        self._rounds.append(bought)
        self._write_labels()
        self._ask_about_edits()
        self._train()

    def _ask_about_edits(self) -> None:
        """After the first round, so that a student which trains in every round always has their lessons."""
        self._job.ask_about_edits(lambda: len(self._log.taken), self._labelled(1))

    def _write_labels(self) -> None:
        _write_labels(self._job, self._bought())
        if self._job.run.stop:  # A round ends where the budget did, and more money starts a new one.
            picks = self._log.picks
            for number, bought in enumerate(self._rounds):
                rows = zip(bought.keys, bought.scores.errors, strict=True)
                failed = {self._names[index] for index, error in rows if error}
                picks[number] = [name for name in picks[number] if name not in failed]
            while picks and not picks[-1]:
                picks.pop()
                self._rounds.pop()
            self._log.write(self._job.settings.folder)
        if not self._rounds:
            self._job.run.raise_if_stopped()
        self._teacher.tally.check_answered()

    def _results_hold(self) -> bool:
        """Other labels or another student mean training every round again, on the same picks."""
        results, best = self._log.results, self._log.best
        if not 0 < len(results) <= len(self._rounds):
            return False
        if results[-1].fingerprint != self._fingerprint(len(results)):
            return False
        if self._selector:
            return True
        if best is None or saved_fingerprint(self._folder) != results[best].fingerprint:
            return False
        log.info(f"{self._folder} has learned from {counted(len(results), 'round')} already, so it is kept.")
        return True

    def _train(self) -> None:
        """On each round that has no result yet."""
        self._teacher.matcher.release()  # The student may need the same GPU.
        for number in range(len(self._log.results) + 1, len(self._rounds) + 1):
            result = RoundResult(fingerprint=self._fingerprint(number), rating=None)
            self._log.results.append(result)
            train, dev = self._job.for_training(self._labelled(number)), self._dev
            if {pair.hard_label for pair in dev} <= {pair.hard_label for pair in train}:
                if self._selector:
                    scores = self._fitted_selector(number).score(dev, run=self._job.run)
                    result.rating = validation_metric(dev, scores)
                else:
                    self._train_student(self._job.with_lessons(self._labelled(number)), result)
                metric = validation_metric_name(named_classes(train), graded=has_grades(dev))
                log.info(
                    f"Round {number}: with {len(self._bought(number).labelled):,} labels, "
                    f"{metric} on dev is {result.rating:.3f}."
                )
            self._log.write(self._job.settings.folder)

    def _fitted_selector(self, rounds: int) -> Matcher:
        assert self._selector
        if self._selector_rounds != rounds:
            # Its own threshold of 0.5 marks the pairs that it is least sure of.
            self._selector.fit(self._job.for_training(self._labelled(rounds)), run=self._job.run)
            self._selector_rounds = rounds
        return self._selector

    def _train_student(self, train: list[Pair], result: RoundResult) -> None:
        """`result` is the last in the log."""
        student, dev, run = self._best_student(), self._dev, self._job.run
        student.never_match = self._job.rules_to_enforce()
        student.fit(train, dev=dev, run=run)
        checks = student.training.dev_ratings if can_decide(dev) else []
        result.rating = max(checks) if checks else validation_metric(dev, student.score(dev, run=run))
        result.seconds = student.training.seconds
        rounds = len(self._log.results)
        if self._log.best == rounds - 1:
            student.training |= self._record(rounds) | TrainingRecord(fingerprint=result.fingerprint)
            student.save(self._folder)

    def _best_student(self) -> Matcher:
        return self._job.student if self._log.best is None else self._job.reopen(self._folder)

    def _finish(self) -> Selection:
        job, bought = self._job, self._bought()
        if self._log.best is None:
            job.run.raise_if_stopped()
            _check_teachable(job, self._labelled())
            raise InputError(
                f"{job.teacher.matcher.name} never answered with some of the classes that dev has."
            )
        note = message(
            "notes.selection_stopped",
            rounds=len(self._rounds),
            s="" if len(self._rounds) == 1 else "s",
            labels=f"{len(bought.labelled) + len(job.probing.bought):,}",
            why=self._ending(),
        )
        log.info(note)
        kept = len(self._rounds) - 1 if self._selector else self._log.best
        curve = [
            CurvePoint(self._record(number + 1), result.rating, number == kept)
            for number, result in enumerate(self._log.results)
            if result.rating is not None
        ]
        return Selection(
            bought=bought,
            train=self._labelled(),
            dev=self._dev,
            test=self._slices["test"].labelled if "test" in self._slices else [],
            student=None if self._selector else self._billed_student(),
            curve=curve,
            notes=[note],
        )

    def _ending(self) -> str:
        if self._job.run.stop:
            return message("notes.budget_spent")
        if not self._unlabelled():
            return message("notes.pool_labelled")
        if not self._teacher.room():
            return message("notes.most_labels")
        return message("notes.no_gain", rounds=self._patience)

    def _billed_student(self) -> Matcher:
        """Rounds that brought no gain were paid for too."""
        manifest = read_manifest(self._folder)
        whole = manifest.trained_on | self._record()
        if whole != manifest.trained_on:
            with keeping_edits(self._folder / MANIFEST) as draft:
                write_record(draft, manifest.model_copy(update={"trained_on": whole}))
        write_card(student := self._best_student(), self._folder)
        return student

    def _buy(self, names: list[str]) -> LabelBatch[int]:
        return self._teacher.ask([self._index_of[name] for name in names])

    def _unlabelled(self) -> list[int]:
        taken, has_gold = self._log.taken, self._teacher.has_gold
        return [index for index, name in enumerate(self._names) if not (name in taken or has_gold(index))]

    @property
    def _dev(self) -> list[Pair]:
        return list(self._job.splits.dev) or self._slices["dev"].labelled

    def _bought(self, rounds: int | None = None) -> LabelBatch[int]:
        return reduce(add, [*self._slices.values(), *self._rounds[:rounds]])

    def _labelled(self, rounds: int | None = None) -> list[Pair]:
        return [pair for bought in self._rounds[:rounds] for pair in bought.labelled]

    def _record(self, rounds: int | None = None) -> TrainingRecord:
        bought, seconds = self._bought(rounds), sum(result.seconds for result in self._log.results)
        edits = self._job.probing
        labels = self._teacher.provenance(
            len(bought.labelled) + len(edits.bought), bought.scores.usage + edits.usage
        )
        return labels | TrainingRecord(seconds=seconds)

    def _fingerprint(self, rounds: int) -> str:
        seen = [self._dev, self._job.for_training([]), *(each.labelled for each in self._rounds[:rounds])]
        job = self._job
        taught = [] if self._selector else verdicts_of(job.probing.answers, job.never_match).items()
        return digest([self._recipe, *map(digest_of_pairs, seen), *job.never_match, *taught])


def _write_labels(job: DistillJob, bought: LabelBatch[int]) -> None:
    """After a spent budget the student still learns, if there are labels enough."""
    job.write_labels(bought)
    job.teacher.raise_if_cut_short()
    if len(bought.labelled) < FEWEST_LABELS:
        job.run.raise_if_stopped()


def _check_teachable(job: DistillJob, taught: Sequence[Pair]) -> None:
    job.teacher.tally.check_answered()
    name, labelled = job.teacher.matcher.name, job.for_training(taught)
    classes = {pair.hard_label for pair in labelled}
    if len(classes) == 1 and has_grades(labelled):
        raise InputError(
            f"{name} graded all {len(labelled):,} pairs in one half of its scale, so there is little "
            "to learn. Try another prompt or a more varied pool."
        )
    if len(classes) == 1:
        raise InputError(
            f"{name} gave all {len(labelled):,} pairs one label ({classes.pop()}), so there is "
            "nothing to learn. Give --dev to calibrate it, or try another prompt or a more varied pool."
        )


def _rarest(labelled: list[Pair]) -> int:
    """The count of the rarest class; 0 unless there are two."""
    counts = Counter(pair.hard_label for pair in labelled)
    return min(counts.values()) if len(counts) > 1 else 0
