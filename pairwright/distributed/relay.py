"""One scheduler for all workers: their calls to it are relayed to the driver.

Ray cannot call into a driver, so workers leave requests at an actor, and the driver fetches them.
"""

import asyncio
import os
import threading
import time
import uuid
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import count
from typing import Any

from pairwright.core.run import Run, Stop
from pairwright.llm_match.billing.scheduler import RequestScheduler

_HEARTBEAT_SECONDS = 1.0
_HEARTBEAT_TIMEOUT = 8.0


@dataclass(frozen=True, slots=True)
class _RpcRequest:
    worker_id: str | None
    """None for a worker that sends no heartbeats."""
    method: str
    args: tuple[Any, ...]
    kwargs: dict[str, Any]


class RpcQueue:
    """The actor."""

    def __init__(self) -> None:
        self._numbers = count()
        self._requests: dict[int, _RpcRequest] = {}
        self._replies: dict[int, asyncio.Future[Any]] = {}
        self._arrived = asyncio.Event()
        self._last_heartbeat: dict[str, float] = {}
        self._dead: set[str] = set()

    async def ask(self, request: _RpcRequest) -> tuple[Any, Stop | None] | None:
        """The result or exception, and the run's stop. None if the worker's heartbeat has timed out."""
        if request.worker_id and not await self.heartbeat(request.worker_id):
            return None
        number = next(self._numbers)
        reply = self._replies[number] = asyncio.get_running_loop().create_future()
        self._requests[number] = request
        self._arrived.set()
        return await reply

    async def heartbeat(self, worker_id: str) -> bool:
        """False if the worker has timed out already."""
        if worker_id not in self._dead:
            self._last_heartbeat[worker_id] = time.monotonic()
        return worker_id not in self._dead

    async def fetch(self) -> tuple[dict[int, _RpcRequest], list[str]]:
        """The new requests, and the workers that have newly timed out."""
        with suppress(TimeoutError):
            await asyncio.wait_for(self._arrived.wait(), _HEARTBEAT_SECONDS)
        self._arrived.clear()
        requests, self._requests = self._requests, {}
        since = time.monotonic() - _HEARTBEAT_TIMEOUT
        timed_out = [worker_id for worker_id, heard in self._last_heartbeat.items() if heard < since]
        for worker_id in timed_out:
            del self._last_heartbeat[worker_id]
        self._dead.update(timed_out)
        return requests, timed_out

    async def reply(self, number: int, value: Any) -> None:
        self._replies.pop(number).set_result(value)


class DriverRelay:
    """On the driver, it answers the requests with the run's scheduler."""

    def __init__(self, queue: Any, scheduler: RequestScheduler | None, run: Run) -> None:
        self._queue, self._scheduler, self._run = queue, scheduler, run
        self._tasks: dict[str | None, set[asyncio.Task[None]]] = defaultdict(set)

    async def serve(self) -> None:
        while True:
            requests, dead = await self._queue.fetch.remote()
            for number, request in requests.items():
                task = asyncio.create_task(self._answer(number, request))
                self._tasks[request.worker_id].add(task)
                task.add_done_callback(self._tasks[request.worker_id].discard)
            await asyncio.sleep(0)  # Record a worker's last answers before its calls are dropped.
            for worker_id in dead:
                await self._drop_worker(worker_id)

    async def _answer(self, number: int, request: _RpcRequest) -> None:
        reply: Any = None  # It stays None if the worker times out meanwhile.
        try:
            method = getattr(self._scheduler, request.method)
            reply = await method(*request.args, **request.kwargs), self._run.stop
        except Exception as error:  # It is raised again in the worker, where the call was made.
            reply = error, self._run.stop
        finally:
            self._queue.reply.remote(number, reply)

    async def _drop_worker(self, worker_id: str) -> None:
        tasks = list(self._tasks.pop(worker_id, ()))
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        if self._scheduler:
            await self._scheduler.drop_worker(worker_id)


class DriverProxy:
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
        asking = self._queue.ask.remote(_RpcRequest(self._worker_id, method, args, kwargs))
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
            time.sleep(_HEARTBEAT_SECONDS)
