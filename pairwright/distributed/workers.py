"""`Workers` on a Ray cluster: scoring, embedding and searching for candidates."""

import tempfile
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pairwright.core.errors import InputError
from pairwright.core.pair import Pair
from pairwright.core.run import Run
from pairwright.core.scores import Scores
from pairwright.distributed.cluster import connected, stream_over_ray, worker_resources
from pairwright.matchers.base import Matcher
from pairwright.matchers.scoring import THIS_PROCESS, Item, Result, State, Workers

_TEXTS_AT_ONCE = 1000
_RESTARTS = 3


@contextmanager
def workers_at(address: str | None) -> Iterator[Workers]:
    """One connection serves all the steps of a command. Without an address, Ray is not used."""
    if address is None:
        yield THIS_PROCESS
        return
    with connected(address) as ray:
        yield _RayWorkers(ray, address)


class _RayWorkers(Workers):
    def __init__(self, ray: Any, address: str) -> None:
        self._ray, self._address = ray, address

    def stream(
        self, matcher: Matcher, pairs: Iterable[Pair], run: Run
    ) -> Iterator[tuple[list[Pair], Scores]]:
        return stream_over_ray(matcher, pairs, run, self._address)

    def embed(self, retriever: Matcher, texts: Sequence[str]) -> NDArray[np.float32]:
        chunks = (texts[start : start + _TEXTS_AT_ONCE] for start in range(0, len(texts), _TEXTS_AT_ONCE))
        return np.concatenate(list(self.map(THIS_PROCESS.embed, retriever, chunks)))

    def map(
        self, function: Callable[[State, Item], Result], state: State, items: Iterable[Item]
    ) -> Iterator[Result]:
        from pairwright.distributed.bundle import MatcherBundle

        ray, matcher = self._ray, state if isinstance(state, Matcher) else None
        count, resources = worker_resources([n["Resources"] for n in ray.nodes() if n["Alive"]], matcher)
        shared = ray.put(MatcherBundle.of(matcher) if matcher else state)
        actor = ray.remote(_Actor).options(max_restarts=_RESTARTS, max_task_retries=_RESTARTS, **resources)
        actors: list[Any] = []
        pending: deque[Any] = deque()
        try:
            for number, item in enumerate(items):
                if number < count:
                    actors.append(actor.remote(shared))
                pending.append(actors[number % count].apply.remote(function, item))
                if len(pending) >= 2 * count:
                    yield self._result(pending.popleft())
            yield from map(self._result, pending)
        finally:
            for each in actors:
                ray.kill(each)

    def _result(self, reference: Any) -> Any:
        if isinstance(result := self._ray.get(reference), InputError):
            raise result
        return result


class _Actor:
    def __init__(self, state: Any) -> None:
        from pairwright.distributed.bundle import MatcherBundle

        self._folder = tempfile.TemporaryDirectory(prefix="pairwright-worker-")
        self._state = state.unpack(Path(self._folder.name)) if isinstance(state, MatcherBundle) else state

    def apply(self, function: Callable[[Any, Any], Any], item: Any) -> Any:
        """An error in the input is returned, since Ray would wrap it in a traceback."""
        try:
            return function(self._state, item)
        except InputError as error:
            return error
