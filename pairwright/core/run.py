"""A run: the budget that its calls share, why it has stopped, and what stays open until it ends."""

import asyncio
import math
import threading
from collections.abc import Callable, Coroutine, Hashable, Iterator
from concurrent.futures import Future, wait
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, Literal, Self, TypeVar

from pairwright.core.errors import InputError, StoppedEarly

T = TypeVar("T")

StopReason = Literal["budget", "overbilled", "outage", "refused", "unreadable", "ledger", "disk", "requested"]

_DRY = ContextVar("dry", default=False)


@dataclass(frozen=True)
class Stop:
    """Why a run sends no more paid calls. Matchers that cost nothing go on working."""

    reason: StopReason
    """`refused`: a bad key, an unpaid bill or an unknown model. `overbilled`: a call used more than allowed.
    `ledger` and `disk`: the ledger or a temporary file failed."""
    message: str


class DryRunError(Exception):
    """A command has not ended its dry run before it sends or writes. That is a bug in the command."""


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
        self.dry = is_dry_run()
        """A dry run sends nothing, from whichever thread or worker it is asked to."""
        self.stop: Stop | None = None
        self.resources = Resources()
        """What matchers keep open until the run ends, such as the ledger and the event loop."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.resources.close()

    @property
    def stopped(self) -> str | None:
        """The message of `stop`, for users' programs."""
        return str(self.stop.message) if self.stop else None

    @stopped.setter
    def stopped(self, message: str | None) -> None:
        if message != self.stopped:
            self.stop = Stop("requested", message) if message else None

    def raise_if_stopped(self) -> None:
        if self.stop:
            raise StoppedEarly(self.stop.message)

    def check_may_send(self) -> None:
        if self.dry:
            raise DryRunError("A dry run may send nothing.")


def using(run: Run | None) -> AbstractContextManager[Run]:
    """The caller's run, or else a new one that ends with the block."""
    return nullcontext(run) if run else Run()


def stopped_by(run: Run, reason: StopReason) -> bool:
    return run.stop is not None and run.stop.reason == reason


def resume_after_outage(run: Run) -> None:
    """A spent budget or a rejected key stays so, but a provider comes back."""
    if stopped_by(run, "outage"):
        run.stop = None


@contextmanager
def running_dry() -> Iterator[None]:
    """Every run that starts within the block is dry, and no output may be written."""
    token = _DRY.set(True)
    try:
        yield
    finally:
        _DRY.reset(token)


def is_dry_run() -> bool:
    """For code that has no run at hand. Other code reads `run.dry`."""
    return _DRY.get()


def check_may_write(path: object) -> None:
    if is_dry_run():
        raise DryRunError(f"A dry run may not write {path}.")


class Resources:
    """Things that are made once in a run, and closed when it ends."""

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


class EventLoop:
    """It has a thread of its own, so it also works inside Jupyter's running loop."""

    def __init__(self, run: Run) -> None:
        self._loop = asyncio.new_event_loop()
        threading.Thread(target=self._serve, name="pairwright-run", daemon=True).start()
        run.resources.on_close(lambda: self._loop.call_soon_threadsafe(self._loop.stop))

    def submit(self, work: Coroutine[Any, Any, T]) -> Future[T]:
        return asyncio.run_coroutine_threadsafe(work, self._loop)

    def _serve(self) -> None:
        # On leaving, the runner cancels what is left.
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.get_loop().run_forever()


def loop_of(run: Run) -> EventLoop:
    """Call this before adding a cleanup that uses the loop, so that the loop closes later."""
    return run.resources.get(EventLoop, lambda: EventLoop(run))


def result_of(future: Future[T]) -> T:
    """Waits in short steps, because on Windows Ctrl-C does not interrupt `Future.result`."""
    while not future.done():
        wait([future], timeout=0.2)
    return future.result()
