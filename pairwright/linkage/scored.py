"""The candidates that a job has scored so far, with the cost and the failures. No pair is scored twice."""

from itertools import starmap

import numpy as np
from numpy.typing import NDArray

from pairwright.candidates.generators import codes_of
from pairwright.candidates.terms import Indices
from pairwright.core.pair import Pair
from pairwright.core.progress import log, progress
from pairwright.core.records import without_field_names
from pairwright.core.run import Run
from pairwright.core.scores import Floats
from pairwright.core.usage import counted, spending
from pairwright.linkage.evidence import RecordPair, as_array, centred_log_odds, places_of
from pairwright.linkage.guards import Guard
from pairwright.linkage.records import DistinctRecords
from pairwright.matchers.base import Matcher
from pairwright.matchers.dry_run import end_dry_run
from pairwright.matchers.scoring import Workers
from pairwright.matchers.tally import ScoringTally
from pairwright.tables.splits import SAMPLE_SIZE


class ScoredCandidates:
    """The arrays are in the order of `pairs`, which is sorted."""

    def __init__(
        self, matcher: Matcher, records: DistinctRecords, run: Run, workers: Workers, *,
        unscored: NDArray[np.bool_], guard: Guard | None = None, dry_run_note: str = "",
    ) -> None:  # fmt: skip
        """No pair with one of the `unscored` records is added."""
        self.matcher, self._guard, self._records, self._unscored = matcher, guard, records, unscored
        self._run, self._workers, self._dry_run_note = run, workers, dry_run_note
        self._tally = ScoringTally[RecordPair](matcher.name, place=lambda pair: records.place(*pair))
        self._reads_names = matcher.capabilities.uses_prompts or bool(matcher.training.fields)
        self.pairs: Indices = np.empty((0, 2), dtype=np.int64)
        self.scores: Floats = np.empty(0)
        self.accepted = np.empty(0, dtype=bool)
        self.errors = self._tally.errors
        self.objections: dict[RecordPair, str] = {}
        """The guard's, to pairs that the matcher accepted."""
        # A matcher that weights rare terms learns from these which are rare.
        sample = range(0, len(records), len(records) // SAMPLE_SIZE + 1)
        matcher.prepare([self._pair(each, each) for each in sample])

    @property
    def logits(self) -> Floats:
        scores = self.scores.copy()
        scores[places_of(as_array(self.objections), self.pairs)] = np.nan
        return centred_log_odds(self.matcher, scores)

    def add(self, pairs: Indices) -> Indices:
        """Scores those that are new, in the order given, and returns their places."""
        pairs = pairs[~self._unscored[pairs].any(axis=1)]
        firsts = np.sort(np.unique(codes_of(pairs), return_index=True)[1])
        new = pairs[firsts[places_of(pairs[firsts], self.pairs) < 0]]
        if not len(new) and len(self.pairs):
            return np.empty(0, dtype=np.int64)
        scores, accepted = self._score(new)
        if self._guard:
            for at in np.flatnonzero(accepted):
                a, b = new[at].tolist()
                if objection := self._guard.objection(a, b):
                    self.objections[a, b], accepted[at] = objection, False
        order = np.argsort(codes_of(every := np.concatenate([self.pairs, new])))
        self.pairs = every[order]
        self.scores = np.concatenate([self.scores, scores])[order]
        self.accepted = np.concatenate([self.accepted, accepted])[order]
        return np.flatnonzero(order >= len(order) - len(new))

    def replace_scores(self, pairs: Indices, scores: Floats) -> None:
        """Of those among `pairs` that it holds."""
        held = (places := places_of(pairs, self.pairs)) >= 0
        self.scores[places[held]] = scores[held]
        self.accepted[places[held]] = scores[held] >= self.matcher.threshold

    def log_summary(self) -> None:
        scored = f"{self.matcher.name} scored {counted(len(self.pairs), 'pair')}."
        log.info(f"{scored} {spending(self._tally.usage)}".strip())
        self._tally.warn_of_failures("The column error marks the rows that this may affect.")

    def check_answered(self) -> None:
        self._run.raise_if_stopped()
        self._tally.check_answered()

    def _pair(self, a: int, b: int) -> Pair:
        pair = (self._guard or self._records).pair(a, b)
        return pair if self._reads_names else without_field_names(pair)

    def _score(self, pairs: Indices) -> tuple[Floats, NDArray[np.bool_]]:
        scores, accepted, done = np.empty(len(pairs)), np.empty(len(pairs), dtype=bool), 0
        candidates = starmap(self._pair, pairs)  # Made as they are read, so that few are in memory.
        end_dry_run(self._run, lambda: [(self.matcher, candidates)], self._dry_run_note)
        with progress("Scoring candidates", len(pairs)) as advance:
            for chunk, found in self._workers.stream(self.matcher, candidates, self._run):
                rows = slice(done, done + len(chunk))
                scores[rows], accepted[rows] = found.scores, [label == 1 for label in found.predicted]
                self._tally.add_scores(map(tuple, pairs[rows].tolist()), found)
                done = rows.stop
                advance(len(chunk))
        return scores, accepted
