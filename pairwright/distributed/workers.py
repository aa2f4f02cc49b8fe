"""`Workers` on a Ray cluster: joining or starting it, and sending items through a pool of actors in order."""

import logging
import os
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from itertools import chain, islice, starmap
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pairwright.core.errors import InputError, StoppedEarly, first_line
from pairwright.core.installation import require
from pairwright.core.pair import Pair, chunked
from pairwright.core.progress import log
from pairwright.core.run import Run, loop_of
from pairwright.core.scores import Scores
from pairwright.core.usage import Usage, counted
from pairwright.distributed.relay import DriverRelay, RpcQueue
from pairwright.llm_match.billing.scheduler import RequestScheduler, scheduler_of
from pairwright.matchers.base import Matcher
from pairwright.matchers.capabilities import Capabilities
from pairwright.matchers.coverage import coverage_of
from pairwright.matchers.scoring import THIS_PROCESS, Item, Result, State, Workers

_MOST_CPUS_FOR_A_MODEL = 4
_MOST_WORKERS_FOR_AN_API = 8
_MOST_QUEUED_REQUESTS = 100_000
_TEXTS_AT_ONCE = 1000
_RETRIES = 3
"""Of one item, whose worker dies."""
_PENDING_PER_WORKER = 2
_SECONDS_TO_CLOSE = 10


@contextmanager
def workers_at(address: str | None) -> Iterator[Workers]:
    """One connection serves all the steps of a command. Without an address, Ray is not used."""
    if address is None:
        yield THIS_PROCESS
        return
    with _connected(address) as ray:
        yield _RayWorkers(ray)


def stream_over_ray(
    matcher: Matcher, pairs: Iterable[Pair], run: Run, address: str
) -> Iterator[tuple[list[Pair], Scores]]:
    """Like `Matcher.stream`. It connects only if the workers have something to do."""
    run.check_may_send()
    with workers_at(address if _can_spread(matcher) else None) as workers:
        yield from workers.stream(matcher, pairs, run)


def _can_spread(matcher: Matcher) -> bool:
    if not matcher.capabilities.distributable:
        log.info(f"The work of {matcher.name} cannot be spread over workers, so Ray is not used.")
    return matcher.capabilities.distributable


@contextmanager
def _connected(address: str) -> Iterator[Any]:
    require("--ray", "ray")
    if address.startswith("ray://"):
        raise InputError("--ray takes no ray:// address. Run on a node, with --ray auto or HOST:PORT.")
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    # Ray logs it as an error that a bundle is in the object store, though the driver keeps it there.
    os.environ.setdefault("RAY_BACKEND_LOG_LEVEL", "fatal")
    if address == "local":
        os.environ.setdefault("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # Keeps every port on loopback.
    import ray
    import ray.util.scheduling_strategies

    ours = not ray.is_initialized()
    try:
        if ours:
            local = (
                {"include_dashboard": False, "_node_ip_address": "127.0.0.1"} if address == "local" else {}
            )
            ray.init(address, logging_level=logging.ERROR, log_to_driver=False, **local)
    except (ConnectionError, ValueError, RuntimeError) as error:
        raise InputError(f"Cannot connect to Ray at {address}: {first_line(error)}") from error
    try:
        yield ray
    except ray.exceptions.RayError as error:
        raise StoppedEarly(f"Ray failed: {str(error).strip().splitlines()[-1]}") from error
    finally:
        if ours:
            ray.shutdown()


class _RayWorkers(Workers):
    """Its methods import late, since Ray is optional."""

    def __init__(self, ray: Any) -> None:
        self._ray = ray

    def stream(
        self, matcher: Matcher, pairs: Iterable[Pair], run: Run
    ) -> Iterator[tuple[list[Pair], Scores]]:
        from pairwright.distributed.worker import ScoringWorker

        if not _can_spread(matcher):
            yield from matcher.stream(pairs, run=run)
            return
        scheduler = scheduler_of(run) if matcher.capabilities.uses_prompts else None
        meter = _UsageMeter(scheduler) if scheduler and matcher.capabilities.costs_money else None
        settings = {"budget": run.budget, "retry_failed": run.retry_failed, "retry_bare": run.retry_bare}
        items = ((chunk, run.stop) for chunk in chunked(pairs, matcher.batch_size))
        with (
            self._relay(scheduler, run) as queue,
            closing(self._in_order(items, ScoringWorker, matcher, queue, settings)) as results,
        ):
            for (chunk, _), (scores, coverage) in results:
                coverage_of(run, matcher.name).add(coverage)
                yield chunk, replace(scores, usage=meter.corrected(scores.usage)) if meter else scores

    def embed(self, retriever: Matcher, texts: Sequence[str]) -> NDArray[np.float32]:
        return np.concatenate(list(self.map(THIS_PROCESS.embed, retriever, chunked(texts, _TEXTS_AT_ONCE))))

    def map(
        self, function: Callable[[State, Item], Result], state: State, items: Iterable[Item]
    ) -> Iterator[Result]:
        from pairwright.distributed.worker import MappingWorker

        return (result for _, result in self._in_order(iter(items), MappingWorker, state, function))

    @contextmanager
    def _relay(self, scheduler: RequestScheduler | None, run: Run) -> Iterator[Any]:
        """Yields the queue at which workers reach the scheduler."""
        ray = self._ray
        # On the driver's node, so that it outlives any worker's node.
        here = ray.util.scheduling_strategies.NodeAffinitySchedulingStrategy(
            ray.get_runtime_context().get_node_id(), soft=True
        )
        options = {"num_cpus": 0, "max_concurrency": _MOST_QUEUED_REQUESTS, "scheduling_strategy": here}
        queue = ray.remote(RpcQueue).options(**options).remote()
        serving = loop_of(run).submit(DriverRelay(queue, scheduler, run).serve())
        try:
            yield queue
        finally:
            serving.cancel()
            ray.kill(queue)

    def _in_order(
        self, items: Iterator[Item], worker: type, state: Any, *arguments: Any
    ) -> Generator[tuple[Item, Any], None, None]:
        """Each item with its result. Few are in memory at once.

        An item goes to the first actor that is free, so a busy cluster may leave some actors unstarted.
        """
        from pairwright.distributed.bundle import Bundle

        ray, matcher = self._ray, state if isinstance(state, Matcher) else None
        fitting, resources = _worker_resources([n["Resources"] for n in ray.nodes() if n["Alive"]], matcher)
        firsts, bundle = list(islice(items, fitting)), Bundle(state)
        log.info(f"Working on {counted(len(firsts), 'Ray worker')}.")
        kind = ray.remote(worker).options(max_restarts=-1, max_task_retries=_RETRIES, **resources)
        actors = [kind.remote(bundle, *arguments) for _ in firsts]
        busy = {actor.is_ready.remote(): actor for actor in actors}
        pending: deque[tuple[Item, Any]] = deque()
        used = set()
        try:
            for item in chain(firsts, items):
                (done,), _ = ray.wait(list(busy), fetch_local=False)
                actor = busy.pop(done)
                result = actor.apply.remote(item)
                busy[result] = actor
                used.add(actor)
                pending.append((item, result))
                if len(pending) > _PENDING_PER_WORKER * len(actors):
                    yield self._finished(*pending.popleft())
            yield from starmap(self._finished, pending)
            ray.wait([each.close.remote() for each in used], num_returns=len(used), timeout=_SECONDS_TO_CLOSE)
        finally:
            for actor in actors:
                ray.kill(actor)

    def _finished(self, item: Item, reference: Any) -> tuple[Item, Any]:
        if isinstance(result := self._ray.get(reference), InputError):
            raise result
        return item, result


def _worker_resources(nodes: list[dict[str, float]], matcher: Matcher | None) -> tuple[int, dict[str, int]]:
    """How many workers fit, and what each takes. A model takes GPUs if there are any, else several cores."""
    capabilities = matcher.capabilities if matcher else Capabilities()
    has_model = gpus = capabilities.accelerators
    if has_model and (fitting := sum(int(node.get("GPU", 0)) // gpus for node in nodes)):
        return fitting, {"num_gpus": gpus}
    sizes = [int(node["CPU"]) for node in nodes if node.get("CPU", 0) >= 1]
    if not sizes:
        raise InputError("The Ray cluster has no CPUs.")
    cpus = min(_MOST_CPUS_FOR_A_MODEL, *sizes) if has_model else 1
    fitting = sum(size // cpus for size in sizes)
    return min(fitting, _MOST_WORKERS_FOR_AN_API) if capabilities.costs_money else fitting, {"num_cpus": cpus}


class _UsageMeter:
    """A worker that dies never reports its usage, so calls and cost are read from the scheduler."""

    def __init__(self, scheduler: RequestScheduler) -> None:
        self._scheduler, self._calls, self._paid = scheduler, scheduler.calls, scheduler.paid

    def corrected(self, usage: Usage) -> Usage:
        calls, paid = self._scheduler.calls, self._scheduler.paid
        spent = None if usage.cost is None and calls > self._calls else paid - self._paid
        usage = replace(usage, calls=calls - self._calls, spent=spent)
        self._calls, self._paid = calls, paid
        return usage
