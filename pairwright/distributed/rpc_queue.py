"""Ray cannot call into a driver, so workers leave requests at this actor, and the driver fetches them."""

import asyncio
import time
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from typing import Any

from pairwright.core.run import Stop

HEARTBEAT_SECONDS = 1.0
_HEARTBEAT_TIMEOUT = 8.0


@dataclass(frozen=True, slots=True)
class RpcRequest:
    worker_id: str | None
    """None for a worker that sends no heartbeats."""
    method: str
    args: tuple[Any, ...]
    kwargs: dict[str, Any]


class RpcQueue:
    def __init__(self) -> None:
        self._numbers = count()
        self._requests: dict[int, RpcRequest] = {}
        self._replies: dict[int, asyncio.Future[Any]] = {}
        self._arrived = asyncio.Event()
        self._last_heartbeat: dict[str, float] = {}
        self._dead: set[str] = set()

    async def ask(self, request: RpcRequest) -> tuple[Any, Stop | None] | None:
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

    async def fetch(self) -> tuple[dict[int, RpcRequest], list[str]]:
        """The new requests, and the workers that have newly timed out."""
        with suppress(TimeoutError):
            await asyncio.wait_for(self._arrived.wait(), HEARTBEAT_SECONDS)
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
