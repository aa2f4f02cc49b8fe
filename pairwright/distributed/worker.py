"""A Ray actor: it unpacks its state once, and then works on the items that it is sent."""

import tempfile
from collections.abc import Callable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

from pairwright.core.errors import InputError
from pairwright.core.pair import Pair
from pairwright.core.run import Run, Stop
from pairwright.core.scores import Scores
from pairwright.distributed.bundle import Bundle
from pairwright.distributed.relay import DriverProxy
from pairwright.llm_match.billing.scheduler import RequestScheduler
from pairwright.matchers.coverage import Coverage, coverage_of


class Worker:
    def __init__(self, bundle: Bundle) -> None:
        self._bundle = bundle

    @cached_property
    def _folder(self) -> tempfile.TemporaryDirectory[str]:
        return tempfile.TemporaryDirectory(prefix="pairwright-worker-")

    @cached_property
    def _state(self) -> Any:
        return self._bundle.unpack(Path(self._folder.name))

    def is_ready(self) -> bool:
        """Ray answers once it has found room for the actor, and has started it."""
        return True

    def apply(self, item: Any) -> Any:
        """An error in the input is returned, since Ray would wrap it in a traceback."""
        try:
            return self._work(item)
        except InputError as error:
            return error

    def close(self) -> None:
        """An actor that is killed cleans up nothing."""
        self._folder.cleanup()

    def _work(self, item: Any) -> Any:
        raise NotImplementedError


class MappingWorker(Worker):
    def __init__(self, bundle: Bundle, function: Callable[[Any, Any], Any]) -> None:
        super().__init__(bundle)
        self._function = function

    def _work(self, item: Any) -> Any:
        return self._function(self._state, item)


class ScoringWorker(Worker):
    """Its state is a matcher. It has a run of its own, whose scheduler is the driver's."""

    def __init__(self, bundle: Bundle, queue: Any, settings: Mapping[str, Any]) -> None:
        super().__init__(bundle)
        self._queue, self._run = queue, Run(**settings)

    def _work(self, item: tuple[list[Pair], Stop | None]) -> tuple[Scores, Coverage]:
        """From a chunk and the driver's stop, to the scores and their coverage."""
        (pairs, stop), matcher, run = item, self._state, self._run
        # Only a worker that pays holds claims and reservations, which must be freed if it dies.
        pays = matcher.capabilities.costs_money
        run.resources.get(RequestScheduler, lambda: DriverProxy(self._queue, run, sends_heartbeats=pays))
        run.stop = run.stop or stop
        return matcher.score(pairs, run=run), coverage_of(run, matcher.name).take()
