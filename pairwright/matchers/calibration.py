"""From scores to decisions and probabilities, fitted on dev, if that has enough pairs to decide."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from pairwright.core.metrics import DecisionMetric, decision_metrics, tally_by_score
from pairwright.core.pair import Pair
from pairwright.core.progress import log
from pairwright.core.scores import Floats
from pairwright.core.usage import counted
from pairwright.matchers.figures import DevScores, Figures, Source

FEWEST_PAIRS = 20
"""With fewer, one pair moves accuracy by more than five points."""
FEWEST_OF_A_CLASS = 5
"""With fewer, a coin gets the whole class right more often than one time in twenty."""
LEAST_PROBABILITY = 1e-7
_HASHES_KEPT = 32
_PENALTY = 0.1


def can_decide(dev: Sequence[Pair]) -> bool:
    """A repeated pair counts once. Of named classes, the two commonest count."""
    labels = {(pair.text_a, pair.text_b): pair.hard_label for pair in dev if pair.label is not None}
    counts = sorted(Counter(labels.values()).values())
    return len(labels) >= FEWEST_PAIRS and len(counts) > 1 and counts[-2] >= FEWEST_OF_A_CLASS


def warn_of_small_dev(dev: Sequence[Pair], outcome: str) -> None:
    log.warning(
        f"Dev is too small to decide, so {outcome}. It has {counted(len(dev), 'pair')}, and needs "
        f"{FEWEST_PAIRS} different ones, with {FEWEST_OF_A_CLASS} of each class."
    )


def deciding(dev: list[Pair] | None) -> list[Pair] | None:
    """A dev set that is too small counts as none."""
    if dev is None or can_decide(dev):
        return dev
    warn_of_small_dev(dev, "it is not used")
    return None


def best_threshold(
    is_match: NDArray[Any], scores: Floats, metric: DecisionMetric, weights: Floats | None = None
) -> float:
    """The cut that maximises `metric`, midway between two scores. A score at or above it is a match."""
    weights = np.ones(len(scores)) if weights is None else weights
    levels, matches, others = tally_by_score(is_match, scores, weights[None])
    found, wrongly_found = np.r_[0, matches[0].cumsum()], np.r_[0, others[0].cumsum()]
    counts = np.stack([wrongly_found[-1] - wrongly_found, wrongly_found, found[-1] - found, found], axis=1)
    quality = decision_metrics(counts.reshape(-1, 2, 2), binary=True)[metric]
    cuts = np.r_[np.nextafter(levels[0], np.inf), (levels[:-1] + levels[1:]) / 2, levels[-1]]
    best = np.flatnonzero(quality == quality.max())
    return float(cuts[best[len(best) // 2]])


def is_graded(scores: Floats) -> bool:
    """False for bare yes-or-no answers, which leave no threshold to choose."""
    return not np.isin(scores[~np.isnan(scores)], (0.0, 1.0)).all()


@dataclass(frozen=True)
class PlattScaling:
    """A logistic curve from a score, or from its log-odds, to the probability of a match."""

    slope: float
    intercept: float
    on_log_odds: bool

    @classmethod
    def fit(
        cls, is_match: NDArray[Any], scores: Floats, *, on_log_odds: bool, weights: Floats | None = None
    ) -> "PlattScaling":
        from scipy.optimize import minimize

        feature = log_odds(scores) if on_log_odds else scores
        centre, spread = feature.mean(), feature.std() or 1.0
        standard, wanted = (feature - centre) / spread, np.asarray(is_match, dtype=np.float64)
        # With a mean of 1, the penalty stays as strong.
        shares = np.ones(len(scores)) if weights is None else weights / weights.mean()

        def loss(curve: Floats) -> tuple[float, Floats]:
            logits = curve[0] * standard + curve[1]
            gaps = shares * (_logistic(logits) - wanted)
            value = shares @ (np.logaddexp(0, logits) - wanted * logits) + _PENALTY * curve[0] ** 2 / 2
            return value, np.array([gaps @ standard + _PENALTY * curve[0], gaps.sum()])

        steepness, offset = minimize(loss, np.zeros(2), jac=True, method="L-BFGS-B").x
        slope = steepness / spread
        if slope <= 0:  # Scores that say nothing on dev must not come out reversed.
            return cls(0.0, float(log_odds(np.average(is_match, weights=weights))), on_log_odds)
        return cls(float(slope), float(offset - slope * centre), on_log_odds)

    def __call__(self, scores: Floats) -> Floats:
        feature = log_odds(scores) if self.on_log_odds else scores
        return _logistic(self.slope * feature + self.intercept)


def _logistic(logits: Floats) -> Floats:
    """`distill` hashes a teacher's calibrated probabilities, so their last digits must stay."""
    return (1 + np.tanh(logits / 2)) / 2


@dataclass(frozen=True)
class Calibration:
    threshold: float | None = None
    curve: PlattScaling | None = None
    dev_hashes: tuple[str, ...] = ()
    """The smallest hashes of its dev pairs: a random sample of them, by which they are known again."""
    measured: DevScores | Figures | None = field(default=None, compare=False)

    @classmethod
    def fit(
        cls, is_match: list[bool], scores: Floats, metric: DecisionMetric, *, on_log_odds: bool,
        weights: Floats | None = None,
    ) -> Self:  # fmt: skip
        labels = np.array(is_match)
        curve = PlattScaling.fit(labels, scores, on_log_odds=on_log_odds, weights=weights)
        return cls(best_threshold(labels, scores, metric, weights), curve)

    def with_dev(self, pairs: Sequence[Pair], earlier: Iterable[str] = ()) -> Self:
        return replace(self, dev_hashes=tuple(sorted({*earlier, *hashes_of(pairs)})[:_HASHES_KEPT]))

    def measured_on(self, source: Source) -> Self:
        """With its figures marked as coming from there."""
        return replace(self, measured=self.measured and replace(self.measured, source=source))

    def was_chosen_on(self, hashes: set[str]) -> bool:
        """Whether a tenth or more of its dev pairs are among these."""
        return bool(self.dev_hashes) and 10 * len(hashes.intersection(self.dev_hashes)) >= len(
            self.dev_hashes
        )


def hashes_of(pairs: Sequence[Pair]) -> set[str]:
    both = ("\n".join(sorted((pair.text_a, pair.text_b))).encode(errors="replace") for pair in pairs)
    return {hashlib.blake2b(each, digest_size=6).hexdigest() for each in both}


def probabilities_of(logits: NDArray[Any]) -> NDArray[Any]:
    """The sigmoid of one column, which is a match's log-odds, or the softmax of several. NaN stays NaN."""
    with np.errstate(invalid="ignore"):
        if logits.shape[1] == 1:
            return np.exp(-np.logaddexp(0, -logits))
        return np.exp(logits - np.logaddexp.reduce(logits, axis=1, keepdims=True))


def log_odds(probability: Any) -> Floats:
    clipped = np.minimum(np.maximum(probability, LEAST_PROBABILITY), 1 - LEAST_PROBABILITY)
    return np.log(clipped / (1 - clipped))
