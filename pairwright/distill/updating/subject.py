"""The steps in which updating a matcher and updating an index differ."""

from collections.abc import Sequence
from typing import Protocol

from pairwright.core.pair import Pair
from pairwright.distill.context import DistillContext, LabelBatch
from pairwright.distill.gold import Gold
from pairwright.distill.updating.decision import Decision
from pairwright.eval.pages import Report
from pairwright.matchers.base import Matcher
from pairwright.matchers.dry_run import Workload
from pairwright.tables.reader import Source
from pairwright.tables.split_files import Splits
from pairwright.tables.splits import Pool


class Subject(Protocol):
    inputs: str
    """A digest of the pool or log, by which a rerun is known."""
    splits: Splits
    gold_files: Sequence[Source]
    """Those that hold pairs."""
    notes: list[str]
    needs_student: bool
    """Whether the student is trained again even without --student."""

    @property
    def has_other_changes(self) -> bool:
        """Besides the labels."""

    def new_pairs(self, most: int | None) -> Pool:
        """Those that have no label yet. At most `most` of them will be bought."""

    def with_corrections(self, gold: Gold) -> Gold: ...

    def other_paid_work(self) -> Workload: ...

    def buy(self, context: DistillContext) -> tuple[LabelBatch, list[Pair]]:
        """The labels, and those of them that are held out."""

    def learnable(self, pairs: Sequence[Pair]) -> list[Pair]:
        """Without those of dev and test."""

    def judge(self, student: Matcher | None) -> Decision:
        """Build the rest of the candidate around a newly trained `student`, save it, and compare it."""

    def add_to_report(self, report: Report, *, replaced: bool) -> None: ...
