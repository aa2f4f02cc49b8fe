"""Active learning in seconds: a fast model picks every round's pairs, and the student trains once."""

from pairwright.core.metrics import validation_metric
from pairwright.distill.active_learning import ActiveLearning
from pairwright.distill.context import DistillContext
from pairwright.distill.round_log import Result
from pairwright.distill.student import fingerprint_of, train_student
from pairwright.matchers.base import Matcher
from pairwright.matchers.capabilities import UsesPool

_FIRST_ROUND, _SMALLEST_ROUND = 100, 50
_GROWTH = 0.15


class FastActiveLearning(ActiveLearning):
    """Its rounds are small, and dev is noisy from one to the next, so it waits longer for a gain."""

    _patience = 8

    def __init__(self, context: DistillContext, planned: int, selector: Matcher) -> None:
        super().__init__(context, planned)
        self._selector, self._rounds_learned = selector, 0
        self._recipe = fingerprint_of(selector, [], [])
        if isinstance(selector, UsesPool):
            selector.use_pool(context.pool.pairs)

    def _round_size(self, picked: int, left: int) -> int:
        size = (
            max(round(_GROWTH * picked), _SMALLEST_ROUND) if picked else min(_FIRST_ROUND, self._planned // 3)
        )
        return left if left <= 1.5 * size else size

    def _results_are_saved(self) -> bool:
        return True

    def _picker(self) -> Matcher:
        return self._fitted(len(self._rounds))

    def _train_round(self, number: int, result: Result) -> None:
        result.rating = validation_metric(
            self._dev, self._fitted(number).score(self._dev, run=self._context.run)
        )

    def _fitted(self, rounds: int) -> Matcher:
        if self._rounds_learned != rounds:
            # Its own threshold of 0.5 marks the pairs that it is least sure of.
            self._selector.fit(self._context.gold.added_to(self._labelled(rounds)), run=self._context.run)
            self._rounds_learned = rounds
        return self._selector

    def _final_student(self) -> tuple[Matcher, int]:
        context = self._context
        train = context.gold.added_to(self._labelled())
        return train_student(context, train, self._dev, self._bought()), len(self._rounds) - 1
