"""The candidates that a job has scored so far, with the cost and the failures.

In a large job, a `Screen` estimates every score first. The matcher scores only the pairs that are in doubt.
"""

from itertools import starmap

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from pairwright.candidates.generators import CandidateGenerator, codes_of, distinct_pairs
from pairwright.candidates.ranking import Indices
from pairwright.core.pair import Pair
from pairwright.core.progress import log, progress
from pairwright.core.records import without_field_names
from pairwright.core.run import Run
from pairwright.core.scores import Floats
from pairwright.core.usage import counted, spending
from pairwright.linkage.evidence import RecordPair, as_array, centred_log_odds, places_of
from pairwright.linkage.guards import Guard, is_untrained
from pairwright.linkage.records import DistinctRecords
from pairwright.linkage.screen import Screen
from pairwright.matchers.base import Matcher
from pairwright.matchers.calibration import log_odds
from pairwright.matchers.dry_run import end_dry_run
from pairwright.matchers.observing import awaits_statistics
from pairwright.matchers.scoring import Workers
from pairwright.matchers.tally import ScoringTally
from pairwright.tables.splits import SAMPLE_SIZE

_FEWEST_SCREENED = 20_000
_TAUGHT_BY = 5000
"""So many of the matcher's scores teach the screen."""
_SMALLEST_BATCH, _BATCH_SHARE, _BATCH_GROWTH = 500, 0.0005, 1.3
_TOLERATED = {True: 0.005, False: 0.02}
"""Once the matcher overturns less than this share of a batch, the screen decides the surer pairs. A false
match is worse than a missed one."""


class ScoredCandidates:
    """The arrays are in the order of `pairs`, which is sorted."""

    def __init__(
        self, matcher: Matcher, records: DistinctRecords, generator: CandidateGenerator, run: Run,
        workers: Workers, *, unscored: NDArray[np.bool_], guard: Guard | None = None, dry_run_note: str = "",
    ) -> None:  # fmt: skip
        """No pair with one of the `unscored` records is added."""
        self.matcher, self._guard, self._records, self._unscored = matcher, guard, records, unscored
        self._generator, self._run, self._workers, self._dry_run_note = generator, run, workers, dry_run_note
        self._tally = ScoringTally[RecordPair](matcher.name, place=lambda pair: records.place(*pair))
        able = matcher.capabilities
        self._reads_names = able.uses_prompts or bool(matcher.training.fields)
        self._reads_values = is_untrained(matcher)
        self._may_screen = generator.is_large and not (able.costs_money or able.uses_prompts)
        self._screen: Screen | None = None
        self.pairs: Indices = np.empty((0, 2), dtype=np.int64)
        self.scores: Floats = np.empty(0)
        self.accepted = np.empty(0, dtype=bool)
        self.estimated = np.empty(0, dtype=bool)
        """Where the score is the screen's."""
        self.errors = self._tally.errors
        self.objections: dict[RecordPair, str] = {}
        """The guard's, to pairs that the matcher accepted."""
        # A matcher that weights rare terms learns from these which are rare.
        size = SAMPLE_SIZE if awaits_statistics(matcher) or not generator.is_large else _SMALLEST_BATCH
        sample = range(0, len(records), len(records) // size + 1)
        matcher.prepare([self._pair(each, each) for each in sample])

    @property
    def logits(self) -> Floats:
        return self.logits_at(None)

    def logits_at(self, places: Indices | None) -> Floats:
        scores = self.scores
        if self.objections:
            scores = scores.copy()
            scores[places_of(as_array(self.objections), self.pairs)] = np.nan
        return centred_log_odds(self.matcher, scores, places)

    def add(self, pairs: Indices, known: tuple[Indices, Floats] | None = None) -> Indices:
        """Scores those that are new, in the order given, and returns their places.

        `known` are sorted pairs with the matcher's scores. Those stand, and a screen learns from them.
        """
        if self._unscored.any():
            pairs = pairs[~(self._unscored[pairs[:, 0]] | self._unscored[pairs[:, 1]])]
        if not (np.diff(codes := codes_of(pairs)) > 0).all():
            pairs = pairs[np.sort(np.unique(codes, return_index=True)[1])]
        new = pairs[places_of(pairs, self.pairs) < 0] if len(self.pairs) else pairs
        if not len(new) and len(self.pairs):
            return np.empty(0, dtype=np.int64)
        if self._may_screen and not self._screen and len(new) >= _FEWEST_SCREENED:
            self._learn_screen(*(known := known or self._sample(new)))
        scores, found = np.zeros(len(new)), places_of(new, known[0]) if known else np.full(len(new), -1)
        scores[found >= 0] = known[1][found[found >= 0]] if known else ()
        accepted, rest = scores >= self.matcher.threshold, np.flatnonzero(found < 0)
        scores[rest], accepted[rest] = (self._estimate if self._screen else self._score)(new[rest])
        order = np.argsort(codes_of(new), kind="stable")
        before = np.searchsorted(codes_of(self.pairs), codes_of(new)[order])
        self.pairs = np.insert(self.pairs, before, new[order], axis=0)
        self.scores = np.insert(self.scores, before, scores[order])
        self.accepted = np.insert(self.accepted, before, accepted[order])
        self.estimated = np.insert(self.estimated, before, (found < 0)[order] & bool(self._screen))
        places = before + np.arange(len(new))
        self._ask_the_guard(places[~self.estimated[places]])
        return places

    def drop(self, places: Indices) -> None:
        """Forgets these pairs, except those that failed or that the guard objected to."""
        places = np.setdiff1d(places, places_of(as_array([*self.objections, *self.errors]), self.pairs), True)
        for name in ("pairs", "scores", "accepted", "estimated"):
            setattr(self, name, np.delete(getattr(self, name), places, axis=0))

    def settle(
        self, places: Indices | None = None, *, leads: Floats | None = None, exact: bool = False
    ) -> None:
        """Has the matcher score the estimated pairs that are most in doubt, until it overturns hardly any.

        `leads` are every pair's log-odds, where more than its own score decides. With `exact`, the screen may
        only reject.
        """
        places = np.flatnonzero(self.estimated) if places is None else places[self.estimated[places]]
        if not len(places):
            return
        before = self.logits
        leads = before if leads is None else leads
        exact = exact or bool(self.matcher.never_match)  # The screen knows nothing of rules.
        for accepts in (True, False):
            side = places[(leads[places] >= 0) == accepts]
            side = side[np.argsort(abs(leads[side]).astype(np.float32))]
            size = len(side) if accepts and exact else max(_SMALLEST_BATCH, int(_BATCH_SHARE * len(places)))
            while len(batch := np.sort(side[:size])):
                self.scores[batch], self.accepted[batch] = self._score(self.pairs[batch])
                self.estimated[batch] = False
                moved = self.logits_at(batch) - before[batch]
                if np.mean((leads[batch] + moved >= 0) != accepts) < _TOLERATED[accepts]:
                    break
                side, size = side[size:], int(_BATCH_GROWTH * size)
        self._ask_the_guard(places)

    def log_summary(self) -> None:
        scored = f"{self.matcher.name} scored {counted(int((~self.estimated).sum()), 'pair')}."
        screened = f"Cheap comparisons settled {self.estimated.sum():,} more." if self._screen else ""
        log.info(" ".join(filter(None, [scored, screened, spending(self._tally.usage)])))
        self._tally.warn_of_failures("The column error marks the rows that this may affect.")

    def check_answered(self) -> None:
        self._run.raise_if_stopped()
        self._tally.check_answered()

    @property
    def _gives_probabilities(self) -> bool:
        return self.matcher.capabilities.gives_probabilities

    def _learn_screen(self, pairs: Indices, scores: Floats) -> None:
        targets = log_odds(scores).clip(-12, 12) if self._gives_probabilities else scores
        if (answered := ~np.isnan(targets)).any():
            self._screen = Screen(
                self._records.columns, self._generator.overlap, pairs[answered], targets[answered]
            )

    def _estimate(self, pairs: Indices) -> tuple[Floats, NDArray[np.bool_]]:
        assert self._screen
        scores = (
            expit(self._screen.estimate(pairs)) if self._gives_probabilities else self._screen.estimate(pairs)
        )
        return scores, scores >= self.matcher.threshold

    def _sample(self, pairs: Indices) -> tuple[Indices, Floats]:
        """Half of it is from the most alike, since matches may be rare among the candidates."""
        some = pairs[
            np.random.default_rng(0).choice(len(pairs), min(len(pairs), 20 * _TAUGHT_BY), replace=False)
        ]
        alike = np.argsort(-self._generator.overlap(some), kind="stable")[: 2 * _TAUGHT_BY : 4]
        some = distinct_pairs(np.concatenate([some[alike], some[: _TAUGHT_BY // 2]]))
        return some, self._score(some)[0]

    def _ask_the_guard(self, places: Indices) -> None:
        if self._guard and self._guard.may_object:
            for at in places[self.accepted[places]].tolist():
                a, b = self.pairs[at].tolist()
                if objection := self._guard.objection(a, b):
                    self.objections[a, b], self.accepted[at] = objection, False

    def _pair(self, a: int, b: int) -> Pair:
        records = self._records
        pair = self._guard and self._guard.pair(a, b)
        if not pair and self._reads_values and not (records.blank[a] or records.blank[b]):
            pair = records.pair_of_values(records.values[a], records.values[b])
        pair = pair or records.pair(a, b)
        return pair if self._reads_names else without_field_names(pair)

    def _score(self, pairs: Indices) -> tuple[Floats, NDArray[np.bool_]]:
        scores, accepted, done = np.empty(len(pairs)), np.empty(len(pairs), dtype=bool), 0
        candidates = starmap(self._pair, map(np.ndarray.tolist, pairs))  # Few are in memory at once.
        end_dry_run(self._run, lambda: [(self.matcher, candidates)], self._dry_run_note)
        with progress("Scoring candidates", len(pairs)) as advance:
            for chunk, found in self._workers.stream(self.matcher, candidates, self._run):
                rows = slice(done, done + len(chunk))
                scores[rows], accepted[rows] = found.scores, [label == 1 for label in found.predicted]
                self._tally.add_scores(map(tuple, pairs[rows].tolist()), found)
                done = rows.stop
                advance(len(chunk))
        return scores, accepted
