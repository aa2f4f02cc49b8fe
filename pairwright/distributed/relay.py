"""Answers workers' requests on the driver: it sends chunks of pairs, and calls the run's scheduler."""

import asyncio
import pickle
import time
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from typing import IO, Any

from pairwright.core.pair import Pair
from pairwright.core.run import Run, Stop
from pairwright.llm_match.billing.scheduler import RequestScheduler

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


class ChunkFile:
    """Chunks wait in a private temporary file, so that memory stays bounded and any can be sent again."""

    def __init__(self, chunks: Iterable[list[Pair]], file: IO[bytes]) -> None:
        self._file, self._ends = file, [0]
        for chunk in chunks:
            pickle.dump(chunk, file)
            self._ends.append(file.tell())

    def __len__(self) -> int:
        return len(self._ends) - 1

    def read(self, index: int) -> bytes:
        self._file.seek(self._ends[index])
        return self._file.read(self._ends[index + 1] - self._ends[index])


class DriverRelay:
    def __init__(
        self, queue: Any, chunk_file: ChunkFile, scheduler: RequestScheduler | None, run: Run
    ) -> None:
        self._queue, self._chunk_file, self._scheduler, self._run = queue, chunk_file, scheduler, run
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

    async def _answer(self, number: int, request: RpcRequest) -> None:
        reply: Any = None  # It stays None if the worker times out meanwhile.
        try:
            if request.method == "chunk":
                reply = self._chunk_file.read(*request.args), self._run.stop
            else:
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
