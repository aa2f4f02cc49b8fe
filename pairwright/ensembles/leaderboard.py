"""What `auto` tried, and how each did."""

from pydantic import BaseModel

from pairwright.ensembles.stacking import Stacker

FILE = "leaderboard.json"


class Trial(BaseModel):
    name: str
    spec: str | None = None
    """None for a blend."""
    trained: bool = True
    quality: float | None
    """None where the pairs were too few to rate it."""
    seconds: float
    """Of loading and training."""
    pairs_per_second: float
    kept: bool = False


class Leaderboard(BaseModel):
    metric: str
    dev_pairs: int
    trials: list[Trial]
    notes: list[str]
    """Why a step was left out."""
    members: list[str]
    """The folders of the kept matchers, in the order of the stacker's weights."""
    stacker: Stacker

    def __str__(self) -> str:
        table = [("", f"{self.metric} on {self.dev_pairs:,} dev pairs", "seconds", "pairs a second", "")]
        for trial in self.trials:
            quality = "–" if trial.quality is None else f"{trial.quality:.3f}"
            figures = quality, f"{trial.seconds:,.0f}", f"{trial.pairs_per_second:,.0f}"
            table.append((trial.name, *figures, "kept" if trial.kept else ""))
        first, *widths = (max(map(len, column)) for column in zip(*table, strict=True))
        lines = ("  ".join([name.ljust(first), *map(str.rjust, rest, widths)]) for name, *rest in table)
        return "\n".join([*map(str.rstrip, lines), *self._why_not_the_highest(), *self.notes])

    def _why_not_the_highest(self) -> list[str]:
        kept = [trial for trial in self.trials if trial.kept]  # A blend comes after its members.
        highest = max(round(each.quality or 0, 3) for each in self.trials)
        if not kept or round(kept[-1].quality or 0, 3) == highest:
            return []
        return [
            f"The result does not have the highest {self.metric}. It is chosen by cross-validated loss, "
            "which is less noisy, among those that reach speed= if that is given."
        ]
