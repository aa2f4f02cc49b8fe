"""The base of matchers that take statistics from texts, but learn nothing from labels."""

from collections.abc import Iterable, Sequence

from pairwright.core.matchers.base import Matcher
from pairwright.core.pair import Pair
from pairwright.core.runs.run import Run
from pairwright.data.splits import SAMPLE_SIZE, sample_and_count


class ObservingMatcher(Matcher):
    """Statistics come from the training pairs, or else from the first input, and then stay frozen.

    A kind provides `_learn` and `_awaits_statistics`.
    """

    def _observe(self, sample: Sequence[Pair]) -> None:
        if self._awaits_statistics and sample:
            self._learn(list(sample))

    def _start(self, pairs: Iterable[Pair], run: Run) -> Iterable[Pair]:
        if self._awaits_statistics:
            pairs = list(pairs) if iter(pairs) is pairs else pairs
            self._observe(sample_and_count(pairs, SAMPLE_SIZE)[0])
        return pairs
