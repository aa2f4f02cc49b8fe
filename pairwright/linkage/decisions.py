"""From the candidates' scores to the links between rows: each row's best, a one-to-one assignment, or all."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.optimize import linprog
from scipy.special import expit

from pairwright.candidates.generators import MOST_IN_A_SMALL_JOB, CandidateGenerator
from pairwright.candidates.ranking import Indices, group_starts, rank_within, spans, tie_score
from pairwright.core.scores import Floats
from pairwright.linkage.evidence import CERTAIN, LinkLabels
from pairwright.linkage.records import DistinctRecords, RowGroups
from pairwright.linkage.scored import ScoredCandidates
from pairwright.linkage.screen import same_letters
from pairwright.linkage.settings import Keep

# The solver ignores gains under 1e-7. Scaled so, a tie-break counts, and so does a link of no affinity.
_RESOLUTION, _ANY_LINK = 1000, 1e-6
_PER_TIE_SCORE = 4
_LINKS_AT_ONCE = 100_000
_TIE_BREAK = 1e-5  # Above the rounding error of a cosine, and below any real difference.


class Link(NamedTuple):
    left: int
    right: int
    score: float
    affinity: float


@dataclass(frozen=True)
class Links:
    """The links between rows. Each left row has a stretch of `right` and `scores`, with its best link first.

    The repeats of a left row share one stretch. Two records of 5,000 rows each have 25 million links.
    """

    starts: Indices
    counts: Indices
    right: Indices
    scores: Floats
    affinities: Floats
    right_rows: int

    def of_rows(self, left: Indices) -> tuple[Indices, Indices, Floats, Floats]:
        """The fields of each of their links."""
        places = spans(self.starts[left], self.counts[left])
        return (
            np.repeat(left, self.counts[left]),
            self.right[places],
            self.scores[places],
            self.affinities[places],
        )

    def in_blocks(self, first: int = _LINKS_AT_ONCE) -> list[Indices]:
        """All left rows, in blocks of a bounded number of links. The first has about `first`."""
        ends = np.cumsum(np.maximum(self.counts, 1))
        cuts = np.unique(np.searchsorted(ends, np.arange(first, ends[-1], _LINKS_AT_ONCE)))
        return np.split(np.arange(len(ends)), cuts)

    def __iter__(self) -> Iterator[Link]:
        for rows in self.in_blocks():
            yield from map(Link, *(each.tolist() for each in self.of_rows(rows)))

    def __len__(self) -> int:
        return int(self.counts.sum())

    @cached_property
    def partners(self) -> tuple[Indices, Indices]:
        """For each row of each side: the other row of its first link, or -1."""
        linked, of_left = np.flatnonzero(self.counts), np.full(len(self.counts), -1)
        of_left[linked] = self.right[self.starts[linked]]
        firsts = linked[np.unique(self.starts[linked], return_index=True)[1]]
        left, right, *_ = self.of_rows(firsts)
        of_right = np.full(self.right_rows, len(self.counts))
        np.minimum.at(of_right, right, left)
        return of_left, np.where(of_right < len(self.counts), of_right, -1)


@dataclass(frozen=True)
class Decisions:
    """Each array has one entry for each of `pairs`, which is sorted."""

    pairs: Indices
    scores: Floats
    """As the output shows them. NaN where the matcher failed."""
    accepted: NDArray[np.bool_]
    accepted_alone: NDArray[np.bool_]
    """If it had no rivals."""
    affinities: Floats
    """They rank the candidates of a record. Two variants often score alike, so shared terms count too."""


class TieScores:
    """Each candidate's `tie_score`. It is slow, so it is worked out once, and only where it is needed."""

    def __init__(self, records: DistinctRecords, pairs: Indices) -> None:
        self._records, self._texts = records, records.texts
        self._are_many = len(records) > MOST_IN_A_SMALL_JOB
        self._pairs, self._scores = pairs, np.full(len(pairs), np.nan)

    def of(self, chosen: NDArray[np.bool_], *, alone_too: bool = False) -> Floats:
        """0 for a pair with no rival among the `chosen`. With `alone_too`, not if it may be a repeat."""
        places, texts = np.flatnonzero(chosen), self._texts
        pairs = self._pairs[places]
        needed, is_variant = _contested(pairs), same_letters(self._records.columns, pairs)
        if self._are_many and len(self._records.columns) > 1:  # Other fields break the other ties.
            needed &= is_variant
        elif alone_too:
            needed |= is_variant
        needed |= pairs[:, 0] == pairs[:, 1]
        self._scores[places[pairs[:, 0] == pairs[:, 1]]] = tie_score("", "")
        new = places[needed & np.isnan(self._scores[places])]
        self._scores[new] = [tie_score(texts[a], texts[b]) for a, b in self._pairs[new].tolist()]
        return np.where(needed, self._scores[places], 0)

    def shifts(self, logits: Floats) -> Floats:
        """To add to the logits. A matcher may score C++ and C# alike, and as equal rivals both would lose.

        So an identical text gains, and one that shares fewer numbers and symbols than a rival falls behind.
        """
        fitting, shifts, best = logits >= 0, np.zeros(len(logits)), np.zeros(len(self._texts))
        ties, left = self.of(fitting, alone_too=True), self._pairs[fitting, 0]
        np.maximum.at(best, left, ties)
        shifts[fitting] = np.floor(ties) + ties - best[left]
        return _PER_TIE_SCORE * shifts


def by_threshold(scored: ScoredCandidates, generator: CandidateGenerator, answers: LinkLabels) -> Decisions:
    gold = answers.log_odds(scored.pairs)
    accepted = np.where(gold == 0, scored.accepted, gold > 0)
    scores = np.where(np.isnan(scored.scores) & (gold != 0), gold > 0, scored.scores)
    affinities = scores - scored.matcher.threshold + generator.overlap(scored.pairs) + gold
    return Decisions(scored.pairs, scores, accepted, accepted, affinities)


def by_rivals(scored: ScoredCandidates, log_odds: Floats, answers: LinkLabels) -> Decisions:
    """`log_odds` are a `RivalModel`'s."""
    known = answers.log_odds(scored.pairs)
    is_gold = abs(known) == CERTAIN
    log_odds = np.where(is_gold, 2 * known, np.where(np.isnan(scored.scores), np.nan, log_odds))
    return Decisions(scored.pairs, expit(log_odds), log_odds >= 0, scored.logits + known >= 0, log_odds)


def links_of(decisions: Decisions, ties: TieScores, records: DistinctRecords, keep: Keep) -> Links:
    accepted = decisions.accepted
    affinities = decisions.affinities[accepted] + _TIE_BREAK * ties.of(accepted)
    return choose(decisions.pairs[accepted], decisions.scores[accepted], affinities, keep, *records.rows)


def choose(
    pairs: Indices, scores: Floats, affinities: Floats, keep: Keep, left: RowGroups, right: RowGroups
) -> Links:
    """From links between records to links between rows."""
    order = np.lexsort((right.firsts[pairs[:, 1]], -affinities, pairs[:, 0]))
    (a, b), scores, affinities = pairs[order].T, scores[order], affinities[order]
    if keep == "one-to-one":
        link = np.repeat(np.arange(len(a)), _assigned(pairs[order], affinities, left, right))
        ours, theirs = (
            side.nth(each[link], rank_within(each[link])) for side, each in ((left, a), (right, b))
        )
        starts = np.full(len(left.of_row), -1)
        starts[ours] = np.arange(len(ours))
        return Links(
            starts, (starts >= 0).astype(np.int64), theirs, scores[link], affinities[link], len(right.of_row)
        )
    if keep == "all":
        link = np.repeat(np.arange(len(b)), right.counts[b])
        theirs = right.nth(b[link], spans(0 * b, right.counts[b]))
        order = np.lexsort((theirs, -affinities[link], a[link]))
        link, theirs = link[order], theirs[order]
    else:
        link = group_starts(a)
        theirs = right.firsts[b[link]]
    counts = np.bincount(a[link], minlength=len(left.counts) + 1)  # The last is for the empty rows.
    starts = np.cumsum(counts) - counts
    return Links(
        starts[left.of_row], counts[left.of_row], theirs, scores[link], affinities[link], len(right.of_row)
    )


def _contested(pairs: Indices) -> NDArray[np.bool_]:
    return np.logical_or(*(np.bincount(records)[records] > 1 for records in pairs.T))


def _assigned(pairs: Indices, affinities: Floats, left: RowGroups, right: RowGroups) -> Indices:
    """How many pairs of rows each link gets, for the most affinity with no row in two of them.

    It is a transportation problem, so the simplex method's answer is in whole numbers.
    """
    counts = np.minimum(left.counts[pairs[:, 0]], right.counts[pairs[:, 1]])
    if not len(places := np.flatnonzero(_contested(pairs))):
        return counts
    uses, limits = [], []
    for side, rows in enumerate((left, right)):
        records, own = np.unique(pairs[places, side], return_inverse=True)
        uses.append(sparse.coo_array((np.ones(len(places)), (own, np.arange(len(places))))))
        limits += rows.counts[records].tolist()
    gains = _RESOLUTION * affinities[places] + _ANY_LINK
    counts[places] = np.rint(linprog(-gains, A_ub=sparse.vstack(uses), b_ub=limits, method="highs-ds").x)
    return counts
