"""What a run has picked to ask, saved before the answers are bought."""

from collections.abc import Sequence
from pathlib import Path

from pydantic import BaseModel

from pairwright.distill.history import StoredEdit
from pairwright.distill.settings import EDITS, ROUNDS
from pairwright.storage.migrations import read_record, write_record
from pairwright.storage.outputs import keeping_edits


class RoundResult(BaseModel):
    fingerprint: str
    """Of the student, and of every label that it had seen by then."""
    rating: float | None
    """None where the labels so far held too few classes to learn from."""
    seconds: float = 0.0


class RoundLog(BaseModel):
    """Pairs go by a digest of their texts, so the pool may grow or be reordered between runs."""

    slices: dict[str, list[str]] = {}
    """Random pairs that stand in for a missing dev or test file."""
    picks: list[list[str]] = []
    results: list[RoundResult] = []

    @classmethod
    def read(cls, folder: Path) -> "RoundLog":
        return read_record(folder / ROUNDS, cls) if (folder / ROUNDS).exists() else cls()

    def write(self, folder: Path) -> None:
        with keeping_edits(folder / ROUNDS) as draft:
            write_record(draft, self)

    def confine(self, available: Sequence[str], roles: Sequence[str], most: int) -> None:
        """Forget the pairs that have left the pool, or that lie beyond a lowered limit."""
        present = set(available)
        self.slices = {
            role: [n for n in self.slices.get(role, []) if n in present][: most // 4] for role in roles
        }
        room = most - sum(map(len, self.slices.values()))
        earlier, self.picks = self.picks, []
        for names in earlier:
            if kept := [name for name in names if name in present][:room]:
                self.picks.append(kept)
                room -= len(kept)

    @property
    def taken(self) -> set[str]:
        return {name for names in (*self.slices.values(), *self.picks) for name in names}

    @property
    def best(self) -> int | None:
        """The last of the rounds that dev rated highest."""
        rated = [(result.rating, n) for n, result in enumerate(self.results) if result.rating is not None]
        return max(rated)[1] if rated else None

    @property
    def rounds_without_gain(self) -> int:
        ratings = [result.rating for result in self.results if result.rating is not None]
        return len(ratings) - 1 - ratings.index(max(ratings)) if ratings else 0


class EditLog(BaseModel):
    """The minimal pairs that a run has asked about, in order."""

    job: str = ""
    """A digest of an update's input and of what it builds on. Empty for a first run."""
    max_labels: int | None = None
    questions: list[StoredEdit] = []
    free: int = 0
    """How many of them got no answer and no bill."""
    finished: bool = False

    @classmethod
    def read(cls, folder: Path, job: str, max_labels: int | None) -> "EditLog":
        """Under another limit, a finished one may go on."""
        found = read_record(folder / EDITS, cls) if (folder / EDITS).exists() else None
        if found is None or found.job != job:
            return cls(job=job, max_labels=max_labels)
        found.finished = found.finished and found.max_labels == max_labels
        found.max_labels = max_labels
        return found

    def write(self, folder: Path) -> None:
        with keeping_edits(folder / EDITS) as draft:
            write_record(draft, self)

    @property
    def counted(self) -> int:
        """Towards `--max-labels`."""
        return max(len(self.questions) - self.free, 0)
