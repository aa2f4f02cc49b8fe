"""What one `distill` works with, however it selects its pairs."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from operator import itemgetter
from pathlib import Path

from pairwright.core.errors import StoppedEarly
from pairwright.core.pair import Pair
from pairwright.core.progress import log
from pairwright.core.run import Run, stopped_by
from pairwright.core.scores import Scores, concatenate
from pairwright.core.usage import counted, spending
from pairwright.distill.gold import Gold
from pairwright.distill.settings import FEWEST_LABELS
from pairwright.matchers.base import Matcher
from pairwright.matchers.labelling import ResultLayout
from pairwright.matchers.manifest import TrainingRecord
from pairwright.matchers.scoring import billed, score_with_progress
from pairwright.matchers.teaching import as_labelled
from pairwright.storage.outputs import keeping_edits
from pairwright.tables.formats.writer import write_rows
from pairwright.tables.split_files import Splits
from pairwright.tables.splits import Pool
from pairwright.tables.table import Row

POOL, LABELS, STUDENT, INDEX = "pool.jsonl", "labels.jsonl", "student", "index"


@dataclass(frozen=True)
class LabelBatch:
    indices: list[int]
    """Into the pool."""
    scores: Scores
    labelled: list[Pair]
    """Those that were answered, under the teacher's labels."""

    def __add__(self, other: "LabelBatch") -> "LabelBatch":
        scores = concatenate([self.scores, other.scores])
        return LabelBatch(self.indices + other.indices, scores, self.labelled + other.labelled)


@dataclass(frozen=True)
class Outcome:
    student: Matcher
    """As it is saved."""
    bought: LabelBatch
    train: list[Pair]
    held_out: list[Pair]
    """Labelled by the teacher, and kept from the student. Empty where the user gave a test file."""
    notes: list[str]
    rounds: list[tuple[TrainingRecord, float, bool]] = field(default_factory=list)
    """For each round of active learning: its labels, its validation metric, and whether it was kept."""


@dataclass(frozen=True)
class DistillContext:
    teacher: Matcher
    student: Matcher
    pool: Pool
    most: int
    """The most pairs to have labelled."""
    gold: Gold
    splits: Splits
    folder: Path
    run: Run
    _announced: set[tuple[int, str]] = field(default_factory=set)

    def buy(self, indices: Sequence[int]) -> LabelBatch:
        """A pair that has a gold label is not asked about."""
        asked = [index for index in indices if not self.gold.covers(self.pool.pairs[index])]
        pairs = [self.pool.pairs[index] for index in asked]
        scores = score_with_progress(self.teacher, pairs, self.run, "Labelling")
        self.teacher.release()  # The student trains next, perhaps on the same GPU.
        return LabelBatch(asked, scores, as_labelled(self.teacher, pairs, scores))

    def write_labels(self, bought: LabelBatch) -> None:
        """Writes the labels so far. Of all stops, only a spent budget lets the student learn from them."""
        columns, placed = self._rows(bought)
        with keeping_edits(self.folder / LABELS) as draft:
            write_rows(draft, columns, (row for _, row in placed))
        self._announce(bought, placed)
        if self.run.stop and not (stopped_by(self.run, "budget") and len(bought.labelled) >= FEWEST_LABELS):
            raise StoppedEarly(self.run.stop.message)

    def add_labels(self, bought: LabelBatch) -> None:
        """Writes the answers after those of earlier runs. A rerun adds no row twice."""
        (columns, placed), path = self._rows(bought), self.folder / LABELS
        earlier = path.read_bytes().splitlines() if path.exists() else []
        with keeping_edits(path) as draft:
            write_rows(draft, columns, (row for _, row in placed if not row["error"]))
            lines = dict.fromkeys([*earlier, *draft.read_bytes().splitlines()])
            draft.write_bytes(b"".join(line + b"\n" for line in lines))
        self._announce(bought, placed)

    def _rows(self, bought: LabelBatch) -> tuple[list[str], list[tuple[int, Row]]]:
        """The columns, and each row under its number in the pool's file."""
        layout = ResultLayout(self.pool.columns, self.teacher)
        rows = layout.rows([self.pool.pairs[index] for index in bought.indices], bought.scores)
        numbers = (self.pool.rows[index] for index in bought.indices)
        return layout.columns, sorted(zip(numbers, rows, strict=True), key=itemgetter(0))

    def _announce(self, bought: LabelBatch, placed: list[tuple[int, Row]]) -> None:
        spent = spending(bought.scores.usage)
        log.info(f"Labelled {len(bought.labelled):,} of {len(bought.indices):,} pairs. {spent}")
        failed = [(number, row["error"]) for number, row in placed if row["error"]]
        if not self.run.stop and (new := [each for each in failed if each not in self._announced]):
            self._announced.update(new)
            log.warning(
                f"{counted(len(new), 'pair')} got no label. The first is {self.pool.name}, "
                f"row {self.pool.row_name(new[0][0])}: {new[0][1]}"
            )

    def provenance(self, bought: LabelBatch) -> TrainingRecord:
        bill = TrainingRecord.of_labels(billed(self.teacher, bought.scores.usage))
        return TrainingRecord(teacher=self.teacher.name, labels=len(bought.labelled)) | bill
