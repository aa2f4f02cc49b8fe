"""One of Ray Data's actors: it loads the matcher once, and scores the chunks whose numbers it is given."""

import asyncio
import os
import pickle
import tempfile
import threading
import time
import uuid
from collections.abc import Callable, Mapping
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from pairwright.core.errors import InputError
from pairwright.core.matchers.base import Matcher
from pairwright.core.runs.event_loop import loop_of
from pairwright.core.runs.run import Run
from pairwright.distributed.bundle import MatcherBundle
from pairwright.distributed.rpc_queue import SECONDS_BETWEEN_BEATS, Dismissed, RpcQueue
from pairwright.llm_match.billing.scheduler import RequestScheduler
from pairwright.training.coverage import coverage_of


class _Line:
    """A worker's line to the driver. It stands in for the account: each of its methods runs there."""

    def __init__(self, queue: Any, *, watched: bool) -> None:
        self.caller, self._queue, self._watched = uuid.uuid4().hex, queue, watched
        if watched:
            threading.Thread(target=self._beat, daemon=True).start()

    def __getattr__(self, method: str) -> Callable[..., Any]:
        return partial(self._call, method)

    async def _call(self, method: str, *args: Any, **kwargs: Any) -> Any:
        asking = self._queue.ask.remote(self.caller if self._watched else None, method, args, kwargs)
        value = await asyncio.shield(asyncio.wrap_future(asking.future()))
        if isinstance(value, Dismissed):
            os._exit(1)  # Ray starts the actor afresh, and sends its chunk again.
        if isinstance(value, Exception):
            raise value
        return value

    def _beat(self) -> None:
        while True:
            self._queue.beat.remote(self.caller)
            time.sleep(SECONDS_BETWEEN_BEATS)


class Worker:
    def __init__(self, queue: RpcQueue, bundle: MatcherBundle, settings: Mapping[str, Any]) -> None:
        self._queue, self._bundle, self._settings = queue, bundle, settings
        self._folder = tempfile.TemporaryDirectory(prefix="pairwright-worker-")

    @cached_property
    def _matcher(self) -> Matcher:
        return self._bundle.unpack(Path(self._folder.name))

    @cached_property
    def _line(self) -> _Line:
        # Only a worker that buys holds anything that its death must set free.
        return _Line(self._queue, watched=self._matcher.capabilities.costs_money)

    @cached_property
    def _run(self) -> Run:
        run = Run(**self._settings)
        run.resources.get(RequestScheduler, lambda: self._line)
        run.resources.get("caller", lambda: self._line.caller)
        return run

    def __call__(self, batch: Mapping[str, Any]) -> dict[str, list[bytes]]:
        return {"outcome": [pickle.dumps(self._outcome(int(index))) for index in batch["item"]]}

    def _outcome(self, index: int) -> Any:
        """The scores and their coverage, or else the error, which Ray would wrap in a traceback."""
        try:
            pairs = pickle.loads(loop_of(self._run).submit(self._line.chunk(index)).result())
            scores = self._matcher.score(pairs, run=self._run)
            return scores, coverage_of(self._run, self._matcher.name).take()
        except InputError as error:
            return error
