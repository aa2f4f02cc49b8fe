"""Active learning by uncertainty sampling: buy some labels, train, and let the student pick the next.

Picks are written down before they are bought, and the ledger keeps the answers, so a rerun finds the same
labels. Each round goes on from the best student so far, which is the one that is saved.
"""

from collections import Counter
from functools import reduce
from operator import add

from pairwright.core.errors import InputError
from pairwright.core.metrics import validation_metric, validation_metric_name
from pairwright.core.pair import Pair, has_grades, named_classes
from pairwright.core.progress import log
from pairwright.core.usage import counted
from pairwright.distill.context import STUDENT, DistillContext, LabelBatch, Outcome
from pairwright.distill.round_log import FILE, Result, RoundLog, name_of
from pairwright.distill.round_plan import round_size, slice_size
from pairwright.distill.student import fingerprint_of, reopen, saved_fingerprint
from pairwright.distill.uncertainty_sampling import UncertaintySampler
from pairwright.matchers.base import Matcher
from pairwright.matchers.calibration import FEWEST_OF_A_CLASS, can_decide
from pairwright.matchers.manifest import MANIFEST, TrainingRecord, read_manifest
from pairwright.matchers.tally import check_answered
from pairwright.matchers.teaching import PROBE, check_teachable
from pairwright.storage.digest import digest, digest_of_pairs
from pairwright.storage.migrations import write_record
from pairwright.storage.outputs import keeping_edits


class ActiveLearning:
    """`planned` is how many labels the limits seem to allow. It only sets the rounds' sizes."""

    _patience = 2

    def __init__(self, context: DistillContext, planned: int) -> None:
        self._context, self._planned = context, planned
        self._folder, self._sampler = context.folder / STUDENT, UncertaintySampler(context.pool.pairs)
        self._names = [name_of(pair) for pair in context.pool.pairs]
        self._index_of = {name: index for index, name in enumerate(self._names)}
        self._log = RoundLog.read(context.folder / FILE)
        missing = [role for role in ("dev", "test") if not getattr(context.splits, role)]
        self._log.confine(self._names, missing, context.most)
        self._recipe = fingerprint_of(context.student, [], [])
        self._slices: dict[str, LabelBatch] = {}
        self._rounds: list[LabelBatch] = []

    def run(self) -> Outcome:
        for role in self._log.slices:
            self._buy_slice(role)
        self._rounds = [self._buy(names) for names in self._log.picks]
        if self._rounds:
            self._write_labels()
            self._forget_stale_results()
        while True:
            while len(self._log.results) < len(self._rounds):
                self._train_next()
            if ending := self._reason_to_stop():
                return self._finish(ending)
            self._log.picks.append(self._pick())
            self._write_log()
            self._rounds.append(self._buy(self._log.picks[-1]))
            self._write_labels()

    def _buy(self, names: list[str]) -> LabelBatch:
        return self._context.buy([self._index_of[name] for name in names])

    def _bought(self, rounds: int | None = None) -> LabelBatch:
        return reduce(add, [*self._slices.values(), *self._rounds[:rounds]])

    def _unlabelled(self) -> list[int]:
        taken, pool = self._log.taken, self._context.pool.pairs
        return [
            i
            for i, name in enumerate(self._names)
            if not (name in taken or self._context.gold.covers(pool[i]))
        ]

    def _write_log(self) -> None:
        with keeping_edits(self._context.folder / FILE) as draft:
            write_record(draft, self._log)

    def _buy_slice(self, role: str) -> None:
        """The rounds' picks are no fair sample, so they can neither rate nor test the student."""
        names, step = self._log.slices[role], slice_size(self._planned)
        bought = self._slices[role] = self._buy(names)
        may_grow = not self._log.picks
        while (may_grow or _rarest(bought.labelled) == 0) and not self._context.run.stop:
            rarest = _rarest(bought.labelled)
            limit = min(self._context.most // 4, (3 if rarest else 5) * step)
            room = min(step, limit - len(names), self._context.most - len(self._log.taken))
            more = [self._names[index] for index in self._unlabelled()[: max(room, 0)]]
            if not more or (rarest >= FEWEST_OF_A_CLASS and can_decide(bought.labelled)):
                break
            names += more
            self._write_log()
            bought = self._slices[role] = bought + self._buy(more)
        if _rarest(bought.labelled) == 0:
            self._context.write_labels(self._bought())
            self._context.run.raise_if_stopped()
            check_answered(self._context.teacher, bought.scores)
            raise InputError(
                f"{self._context.teacher.name} gave all {len(bought.labelled):,} random pairs one label, so "
                f"they cannot stand in for a {role} file. Give --{role}, or label more."
            )

    def _write_labels(self) -> None:
        self._context.write_labels(self._bought())
        if self._context.run.stop:  # A round ends where the budget did, and more money starts a new one.
            for number, bought in enumerate(self._rounds):
                failed = {
                    self._names[i] for i, e in zip(bought.indices, bought.scores.errors, strict=True) if e
                }
                self._log.picks[number] = [name for name in self._log.picks[number] if name not in failed]
            while self._log.picks and not self._log.picks[-1]:
                self._log.picks.pop()
                self._rounds.pop()
            self._write_log()
        if not self._rounds:
            self._context.run.raise_if_stopped()
        check_answered(self._context.teacher, self._bought().scores)

    @property
    def _dev(self) -> list[Pair]:
        return list(self._context.splits.dev) or self._slices["dev"].labelled

    def _labelled(self, rounds: int | None = None) -> list[Pair]:
        return [pair for bought in self._rounds[:rounds] for pair in bought.labelled]

    def _fingerprint(self, rounds: int) -> str:
        seen = [
            self._dev,
            self._context.gold.added_to([]),
            *(each.labelled for each in self._rounds[:rounds]),
        ]
        return digest([self._recipe, *map(digest_of_pairs, seen)])

    def _forget_stale_results(self) -> None:
        """Other labels or another student mean training every round again, on the same picks."""
        results = self._log.results
        current = 0 < len(results) <= len(self._rounds) and results[-1].fingerprint == self._fingerprint(
            len(results)
        )
        if not (current and self._results_are_saved()):
            results.clear()

    def _results_are_saved(self) -> bool:
        results, best = self._log.results, self._log.best
        if saved := best is not None and saved_fingerprint(self._folder) == results[best].fingerprint:
            log.info(
                f"{self._folder} has learned from {counted(len(results), 'round')} already, so it is kept."
            )
        return saved

    def _picker(self) -> Matcher:
        return (
            self._context.student if self._log.best is None else reopen(self._context.student, self._folder)
        )

    def _train_next(self) -> None:
        number = len(self._log.results) + 1
        self._log.results.append(result := Result(fingerprint=self._fingerprint(number), rating=None))
        train = self._context.gold.added_to(self._labelled(number))
        if {pair.hard_label for pair in self._dev} <= {pair.hard_label for pair in train}:
            self._train_round(number, result)
            metric = validation_metric_name(named_classes(train), graded=has_grades(self._dev))
            log.info(
                f"Round {number}: with {len(self._bought(number).labelled):,} labels, "
                f"{metric} on dev is {result.rating:.3f}."
            )
        self._write_log()

    def _train_round(self, number: int, result: Result) -> None:
        student, dev, run = self._picker(), self._dev, self._context.run
        student.fit(self._context.gold.added_to(self._labelled(number)), dev=dev, run=run)
        checks = student.training.dev_ratings if can_decide(dev) else []
        result.rating = max(checks) if checks else validation_metric(dev, student.score(dev, run=run))
        result.seconds = student.training.seconds
        if self._log.best == number - 1:
            student.training |= self._provenance(number) | TrainingRecord(fingerprint=result.fingerprint)
            student.save(self._folder)

    def _round_size(self, picked: int, left: int) -> int:
        return round_size(self._planned, picked, left)

    def _final_student(self) -> tuple[Matcher, int | None]:
        """The saved student, and the round that it is from."""
        manifest = read_manifest(self._folder)
        # Rounds that brought no gain were paid for too.
        whole = manifest.trained_on | self._provenance()
        if whole != manifest.trained_on:
            with keeping_edits(self._folder / MANIFEST) as draft:
                write_record(draft, manifest.model_copy(update={"trained_on": whole}))
        return self._picker(), self._log.best

    def _provenance(self, rounds: int | None = None) -> TrainingRecord:
        seconds = sum(result.seconds for result in self._log.results)
        return self._context.provenance(self._bought(rounds)) | TrainingRecord(seconds=seconds)

    def _reason_to_stop(self) -> str | None:
        if self._context.run.stop:
            return "the budget was spent"
        if not self._unlabelled():
            return "the whole pool was labelled"
        if len(self._log.taken) >= self._context.most:
            return "--max-labels was reached"
        if can_decide(self._dev) and self._log.rounds_without_gain >= self._patience:
            return f"dev had not improved for {self._patience} rounds (--select random labels on regardless)"
        return None

    def _pick(self) -> list[str]:
        free, picked = self._unlabelled(), sum(map(len, self._log.picks))
        count = self._round_size(picked, min(len(free), self._context.most - len(self._log.taken)))
        # With grades, pairs near the threshold teach no more than others.
        if self._log.best is None or has_grades(self._dev):
            probed = [index for index in free[:count] if index < PROBE]  # These may be paid for already.
            indices = probed + self._sampler.varied(free[len(probed) :], count - len(probed))
        else:
            indices = self._sampler.uncertain(self._picker(), free, count, self._context.run)
        return [self._names[index] for index in indices]

    def _finish(self, ending: str) -> Outcome:
        context = self._context
        if self._log.best is None:
            context.run.raise_if_stopped()
            check_teachable(context.teacher, context.gold.added_to(self._labelled()), self._bought().scores)
            raise InputError(f"{context.teacher.name} never answered with some of the classes that dev has.")
        bought = self._bought()
        note = (
            f"Active selection stopped after {counted(len(self._rounds), 'round')} and "
            f"{len(bought.labelled):,} labels, because {ending}."
        )
        log.info(note)
        student, kept = self._final_student()
        rounds = [
            (context.provenance(self._bought(number + 1)), result.rating, number == kept)
            for number, result in enumerate(self._log.results)
            if result.rating is not None
        ]
        held_out = self._slices["test"].labelled if "test" in self._slices else []
        return Outcome(student, bought, self._labelled(), held_out, [note], rounds)


def _rarest(labelled: list[Pair]) -> int:
    """The count of the rarest class; 0 unless there are two."""
    counts = Counter(pair.hard_label for pair in labelled)
    return min(counts.values()) if len(counts) > 1 else 0
