"""The options of every matcher that learns weights."""

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from pairwright.matchers.spec import Options
from pairwright.training.device import Precision


class TrainingOptions(Options):
    epochs: NonNegativeInt = 2
    lr: PositiveFloat | None = None
    batch_size: PositiveInt = 16
    accumulate: PositiveInt = 1
    """Batches whose gradients add up to one step."""
    warmup: float = Field(default=0.1, ge=0, le=1)
    """The share of the steps over which the learning rate rises."""
    clip: PositiveFloat = 1.0
    checks: PositiveInt = 1
    """How often dev is scored in each epoch."""
    patience: PositiveInt | None = None
    """Stop after this many checks without a gain."""
    time: PositiveFloat | None = None
    """The most seconds to train. The learning rate falls faster where the epochs would not fit."""
    checkpoint_minutes: NonNegativeFloat = 5
    seed: NonNegativeInt = 0
    device: str | None = None
    precision: Precision = "auto"
