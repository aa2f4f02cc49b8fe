"""A run's event loop. It has a thread of its own, so it also works inside Jupyter's running loop."""

import asyncio
import threading
from collections.abc import Coroutine
from concurrent.futures import Future, wait
from typing import Any, TypeVar

from pairwright.core.run import Run

T = TypeVar("T")


class EventLoop:
    def __init__(self, run: Run) -> None:
        self._loop = asyncio.new_event_loop()
        threading.Thread(target=self._serve, name="pairwright-run", daemon=True).start()
        run.resources.on_close(lambda: self._loop.call_soon_threadsafe(self._loop.stop))

    def submit(self, work: Coroutine[Any, Any, T]) -> Future[T]:
        return asyncio.run_coroutine_threadsafe(work, self._loop)

    def _serve(self) -> None:
        with asyncio.Runner(
            loop_factory=lambda: self._loop
        ) as runner:  # On leaving, it cancels what is left.
            runner.get_loop().run_forever()


def loop_of(run: Run) -> EventLoop:
    """Call this before adding a cleanup that uses the loop, so that the loop closes later."""
    return run.resources.get(EventLoop, lambda: EventLoop(run))


def result_of(future: Future[T]) -> T:
    """Waits in short steps, because on Windows Ctrl-C does not interrupt `Future.result`."""
    while not future.done():
        wait([future], timeout=0.2)
    return future.result()
