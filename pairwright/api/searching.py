"""Answering a file of queries from an index."""

import os
from collections.abc import Iterator
from pathlib import Path

from pairwright.api.indexing import load_index
from pairwright.core.errors import InputError, check_positive
from pairwright.core.matchers.dry_run import end_dry_run
from pairwright.core.progress import log, progress
from pairwright.core.runs.run import Run
from pairwright.core.usage import counted, spending
from pairwright.data.columns import Columns
from pairwright.data.formats.writer import write_rows
from pairwright.data.listing import Listing
from pairwright.data.reader import Source
from pairwright.data.results import Layout
from pairwright.data.rewriting import check_rewrite
from pairwright.data.table import Row
from pairwright.search.index import QUERIES_AT_ONCE, Found, Index


def search(
    index: str | os.PathLike[str] | Index,
    queries: Source,
    *,
    output: str | os.PathLike[str],
    top: int = 1,
    budget: float | None = None,
    columns: Columns | None = None,
    retry_failed: bool = False,
) -> int:
    """Write the rows of `queries` with `match`, `score` and the entry added. Returns how many have a match.

    If the run has to stop, every row is still written, and then `StoppedEarly` is raised. If the reranker
    answers no query, `InputError` is raised in the same way.
    """
    check_rewrite(path := Path(output), queries, columns, [index])
    check_positive("--top", top)
    source = Listing(queries, columns)
    source.check_fits_in(path)
    opened = index if isinstance(index, Index) else load_index(index)
    entry_columns = dict.fromkeys(name for each in opened._retrieval.documents for name in each.fields)
    top = min(top, len(opened._retrieval.numbers))
    runners_up = [f"{name}_{place}" for place in range(2, top + 1) for name in ("match", "score")]
    added = ["match", "score", "error", *(f"entry_{name}" for name in entry_columns), *runners_up]
    layout, outcomes = Layout(source.columns, added), list[tuple[bool, str | None]]()

    scored: list[bool] = []

    def rows(run: Run) -> Iterator[Row]:
        with progress("Searching", len(source.texts)) as advance:
            for start in range(0, len(source.texts), QUERIES_AT_ONCE):
                some = slice(start, start + QUERIES_AT_ONCE)
                answers = opened.search(source.texts[some], top=top, run=run)
                for row, found in zip(source.rows[some], answers, strict=True):
                    outcomes.append((found.match is not None, found.error))
                    scored.append(found.score is not None)
                    yield layout.row(row, dict.fromkeys(added) | _cells(found, opened))
                advance(len(answers))

    with Run(budget=budget, retry_failed=retry_failed) as run:
        reranker = opened._reranker if opened._settings.reranker_weight else None
        end_dry_run(
            run, lambda: [(reranker, opened._pairs_to_rerank(source.distinct, top))] if reranker else []
        )
        write_rows(path, layout.columns, rows(run))
        matched = sum(ok for ok, _ in outcomes)
        errors = {row: f"{source.place(row)}: {error}" for row, (_, error) in enumerate(outcomes) if error}
        wrote = f"Wrote {counted(len(outcomes), 'row')} to {path}: {matched:,} with a match."
        log.info(f"{wrote} {spending(opened._usage)}".strip())
        if errors:
            log.warning(
                f"{counted(len(errors), 'row')} got no answer. The first error: {errors[min(errors)]}"
            )
        run.raise_if_stopped()
    # A query without a hit gets no score, and the reranker is not asked about it.
    failed = [errors[row] for row in errors if source.texts[row]]
    if failed and not any(scored):
        raise InputError(f"The reranker answered no query. The first error: {failed[0]}")
    return matched


def _cells(found: Found, index: Index) -> Row:
    cells: Row = {"match": found.match, "score": found.score, "error": found.error}
    if found.match is not None:
        cells |= {f"entry_{name}": value for name, value in found.hits[0].entry.items()}
    for place, hit in enumerate(found.hits[1:], 2):
        cells |= {f"match_{place}": hit.key if index._passes(hit) else None, f"score_{place}": hit.score}
    return cells
