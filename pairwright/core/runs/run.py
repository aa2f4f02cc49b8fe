"""One run holds the budget, the rate limits and the ledger for all that a command scores."""

import asyncio
import math
import threading
from collections.abc import Callable, Coroutine, Hashable
from concurrent.futures import Future, wait
from contextlib import ExitStack
from typing import Any, Self, TypeVar

from pairwright.core.errors import InputError, StoppedEarly

T = TypeVar("T")


class Run:
    """Pass one to several `score` calls to put them under one budget. Use it in a `with` block.

    A run that has to stop raises nothing: pairs that it did not reach get an error, and `stopped` says why.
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
        self.stopped: str | None = None
        self._out_of_budget = False
        self._in_outage = False
        self._caller: object = None
        self._resources: dict[Hashable, Any] = {}
        self._cleanups = ExitStack()
        self._loop: asyncio.AbstractEventLoop | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        try:
            self._cleanups.close()
        finally:
            self._resources.clear()
            if self._loop:
                self._loop.call_soon_threadsafe(self._loop.stop)
                self._loop = None

    def raise_if_stopped(self) -> None:
        if self.stopped:
            raise StoppedEarly(self.stopped)

    # The rest serves matchers, and is not part of the public surface.

    def _forget_outage(self) -> None:
        """A spent budget or a rejected key stays so, but a provider comes back."""
        if self._in_outage:
            self.stopped, self._in_outage = None, False

    def _own(self, key: Hashable, create: Callable[["Run"], T]) -> T:
        """This process's one resource under `key`."""
        if key not in self._resources:
            self._resources[key] = create(self)
        return self._resources[key]

    def _shared(self, key: Hashable, create: Callable[["Run"], T]) -> T:
        """The whole run's one resource under `key`. Its methods are async: it may be on another machine."""
        return self._own(key, create)

    def _on_exit(self, cleanup: Callable[[], object]) -> None:
        self._cleanups.callback(cleanup)

    def _submit(self, work: Coroutine[Any, Any, T]) -> Future[T]:
        """Start `work` on the run's event loop, whose thread keeps calls in flight between chunks."""
        if self._loop is None:
            self._loop = asyncio.new_event_loop()
            threading.Thread(target=_serve, args=[self._loop], name="pairwright-run", daemon=True).start()
        return asyncio.run_coroutine_threadsafe(work, self._loop)


def result_of(future: Future[T]) -> T:
    """Waits in short steps, because on Windows Ctrl-C does not interrupt `Future.result`."""
    while not future.done():
        wait([future], timeout=0.2)
    return future.result()


def _serve(loop: asyncio.AbstractEventLoop) -> None:
    with asyncio.Runner(loop_factory=lambda: loop) as runner:  # On leaving, it cancels what is left.
        runner.get_loop().run_forever()
