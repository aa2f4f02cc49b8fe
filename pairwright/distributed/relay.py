"""The driver's side of the desk: it hands out chunks, and lets workers use the run's account."""

import asyncio
import pickle
from collections import defaultdict
from collections.abc import Iterable
from typing import IO, Any

from pairwright.core.pair import Pair
from pairwright.distributed.rpc_queue import Dismissed, Request
from pairwright.llm_match.billing.scheduler import RequestScheduler


class Spool:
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
    def __init__(self, queue: Any, spool: Spool, scheduler: RequestScheduler | None) -> None:
        self._queue, self._spool, self._scheduler = queue, spool, scheduler
        self._tasks: dict[str | None, set[asyncio.Task[None]]] = defaultdict(set)

    async def serve(self) -> None:
        while True:
            requests, dead = await self._queue.fetch.remote()
            for request in requests:
                task = asyncio.create_task(self._answer(request))
                self._tasks[request.caller].add(task)
                task.add_done_callback(self._tasks[request.caller].discard)
            await asyncio.sleep(0)  # An answer that a dying worker sent is recorded before it is forgotten.
            for caller in dead:
                await self._forget(caller)

    async def _answer(self, request: Request) -> None:
        value: Any = Dismissed()
        try:
            if request.method == "chunk":
                value = self._spool.read(*request.args)
            else:
                value = await getattr(self._scheduler, request.method)(*request.args, **request.kwargs)
        except Exception as error:  # It is raised again in the worker, where the call was made.
            value = error
        finally:
            self._queue.reply.remote(request.number, value)

    async def _forget(self, caller: str) -> None:
        tasks = list(self._tasks.pop(caller, ()))
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        if self._scheduler:
            await self._scheduler.forget(caller)
