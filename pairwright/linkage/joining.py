"""The table that `link` writes."""

from collections.abc import Iterator
from itertools import starmap
from typing import NamedTuple

import numpy as np

from pairwright.candidates.ranking import Indices
from pairwright.core.scores import Floats
from pairwright.core.threads import in_threads, slices
from pairwright.linkage import reasons
from pairwright.linkage.decisions import Decisions, Links
from pairwright.linkage.job import LinkageJob
from pairwright.linkage.scored import ScoredCandidates
from pairwright.tables.blocks import Column, as_numbers, as_texts
from pairwright.tables.formats.writer import ColumnBlocks
from pairwright.tables.listing import EMPTY_TEXT
from pairwright.tables.results import LEFT, LINK_RESULT, RIGHT

_FIRST_ROWS, _ROWS_AT_ONCE = 200, 100_000


class Result(NamedTuple):
    scored: ScoredCandidates
    decisions: Decisions
    links: Links


def joined_table(job: LinkageJob, result: Result, *, explain: bool) -> tuple[list[str], ColumnBlocks]:
    (left, right), of_row = job.tables, job.records.of_row
    causes = dict.fromkeys([None, EMPTY_TEXT, *result.scored.errors.values()])
    numbers = {cause: number for number, cause in enumerate(causes)}
    errors = np.append(np.zeros(len(job.records), dtype=np.int64), 1)  # The last is for the empty rows.
    errors[[a for a, _ in result.scored.errors]] = [numbers[each] for each in result.scored.errors.values()]
    explained = reasons.for_links(job, result.decisions, result.links) if explain else None

    def cells(a: Indices, b: Indices, scores: Floats) -> dict[str, Column]:
        sides = in_threads(lambda side: job.tables[side].block.taken((a, b)[side]), (0, 1))
        found = {
            prefix + name: side[name]
            for prefix, side in zip((LEFT, RIGHT), sides, strict=True)
            for name in side
        }
        error = as_texts(causes).take(np.where(a >= 0, errors[of_row[0][a]], of_row[1][b] < 0))
        return found | {"score": as_numbers(scores), "error": error} | (explained(a, b) if explained else {})

    columns = [*(LEFT + name for name in left.columns), *(RIGHT + name for name in right.columns)]
    added = LINK_RESULT.all if explain else LINK_RESULT.always
    return [*columns, *added], ColumnBlocks(starmap(cells, _in_order(result.links)))


def _in_order(links: Links) -> Iterator[tuple[Indices, Indices, Floats]]:
    """Every left row, with each of its partners and the score. Then the right rows that have no partner.

    A missing row is -1. The first block is small, since a result's notes need only its first rows.
    """
    for rows in links.in_blocks(_FIRST_ROWS):
        a = np.repeat(rows, np.maximum(links.counts[rows], 1))
        b, scores, is_linked = np.full(len(a), -1), np.full(len(a), np.nan), links.counts[a] > 0
        _, b[is_linked], scores[is_linked], _ = links.of_rows(rows)
        yield a, b, scores
    alone = np.flatnonzero(links.partners[1] < 0)
    for b in (alone[part] for part in slices(len(alone), _ROWS_AT_ONCE)):
        yield np.full(len(b), -1), b, np.full(len(b), np.nan)
