"""The candidates that a job has scored so far. No pair is scored twice."""

import numpy as np

from pairwright.core.scores import Floats
from pairwright.linkage.candidates import codes_of
from pairwright.linkage.evidence import RecordPair, logits_of, places_of
from pairwright.search.scoring import PairScorer
from pairwright.search.terms import Indices


class ScoredCandidates:
    """The arrays are in the order of `pairs`, which is sorted."""

    def __init__(self, scorer: PairScorer) -> None:
        self.scorer, self.matcher = scorer, scorer.matcher
        self.pairs: Indices = np.empty((0, 2), dtype=np.int64)
        self.scores: Floats = np.empty(0)
        self.accepted = np.empty(0, dtype=bool)
        self.errors: dict[RecordPair, str] = {}

    @property
    def logits(self) -> Floats:
        return logits_of(self.matcher, self.scores)

    def add(self, pairs: Indices) -> Indices:
        """Scores those that are new, in the order given, and returns their places."""
        firsts = np.sort(np.unique(codes_of(pairs), return_index=True)[1])
        new = pairs[firsts[places_of(pairs[firsts], self.pairs) < 0]]
        if not len(new) and len(self.pairs):
            return np.empty(0, dtype=np.int64)
        scored = self.scorer(new)
        self.errors |= {(int(new[at, 0]), int(new[at, 1])): error for at, error in scored.errors.items()}
        order = np.argsort(codes_of(every := np.concatenate([self.pairs, new])))
        self.pairs = every[order]
        self.scores = np.concatenate([self.scores, scored.scores])[order]
        self.accepted = np.concatenate([self.accepted, scored.accepted])[order]
        return np.flatnonzero(order >= len(order) - len(new))

    def replace_scores(self, pairs: Indices, scores: Floats) -> None:
        """Of those among `pairs` that it holds."""
        held = (places := places_of(pairs, self.pairs)) >= 0
        self.scores[places[held]] = scores[held]
        self.accepted[places[held]] = scores[held] >= self.matcher.threshold
