"""Whether a converted encoder does as well as the one that it was made from."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np

from pairwright.core.errors import InputError
from pairwright.core.metrics import spearman, validation_metric, validation_metric_name, weighted_metric
from pairwright.core.pair import Pair, has_grades
from pairwright.core.progress import log
from pairwright.core.run import Run
from pairwright.core.scores import Floats, Scores
from pairwright.core.usage import counted
from pairwright.matchers.base import Matcher
from pairwright.matchers.coverage import silent_run
from pairwright.matchers.scoring import score_with_progress

_RESAMPLES = 200


@dataclass(frozen=True)
class ExportSettings:
    tolerance: float
    precision: str | None
    """The first to try. Without one, the fastest is."""
    layers: int | None
    epochs: int


@dataclass(frozen=True)
class ToleranceCheck:
    passed: bool
    evidence: str


@dataclass(frozen=True)
class ExportValidator:
    """Pairs on which to compare with the original: by their labels, or else by its own scores."""

    pairs: Sequence[Pair]
    original: Scores
    classes: Sequence[str] = ()

    @classmethod
    def of(cls, original: Matcher, pairs: Sequence[Pair]) -> "ExportValidator":
        with Run() as run:
            scores = score_with_progress(original, pairs, run, "Checking the original")
        if not scores.answered.any():
            raise InputError(
                f"{original.name} answers none of the pairs that check the export: {scores.errors[0]}. "
                "Give --dev or --pool, with pairs like those that it will meet."
            )
        if not scores.answered.all():
            log.info(f"The check leaves out {counted(int((~scores.answered).sum()), 'pair')} with no score.")
            return cls.of(original, list(compress(pairs, scores.answered)))
        return cls(pairs, scores, original.classes)

    @property
    def labelled(self) -> bool:
        return self.pairs[0].label is not None

    @property
    def measure(self) -> str:
        if self.labelled:
            return f"dev {validation_metric_name(self.classes, 'auc', graded=has_grades(self.pairs))}"
        return "rank correlation with the original"

    def score(self, matcher: Matcher, what: str) -> Scores:
        with silent_run(matcher.name) as run:
            return score_with_progress(matcher, self.pairs, run, f"Checking {what}")

    def quality(self, scores: Scores) -> float:
        if self.labelled:
            return validation_metric(self.pairs, scores, "auc")
        return self._agreement(self.original, scores)

    def judge(self, before: Scores, after: Scores, tolerance: float, leeway: float = 1) -> ToleranceCheck:
        """Labels decide where their sampling error allows. Elsewhere agreement does: it varies less.

        It may fall short of 1 by `leeway` times the tolerance.
        """
        agreement = self._agreement(before, after)
        agrees = 1 - agreement <= leeway * tolerance
        if not self.labelled:
            return ToleranceCheck(agrees, f"the scores keep a rank correlation of {agreement:.4f}")
        first, second, error = self.quality(before), self.quality(after), self._sampling_error(before, after)
        evidence = f"the {self.measure} goes from {first:.4f} to {second:.4f}, give or take {error:.4f}"
        if abs(first - second - tolerance) > error:
            return ToleranceCheck(first - second <= tolerance, evidence)
        return ToleranceCheck(
            agrees,
            f"{evidence}. Dev is too small to decide. The scores keep a rank correlation of {agreement:.4f}",
        )

    def _sampling_error(self, before: Scores, after: Scores) -> float:
        """Two standard errors of the drop, by a paired bootstrap."""
        count = len(self.pairs)
        weights = np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), _RESAMPLES)
        first, second = (
            weighted_metric(self.pairs, s, "auc", weights.astype(float)) for s in (before, after)
        )
        # A few pairs of which none changed show no error at all, yet the next one might have changed.
        return float(np.fmax(2 * np.nanstd(first - second), 1 / count))

    def _agreement(self, before: Scores, after: Scores) -> float:
        first, second = self._outputs(before), self._outputs(after)
        if min(np.ptp(first), np.ptp(second)) == 0:  # No order to compare.
            return 1 - float(np.abs(first - second).max())
        return float(spearman(first, second)[0])

    def _outputs(self, scores: Scores) -> Floats:
        return (
            scores.probabilities.ravel()
            if self.classes and scores.probabilities is not None
            else scores.scores
        )
