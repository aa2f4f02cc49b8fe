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
    milliseconds: float | None = None
    """For one pair alone, at the 95th percentile. Only `latency=` measures it."""
    kept: bool = False


class Share(BaseModel):
    """What the plan gave an encoder."""

    name: str
    after_trial: float
    forecast: float
    """Its AUC if it had all the time that was left."""
    seconds: float

    def __str__(self) -> str:
        given = f"It gets {self.seconds:.0f} seconds." if self.seconds else "It is not trained further."
        return (
            f"{self.name} had an AUC of {self.after_trial:.3f} after its trial, and may reach "
            f"{self.forecast:.2f} in the time left. {given}"
        )


class Leaderboard(BaseModel):
    metric: str
    dev_pairs: int
    trials: list[Trial]
    notes: list[str]
    """Why a step was left out."""
    members: list[str]
    """The folders of the kept matchers, in the order of the stacker's weights."""
    stacker: Stacker
    plan: list[Share] = []
    """Empty where there were no trials."""
    estimated_seconds: float | None = None
    """What it said that it would take."""
    milliseconds: float | None = None
    """Of the result."""

    def __str__(self) -> str:
        heads = f"{self.metric} on {self.dev_pairs:,} dev pairs", "seconds", "pairs a second"
        table = [("", *heads, *["ms for one pair"] * bool(self.milliseconds), "")]
        for trial in self.trials:
            quality = "–" if trial.quality is None else f"{trial.quality:.3f}"
            figures = quality, f"{trial.seconds:,.0f}", f"{trial.pairs_per_second:,.0f}"
            alone = [f"{trial.milliseconds or 0:.2f}"] * bool(self.milliseconds)
            table.append((trial.name, *figures, *alone, "kept" if trial.kept else ""))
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
            "which is less noisy, among those that reach speed= and latency= if these are given."
        ]
