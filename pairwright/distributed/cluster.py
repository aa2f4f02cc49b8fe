"""Joining or starting a Ray cluster, and streaming chunks of pairs through its workers in order."""

import logging
import os
import pickle
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from importlib.util import find_spec
from typing import Any

from pairwright.core.errors import InputError, StoppedEarly, first_line
from pairwright.core.pair import Pair, chunked
from pairwright.core.progress import log
from pairwright.core.run import Run, loop_of
from pairwright.core.scores import Scores
from pairwright.core.usage import Usage
from pairwright.llm_match.billing.scheduler import RequestScheduler, scheduler_of
from pairwright.matchers.base import Matcher
from pairwright.matchers.capabilities import Capabilities
from pairwright.matchers.coverage import coverage_of

_MOST_CPUS_FOR_A_MODEL = 4
_MOST_WORKERS_FOR_AN_API = 8
_MOST_QUEUED_REQUESTS = 100_000


def stream_over_ray(
    matcher: Matcher, pairs: Iterable[Pair], run: Run, address: str
) -> Iterator[tuple[list[Pair], Scores]]:
    """Like `Matcher.stream`. It reads `pairs` twice."""
    if not matcher.capabilities.distributable:
        log.info(f"The work of {matcher.name} cannot be spread over workers, so Ray is not used.")
        yield from matcher.stream(pairs, run=run)
        return
    run.check_may_send()
    with connected(address) as ray, tempfile.TemporaryFile() as file, ExitStack() as cleanups:
        from pairwright.distributed.relay import ChunkFile, DriverRelay
        from pairwright.distributed.rpc_queue import RpcQueue

        chunk_file = ChunkFile(chunked(pairs, matcher.batch_size), file)
        scheduler = scheduler_of(run) if matcher.capabilities.uses_prompts else None
        # On the driver's node, so that it outlives any worker's node.
        here = ray.util.scheduling_strategies.NodeAffinitySchedulingStrategy(
            ray.get_runtime_context().get_node_id(), soft=True
        )
        options = {"num_cpus": 0, "max_concurrency": _MOST_QUEUED_REQUESTS, "scheduling_strategy": here}
        queue = ray.remote(RpcQueue).options(**options).remote()
        cleanups.callback(ray.kill, queue)
        cleanups.callback(loop_of(run).submit(DriverRelay(queue, chunk_file, scheduler, run).serve()).cancel)
        meter = _UsageMeter(scheduler) if scheduler and matcher.capabilities.costs_money else None
        outcomes = _outcomes(matcher, queue, len(chunk_file), run)
        for outcome, chunk in zip(outcomes, chunked(pairs, matcher.batch_size), strict=True):
            if isinstance(outcome, InputError):
                raise outcome
            scores, coverage = outcome
            coverage_of(run, matcher.name).add(coverage)
            yield chunk, replace(scores, usage=meter.corrected(scores.usage)) if meter else scores


@contextmanager
def connected(address: str) -> Iterator[Any]:
    if not find_spec("ray"):
        raise InputError("--ray needs Ray: in pairwright's folder, run pip install '.[ray]'.")
    if address.startswith("ray://"):
        raise InputError(
            "Ray Data does not work through ray://. Run on a node, with --ray auto or HOST:PORT."
        )
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    os.environ.setdefault("RAY_BACKEND_LOG_LEVEL", "fatal")  # It reports Ray Data's own set-up as an error.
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


def _outcomes(matcher: Matcher, queue: Any, chunks: int, run: Run) -> Iterator[Any]:
    import ray.data

    from pairwright.distributed.bundle import MatcherBundle
    from pairwright.distributed.worker import Worker

    logging.getLogger("ray.data").setLevel(logging.ERROR)
    workers, resources = worker_resources(
        [node["Resources"] for node in ray.nodes() if node["Alive"]], matcher
    )
    workers = min(workers, chunks)
    log.info(f"Scoring on {workers} Ray worker(s).")
    numbers = ray.data.from_items(list(range(chunks)), override_num_blocks=chunks)
    numbers.context.execution_options.preserve_order = True
    numbers.context.enable_progress_bars = False
    settings = {"budget": run.budget, "retry_failed": run.retry_failed, "retry_bare": run.retry_bare}
    scored = numbers.map_batches(
        Worker,
        fn_constructor_args=(queue, MatcherBundle.of(matcher), settings),
        compute=ray.data.ActorPoolStrategy(
            min_size=1, max_size=workers, initial_size=workers, max_tasks_in_flight_per_actor=1
        ),
        batch_size=1,
        **resources,
    )
    for batch in scored.iter_batches(batch_size=None, batch_format="pyarrow"):
        yield from map(pickle.loads, batch["outcome"].to_pylist())


def worker_resources(nodes: list[dict[str, float]], matcher: Matcher | None) -> tuple[int, dict[str, int]]:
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
