"""Ray cannot call into a driver, so workers leave requests at this actor, and the driver fetches them."""

import asyncio
import time
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from typing import Any

SECONDS_BETWEEN_BEATS = 1.0
_SILENCE_OF_THE_DEAD = 8.0


@dataclass(frozen=True, slots=True)
class Request:
    number: int
    caller: str | None
    """None for a worker whose death need not be noticed."""
    method: str
    args: tuple[Any, ...]
    kwargs: dict[str, Any]


@dataclass(frozen=True, slots=True)
class Dismissed:
    """The reply to a worker that was taken for dead. What it had reserved is someone else's by now."""


class RpcQueue:
    def __init__(self) -> None:
        self._numbers = count()
        self._requests: list[Request] = []
        self._replies: dict[int, asyncio.Future[Any]] = {}
        self._arrived = asyncio.Event()
        self._last_heard: dict[str, float] = {}
        self._dead: set[str] = set()

    async def ask(
        self, caller: str | None, method: str, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> Any:
        if caller and not await self.beat(caller):
            return Dismissed()
        request = Request(next(self._numbers), caller, method, args, kwargs)
        reply = self._replies[request.number] = asyncio.get_running_loop().create_future()
        self._requests.append(request)
        self._arrived.set()
        return await reply

    async def beat(self, caller: str) -> bool:
        """False if it comes too late."""
        if caller not in self._dead:
            self._last_heard[caller] = time.monotonic()
        return caller not in self._dead

    async def fetch(self) -> tuple[list[Request], list[str]]:
        """The new requests, and the callers that have newly fallen silent."""
        with suppress(TimeoutError):
            await asyncio.wait_for(self._arrived.wait(), SECONDS_BETWEEN_BEATS)
        self._arrived.clear()
        requests, self._requests = self._requests, []
        since = time.monotonic() - _SILENCE_OF_THE_DEAD
        silent = [caller for caller, heard in self._last_heard.items() if heard < since]
        for caller in silent:
            del self._last_heard[caller]
        self._dead.update(silent)
        return requests, silent

    async def reply(self, number: int, value: Any) -> None:
        self._replies.pop(number).set_result(value)
