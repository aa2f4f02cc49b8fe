"""Concurrent requests, merged into batches for the one thread that runs the model."""

import asyncio
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

Work = Callable[[list[Any]], Sequence[Any]]
"""Gives a result for each item."""

_MOST_IN_A_BATCH = 256
_LINGER_SECONDS = 0.002


class QueueFull(Exception):
    pass


@dataclass(frozen=True, eq=False)
class _Job:
    work: Work
    items: Sequence[Any]
    results: asyncio.Future[Sequence[Any]]


class Batcher:
    """Requests that arrive while one batch runs form the next batch."""

    def __init__(self, capacity: int) -> None:
        self.waiting = 0
        """Items that are accepted and not yet answered."""
        self.capacity = capacity
        self._jobs: deque[_Job] = deque()
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="pairwright-serve")
        self._draining: asyncio.Task[None] | None = None

    async def submit(self, work: Work, items: Sequence[Any]) -> Sequence[Any]:
        if not items:
            return []
        if self.waiting + len(items) > self.capacity:
            raise QueueFull
        self.waiting += len(items)
        self._jobs.append(job := _Job(work, items, asyncio.get_running_loop().create_future()))
        if self._draining is None or self._draining.done():
            self._draining = asyncio.create_task(self._drain())
        return await asyncio.shield(job.results)

    def close(self) -> None:
        self._thread.shutdown()

    async def _drain(self) -> None:
        while self._jobs:
            await self._wait_for_more()
            await self._run(self._next_batch())

    async def _wait_for_more(self) -> None:
        """Clients that were answered together tend to send their next requests together."""
        seen = -1
        while seen != self.waiting and self.waiting < _MOST_IN_A_BATCH:
            seen = self.waiting
            await asyncio.sleep(_LINGER_SECONDS)

    def _next_batch(self) -> list[_Job]:
        batch, size = [self._jobs[0]], len(self._jobs[0].items)
        for job in list(self._jobs)[1:]:
            if job.work == batch[0].work and size + len(job.items) <= _MOST_IN_A_BATCH:
                batch.append(job)
                size += len(job.items)
        for job in batch:
            self._jobs.remove(job)
        return batch

    async def _run(self, batch: list[_Job]) -> None:
        items = [item for job in batch for item in job.items]
        try:
            results = await asyncio.get_running_loop().run_in_executor(self._thread, batch[0].work, items)
        except Exception as error:
            if len(batch) == 1:
                self.waiting -= len(items)
                batch[0].results.set_exception(error)
                return
            for job in batch:  # One client's input must not fail the others.
                await self._run([job])
            return
        self.waiting -= len(items)
        for job in batch:
            job.results.set_result(results[: len(job.items)])
            results = results[len(job.items) :]
