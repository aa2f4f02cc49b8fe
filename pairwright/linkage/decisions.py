"""From the candidates' scores to the links between rows: each row's best, a one-to-one assignment, or all."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, groupby, islice
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.optimize import linprog
from scipy.special import expit

from pairwright.candidates.generators import CandidateGenerator
from pairwright.candidates.ranking import tie_score
from pairwright.candidates.terms import Indices
from pairwright.core.scores import Floats
from pairwright.linkage.evidence import CERTAIN, LinkLabels
from pairwright.linkage.records import DistinctRecords
from pairwright.linkage.scored import ScoredCandidates
from pairwright.linkage.settings import Keep

Rows = Mapping[int, Sequence[int]]
"""Each record of a table, with its rows."""

# The solver ignores gains under 1e-7. Scaled so, a tie-break counts, and so does a link of no affinity.
_RESOLUTION, _ANY_LINK = 1000, 1e-6
_PER_TIE_SCORE = 4
_TIE_BREAK = 1e-5  # Above the rounding error of a cosine, and below any real difference.


class Link(NamedTuple):
    left: int
    right: int
    score: float
    affinity: float
    """Ranks accepted links. It includes shared terms, since two variants often get the same score."""


class Links:
    """The links between rows, in the left table's order and for each row the best first.

    The repeats of a left row share one list. Two records that each repeat 5,000 times have 25 million links.
    """

    def __init__(self, of_row: Mapping[int, Sequence[Link]]) -> None:
        """The `left` of these links is ignored."""
        self._of_row = of_row

    def of_row(self, left: int) -> list[Link]:
        return [Link(left, *link[1:]) for link in self._of_row.get(left, ())]

    def __iter__(self) -> Iterator[Link]:
        return chain.from_iterable(map(self.of_row, sorted(self._of_row)))

    def __len__(self) -> int:
        return sum(map(len, self._of_row.values()))

    @cached_property
    def partners(self) -> tuple[dict[int, int], dict[int, int]]:
        """For each side: each linked row, with the other row of its first link."""
        of_right: dict[int, int] = {}
        for left in sorted(self._of_row):
            for link in self._of_row[left]:
                of_right.setdefault(link.right, left)
        return {left: links[0].right for left, links in self._of_row.items()}, of_right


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
    """They rank the candidates of a record."""


class TieScores:
    """Each candidate's `tie_score`. It is slow, so it is worked out once, and only where it is needed."""

    def __init__(self, texts: Sequence[str], pairs: Indices) -> None:
        self._texts, self._pairs, self._scores = texts, pairs, np.full(len(pairs), np.nan)

    def of(self, chosen: NDArray[np.bool_]) -> Floats:
        new, texts = chosen & np.isnan(self._scores), self._texts
        self._scores[new] = [tie_score(texts[a], texts[b]) for a, b in self._pairs[new].tolist()]
        return self._scores[chosen]

    def shifts(self, logits: Floats) -> Floats:
        """To add to the logits. A matcher may score C++ and C# alike, and as equal rivals both would lose.

        So an identical text gains, and one that shares fewer numbers and symbols than a rival falls behind.
        """
        fitting, shifts, best = logits >= 0, np.zeros(len(logits)), np.zeros(len(self._texts))
        ties, left = self.of(fitting), self._pairs[fitting, 0]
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
    columns = (*decisions.pairs[accepted].T, decisions.scores[accepted], affinities)
    return choose(list(map(Link, *(each.tolist() for each in columns))), keep, *records.rows)


def choose(links: Sequence[Link], keep: Keep, left: Rows, right: Rows) -> Links:
    """From links between records to links between rows."""
    ordered = sorted(links, key=lambda link: (link.left, -link.affinity, right[link.right][0]))
    of_row: dict[int, list[Link]] = {}
    if keep == "one-to-one":
        free = [{record: iter(rows) for record, rows in side.items()} for side in (left, right)]
        for link, count in zip(ordered, _assigned(ordered, left, right), strict=True):
            rows = zip(islice(free[0][link.left], count), islice(free[1][link.right], count), strict=True)
            of_row |= {a: [link._replace(right=b)] for a, b in rows}
        return Links(of_row)
    for record, own in groupby(ordered, lambda link: link.left):
        every = (link._replace(right=row) for link in own for row in right[link.right])
        kept = (
            sorted(every, key=lambda link: (-link.affinity, link.right)) if keep == "all" else [next(every)]
        )
        of_row |= dict.fromkeys(left[record], kept)
    return Links(of_row)


def _assigned(links: Sequence[Link], left: Rows, right: Rows) -> list[int]:
    """How many pairs of rows each link gets, for the most affinity with no row in two of them.

    It is a transportation problem, so the simplex method's answer is in whole numbers.
    """
    if not links:
        return []
    uses, limits = [], []
    for side, rows in enumerate((left, right)):
        records, own = np.unique([link[side] for link in links], return_inverse=True)
        uses.append(sparse.coo_array((np.ones(len(links)), (own, np.arange(len(links))))))
        limits += [len(rows[record]) for record in records.tolist()]
    gains = _RESOLUTION * np.array([link.affinity for link in links]) + _ANY_LINK
    solved = linprog(-gains, A_ub=sparse.vstack(uses), b_ub=limits, method="highs-ds")
    return np.rint(solved.x).astype(int).tolist()
