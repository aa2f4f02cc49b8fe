"""Where a command's heavy work is done. This class does it in this process, and `distributed` on Ray."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from pairwright.core.pair import Pair
from pairwright.core.run import Run
from pairwright.core.scores import Scores
from pairwright.matchers.base import Matcher
from pairwright.matchers.capabilities import Embedder

State = TypeVar("State")
Item = TypeVar("Item")
Result = TypeVar("Result")


class Workers:
    def stream(
        self, matcher: Matcher, pairs: Iterable[Pair], run: Run
    ) -> Iterator[tuple[list[Pair], Scores]]:
        """Like `Matcher.stream`."""
        return matcher.stream(pairs, run=run)

    def embed(self, retriever: Matcher, texts: Sequence[str]) -> NDArray[np.float32]:
        assert isinstance(retriever, Embedder)
        return retriever.embed(texts)

    def map(
        self, function: Callable[[State, Item], Result], state: State, items: Iterable[Item]
    ) -> Iterator[Result]:
        """In order. Each worker gets `state` once."""
        return (function(state, item) for item in items)


THIS_PROCESS = Workers()
