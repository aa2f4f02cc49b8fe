"""What an index holds, and the queries whose answers are known."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from typing import Any, Literal, NamedTuple

from pydantic import BaseModel

from pairwright.core.errors import InputError, suggest
from pairwright.core.progress import log
from pairwright.core.tables.columns import listing
from pairwright.core.tables.memory import frame_kind, plain_value
from pairwright.core.text import canonical, letters
from pairwright.core.usage import counted
from pairwright.data.listing import EMPTY_TEXT, Listing
from pairwright.data.reader import cell_text

_WORD_BREAKS = re.compile(r"[_./-]+|(?<=[a-z])(?=[A-Z])")
_MOST_KEYS_SUGGESTED = 20


class Document(BaseModel):
    """An indexed text, and the key that a match with it returns."""

    key: str
    """An intent, or else an id, or else the entry's own text."""
    text: str
    role: Literal["entry", "name", "example"]
    """A row of the catalogue, an intent's name, or a query that a teacher matched. Only entries are shown."""
    fields: dict[str, Any] = {}


class Query(NamedTuple):
    text: str
    key: str | None
    """None where nothing should match."""


def entries(documents: Iterable[Document]) -> list[Document]:
    return [each for each in documents if each.role == "entry"]


def query_texts(queries: Iterable[Any]) -> list[str]:
    """Read as a table's cells are, so None, NaN and pandas.NA are empty."""
    if isinstance(queries, str) or frame_kind(queries) not in (None, "Series"):
        raise InputError("`queries` is a list of texts, not one text or a whole table.")
    return [cell_text("queries", n, {"text": plain_value(each)}, "text") for n, each in enumerate(queries)]


def read_catalogue(file: Listing, *, with_names: bool) -> list[Document]:
    file.check_flags_fit()
    ids, intents = file.cells(file.roles.id), file.cells(file.roles.intent)
    documents = []
    for index, (text, row) in enumerate(zip(file.texts, file.rows, strict=True)):
        if not text:
            raise InputError(f"{file.place(index)}: {EMPTY_TEXT}.")
        key = intents[index] or ids[index]
        if not key and (column := file.roles.intent or file.roles.id):
            raise InputError(f"{file.place(index)}: '{column}' is empty.")
        documents.append(Document(key=key or text, text=text, role="entry", fields=row))
    _warn_of_conflicts(file, documents)
    names = {intent: _WORD_BREAKS.sub(" ", intent).strip() for intent in intents if with_names}
    spelled = {intent: name for intent, name in names.items() if any(map(str.isalpha, name))}
    return documents + [Document(key=intent, text=name, role="name") for intent, name in spelled.items()]


def _warn_of_conflicts(file: Listing, documents: Iterable[Document]) -> None:
    keys: dict[str, set[str]] = defaultdict(set)
    for entry in documents:
        keys[entry.text].add(entry.key)
    if mixed := [text for text, found in keys.items() if len(found) > 1]:
        log.warning(f"{file.name}: {counted(len(mixed), 'text')} with several answers, such as '{mixed[0]}'.")


def read_queries(file: Listing, documents: Collection[Document], id_column: str | None) -> list[Query]:
    """Each query names an intent, or the id of an entry. Queries that are in the catalogue are left out."""
    named = next((column for column in file.columns if letters(column) == "match"), None)
    if (column := file.roles.intent or named or file.roles.id) is None:
        raise InputError(
            f"{file.name} has no intent or id column among {listing(file.columns)}. Name it with --label."
        )
    keys = {str(each.fields[id_column]): each.key for each in documents if id_column in each.fields}
    keys |= {each.key: each.key for each in documents}
    queries = []
    for index, (text, answer) in enumerate(zip(file.texts, file.cells(column), strict=True)):
        if not text:
            raise InputError(f"{file.place(index)}: {EMPTY_TEXT}.")
        if answer and answer not in keys:
            hint = suggest(answer, keys)
            hint = "" if len(keys) > _MOST_KEYS_SUGGESTED and not hint.endswith("?") else f" {hint}"
            raise InputError(
                f"{file.place(index)}: the catalogue has no '{answer}'.{hint} Leave it empty for no match."
            )
        queries.append(Query(text, keys.get(answer)))
    known = {canonical(each.text) for each in documents}
    unseen = [query for query in queries if canonical(query.text) not in known]
    if left_out := len(queries) - len(unseen):
        log.info(f"Left out of {file.name}: {counted(left_out, 'row')} also in the catalogue.")
    if not any(query.key for query in unseen):
        raise InputError(f"{file.name} holds no query that has an answer and is not in the catalogue itself.")
    return unseen
