"""Joining two tables whose texts differ."""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from pairwright.core.errors import InputError, check_positive
from pairwright.core.matchers.loading import MatcherLike, as_matcher, named_paths
from pairwright.core.progress import log
from pairwright.core.runs.run import Run
from pairwright.core.storage.outputs import check_not_input
from pairwright.core.usage import counted
from pairwright.data.columns import Columns
from pairwright.data.formats.writer import check_output, write_rows
from pairwright.data.listing import EMPTY_TEXT, Listing
from pairwright.data.reader import Source
from pairwright.data.table import Row
from pairwright.search.judging import Judge, check_judge

if TYPE_CHECKING:
    from pairwright.linkage.linking import Link


def link(
    left: Source,
    right: Source,
    *,
    matcher: MatcherLike,
    output: str | os.PathLike[str],
    one_to_one: bool = False,
    all_matches: bool = False,
    retriever: MatcherLike | None = None,
    candidates: int = 10,
    budget: float | None = None,
    columns: Columns | None = None,
    retry_failed: bool = False,
) -> int:
    """Write each left row beside its best match, and then the unmatched right rows. Returns the links' count.

    If the run has to stop, every row is still written, and then `StoppedEarly` is raised. If the matcher
    answers no pair, `InputError` is raised in the same way.
    """
    from pairwright.linkage.linking import choose, find_links
    from pairwright.search.neighbours import CandidateGenerator
    from pairwright.search.retriever import retriever_for

    check_output(path := Path(output))
    check_not_input(path, [left, right, *named_paths(matcher, retriever)])
    check_positive("--candidates", candidates)
    if one_to_one and all_matches:
        raise InputError("Give --one-to-one or --all-matches, not both.")
    ours, theirs = Listing(left, columns), Listing(right, columns, second=True)
    for table, other in ((ours, theirs), (theirs, ours)):
        table.check_fits_in(path, added=len(other.columns) + 2)
    texts = list(dict.fromkeys(ours.distinct + theirs.distinct))
    with Run(budget=budget, retry_failed=retry_failed) as run:
        check_judge(decider := as_matcher(matcher), run)
        generator, judge = (
            CandidateGenerator(texts, retriever_for(decider, retriever, texts)),
            Judge(decider, texts, run),
        )
        accepted, errors = find_links(ours.texts, theirs.texts, generator, judge, candidates)
        links = choose(accepted, "one-to-one" if one_to_one else "all" if all_matches else "best")
        names = [*(f"left_{name}" for name in ours.columns), *(f"right_{name}" for name in theirs.columns)]
        write_rows(path, [*names, "score", "error"], _rows(ours, theirs, links, errors))
        judge.announce(ours, theirs)
        log.info(
            f"Wrote {counted(len(links), 'link')} to {path}. Rows without one: "
            f"{len(ours.rows) - len({each.left for each in links}):,} on the left, and "
            f"{len(theirs.rows) - len({each.right for each in links}):,} on the right."
        )
        judge.check_answered(ours, theirs)
    return len(links)


def _rows(left: Listing, right: Listing, links: Sequence["Link"], errors: dict[int, str]) -> Iterator[Row]:
    def side(prefix: str, table: Listing, row: int | None) -> Row:
        cells = {} if row is None else table.rows[row]
        return {f"{prefix}_{name}": cells.get(name) for name in table.columns}

    def joined(ours: int | None, theirs: int | None, score: float | None, error: str | None) -> Row:
        return side("left", left, ours) | side("right", right, theirs) | {"score": score, "error": error}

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
