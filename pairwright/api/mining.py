"""A pool of pairs, from texts."""

import os
from pathlib import Path

from pairwright.core.errors import check_positive
from pairwright.core.matchers.loading import MatcherLike, named_paths
from pairwright.core.progress import log
from pairwright.core.storage.outputs import check_not_input
from pairwright.core.usage import counted
from pairwright.data.columns import Columns
from pairwright.data.formats.writer import check_output
from pairwright.data.listing import Listing
from pairwright.data.reader import Source


def mine(
    texts: Source,
    catalogue: Source | None = None,
    *,
    output: str | os.PathLike[str],
    retriever: MatcherLike | None = None,
    candidates: int = 5,
    columns: Columns | None = None,
) -> int:
    """Pair each text with its nearest, in `catalogue` or else among the texts. Returns the pairs' count."""
    from pairwright.distill.mining import as_pool, distinct_texts, mine_against, mine_within, write_pool
    from pairwright.search.building import build_index
    from pairwright.search.catalogue import read_catalogue
    from pairwright.search.retriever import choose_retriever

    check_output(path := Path(output))
    check_not_input(path, [texts, catalogue, *named_paths(retriever)])
    check_positive("--candidates", candidates)
    source = Listing(texts, columns)
    source.check_fits_in(path)
    if catalogue is None:
        kept = distinct_texts(source.distinct)
        pairs = mine_within(kept, choose_retriever(retriever, kept), candidates)
    else:
        faq = Listing(catalogue, columns, second=True)
        faq.check_fits_in(path)
        documents = read_catalogue(faq, with_names=True)
        index = build_index(
            documents, choose_retriever(retriever, faq.texts), has_intents=bool(faq.roles.intent)
        )
        pairs = mine_against(distinct_texts(source.distinct, faq.texts), index, candidates)
    write_pool(path, as_pool(pairs, source.name))
    log.info(f"Wrote {counted(len(pairs), 'pair')} to {path}.")
    return len(pairs)
