"""From labelled queries to labelled pairs, for whatever learns from pairs or is measured on them."""

from collections.abc import Sequence

from pairwright.core.pair import Pair
from pairwright.search.catalogue import Query
from pairwright.search.index import Index

CANDIDATES = 3


def labelled_pairs(
    queries: Sequence[Query], index: Index, candidates: int = CANDIDATES, *, with_answer: bool = True
) -> list[Pair]:
    """Pair each query with the closest entry of each of its best keys. A query's pairs form a group.

    `with_answer` adds the right key where it is not among those. `fields` has each pair's `key`. The last
    label of a text counts, and no reranker is called.
    """
    ranker, answers, pairs = index.ranker, dict(queries), []
    for number, query in enumerate(ranker.retrieve(list(answers), candidates), 1):
        answer = answers[query.text]
        found = {entry.key: entry for entry in ranker.shortlist(query, candidates).entries}
        if with_answer and answer and answer not in found:
            found[answer] = ranker.retrieval.closest_entry(query, answer)
        # A text that stands under two keys makes one pair, which matches if either key is right.
        keys = {entry.text: key for key, entry in reversed(found.items())}
        keys |= {entry.text: key for key, entry in found.items() if key == answer}
        pairs += [
            Pair(
                query.text,
                text,
                float(key == answer),
                group=str(number),
                fields={"group": number, "key": key},
            )
            for text, key in reversed(keys.items())
        ]
    return pairs
