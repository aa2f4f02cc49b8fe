"""From the candidates' scores to the links between rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import islice, product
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
from pairwright.linkage.evidence import CERTAIN, Answers
from pairwright.linkage.records import DistinctRecords
from pairwright.linkage.scored import ScoredCandidates
from pairwright.linkage.settings import Keep

Rows = Mapping[int, Sequence[int]]
"""Each record of a table, with its rows."""

# The solver ignores gains under 1e-7. Scaled so, a tie-break counts, and so does a link of no affinity.
_RESOLUTION, _ANY_LINK = 1000, 1e-6


class Link(NamedTuple):
    left: int
    right: int
    score: float
    affinity: float
    """Ranks accepted links. It includes shared terms, since two variants often get the same score."""


def choose(links: Sequence[Link], keep: Keep, left: Rows, right: Rows) -> list[Link]:
    """From links between records to links between rows, in the left table's order and the best first.

    It chooses among the records, since two that each repeat 5,000 times have 25 million pairs of rows.
    """
    ordered = sorted(links, key=lambda link: (link.left, -link.affinity, right[link.right][0]))
    chosen: list[Link] = []
    if keep == "one-to-one":
        free = [{record: iter(rows) for record, rows in side.items()} for side in (left, right)]
        for link, count in zip(ordered, _assigned(ordered, left, right), strict=True):
            rows = zip(islice(free[0][link.left], count), islice(free[1][link.right], count), strict=True)
            chosen += [link._replace(left=a, right=b) for a, b in rows]
    else:
        for place, link in enumerate(ordered):
            if keep == "all" or not place or link.left != ordered[place - 1].left:
                partners = right[link.right] if keep == "all" else right[link.right][:1]
                chosen += [link._replace(left=a, right=b) for a, b in product(left[link.left], partners)]
    return sorted(chosen, key=lambda link: (link.left, -link.affinity, link.right))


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


_TIE_BREAK = 1e-5  # Above the rounding error of a cosine, and below any real difference.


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


def by_threshold(scored: ScoredCandidates, generator: CandidateGenerator, answers: Answers) -> Decisions:
    gold = answers.log_odds(scored.pairs)
    accepted = np.where(gold == 0, scored.accepted, gold > 0)
    scores = np.where(np.isnan(scored.scores) & (gold != 0), gold > 0, scored.scores)
    affinities = scores - scored.matcher.threshold + generator.overlap(scored.pairs) + gold
    return Decisions(scored.pairs, scores, accepted, accepted, affinities)


def by_rivals(scored: ScoredCandidates, log_odds: Floats, answers: Answers) -> Decisions:
    """`log_odds` are a `RivalModel`'s."""
    known = answers.log_odds(scored.pairs)
    is_gold = abs(known) == CERTAIN
    log_odds = np.where(is_gold, 2 * known, np.where(np.isnan(scored.scores), np.nan, log_odds))
    return Decisions(scored.pairs, expit(log_odds), log_odds >= 0, scored.logits + known >= 0, log_odds)


def links_of(decisions: Decisions, records: DistinctRecords, keep: Keep) -> list[Link]:
    accepted, texts = decisions.accepted, records.texts
    columns = (each[accepted].tolist() for each in (decisions.pairs, decisions.scores, decisions.affinities))
    between_records = [
        Link(a, b, score, affinity + _TIE_BREAK * tie_score(texts[a], texts[b]))
        for (a, b), score, affinity in zip(*columns, strict=True)
    ]
    return choose(between_records, keep, *records.rows)
