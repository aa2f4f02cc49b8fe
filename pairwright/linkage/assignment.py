"""Choosing among the accepted candidates: each row's best, a one-to-one assignment, or all."""

from collections.abc import Mapping, Sequence
from itertools import islice, product
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.optimize import linprog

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
