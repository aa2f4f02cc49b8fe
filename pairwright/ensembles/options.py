"""The options of `auto`, and the clock that keeps it within `time=`."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pydantic import Field, NonNegativeInt, PositiveFloat

from pairwright.matchers.manifest import is_saved_matcher
from pairwright.matchers.spec import Options

_MARGIN, _MOST_MARGIN_SECONDS = 0.03, 20


class AutoOptions(Options):
    time: PositiveFloat = 600
    speed: PositiveFloat | None = None
    """Pairs a second, in batches."""
    latency: PositiveFloat | None = None
    """Milliseconds for one pair alone, at the 95th percentile."""
    blend: str | None = Field(default=None, min_length=1)
    """Saved matchers' folders, with commas between them."""
    seed: NonNegativeInt = 0
    bi: str | None = None
    """This and the next two replace a step's model. `none` leaves the step out."""
    cross: str | None = None
    base: str | None = None
    device: str | None = None

    @property
    def saved_folders(self) -> list[Path]:
        if not self.blend:
            return []
        names = [self.blend] if is_saved_matcher(Path(self.blend)) else self.blend.split(",")
        return list(dict.fromkeys(Path(name.strip()) for name in names if name.strip()))

    @property
    def device_option(self) -> dict[str, str]:
        return {"device": self.device} if self.device else {}


class Clock:
    def __init__(self, limit: float) -> None:
        self._limit, self._started = limit, time.monotonic()
        self.reserved = min(_MARGIN * limit, _MOST_MARGIN_SECONDS)
        """Kept back for the end."""

    @property
    def seconds(self) -> float:
        """Used so far, without the pauses."""
        return time.monotonic() - self._started

    def left(self, share: float = 1.0) -> float:
        """Until this share of the limit is used."""
        return share * self._limit - self.seconds - self.reserved

    @contextmanager
    def paused(self) -> Iterator[None]:
        before = time.monotonic()
        try:
            yield
        finally:
            self._started += time.monotonic() - before
