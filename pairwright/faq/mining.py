"""The work of the command `mine`: from texts or records to the pairs that are worth labelling.

It stands in `faq`, because texts are paired with a catalogue through its index.
"""

import random
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain

import numpy as np

from pairwright.candidates.generators import FieldCandidates, TextCandidates
from pairwright.candidates.retriever import choose_retriever
from pairwright.core.checks import check_labels
from pairwright.core.errors import InputError
from pairwright.core.pair import Pair
from pairwright.core.progress import log
from pairwright.core.text import canonical
from pairwright.core.usage import counted
from pairwright.distributed.workers import workers_at
from pairwright.faq.catalogue import read_catalogue
from pairwright.faq.queries import read_queries
from pairwright.linkage.records import DistinctRecords
from pairwright.matchers.base import Matcher
from pairwright.matchers.loading import MatcherLike
from pairwright.matchers.scoring import Workers
from pairwright.search.documents import Document, entries, right_keys
from pairwright.search.index import RANDOM_PER_NEIGHBOUR, Index
from pairwright.tables.columns import Columns
from pairwright.tables.listing import Listing, find_ids
from pairwright.tables.output import RowOutput
from pairwright.tables.reader import Source
from pairwright.tables.table import Row


def mine(
    tables: Sequence[Listing], output: RowOutput, *,
    retriever: MatcherLike | None, candidates: int, id_flag: str | None, ray: str | None,
) -> int:  # fmt: skip
    """Within one table, or from the first to the second. Returns the number of pairs."""
    with workers_at(ray) as workers:
        if tables[0].fields:
            count, rows = _record_rows(tables, retriever, candidates, workers, id_flag)
        else:
            count, rows = _text_rows(tables, retriever, candidates, workers)
    if not count:
        raise _no_pairs(tables[0].name)
    first = next(rows)
    output.write(list(first), chain([first], rows))
    log.info(f"Wrote {counted(count, 'pair')} to {output}.")
    return count


def _text_rows(
    tables: Sequence[Listing], retriever: MatcherLike | None, candidates: int, workers: Workers
) -> tuple[int, Iterator[Row]]:
    """Near neighbours, and a few pairs at random."""
    source, faq = tables[0], tables[-1]
    if len(tables) == 1:
        texts = distinct_texts(source.distinct)
        pairs = _pairs_within(texts, choose_retriever(retriever, texts), candidates, workers)
    else:
        index = _index_of(faq, read_catalogue(faq, with_names=True), retriever)
        texts = distinct_texts(source.distinct, (each.text for each in entries(index.documents)))
        pairs = index.pairs(texts, candidates, workers)
    left, right = _ids(source), _ids(faq)

    def row(pair: Pair) -> Row:
        cells = _pool_row(pair)
        if left:
            cells["id_a"] = left.get(pair.text_a)
        if right:
            cells["id_b"] = right.get(pair.text_b)
        return cells

    return len(pairs), map(row, pairs)


def _pairs_within(
    texts: Sequence[str], retriever: Matcher | None, candidates: int, workers: Workers
) -> list[Pair]:
    close = TextCandidates(texts, retriever, workers).close_pairs(np.arange(len(texts)), candidates)
    found = dict.fromkeys(map(tuple, close.tolist()), "neighbour")
    generator = random.Random(0)
    for _ in range(round(len(found) * RANDOM_PER_NEIGHBOUR)):
        found.setdefault(tuple(sorted(generator.sample(range(len(texts)), 2))), "random")
    return [Pair(texts[a], texts[b], fields={"found_as": way}) for (a, b), way in sorted(found.items())]


def _ids(table: Listing) -> dict[str, object]:
    """Each text's first id, if the table has ids."""
    column, rows = table.roles.id, reversed(list(zip(table.texts, table.rows, strict=True)))
    return {text: row.get(column) for text, row in rows} if column else {}


def _record_rows(
    tables: Sequence[Listing], retriever: MatcherLike | None, candidates: int, workers: Workers,
    id_flag: str | None,
) -> tuple[int, Iterator[Row]]:  # fmt: skip
    """With twin columns and both sides' ids. Rows that repeat each other appear once, as the first one."""
    records, ids = DistinctRecords(tables), find_ids(tables, id_flag)
    embedder = None if retriever is None else choose_retriever(retriever, records.texts)
    generator = FieldCandidates(records, embedder, workers)
    if len(tables) == 1:
        pairs = generator.close_pairs(records.left, candidates)
    else:
        pairs = generator.neighbours(records.left, records.right, candidates, skip_self=False)

    def side(number: int, record: int) -> Row:
        row, suffix = records.rows[number].firsts[record], "_b" if number else "_a"
        cells: Row = {f"id{suffix}": ids[number].of_row[row]} if ids[number].column else {}
        values = tables[number].side.read(tables[number].name, *tables[number].numbered[row])[1] or {}
        return cells | {field[number] + suffix: values[field.left] for field in tables[number].fields}

    return len(pairs), (side(0, a) | side(-1, b) for a, b in pairs)


def pairs_of_files(
    queries: Source, catalogue: Source, retriever: MatcherLike | None, columns: Columns | None
) -> list[Pair]:
    """The pairs of each query and its nearest entries, with the labels that the queries imply."""
    asked, faq = Listing(queries, columns), Listing(catalogue, columns, second=True)
    documents = read_catalogue(faq, with_names=True)
    labelled = read_queries(asked, documents, faq.roles.id)
    pairs = _index_of(faq, documents, retriever).labelled_pairs(labelled)
    check_labels(pairs, f"the pairs made of {asked.name}")
    log.info(
        f"Made {len(pairs):,} pairs of the {len(right_keys(labelled)):,} queries and their nearest entries."
    )
    return pairs


def _index_of(faq: Listing, documents: Sequence[Document], retriever: MatcherLike | None) -> Index:
    return Index.build(documents, choose_retriever(retriever, faq.texts), has_intents=bool(faq.roles.intent))


def distinct_texts(texts: Iterable[str], excluded: Iterable[str] = ()) -> list[str]:
    """Texts that differ only in case and sentence punctuation are not worth a second label."""
    first: dict[str, str | None] = dict.fromkeys(map(canonical, excluded))
    for text in texts:
        first.setdefault(canonical(text), text)
    return list(filter(None, first.values()))


def as_pool(pairs: Sequence[Pair], source: str) -> list[Pair]:
    """Each pair with its whole row in the pool's file."""
    if not pairs:
        raise _no_pairs(source)
    return [replace(pair, fields=_pool_row(pair)) for pair in pairs]


def _pool_row(pair: Pair) -> Row:
    return {"text_a": pair.text_a, "text_b": pair.text_b, **pair.fields}


def _no_pairs(source: str) -> InputError:
    return InputError(f"{source} gives no pairs: it has too few different texts, or none has a neighbour.")
