"""From a catalogue's rows to documents."""

import re
from collections import defaultdict
from collections.abc import Iterable

from pairwright.core.errors import InputError
from pairwright.core.progress import log
from pairwright.core.tables.columns import listing
from pairwright.core.usage import counted
from pairwright.data.listing import EMPTY_TEXT, Listing
from pairwright.data.similar import names_similar_questions, split_cells
from pairwright.search.catalogue.document import Document
from pairwright.search.catalogue.faq import read_faq

_WORD_BREAKS = re.compile(r"[_./-]+|(?<=[a-z])(?=[A-Z])")


def read_catalogue(file: Listing, *, with_names: bool) -> list[Document]:
    file.check_flags_fit()
    roles, intents = file.roles, file.cells(file.roles.intent)
    documents = read_faq(file) if roles.similar else _one_in_each_row(file)
    read = {*roles.texts, *roles.similar, roles.id, roles.intent}
    if others := [column for column in file.columns if column not in read]:
        log.info(f"{file.name}: not searched, but returned with each hit: {listing(others)}.")
    _warn_of_conflicts(file, documents)
    names = {intent: _WORD_BREAKS.sub(" ", intent).strip() for intent in intents if with_names}
    spelled = {intent: name for intent, name in names.items() if any(map(str.isalpha, name))}
    return documents + [Document(key=intent, text=name, role="name") for intent, name in spelled.items()]


def _one_in_each_row(file: Listing) -> list[Document]:
    ids, intents = file.cells(file.roles.id), file.cells(file.roles.intent)
    documents, split = [], [[text] if text else [] for text in file.texts]
    if all(map(names_similar_questions, file.roles.texts)):
        keys = intents if file.roles.intent else ids
        split = split_cells(file.texts, one_cell_each=len(set(keys)) == len(keys))
    for index, (texts, row) in enumerate(zip(split, file.rows, strict=True)):
        if not texts:
            raise InputError(f"{file.place(index)}: {EMPTY_TEXT}.")
        key = intents[index] or ids[index]
        if not key and (column := file.roles.intent or file.roles.id):
            raise InputError(f"{file.place(index)}: '{column}' is empty.")
        documents += [Document(key=key or text, text=text, role="entry", fields=row) for text in texts]
    return documents


def _warn_of_conflicts(file: Listing, documents: Iterable[Document]) -> None:
    keys: dict[str, set[str]] = defaultdict(set)
    for entry in documents:
        keys[entry.text].add(entry.key)
    if mixed := [text for text, found in keys.items() if len(found) > 1]:
        log.warning(f"{file.name}: {counted(len(mixed), 'text')} with several answers, such as '{mixed[0]}'.")
