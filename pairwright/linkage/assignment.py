"""Choosing among the accepted candidates: each row's best, a one-to-one assignment, or all."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import min_weight_full_bipartite_matching

from pairwright.linkage.settings import Keep


class Link(NamedTuple):
    left: int
    right: int
    score: float
    affinity: float
    """Ranks accepted links. It includes shared terms, since two variants often get the same score."""


def choose(links: Sequence[Link], keep: Keep) -> list[Link]:
    """In the left table's order, and the best first."""
    ordered = sorted(links, key=lambda link: (link.left, -link.affinity, link.right))
    if keep == "best":
        return [link for i, link in enumerate(ordered) if not i or link.left != ordered[i - 1].left]
    return _assigned(ordered) if keep == "one-to-one" and ordered else ordered


def _assigned(links: Sequence[Link]) -> list[Link]:
    """The set with the most affinity in which no row appears twice."""
    left, right, _, affinity = map(np.array, zip(*links, strict=True))
    height, width = left.max() + 1, right.max() + 1
    shape = (height, width)
    # Each left row has a spare column, which means no link. The solver reads a zero as no edge, hence the 1.
    gains = sparse.hstack([sparse.coo_array((1 + 1e-9 + affinity, (left, right)), shape), sparse.eye(height)])
    partners = dict(zip(*min_weight_full_bipartite_matching(gains.tocsr(), maximize=True), strict=True))
    return [link for link in links if partners[link.left] == link.right]
