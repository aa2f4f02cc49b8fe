"""From texts to pairs that are worth labelling: near neighbours, and a few at random."""

import random
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from pairwright.core.errors import InputError
from pairwright.core.matchers.base import Matcher
from pairwright.core.matchers.loading import MatcherLike
from pairwright.core.pair import Pair
from pairwright.core.progress import log, progress
from pairwright.core.text import canonical
from pairwright.core.usage import counted
from pairwright.data.formats.writer import write_rows
from pairwright.data.listing import Listing
from pairwright.data.output import RowOutput
from pairwright.search.catalogue import entries, read_catalogue
from pairwright.search.index import Index
from pairwright.search.neighbours import CandidateGenerator
from pairwright.search.ranker import QUERIES_AT_ONCE
from pairwright.search.retriever import choose_retriever

_RANDOM_PER_NEIGHBOUR = 0.1


def mine_table(
    source: Listing, faq: Listing | None, output: RowOutput, retriever: MatcherLike | None, candidates: int
) -> int:
    """Returns the number of pairs."""
    texts = distinct_texts(source.distinct, faq.texts if faq else ())
    if faq is None:
        pairs = mine_within(texts, choose_retriever(retriever, texts), candidates)
    else:
        documents, has_intents = read_catalogue(faq, with_names=True), bool(faq.roles.intent)
        index = Index.build(documents, choose_retriever(retriever, faq.texts), has_intents=has_intents)
        pairs = mine_against(texts, index, candidates)
    pool = as_pool(pairs, source.name)
    output.write(list(pool[0].fields), (dict(pair.fields) for pair in pool))
    log.info(f"Wrote {counted(len(pool), 'pair')} to {output}.")
    return len(pool)


def distinct_texts(texts: Iterable[str], excluded: Iterable[str] = ()) -> list[str]:
    """Texts that differ only in case and sentence punctuation are not worth a second label."""
    first: dict[str, str | None] = dict.fromkeys(map(canonical, excluded))
    for text in texts:
        first.setdefault(canonical(text), text)
    return list(filter(None, first.values()))


def mine_within(texts: Sequence[str], retriever: Matcher | None, candidates: int) -> list[Pair]:
    close = CandidateGenerator(texts, retriever).close_pairs(np.arange(len(texts)), candidates)
    found = dict.fromkeys(map(tuple, close.tolist()), "neighbour")
    generator = random.Random(0)
    for _ in range(round(len(found) * _RANDOM_PER_NEIGHBOUR)):
        found.setdefault(tuple(sorted(generator.sample(range(len(texts)), 2))), "random")
    return [Pair(texts[a], texts[b], fields={"found_as": way}) for (a, b), way in sorted(found.items())]


def mine_against(texts: Sequence[str], index: Index, candidates: int) -> list[Pair]:
    """Pair each text with the closest entry of each of its best keys. A text's pairs form a group."""
    catalogue = entries(index.ranker.retrieval.documents)
    generator, pairs = random.Random(0), []
    for number, (text, hits) in enumerate(zip(texts, _nearest(texts, index, candidates), strict=True), 1):
        if generator.random() < candidates * _RANDOM_PER_NEIGHBOUR:
            entry = generator.choice(catalogue)
            hits.setdefault(entry.key, (entry.text, "random"))
        partners = {partner: (key, way) for key, (partner, way) in reversed(hits.items())}
        pairs += [
            Pair(text, partner, group=str(number), fields={"group": number, "key": key, "found_as": way})
            for partner, (key, way) in reversed(partners.items())
        ]
    return pairs


def _nearest(texts: Sequence[str], index: Index, count: int) -> Iterator[dict[str, tuple[str, str]]]:
    with progress("Finding neighbours", len(texts)) as advance:
        for start in range(0, len(texts), QUERIES_AT_ONCE):
            for found in index.search(texts[start : start + QUERIES_AT_ONCE], top=count):
                yield {hit.key: (hit.text, "neighbour") for hit in found.hits}
                advance(1)


def as_pool(pairs: Sequence[Pair], source: str) -> list[Pair]:
    """Each pair with its whole row in the pool's file."""
    if not pairs:
        raise InputError(f"{source} gives no pairs: it has too few different texts, or none has a neighbour.")
    return [replace(p, fields={"text_a": p.text_a, "text_b": p.text_b, **p.fields}) for p in pairs]


def write_pool(path: Path, pool: Sequence[Pair]) -> None:
    write_rows(path, list(pool[0].fields), (dict(pair.fields) for pair in pool))
