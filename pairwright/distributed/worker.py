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
from pairwright.core.run import Run, loop_of
from pairwright.distributed.bundle import MatcherBundle
from pairwright.distributed.rpc_queue import HEARTBEAT_SECONDS, RpcQueue, RpcRequest
from pairwright.llm_match.billing.scheduler import RequestScheduler
from pairwright.matchers.base import Matcher
from pairwright.matchers.coverage import coverage_of


class _DriverProxy:
    """Replaces the scheduler in a worker's run. Each method runs on the driver, and brings back its stop."""

    def __init__(self, queue: Any, run: Run, *, sends_heartbeats: bool) -> None:
        self._queue, self._run = queue, run
        self._worker_id = uuid.uuid4().hex if sends_heartbeats else None
        if sends_heartbeats:
            threading.Thread(target=self._send_heartbeats, daemon=True).start()

    def __getattr__(self, method: str) -> Callable[..., Any]:
        return partial(self._call, method)

    async def admit(self, *args: Any) -> int | None:
        return await self._call("admit", *args, worker=self._worker_id)

    async def _call(self, method: str, *args: Any, **kwargs: Any) -> Any:
        asking = self._queue.ask.remote(RpcRequest(self._worker_id, method, args, kwargs))
        if (reply := await asyncio.shield(asyncio.wrap_future(asking.future()))) is None:
            os._exit(1)  # The driver has dropped this worker. Ray restarts it, and sends its chunk again.
        value, stop = reply
        self._run.stop = self._run.stop or stop
        if isinstance(value, Exception):
            raise value
        return value

    def _send_heartbeats(self) -> None:
        while True:
            self._queue.heartbeat.remote(self._worker_id)
            time.sleep(HEARTBEAT_SECONDS)


class Worker:
    def __init__(self, queue: RpcQueue, bundle: MatcherBundle, settings: Mapping[str, Any]) -> None:
        self._queue, self._bundle, self._run = queue, bundle, Run(**settings)
        self._folder = tempfile.TemporaryDirectory(prefix="pairwright-worker-")

    @cached_property
    def _matcher(self) -> Matcher:
        return self._bundle.unpack(Path(self._folder.name))

    @cached_property
    def _driver(self) -> Any:
        # Only a worker that pays holds claims and reservations, which must be freed if it dies.
        proxy = _DriverProxy(self._queue, self._run, sends_heartbeats=self._matcher.capabilities.costs_money)
        return self._run.resources.get(RequestScheduler, lambda: proxy)

    def __call__(self, batch: Mapping[str, Any]) -> dict[str, list[bytes]]:
        return {"outcome": [pickle.dumps(self._outcome(int(index))) for index in batch["item"]]}

    def _outcome(self, index: int) -> Any:
        """The scores and their coverage, or else the error, which Ray would wrap in a traceback."""
        try:
            pairs = pickle.loads(loop_of(self._run).submit(self._driver.chunk(index)).result())
            scores = self._matcher.score(pairs, run=self._run)
            return scores, coverage_of(self._run, self._matcher.name).take()
        except InputError as error:
            return error
