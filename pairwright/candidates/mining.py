"""From texts to pairs that are worth labelling: near neighbours, and a few at random."""

import random
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from pairwright.candidates.neighbours import CandidateGenerator
from pairwright.candidates.retriever import choose_retriever
from pairwright.core.errors import InputError
from pairwright.core.pair import Pair
from pairwright.core.progress import log, progress
from pairwright.core.text import canonical
from pairwright.core.usage import counted
from pairwright.faq.catalogue import read_catalogue
from pairwright.matchers.base import Matcher
from pairwright.matchers.loading import MatcherLike
from pairwright.matchers.scoring import THIS_PROCESS, Workers
from pairwright.search.documents import entries
from pairwright.search.index import Index
from pairwright.search.ranker import QUERIES_AT_ONCE
from pairwright.tables.formats.writer import write_rows
from pairwright.tables.listing import Listing
from pairwright.tables.output import RowOutput

_RANDOM_PER_NEIGHBOUR = 0.1

_Hits = dict[str, tuple[str, str]]
"""For each key, its closest entry and how it was found."""


def mine_table(
    source: Listing, faq: Listing | None, output: RowOutput, workers: Workers, *,
    retriever: MatcherLike | None, candidates: int,
) -> int:  # fmt: skip
    """Returns the number of pairs."""
    if faq is None:
        texts = distinct_texts(source.distinct)
        pairs = mine_within(texts, choose_retriever(retriever, texts), candidates, workers)
    else:
        documents, has_intents = read_catalogue(faq, with_names=True), bool(faq.roles.intent)
        texts = distinct_texts(source.distinct, (each.text for each in entries(documents)))
        index = Index.build(documents, choose_retriever(retriever, faq.texts), has_intents=has_intents)
        pairs = mine_against(texts, index, candidates, workers)
    pool, left, right = as_pool(pairs, source.name), _ids(source), _ids(faq or source)
    columns = [*pool[0].fields, *["id_a"] * bool(left), *["id_b"] * bool(right)]
    rows = ({**p.fields, "id_a": left.get(p.text_a), "id_b": right.get(p.text_b)} for p in pool)
    output.write(columns, ({name: row[name] for name in columns} for row in rows))
    log.info(f"Wrote {counted(len(pool), 'pair')} to {output}.")
    return len(pool)


def _ids(table: Listing) -> dict[str, object]:
    """Each text's first id, if the table has ids."""
    column, rows = table.roles.id, reversed(list(zip(table.texts, table.rows, strict=True)))
    return {text: row.get(column) for text, row in rows} if column else {}


def distinct_texts(texts: Iterable[str], excluded: Iterable[str] = ()) -> list[str]:
    """Texts that differ only in case and sentence punctuation are not worth a second label."""
    first: dict[str, str | None] = dict.fromkeys(map(canonical, excluded))
    for text in texts:
        first.setdefault(canonical(text), text)
    return list(filter(None, first.values()))


def mine_within(
    texts: Sequence[str], retriever: Matcher | None, candidates: int, workers: Workers
) -> list[Pair]:
    close = CandidateGenerator(texts, retriever, workers).close_pairs(np.arange(len(texts)), candidates)
    found = dict.fromkeys(map(tuple, close.tolist()), "neighbour")
    generator = random.Random(0)
    for _ in range(round(len(found) * _RANDOM_PER_NEIGHBOUR)):
        found.setdefault(tuple(sorted(generator.sample(range(len(texts)), 2))), "random")
    return [Pair(texts[a], texts[b], fields={"found_as": way}) for (a, b), way in sorted(found.items())]


def mine_against(
    texts: Sequence[str], index: Index, candidates: int, workers: Workers = THIS_PROCESS
) -> list[Pair]:
    """Pair each text with the closest entry of each of its best keys. A text's pairs form a group."""
    catalogue = entries(index.ranker.retrieval.documents)
    generator, pairs = random.Random(0), []
    nearest = _nearest(texts, index, candidates, workers)
    for number, (text, hits) in enumerate(zip(texts, nearest, strict=True), 1):
        if generator.random() < candidates * _RANDOM_PER_NEIGHBOUR:
            entry = generator.choice(catalogue)
            hits.setdefault(entry.key, (entry.text, "random"))
        partners = {partner: (key, way) for key, (partner, way) in reversed(hits.items())}
        pairs += [
            Pair(text, partner, group=str(number), fields={"group": number, "key": key, "found_as": way})
            for partner, (key, way) in reversed(partners.items())
        ]
    return pairs


def _nearest(texts: Sequence[str], index: Index, count: int, workers: Workers) -> Iterator[_Hits]:
    chunks = (texts[start : start + QUERIES_AT_ONCE] for start in range(0, len(texts), QUERIES_AT_ONCE))
    with progress("Finding neighbours", len(texts)) as advance:
        for found in workers.map(_Search.nearest, _Search(index, count), chunks):
            yield from found
            advance(len(found))


@dataclass
class _Search:
    """It travels to a worker as the files of the saved index."""

    index: Index
    count: int

    def nearest(self, texts: Sequence[str]) -> list[_Hits]:
        found = self.index.search(texts, top=self.count)
        return [{hit.key: (hit.text, "neighbour") for hit in each.hits} for each in found]

    def __getstate__(self) -> tuple[dict[Path, bytes], int]:
        with TemporaryDirectory() as temporary:
            self.index.save(folder := Path(temporary, "index"))
            files = {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}
        return files, self.count

    def __setstate__(self, state: tuple[dict[Path, bytes], int]) -> None:
        (files, self.count), self._folder = state, TemporaryDirectory(prefix="pairwright-worker-")
        for name, content in files.items():
            (path := self._folder.name / name).parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
        self.index = Index.load(self._folder.name)


def as_pool(pairs: Sequence[Pair], source: str) -> list[Pair]:
    """Each pair with its whole row in the pool's file."""
    if not pairs:
        raise InputError(f"{source} gives no pairs: it has too few different texts, or none has a neighbour.")
    return [replace(p, fields={"text_a": p.text_a, "text_b": p.text_b, **p.fields}) for p in pairs]


def write_pool(path: Path, pool: Sequence[Pair]) -> None:
    write_rows(path, list(pool[0].fields), (dict(pair.fields) for pair in pool))
