"""The texts that an index holds, read from a catalogue."""

import re
from collections import defaultdict
from collections.abc import Iterable
from typing import Any, Literal

from pydantic import BaseModel

from pairwright.core.errors import InputError
from pairwright.core.progress import log
from pairwright.core.usage import counted
from pairwright.data.listing import EMPTY_TEXT, Listing

_WORD_BREAKS = re.compile(r"[_./-]+|(?<=[a-z])(?=[A-Z])")


class Document(BaseModel):
    """An indexed text, and the key that a match with it returns."""

    key: str
    """An intent, or else an id, or else the entry's own text."""
    text: str
    role: Literal["entry", "name", "example"]
    """A row of the catalogue, an intent's name, or a query that a teacher matched. Only entries are shown."""
    fields: dict[str, Any] = {}


def entries(documents: Iterable[Document]) -> list[Document]:
    return [each for each in documents if each.role == "entry"]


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
