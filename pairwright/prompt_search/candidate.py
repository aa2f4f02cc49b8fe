"""One variant of a prompt, its loss on each pair, and when one variant is clearly behind another."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from pairwright.core.metrics import rank_losses
from pairwright.core.pair import Pair, has_grades
from pairwright.core.run import Run
from pairwright.core.scores import Floats, Scores, concatenate
from pairwright.llm_match.matcher import LlmMatcher
from pairwright.matchers.base import decide
from pairwright.matchers.calibration import can_decide
from pairwright.matchers.scoring import score_with_progress

_CLEARLY_BEHIND = 1.645  # Standard errors: a one-sided test at 5%.
_FAILED_GRADE = 2.0  # The mean loss of a reversed order.


@dataclass(eq=False)
class PromptCandidate:
    name: str
    matcher: LlmMatcher
    _parts: list[Scores] = field(default_factory=list)

    @property
    def seen(self) -> int:
        return sum(map(len, self._parts))

    @property
    def scores(self) -> Scores:
        return decide(self.matcher, concatenate(self._parts))

    def advance(self, pairs: Sequence[Pair], run: Run) -> None:
        """Answer those of `pairs` that are new, and calibrate on them all.

        The winner is used calibrated, so a prompt that only leans to one answer must not lose for that.
        """
        if self.seen >= len(pairs):
            return
        self._parts.append(score_with_progress(self.matcher, pairs[self.seen :], run, self.name))
        run.raise_if_stopped()
        scores = self.scores
        answered = [pair for pair, ok in zip(pairs, scores.answered, strict=True) if ok]
        if can_decide(answered) and not self.matcher.classes:
            self.matcher.calibrate(pairs, scores=scores)

    def losses(self, pairs: Sequence[Pair]) -> Floats:
        return pair_losses(self.scores, pairs)


def pair_losses(scores: Scores, pairs: Sequence[Pair]) -> Floats:
    """The squared shortfall of the right answer's probability. A failed pair counts as wholly wrong.

    It tells variants apart on fewer pairs than right-or-wrong does, and equals it for bare answers.
    With graded labels, it is the pair's share of 1 less Spearman's correlation.
    """
    count = min(len(pairs), len(scores))
    if has_grades(pairs):
        grades, answered = np.array([pair.label for pair in pairs[:count]]), scores.answered[:count]
        found = np.full(count, _FAILED_GRADE)
        if answered.any():
            found[answered] = rank_losses(grades[answered], scores.scores[:count][answered])
        return found
    table = scores.probabilities
    if table is None:  # A grade that is not calibrated stands in for a probability.
        table = np.stack([1 - scores.scores, scores.scores], axis=1)
    right = [scores.classes.index(pair.hard_label or 0) for pair in pairs[:count]]
    return (1 - np.nan_to_num(table[np.arange(count), right])) ** 2


def is_clearly_behind(excess: Floats) -> bool:
    return bool(excess.mean() > _CLEARLY_BEHIND * excess.std(ddof=1) / np.sqrt(len(excess)))


def are_right(scores: Scores, pairs: Sequence[Pair]) -> NDArray[np.bool_]:
    return np.array([label == pair.hard_label for label, pair in zip(scores.predicted, pairs, strict=False)])
