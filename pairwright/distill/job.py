"""What the steps of one `distill` work with: the teacher and its pool, the gold labels, and the student."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from operator import itemgetter
from pathlib import Path

from pairwright.active.labels import LabelSet
from pairwright.active.teacher import LabelBatch, Teacher
from pairwright.core.errors import InputError
from pairwright.core.messages import key_of, message
from pairwright.core.pair import Pair
from pairwright.core.progress import log
from pairwright.core.rules import Rules
from pairwright.core.run import Run
from pairwright.distill.contradictions import without_contradictions
from pairwright.distill.edits import Editor
from pairwright.distill.history import History
from pairwright.distill.in_use import InUse
from pairwright.distill.lessons import spread, under_rules, verdicts_of
from pairwright.distill.probing import Probing
from pairwright.distill.settings import LABELS, DistillSettings
from pairwright.matchers.base import Matcher
from pairwright.matchers.capabilities import UsesPool
from pairwright.matchers.coverage import check_readable
from pairwright.matchers.fitting import saving_on_interrupt
from pairwright.matchers.kinds import check_registered
from pairwright.matchers.labelling import ResultLayout
from pairwright.matchers.loading import MatcherLike, as_matcher, load
from pairwright.matchers.manifest import TrainingRecord, is_saved_matcher, read_manifest
from pairwright.storage.digest import digest, digest_of_pairs
from pairwright.storage.outputs import keeping_edits
from pairwright.tables.formats.writer import write_rows
from pairwright.tables.splits import PairKey, Pool, Splits
from pairwright.tables.table import Row

_SAMPLE = 500
_OUTRIVALLED = "behaviour.outrivalled"


@dataclass(frozen=True, kw_only=True)
class DistillJob:
    settings: DistillSettings
    run: Run
    in_use: InUse
    history: History
    """That of the version in use, with what this run adds."""
    splits: Splits
    pool: Pool
    """The pairs that have no label from an earlier run."""
    teacher: Teacher[int]
    """It knows a pair by its place in the pool."""
    editor: Editor
    probing: Probing
    never_match: Rules
    gold: LabelSet[PairKey, Pair]
    calibration: list[Pair]
    """The dev and gold pairs that may set the teacher's threshold."""
    student: Matcher
    recipe: list[object]
    """Of the student before any training. One that is its own selector is trained by the rounds."""
    notes: list[str]

    @property
    def trains(self) -> bool:
        """False where the student in use stays as it is."""
        return self.student is not self.in_use.student

    def for_training(self, taught: Sequence[Pair]) -> list[Pair]:
        return self.gold.with_taught(under_rules(taught, self.never_match)).for_training()

    def with_lessons(self, taught: Sequence[Pair]) -> list[Pair]:
        """Also minimal pairs, labelled by the teacher's verdicts and the user's rules."""
        if not self.student.capabilities.trains:
            return self.for_training(taught)
        mended = without_contradictions(taught, self.pool.pairs, self.splits.dev, self.run)
        self.notes[:] = [note for note in self.notes if key_of(note) != _OUTRIVALLED]  # An earlier round's.
        if count := sum(old.label != new.label for old, new in zip(taught, mended, strict=True)):
            self.notes.append(message(_OUTRIVALLED, count=count))
            log.info(self.notes[-1])
        pairs = self.for_training(mended)
        lessons = spread(verdicts_of(self.probing.answers, self.never_match), self.editor, pairs)
        return [*pairs, *(pair for pair in lessons if not self.gold.has_gold(pair))]

    def rules_to_enforce(self) -> Rules:
        """The teacher's swaps too: an encoder may not learn one, and `auto` may keep one that is untrained.

        `features` has a weight for each swap, and needs no such help.
        """
        if self.student.spec.kind == "features":
            return self.never_match
        matches = [pair for pair in self.gold.gold.values() if pair.hard_label == 1]
        swaps = [
            each.words
            for each, label in verdicts_of(self.probing.answers, self.never_match).items()
            if label == 0 and each.words and each.words not in self.never_match.all
        ]
        return Rules(
            self.never_match, [each for each in swaps if not any(map(Rules((), [each]).broken_by, matches))]
        )

    def ask_about_edits(self, taken: Callable[[], int], labelled: Sequence[Pair] = ()) -> None:
        """`taken` counts the pool's pairs that keep their place within --max-labels.

        Before there is a student, one that learns the first `labelled` pairs in a second stands in for it.
        """

        def student() -> Matcher | None:
            if self.in_use.student or len({pair.hard_label for pair in labelled}) < 2:
                return self.in_use.student
            return load("features").fit(labelled, run=self.run)

        self.probing.run(self.pool.pairs, taken, student)

    def write_labels(self, bought: LabelBatch[int]) -> None:
        """Replaces `labels.jsonl`."""
        with keeping_edits(self.settings.folder / LABELS) as draft:
            write_rows(draft, *self._table_of(bought))
        self.teacher.log_summary()

    def append_labels(self, bought: LabelBatch[int]) -> None:
        """Writes the answers after those of earlier runs. A rerun adds no row twice."""
        (columns, rows), path = self._table_of(bought), self.settings.folder / LABELS
        earlier = path.read_bytes().splitlines() if path.exists() else []
        with keeping_edits(path) as draft:
            write_rows(draft, columns, (row for row in rows if not row["error"]))
            lines = dict.fromkeys([*earlier, *draft.read_bytes().splitlines()])
            draft.write_bytes(b"".join(line + b"\n" for line in lines))
        self.teacher.log_summary()

    def _table_of(self, bought: LabelBatch[int]) -> tuple[list[str], list[Row]]:
        """In the order of the pool's file."""
        layout = ResultLayout(self.pool.columns, self.teacher.matcher, bought.scores)
        rows = layout.rows(self.teacher.as_pairs(bought.keys), bought.scores)
        numbered = zip((self.pool.rows[index] for index in bought.keys), rows, strict=True)
        return layout.columns, [row for _, row in sorted(numbered, key=itemgetter(0))]

    def train_student(self, taught: Sequence[Pair], dev: list[Pair], folder: Path) -> Matcher:
        """Unless the same training is saved in `folder` already. Returns the student as it is saved."""
        student, current, pairs = self.student, self.in_use.student, self.with_lessons(taught)
        fingerprint = fingerprint_of([*self.recipe, *self.never_match], pairs, dev)
        if saved_fingerprint(folder) == fingerprint:
            log.info(f"{folder} was trained on these very labels, so it is kept. Delete it to train again.")
            return self.reopen(folder)
        student.never_match = self.rules_to_enforce()
        with saving_on_interrupt(student, folder):
            student.fit(pairs, dev=dev or None, run=self.run)
        if current and _shares_scale(current, student):
            student.calibration = replace(student.calibration, threshold=current.threshold)
        labels = self.teacher.provenance(self.history.answer_count, self.history.usage)
        student.training |= labels | TrainingRecord(fingerprint=fingerprint)
        student.save(folder)
        return self.reopen(folder)

    def reopen(self, folder: Path) -> Matcher:
        return load(folder, **self.student.spec.machine_options)


def choose_student(given: MatcherLike | None, teacher: Matcher, pairs: Sequence[Pair], run: Run) -> Matcher:
    """Loads it now, so that a wrong name shows before any label is bought."""
    student = as_matcher("auto" if given is None else given)
    if student.capabilities.costs_money or student.capabilities.frozen:
        raise InputError(f"{student.name} cannot be a student: it learns nothing from labels. Try auto.")
    check_registered(student.spec.kind, type(student))
    if not run.dry:  # It needs no network, so it loads no model.
        student.prepare(will_fit=True, run=run)
        check_readable(student, pairs[:_SAMPLE], "sampled")
    if teacher.classes and not student.capabilities.learns_classes:
        raise InputError(f"{student.name} cannot learn named classes. Use auto, or a cross: student.")
    if student.capabilities.uses_prompts and set(student.classes) != set(teacher.classes):
        raise InputError(
            f"{student.name} and its teacher answer in different classes. Give both one prompt=."
        )
    limit = " It trains for at most ten minutes." if given is None else ""
    log.info(f"The student is {student.name}.{limit}")
    if isinstance(student, UsesPool):
        student.use_pool(pairs)
    return student


def saved_fingerprint(folder: Path) -> str | None:
    return read_manifest(folder).trained_on.fingerprint if is_saved_matcher(folder) else None


def recipe_of(student: Matcher) -> list[object]:
    options = student.options.model_dump(exclude_defaults=True)  # A new option must not force new training.
    return [student.name, student.trained_on, options]


def fingerprint_of(recipe: list[object], pairs: Sequence[Pair], dev: Sequence[Pair]) -> str:
    """Saved students hold it, so another form would train them all again."""
    return digest([*recipe, digest_of_pairs(pairs), digest_of_pairs(dev)])


def _shares_scale(old: Matcher, new: Matcher) -> bool:
    """Training moves a score that is no probability, such as a cosine, so its threshold is chosen again."""
    fixed = all(each.capabilities.gives_probabilities or not each.capabilities.trains for each in (old, new))
    return fixed and old.calibrated and old.spec.head == new.spec.head
