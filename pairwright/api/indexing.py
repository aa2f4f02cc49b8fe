"""Building a catalogue's index, and opening one."""

import os
from pathlib import Path

from pairwright.api.writing import writing
from pairwright.core.errors import InputError
from pairwright.core.run import Run
from pairwright.matchers.loading import MatcherLike
from pairwright.search.index import Index
from pairwright.tables.columns import Columns
from pairwright.tables.listing import Listing
from pairwright.tables.reader import Source


def index(
    catalogue: Source,
    *,
    output: str | os.PathLike[str],
    retriever: MatcherLike | None = None,
    reranker: MatcherLike | None = None,
    dev: Source | None = None,
    learn: bool = True,
    update: bool = False,
    budget: float | None = None,
    columns: Columns | None = None,
) -> Index:
    """Save an index of `catalogue` in `output`, and return it.

    With `update`, the index that is there keeps its models and settings, and takes the catalogue's entries.
    """
    from pairwright.faq.indexing import index_catalogue
    from pairwright.search.storage import check_index_saveable

    check_index_saveable(folder := Path(output), [catalogue, dev])
    if update and (retriever or not learn):
        raise InputError("--update keeps the retriever and --no-learn. To change them, leave out --update.")
    faq, queries = Listing(catalogue, columns), None if dev is None else Listing(dev, columns, second=True)
    with writing(folder), Run(budget=budget) as run:
        return index_catalogue(
            faq, queries, folder, run, retriever=retriever, reranker=reranker, learn=learn, update=update
        )


def load_index(folder: str | os.PathLike[str]) -> Index:
    """Open what `index` saved."""
    return Index.load(folder)
