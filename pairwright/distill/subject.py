"""What `distill` trains: the steps in which subjects differ, and the plainest subject, a matcher."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from pairwright.active.samplers import ONE_HELD_OUT_IN, UncertaintySampler, interleaved
from pairwright.active.teacher import LabelBatch
from pairwright.core.pair import Pair
from pairwright.core.run import Run
from pairwright.distill.folder import keep_other_pools_results
from pairwright.distill.history import MOST_HELD_OUT, History, pairs_of
from pairwright.distill.in_use import InUse
from pairwright.distill.job import DistillJob
from pairwright.distill.report import Decision, compare_matchers
from pairwright.distill.settings import DistillSettings
from pairwright.eval.pages import Report
from pairwright.eval.systems import with_deciding_dev
from pairwright.matchers.base import Matcher
from pairwright.matchers.dry_run import Workload
from pairwright.storage.digest import digest
from pairwright.tables.reader import PairFile, Source
from pairwright.tables.splits import Pool, Splits, pair_key, read_pool, read_splits, without


class Subject(ABC):
    """Making one reads the inputs, and writes nothing. The pipeline calls its methods in this order."""

    inputs: str
    """A digest of the pool or log, by which a rerun is known."""
    splits: Splits
    gold_files: Sequence[Source]
    """Those that hold pairs."""
    notes: list[str]
    needs_student = True
    """Whether an update trains the student again, even without --student."""
    ships_student = True
    """Whether the student matters enough to spend labels on minimal pairs."""

    def __init__(self, settings: DistillSettings, in_use: InUse, history: History, run: Run) -> None:
        self._settings, self._in_use, self._history, self._run = settings, in_use, history, run

    @abstractmethod
    def new_pairs(self, most: int | None) -> Pool:
        """Those that have no label yet. At most `most` of them will be bought."""

    @abstractmethod
    def learnable(self, pairs: Sequence[Pair]) -> list[Pair]:
        """Without those of dev and test."""

    def corrected_pairs(self, pairs: Sequence[Pair]) -> list[Pair]:
        """The gold labels that follow from the user's other answers, for these pairs and any more."""
        return []

    def other_paid_work(self) -> Workload:
        return []

    @abstractmethod
    def prepare_folder(self) -> None:
        """A first run sets aside the results for other pairs."""

    @abstractmethod
    def buy(self, job: DistillJob) -> tuple[LabelBatch[int], list[Pair]]:
        """What is in use picks the pairs of an update. Also returns those to hold out."""

    def has_other_changes(self) -> bool:
        """Besides the labels."""
        return False

    @abstractmethod
    def build(self, student: Matcher | None, version: Path) -> None:
        """Make what ships, around the `student` if one was trained, and save it in the folder `version`."""

    @abstractmethod
    def compare(self) -> Decision:
        """What was built, with what is in use."""

    def add_to_report(self, report: Report, *, replaced: bool) -> None:  # noqa: B027
        """`replaced` says whether what was built comes into use."""


class PairSubject(Subject):
    def __init__(self, settings: DistillSettings, in_use: InUse, history: History, run: Run) -> None:
        super().__init__(settings, in_use, history, run)
        self._file = PairFile(settings.pool, settings.columns)
        splits, self.notes = read_splits(test=settings.test, dev=settings.dev, columns=settings.columns)
        self.splits, self.gold_files = with_deciding_dev(splits), settings.gold
        self._pool = read_pool(self._file, splits.held_out)
        self.inputs = digest(sorted((pair.text_a, pair.text_b) for pair in self._pool.pairs))
        self._built: Matcher | None = None

    def new_pairs(self, most: int | None) -> Pool:
        pool, known = self._pool, set(map(pair_key, self._history.labelled))
        new = [index for index, pair in enumerate(pool.pairs) if not known or pair_key(pair) not in known]
        return replace(pool, pairs=[pool.pairs[i] for i in new], rows=[pool.rows[i] for i in new])

    def learnable(self, pairs: Sequence[Pair]) -> list[Pair]:
        return without(pairs, self.splits.held_out)

    def prepare_folder(self) -> None:
        if not self._in_use.exists:
            keep_other_pools_results(self._settings.folder, self._file)

    def buy(self, job: DistillJob) -> tuple[LabelBatch[int], list[Pair]]:
        """The pool is in a random order, so its first pairs are a fair sample."""
        pairs, teacher, current, select = (
            job.pool.pairs,
            job.teacher,
            self._in_use.student,
            job.settings.select,
        )
        assert current
        free = [index for index in range(len(pairs)) if not teacher.has_gold(index)]
        planned = min(job.probing.expected_labels(pairs), len(free)) if free else 0
        needed = 0 if self.splits.dev and self.splits.test else min(planned // ONE_HELD_OUT_IN, MOST_HELD_OUT)
        held_out, others = free[:needed], free[needed:]
        # With grades, pairs near the threshold teach no more than others.
        suits_doubt = current.capabilities.trains and not teacher.matcher.capabilities.scale
        if planned and (select == "active" or (select is None and suits_doubt)):
            picks = UncertaintySampler(pairs).uncertain(current, others, planned - needed, self._run)
            others = list(dict.fromkeys([*picks, *others]))
        order = interleaved(held_out, others)
        job.ask_about_edits(lambda: teacher.paid_for(order[: teacher.most]))
        return teacher.ask(order[: teacher.most]), teacher.as_pairs(held_out)

    def build(self, student: Matcher | None, version: Path) -> None:
        self._built = student

    def compare(self) -> Decision:
        current, earlier, history = self._in_use.student, self._in_use.history, self._history
        assert current and self._built
        pairs = (
            self.splits.dev or history.gold_labels().with_taught(pairs_of(history.held_out)).not_overruled()
        )
        unseen = without(pairs, pairs_of([*earlier.train, *earlier.gold]))
        role = "dev" if self.splits.dev else "teacher"
        current = copy.copy(current)  # The user's rules are not on trial.
        current.never_match = self._built.never_match
        return compare_matchers(current, self._built, unseen, role, self._settings.metric, self._run)
