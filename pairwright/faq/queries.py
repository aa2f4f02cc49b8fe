"""Labelled queries: a text, and under `match` the key that a search should give. Empty means no answer."""

from collections import defaultdict
from collections.abc import Collection
from typing import Self

from pairwright.core.errors import InputError, suggest
from pairwright.core.progress import log
from pairwright.core.text import canonical
from pairwright.core.usage import counted
from pairwright.faq.catalogue import read_catalogue
from pairwright.search.documents import Document, Query, entries
from pairwright.tables.columns import Columns
from pairwright.tables.ids import KnownIds, id_text
from pairwright.tables.listing import EMPTY_TEXT, Listing
from pairwright.tables.queries import labelled_rows
from pairwright.tables.reader import Source
from pairwright.tables.results import SERVE_LOG

_MOST_KEYS_SUGGESTED = 20


def read_queries(
    file: Listing, documents: Collection[Document], id_column: str | None, *, held_out: bool = True
) -> list[Query]:
    """Each query names a key, or the id or the text of an entry.

    Queries that are `held_out`, as for dev and test, must not be in the catalogue: those are left out, and
    some query with an answer must remain. Otherwise all are kept, and there may be none.
    """
    keys, queries, gone = KeyFinder(documents, id_column), [], []
    for row in labelled_rows(file):
        if not row.text:
            raise InputError(f"{file.place(row.at)}: {EMPTY_TEXT}.")
        key = keys.find(row.answer)
        if key or not row.answer:
            queries.append(Query(row.text, key))
        elif SERVE_LOG.fit(file.columns):  # A log is not edited, and it outlives entries.
            gone.append(row.answer)
        else:
            raise InputError(f"{file.place(row.at)}: {keys.complaint(row.answer)}")
    if gone:
        log.warning(
            f"Left out of {file.name}: {counted(len(gone), 'row')} whose match is not in the catalogue, "
            f"such as '{gone[0]}'."
        )
    if not held_out:
        return queries
    unseen = [query for query in queries if canonical(query.text) not in keys.texts]
    if left_out := len(queries) - len(unseen):
        log.info(f"Left out of {file.name}: {counted(left_out, 'row')} also in the catalogue.")
    if not any(query.key for query in unseen):
        raise InputError(f"{file.name} holds no query that has an answer and is not in the catalogue itself.")
    return unseen


class KeyFinder:
    """Finds the key that a cell names: by itself, by an entry's id, or by an entry's text."""

    def __init__(self, documents: Collection[Document], id_column: str | None) -> None:
        self.keys = {each.key for each in documents}
        self.texts = {canonical(each.text) for each in documents}
        by_text: dict[str, set[str]] = defaultdict(set)
        self._by_id: dict[str, str] = {}
        for each in entries(documents):
            by_text[canonical(each.text)].add(each.key)
            if id_column and (name := id_text("the catalogue", each.key, each.fields, id_column)):
                self._by_id[name] = each.key
        self._by_text = {text: min(keys) for text, keys in by_text.items() if len(keys) == 1}
        self._by_id |= {each.key: each.key for each in documents}
        self._ids = KnownIds(self._by_id)

    @classmethod
    def of_catalogue(cls, source: Source, columns: Columns | None) -> Self:
        file = Listing(source, columns, second=True)
        return cls(read_catalogue(file, with_names=True), file.roles.id)

    def find(self, answer: str) -> str | None:
        if not answer:
            return None
        keys = {self._by_id[name] for name in self._ids.fitting(answer)}
        return keys.pop() if len(keys) == 1 else self._by_text.get(canonical(answer))

    def complaint(self, answer: str) -> str:
        if doubt := self._ids.doubt(answer):
            return f"the catalogue has no '{answer}'. {doubt}"
        hint = suggest(answer, self._by_id)
        hint = "" if len(self._by_id) > _MOST_KEYS_SUGGESTED and not hint.endswith("?") else f" {hint}"
        return f"the catalogue has no '{answer}'.{hint} Leave it empty for no match."
