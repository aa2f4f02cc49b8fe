"""How a training run went: its loss and dev curves, which are saved with the model."""

from pathlib import Path

import numpy as np
from pydantic import BaseModel, Field

from pairwright.storage.migrations import dump_record, read_record

_DATA, _PLOT = "curves.json", "curves.svg"
_MOST_POINTS_DRAWN = 40


class Curves(BaseModel):
    steps_per_epoch: int
    losses: list[float] = []
    """One for each optimiser step."""
    dev_metric: str = "rating"
    dev_steps: list[int] = []
    dev_ratings: list[float] = []
    seconds: float = 0.0
    """Spent in the loop, before and after any interruption."""
    epoch_seconds: float = Field(default=0.0, exclude=True)
    """At the pace of the later half of the steps, since the first ones are slower. It is not saved."""

    @property
    def best_step(self) -> int:
        """The last step with the best validation metric. Without dev, the last step."""
        return max(zip(self.dev_ratings, self.dev_steps, strict=True), default=(0, len(self.losses)))[1]

    @property
    def checks_without_gain(self) -> int:
        return len(self.dev_ratings) - 1 - int(np.argmax(self.dev_ratings)) if self.dev_ratings else 0


def read_curves(folder: Path) -> Curves | None:
    return read_record(folder / _DATA, Curves) if (folder / _DATA).is_file() else None


def write_curves(folder: Path, curves: Curves) -> None:
    from matplotlib.figure import Figure

    (folder / _DATA).write_text(dump_record(_DATA, curves), encoding="utf-8")
    figure = Figure(figsize=(9 if curves.dev_ratings else 5, 3.2), layout="constrained")
    panels = figure.subplots(1, 1 + bool(curves.dev_ratings), sharex=True, squeeze=False)[0]
    losses, per_epoch = np.array(curves.losses), curves.steps_per_epoch
    windows = np.array_split(np.arange(len(losses)), min(len(losses), _MOST_POINTS_DRAWN))
    panels[0].plot([(w[-1] + 1) / per_epoch for w in windows], [losses[w].mean() for w in windows], ".-")
    panels[0].set_title("Training loss")
    if curves.dev_ratings:
        panels[1].plot(np.array(curves.dev_steps) / per_epoch, curves.dev_ratings, "o-")
        kept = curves.best_step / per_epoch, max(curves.dev_ratings)
        panels[1].plot(*kept, "*", markersize=15)
        panels[1].annotate("kept", kept, xytext=(-10, 0), textcoords="offset points", ha="right")
        panels[1].set_title(f"Dev {curves.dev_metric}")
    for panel in panels:
        panel.set(xlabel="Epoch", xlim=(0, 1.04 * len(losses) / per_epoch))
        panel.grid(color="#e5e7eb")
        panel.spines[["top", "right"]].set_visible(False)
    figure.savefig(folder / _PLOT, metadata=dict.fromkeys(("Creator", "Date")))
