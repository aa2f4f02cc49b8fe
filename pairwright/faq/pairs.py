"""From labelled queries to labelled pairs, for whatever learns from pairs or is measured on them."""

from collections.abc import Sequence

from pairwright.candidates.retriever import choose_retriever
from pairwright.core.checks import check_labels
from pairwright.core.pair import Pair
from pairwright.core.progress import log
from pairwright.faq.catalogue import read_catalogue
from pairwright.faq.queries import Query, read_queries, right_keys
from pairwright.matchers.loading import MatcherLike
from pairwright.search.index import Index
from pairwright.tables.columns import Columns
from pairwright.tables.listing import Listing
from pairwright.tables.reader import Source

CANDIDATES = 3


def labelled_pairs(
    queries: Sequence[Query], index: Index, candidates: int = CANDIDATES, *, with_answer: bool = True
) -> list[Pair]:
    """Pair each query with the closest entry of each of its best keys. A query's pairs form a group.

    `with_answer` adds the right keys that are not among those. `fields` has each pair's `key`. No reranker
    is called.
    """
    ranker, answers, pairs = index.ranker, right_keys(queries), []
    for number, query in enumerate(ranker.retrieve(list(answers), candidates), 1):
        right = answers[query.text]
        found = {entry.key: entry for entry in ranker.shortlist(query, candidates).entries}
        if with_answer:
            found |= {key: ranker.retrieval.closest_entry(query, key) for key in right if key not in found}
        # A text that stands under two keys makes one pair, which matches if either key is right.
        keys = {entry.text: key for key, entry in reversed(found.items())}
        keys |= {entry.text: key for key, entry in found.items() if key in right}
        for text, key in reversed(keys.items()):
            fields = {"group": number, "key": key}
            pairs.append(Pair(query.text, text, float(key in right), group=str(number), fields=fields))
    return pairs


def pairs_of_files(
    queries: Source, catalogue: Source, retriever: MatcherLike | None, columns: Columns | None
) -> list[Pair]:
    """The pairs of each query and its nearest entries, with the labels that the queries imply."""
    asked, faq = Listing(queries, columns), Listing(catalogue, columns, second=True)
    documents = read_catalogue(faq, with_names=True)
    labelled = read_queries(asked, documents, faq.roles.id)
    index = Index.build(documents, choose_retriever(retriever, faq.texts), has_intents=bool(faq.roles.intent))
    pairs = labelled_pairs(labelled, index)
    check_labels(pairs, f"the pairs made of {asked.name}")
    log.info(
        f"Made {len(pairs):,} pairs of the {len(right_keys(labelled)):,} queries and their nearest entries."
    )
    return pairs
