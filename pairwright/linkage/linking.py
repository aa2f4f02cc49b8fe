"""Which rows of two tables stand for the same thing."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import min_weight_full_bipartite_matching

from pairwright.search.judging import Judge
from pairwright.search.neighbours import CandidateGenerator
from pairwright.search.ties import closeness

Keep = Literal["best", "one-to-one", "all"]

_TIE_BREAK = 1e-5  # Above the rounding error of a cosine, and below any difference that means something.


class Link(NamedTuple):
    left: int
    right: int
    score: float
    affinity: float
    """Decides between accepted links. Shared terms count too: a matcher is often as sure of two variants."""


def find_links(
    left: Sequence[str], right: Sequence[str], generator: CandidateGenerator, judge: Judge, candidates: int
) -> tuple[list[Link], dict[int, str]]:
    """Every candidate that the matcher accepts, and an error for each left row with one that failed."""
    rows_left, rows_right = (_rows_by_text(side, generator) for side in (left, right))
    pairs = generator.neighbours(
        np.array([*rows_left]), np.array([*rows_right]), candidates, but_itself=False
    )
    verdicts = judge(pairs)
    accepted, scores = pairs[verdicts.accepted], verdicts.scores[verdicts.accepted]
    affinities = scores - judge.matcher.threshold + generator.overlap(accepted)
    affinities += [
        _TIE_BREAK * closeness(generator.texts[a], generator.texts[b]) for a, b in accepted.tolist()
    ]
    links = [
        Link(row_left, row_right, score, affinity)
        for (a, b), score, affinity in zip(
            accepted.tolist(), scores.tolist(), affinities.tolist(), strict=True
        )
        for row_left in rows_left[a]
        for row_right in rows_right[b]
    ]
    errors = {row: error for place, error in verdicts.errors.items() for row in rows_left[pairs[place, 0]]}
    return links, errors


def choose(links: Sequence[Link], keep: Keep) -> list[Link]:
    """In the left table's order, and the best first."""
    ordered = sorted(links, key=lambda link: (link.left, -link.affinity, link.right))
    if keep == "best":
        return [
            link for index, link in enumerate(ordered) if not index or link.left != ordered[index - 1].left
        ]
    return _assigned(ordered) if keep == "one-to-one" and ordered else ordered


def _assigned(links: Sequence[Link]) -> list[Link]:
    """The set with the most affinity in which no row stands twice."""
    left, right, _, affinity = map(np.array, zip(*links, strict=True))
    height, width = left.max() + 1, right.max() + 1
    shape = (height, width)
    # Each left row has a spare column, for staying alone. The solver reads a zero as no edge, hence the 1.
    gains = sparse.hstack([sparse.coo_array((1 + 1e-9 + affinity, (left, right)), shape), sparse.eye(height)])
    partners = dict(zip(*min_weight_full_bipartite_matching(gains.tocsr(), maximize=True), strict=True))
    return [link for link in links if partners[link.left] == link.right]


def _rows_by_text(texts: Sequence[str], generator: CandidateGenerator) -> dict[int, list[int]]:
    places = {text: place for place, text in enumerate(generator.texts)}
    rows: dict[int, list[int]] = defaultdict(list)
    for row, text in enumerate(texts):
        if text:
            rows[places[text]].append(row)
    return rows
