"""What is known about each candidate pair, in log-odds: from the matcher, the teacher and gold labels."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

import numpy as np

from pairwright.active.labels import LabelSet
from pairwright.active.teacher import LabelBatch
from pairwright.candidates.generators import codes_of
from pairwright.candidates.ranking import Indices
from pairwright.core.scores import Floats
from pairwright.matchers.base import Matcher
from pairwright.matchers.calibration import log_odds

RecordPair = tuple[int, int]

TEACHER_ERROR = 0.05
"""How often a teacher is taken to be wrong. So only a very sure matcher overrules it."""
CERTAIN = 40.0

_MOST = 12.0
_PER_DEVIATION = 3.0


class PairLabel(NamedTuple):
    pair: RecordPair
    probability: float
    """Of a match."""


class LinkLabels(LabelSet[RecordPair, PairLabel]):
    def __init__(self) -> None:
        super().__init__(lambda label: label.pair)

    def add_answers(self, bought: LabelBatch[RecordPair]) -> None:
        self.add("teacher", map(PairLabel._make, bought.probabilities.items()))

    def labels(self, pairs: Indices) -> Floats:
        """NaN where there is no label. `pairs` is sorted."""
        return _spread([*self.not_overruled(), *self.gold.values()], pairs)

    def log_odds(self, pairs: Indices) -> Floats:
        """0 where there is no label. `pairs` is sorted."""
        found = np.zeros(len(pairs) + 1)
        taught, gold = list(self.not_overruled()), list(self.gold.values())
        chances = np.clip([each.probability for each in taught], TEACHER_ERROR, 1 - TEACHER_ERROR)
        found[places_of(as_array(each.pair for each in taught), pairs)] = log_odds(chances)
        found[places_of(as_array(self.gold), pairs)] = [CERTAIN * (2 * each.probability - 1) for each in gold]
        return found[:-1]

    def source(self, pair: RecordPair, decision: bool) -> str:
        """Who decided: the highest authority that says so."""
        agreeing = (source for source, label in self.about(pair) if (label.probability >= 0.5) == decision)
        return next(agreeing, "matcher")


def centred_log_odds(matcher: Matcher, every: Floats, places: Indices | None = None) -> Floats:
    """Log-odds that are 0 at the matcher's threshold. A pair that failed counts as no match."""
    scores = every if places is None else every[places]
    if matcher.capabilities.gives_probabilities:
        lead = log_odds(scores) - log_odds(matcher.threshold)
    elif (curve := matcher.calibration.curve) and curve.slope:
        lead = curve.slope * (scores - matcher.threshold)
    else:
        spread = np.nanstd(every) if np.isfinite(every).any() else 0
        lead = _PER_DEVIATION * (scores - matcher.threshold) / (spread or 1)
    return np.clip(np.nan_to_num(lead, nan=-_MOST), -_MOST, _MOST)


def places_of(wanted: Indices, pairs: Indices) -> Indices:
    """Where each of `wanted` stands among the sorted `pairs`, or -1."""
    if not len(wanted):
        return np.empty(0, dtype=np.int64)
    codes, known = codes_of(wanted), np.append(codes_of(pairs), -1)
    places = np.searchsorted(known[:-1], codes)
    return np.where(known[places] == codes, places, -1)


def as_array(pairs: Iterable[RecordPair]) -> Indices:
    return np.array(list(pairs), dtype=np.int64).reshape(-1, 2)


def _spread(labels: Collection[PairLabel], pairs: Indices) -> Floats:
    values = np.full(len(pairs) + 1, np.nan)
    values[places_of(as_array(each.pair for each in labels), pairs)] = [each.probability for each in labels]
    return values[:-1]
