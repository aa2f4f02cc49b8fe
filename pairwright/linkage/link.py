"""Record linkage: finding the rows of two tables that describe the same thing."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import product
from typing import Literal, NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import min_weight_full_bipartite_matching

from pairwright.core.matchers.base import Matcher
from pairwright.core.matchers.loading import MatcherLike
from pairwright.core.progress import log
from pairwright.core.runs.run import Run
from pairwright.core.usage import counted
from pairwright.data.listing import EMPTY_TEXT, Listing
from pairwright.data.output import RowOutput
from pairwright.data.table import Row
from pairwright.search.neighbours import CandidateGenerator
from pairwright.search.retriever import retriever_for
from pairwright.search.scoring import PairScorer, check_binary
from pairwright.search.ties import tie_score

Keep = Literal["best", "one-to-one", "all"]

_TIE_BREAK = 1e-5  # Above the rounding error of a cosine, and below any real difference.


class Link(NamedTuple):
    left: int
    right: int
    score: float
    affinity: float
    """Ranks accepted links. It includes shared terms, since two variants often get the same score."""


def link_tables(
    left: Listing, right: Listing, output: RowOutput, run: Run, *,
    matcher: Matcher, retriever: MatcherLike | None, candidates: int, keep: Keep,
) -> int:  # fmt: skip
    """Returns the number of links."""
    texts = list(dict.fromkeys(left.distinct + right.distinct))
    check_binary(matcher, run)
    generator = CandidateGenerator(texts, retriever_for(matcher, retriever, texts))
    scorer = PairScorer(matcher, texts, run, sources=[left, right])
    accepted, errors = _find_links(left.texts, right.texts, generator, scorer, candidates)
    links = choose(accepted, keep)
    names = [*(f"left_{name}" for name in left.columns), *(f"right_{name}" for name in right.columns)]
    output.write([*names, "score", "error"], _rows(left, right, links, errors))
    scorer.log_summary(left, right)
    log.info(
        f"Wrote {counted(len(links), 'link')} to {output}. Rows without a link: "
        f"{len(left.rows) - len({each.left for each in links}):,} on the left, and "
        f"{len(right.rows) - len({each.right for each in links}):,} on the right."
    )
    scorer.check_answered(left, right)
    return len(links)


def _find_links(
    left: Sequence[str],
    right: Sequence[str],
    generator: CandidateGenerator,
    scorer: PairScorer,
    candidates: int,
) -> tuple[list[Link], dict[int, str]]:
    """Every candidate that the matcher accepts, and an error for each left row with one that failed."""
    rows_left, rows_right = (_rows_by_text(side, generator) for side in (left, right))
    pairs = generator.neighbours(np.array([*rows_left]), np.array([*rows_right]), candidates, skip_self=False)
    scored, texts = scorer(pairs), generator.texts
    accepted, scores = pairs[scored.accepted], scored.scores[scored.accepted]
    affinities = scores - scorer.matcher.threshold + generator.overlap(accepted)
    affinities += [_TIE_BREAK * tie_score(texts[a], texts[b]) for a, b in accepted.tolist()]
    links = [
        Link(row_left, row_right, score, affinity)
        for (a, b), score, affinity in zip(accepted, scores.tolist(), affinities.tolist(), strict=True)
        for row_left, row_right in product(rows_left[a], rows_right[b])
    ]
    errors = {row: error for index, error in scored.errors.items() for row in rows_left[pairs[index, 0]]}
    return links, errors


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


def _rows_by_text(texts: Sequence[str], generator: CandidateGenerator) -> dict[int, list[int]]:
    indices = {text: index for index, text in enumerate(generator.texts)}
    rows: dict[int, list[int]] = defaultdict(list)
    for row, text in enumerate(texts):
        if text:
            rows[indices[text]].append(row)
    return rows


def _rows(left: Listing, right: Listing, links: Sequence[Link], errors: dict[int, str]) -> Iterator[Row]:
    def side(prefix: str, table: Listing, row: int | None) -> Row:
        cells = {} if row is None else table.rows[row]
        return {f"{prefix}_{name}": cells.get(name) for name in table.columns}

    def joined(a: int | None, b: int | None, score: float | None, error: str | None) -> Row:
        return side("left", left, a) | side("right", right, b) | {"score": score, "error": error}

    partners: dict[int, list[tuple[int | None, float | None]]] = defaultdict(list)
    for each in links:
        partners[each.left].append((each.right, each.score))
    for row, text in enumerate(left.texts):
        for partner, score in partners.get(row, [(None, None)]):
            yield joined(row, partner, score, errors.get(row) if text else EMPTY_TEXT)
    linked = {each.right for each in links}
    for row, text in enumerate(right.texts):
        if row not in linked:
            yield joined(None, row, None, None if text else EMPTY_TEXT)
