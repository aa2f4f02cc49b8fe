"""From texts to pairs that are worth labelling: near neighbours, and a few at random."""

import random
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from pairwright.candidates.generators import CandidateGenerator, FieldCandidates
from pairwright.candidates.retriever import choose_retriever
from pairwright.core.checks import check_labels
from pairwright.core.errors import InputError
from pairwright.core.pair import Pair
from pairwright.core.progress import log, progress
from pairwright.core.records import right_name
from pairwright.core.text import canonical
from pairwright.core.usage import counted
from pairwright.faq.catalogue import read_catalogue
from pairwright.faq.queries import Query, read_queries, right_keys
from pairwright.linkage.inputs.ids import find_ids
from pairwright.linkage.records import DistinctRecords
from pairwright.matchers.base import Matcher
from pairwright.matchers.loading import MatcherLike
from pairwright.matchers.workers import THIS_PROCESS, Workers
from pairwright.search.documents import entries
from pairwright.search.index import Index
from pairwright.search.ranker import QUERIES_AT_ONCE
from pairwright.tables.columns import Columns
from pairwright.tables.formats.writer import write_rows
from pairwright.tables.listing import Listing
from pairwright.tables.output import RowOutput
from pairwright.tables.reader import Source
from pairwright.tables.table import Row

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


def mine_records(
    tables: Sequence[Listing], output: RowOutput, workers: Workers, *,
    retriever: MatcherLike | None, candidates: int, id_flag: str | None,
) -> int:  # fmt: skip
    """Returns the number of pairs. Rows that repeat each other appear once, under the first one's id."""
    records, ids = DistinctRecords(tables), find_ids(tables, id_flag)
    embedder = None if retriever is None else choose_retriever(retriever, records.texts)
    generator = FieldCandidates(records, embedder, workers)
    if len(tables) == 1:
        pairs = generator.close_pairs(records.left, candidates)
    else:
        pairs = generator.neighbours(records.left, records.right, candidates, skip_self=False)
    if not len(pairs):
        raise InputError(f"{tables[0].name} gives no pairs: none of its records has a neighbour.")

    def side(number: int, record: int) -> Row:
        row, suffix = records.rows[number][record][0], "_b" if number else "_a"
        cells: Row = {f"id{suffix}": ids[number].of_row[row]} if ids[number].column else {}
        values = (tables[number].records or [])[row].items()
        return cells | {(right_name(name) if number else name) + suffix: value for name, value in values}

    def rows() -> Iterator[Row]:
        return (side(0, a) | side(-1, b) for a, b in pairs)

    output.write(list(next(rows())), rows())
    log.info(f"Wrote {counted(len(pairs), 'pair')} to {output}.")
    return len(pairs)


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
