"""The base of matchers that take statistics from texts, but learn nothing from labels."""

from collections.abc import Iterable, Sequence

from pairwright.core.pair import Pair
from pairwright.core.run import Run
from pairwright.matchers.base import Matcher, Preparation
from pairwright.tables.splits import SAMPLE_SIZE, sample_and_count


class ObservingMatcher(Matcher):
    """Statistics come from the training pairs, or else from the first input, and then stay frozen.

    A kind provides `learn` and `awaits_statistics`.
    """

    @property
    def awaits_statistics(self) -> bool:
        """Whether the first input that it sees would decide its later scores."""
        raise NotImplementedError

    def _adapt(self, given: Preparation) -> list[str]:
        notes = super()._adapt(given)
        if not given.will_fit:
            self._observe(given.sample)
        return notes

    def _observe(self, sample: Sequence[Pair]) -> None:
        if self.awaits_statistics and sample:
            self.learn(list(sample))

    def _first_pass(self, pairs: Iterable[Pair], run: Run) -> Iterable[Pair]:
        if self.awaits_statistics:
            pairs = list(pairs) if iter(pairs) is pairs else pairs
            self._observe(sample_and_count(pairs, SAMPLE_SIZE)[0])
        return pairs


def awaits_statistics(matcher: Matcher) -> bool:
    return isinstance(matcher, ObservingMatcher) and matcher.awaits_statistics
