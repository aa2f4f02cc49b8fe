"""A catalogue's index: building it, answering queries from it, and finding what it does not cover."""

import os
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from pairwright.api.command import Outputs, command
from pairwright.core.errors import InputError, check_positive
from pairwright.core.run import Run
from pairwright.matchers.loading import MatcherLike, as_matcher
from pairwright.search.base import BaseIndex
from pairwright.search.index import Index
from pairwright.search.loading import open_catalogue, open_index
from pairwright.tables.columns import Columns
from pairwright.tables.corpus import beir_file, read_corpus
from pairwright.tables.listing import Listing
from pairwright.tables.output import RowOutput
from pairwright.tables.reader import Source

if TYPE_CHECKING:
    from pandas import DataFrame

    from pairwright.search.passages import PassageIndex

IndexLike = str | os.PathLike[str] | BaseIndex


@command(output=partial(Outputs.index, may_replace=["retriever", "reranker"]))
def index(
    catalogue: Source,
    *,
    output: str | os.PathLike[str],
    retriever: MatcherLike | None = None,
    reranker: MatcherLike | None = None,
    dev: Source | None = None,
    learn: bool = True,
    passages: bool | None = None,
    update: bool = False,
    budget: float | None = None,
    columns: Columns | None = None,
) -> "Index | PassageIndex":
    """Save an index of `catalogue` in `output`, and return it.

    A corpus gives a `PassageIndex`, and an FAQ an `Index`. `passages` says which it is, if that is unclear.
    With `update`, the index that is there keeps its models and settings, and takes the catalogue's entries.
    """
    from pairwright.faq.indexing import index_catalogue, index_passages, takes_passages

    if update and (retriever or not learn):
        raise InputError("--update keeps the retriever and --no-learn. To change them, leave out --update.")
    folder, for_faq = Path(output), dev is not None or not learn
    if passages is None:
        passages = takes_passages(catalogue, columns, folder, update=update, for_faq=for_faq)
    if passages:
        if for_faq:
            raise InputError(
                "--dev and --no-learn are for an FAQ. `distill --corpus` tunes an index of passages."
            )
        with Run(budget=budget) as run:
            corpus = read_corpus(catalogue, columns)
            return index_passages(corpus, folder, run, retriever=retriever, reranker=reranker, update=update)
    faq, queries = Listing(catalogue, columns), None if dev is None else Listing(dev, columns, second=True)
    with Run(budget=budget) as run:
        return index_catalogue(
            faq,
            queries,
            folder,
            run,
            retriever=retriever,
            reranker=reranker,
            learn=learn,
            update=update,
        )


def load_index(folder: str | os.PathLike[str]) -> BaseIndex:
    """Open what `index` saved."""
    return open_index(folder)


@command(output=partial(Outputs.rows, may_replace=["queries"]))
def search(
    index: IndexLike,
    queries: Source,
    *,
    output: str | os.PathLike[str] | None = None,
    top: int = 1,
    budget: float | None = None,
    columns: Columns | None = None,
    retry_failed: bool = False,
) -> "int | DataFrame":
    """Add `match`, `score`, `doubtful` and the entry to each row.

    Returns how many match, or without `output` the rows.

    A stop raises `StoppedEarly`, and a reranker that answers no query `InputError`. `output` still gets every
    row first. Without `output`, call again to get the rows: the ledger keeps every answer that was paid for.
    """
    from pairwright.faq.indexing import search_table

    check_positive("--top", top)
    source, out = Listing(beir_file(queries, "queries"), columns), RowOutput(output)
    source.check_fits_in(out.path)
    with Run(budget=budget, retry_failed=retry_failed) as run:
        count = search_table(open_index(index), source, out, run, top)
    return count if out.path else out.frame


@command(output=Outputs.rows)
def gaps(
    index: IndexLike,
    log: Source,
    *,
    output: str | os.PathLike[str] | None = None,
    teacher: MatcherLike | None = None,
    budget: float | None = None,
    columns: Columns | None = None,
    retry_failed: bool = False,
) -> "int | DataFrame":
    """Group the unmatched and doubtful rows. Returns the groups' count, or without `output` the rows.

    A `teacher` checks whether each group has an answer, and an LLM drafts a standard question for those that
    have none. A stop raises `StoppedEarly`, and a teacher that answers nothing `InputError`. `output` still
    gets every row first.
    """
    from pairwright.faq.gaps import ADDED_COLUMNS, write_gaps

    out, matcher = RowOutput(output), None if teacher is None else as_matcher(teacher)
    source = Listing(log, columns)
    source.check_fits_in(out.path, added=ADDED_COLUMNS)
    with Run(budget=budget, retry_failed=retry_failed) as run:
        count = write_gaps(open_catalogue(index), source, out, matcher, run)
    return count if out.path else out.frame
