"""Things that are made once in a run, and closed when it ends."""

import math
from collections.abc import Callable, Hashable
from contextlib import AbstractContextManager, ExitStack, nullcontext
from dataclasses import dataclass
from typing import Any, Literal, Self, TypeVar

from pairwright.core.errors import InputError, StoppedEarly

T = TypeVar("T")


class Resources:
    def __init__(self) -> None:
        self._made: dict[Hashable, Any] = {}
        self._cleanups = ExitStack()

    def get(self, key: Hashable, create: Callable[[], T]) -> T:
        if key not in self._made:
            self._made[key] = create()
        return self._made[key]

    def on_close(self, cleanup: Callable[[], object]) -> None:
        """Cleanups run from the last to the first."""
        self._cleanups.callback(cleanup)

    def close(self) -> None:
        try:
            self._cleanups.close()
        finally:
            self._made.clear()


StopReason = Literal["budget", "overbilled", "outage", "refused", "unreadable", "ledger", "disk", "requested"]


@dataclass(frozen=True)
class Stop:
    """Why a run sends no more paid calls. Matchers that cost nothing go on working."""

    reason: StopReason
    """`refused`: a bad key, an unpaid bill or an unknown model. `overbilled`: a call used more than allowed.
    `ledger` and `disk`: the ledger or a temporary file failed."""
    message: str


class Run:
    """Pass one to several `score` calls to put them under one budget. Use it in a `with` block.

    A run that has to stop raises nothing: pairs that it did not reach get an error, and `stop` says why.
    `retry_failed` asks again about pairs whose stored answer is a refusal or an unreadable reply, and
    `retry_bare` about those whose stored answer lacks log-probabilities.
    """

    def __init__(
        self, *, budget: float | None = None, retry_failed: bool = False, retry_bare: bool = False
    ) -> None:
        if budget is not None and not (math.isfinite(budget) and budget >= 0):
            raise InputError(f"--budget must be an amount of 0 or more, not {budget}.")
        self.budget = budget
        self.retry_failed, self.retry_bare = retry_failed, retry_bare
        self.stop: Stop | None = None
        self.resources = Resources()
        """What matchers keep open until the run ends, such as the ledger and the event loop."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.resources.close()

    @property
    def stopped(self) -> str | None:
        """The message of `stop`."""
        return self.stop.message if self.stop else None

    @stopped.setter
    def stopped(self, message: str | None) -> None:
        if message != self.stopped:
            self.stop = Stop("requested", message) if message else None

    def raise_if_stopped(self) -> None:
        if self.stop:
            raise StoppedEarly(self.stop.message)


def using(run: Run | None) -> AbstractContextManager[Run]:
    """The caller's run, or else a new one that ends with the block."""
    return nullcontext(run) if run else Run()


def stopped_by(run: Run, reason: StopReason) -> bool:
    return run.stop is not None and run.stop.reason == reason


def resume_after_outage(run: Run) -> None:
    """A spent budget or a rejected key stays so, but a provider comes back."""
    if stopped_by(run, "outage"):
        run.stop = None
