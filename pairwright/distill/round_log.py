"""`rounds.json`: which pairs each round picked and how its student did, from which a rerun goes on."""

from collections.abc import Sequence
from pathlib import Path

from pydantic import BaseModel

from pairwright.core.pair import Pair
from pairwright.storage.digest import digest
from pairwright.storage.migrations import read_record

FILE = "rounds.json"


class Result(BaseModel):
    fingerprint: str
    """Of the student, and of every label that it had seen by then."""
    rating: float | None
    """None where the labels so far held too few classes to learn from."""
    seconds: float = 0.0


class RoundLog(BaseModel):
    """Pairs go by `name_of`, so the pool may grow or be reordered between runs."""

    slices: dict[str, list[str]] = {}
    """Random pairs that stand in for a missing dev or test file."""
    picks: list[list[str]] = []
    results: list[Result] = []

    @classmethod
    def read(cls, path: Path) -> "RoundLog":
        return read_record(path, cls) if path.exists() else cls()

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


def name_of(pair: Pair) -> str:
    return digest([pair.text_a, pair.text_b])
