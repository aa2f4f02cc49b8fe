"""A catalogue as the documents of an index.

It has one text in each row, or it is an FAQ with similar questions: one to a row, in columns, or in one cell.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from pairwright.core.errors import InputError
from pairwright.core.progress import log
from pairwright.core.usage import counted
from pairwright.search.documents import Document
from pairwright.tables.columns import listing
from pairwright.tables.listing import EMPTY_TEXT, Listing
from pairwright.tables.names import by_plain_name
from pairwright.tables.similar import (
    ANSWER_NAMES,
    bare_name,
    has_one_on_each_line,
    index_phrasings,
    is_fastgpt_header,
    lines_of,
    maxkb_columns,
    names_similar_questions,
    split_cells,
)
from pairwright.tables.table import Row, RowNumber, cell_text

_WORD_BREAKS = re.compile(r"[_./-]+|(?<=[a-z])(?=[A-Z])")


@dataclass(frozen=True)
class _Question:
    key: str
    text: str
    rows: list[int]
    """The indices of the rows that belong to it."""


def read_catalogue(file: Listing, *, with_names: bool) -> list[Document]:
    """`with_names` adds each intent's name, spelled as words."""
    file.check_flags_fit()
    roles, intents = file.roles, file.cells(file.roles.intent)
    documents = _with_similar_questions(file) if roles.similar else _one_in_each_row(file)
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
        split = _split(file, file.roles.texts, file.texts, one_cell_each=len(set(keys)) == len(keys))
    for index, (texts, row) in enumerate(zip(split, file.rows, strict=True)):
        if not texts:
            raise InputError(f"{file.place(index)}: {EMPTY_TEXT}.")
        key = intents[index] or ids[index]
        if not key and (column := file.roles.intent or file.roles.id):
            raise InputError(f"{file.place(index)}: '{column}' is empty.")
        documents += [Document(key=key or text, text=text, role="entry", fields=row) for text in texts]
    return documents


def _with_similar_questions(file: Listing) -> list[Document]:
    """Each standard question, and after it its similar ones, which get its key and its other cells."""
    questions = _standard_questions(file)
    one_cell_each = len(file.roles.similar) == 1 and len(questions) == len(file.rows)
    similar = _similar_questions(file, one_cell_each)
    shown = [column for column in file.columns if column not in file.roles.similar]
    documents, has_similar = [], any(similar)
    for question in questions:
        rows = [{column: file.rows[at].get(column) for column in shown} for at in question.rows]
        shared = {c: next((row[c] for row in rows if _is_filled(row[c])), rows[0][c]) for c in shown}
        fields_of = {question.text: shared}
        for at, row in zip(question.rows, rows, strict=True):
            own = {
                column: cell for column, cell in row.items() if _is_filled(cell) and column != file.roles.id
            }
            for text in similar[at]:
                fields_of.setdefault(text, shared | own)
        documents += [
            Document(
                key=question.key, text=text, role="entry", fields=row, standard=has_similar and not place
            )
            for place, (text, row) in enumerate(fields_of.items())
        ]
    log.info(
        f"{file.name}: {counted(len(questions), 'standard question')}, and "
        f"{counted(len(documents) - len(questions), 'similar question')} from {listing(file.roles.similar)}."
    )
    return documents


def _standard_questions(file: Listing) -> list[_Question]:
    """A further row of a question repeats its text or its id, or leaves both empty, as merged cells do."""
    roles, questions = file.roles, list[_Question]()
    ids, intents = file.cells(roles.id), file.cells(roles.intent)
    answers = [column for column in file.columns if bare_name(column) in ANSWER_NAMES]
    others = [column for column in file.columns if column not in (roles.id, *roles.similar)]
    by_text: dict[str, _Question] = {}
    by_key: dict[str, _Question] = {}
    question, renumbered, answered_again = None, [], []

    def agrees(at: int, earlier: _Question, columns: Iterable[str]) -> bool:
        row, first = file.rows[at], file.rows[earlier.rows[0]]
        return not any(_is_filled(row.get(c)) and row.get(c) != first.get(c) for c in columns)

    for at, text in enumerate(file.texts):
        key = intents[at] or ids[at]
        question = by_text.get(text) if text else by_key.get(key, question)
        if question and key not in ("", question.key):
            # The ids number the rows, unless something else differs too.
            question = question if agrees(at, question, others) else None
            renumbered += [at] if question else []
        has_similar = any(_is_filled(file.rows[at].get(column)) for column in roles.similar)
        if question and text and not agrees(at, question, answers):
            answered_again.append(at)
        if question and (text or (has_similar and agrees(at, question, answers))):
            question.rows.append(at)
            continue
        if not text:
            raise InputError(f"{file.place(at)}: {EMPTY_TEXT}, and the row continues no question above it.")
        if not key and (column := roles.intent or roles.id):
            raise InputError(f"{file.place(at)}: '{column}' is empty.")
        questions.append(question := _Question(key or text, text, [at]))
        by_text[text] = by_key[question.key] = question
    if renumbered and not roles.intent:
        log.warning(
            f"{file.place(renumbered[0])}: a standard question goes on under another '{roles.id}', as in "
            f"{counted(len(renumbered), 'row')} in all. Its first '{roles.id}' is the match."
        )
    if answered_again:
        log.warning(
            f"{file.place(answered_again[0])}: a standard question comes again with another answer, as in "
            f"{counted(len(answered_again), 'row')} in all. It finds its first answer."
        )
    return questions


def _similar_questions(file: Listing, one_cell_each: bool) -> list[list[str]]:
    """Those of each row."""
    cells = [
        (at, cell)
        for at, (number, row) in enumerate(file.numbered)
        for cell in _cell_texts(file.name, number, row, file.roles.similar)
    ]
    texts = [cell for _, cell in cells]
    if any(isinstance(row.get(column), list) for row in file.rows for column in file.roles.similar):
        split = [[text] for text in texts]
    elif is_fastgpt_header(file.columns):
        answers = file.cells(by_plain_name(file.columns).get("a"))
        split = [index_phrasings(cell, answers[at]) for at, cell in cells]
    else:
        split = _split(file, file.roles.similar, texts, one_cell_each=one_cell_each)
    found: list[list[str]] = [[] for _ in file.rows]
    for (at, _), questions in zip(cells, split, strict=True):
        found[at] += questions
    return found


def _split(
    file: Listing, columns: Sequence[str], cells: Sequence[str], *, one_cell_each: bool
) -> list[list[str]]:
    if maxkb_columns(file.columns) or all(map(has_one_on_each_line, columns)):
        return list(map(lines_of, cells))
    return split_cells(cells, one_cell_each=one_cell_each)


def _cell_texts(name: str, number: RowNumber, row: Row, columns: Iterable[str]) -> Iterator[str]:
    """JSON and DataFrames may hold a list in a cell."""
    for column in columns:
        items = cell if isinstance(cell := row.get(column), list) else [cell]
        yield from filter(None, (cell_text(name, number, {column: item}, column) for item in items))


def _is_filled(cell: object) -> bool:
    return bool(cell.strip()) if isinstance(cell, str) else cell is not None and cell == cell


def _warn_of_conflicts(file: Listing, documents: Iterable[Document]) -> None:
    keys: dict[str, set[str]] = defaultdict(set)
    for entry in documents:
        keys[entry.text].add(entry.key)
    if mixed := [text for text, found in keys.items() if len(found) > 1]:
        log.warning(f"{file.name}: {counted(len(mixed), 'text')} with several answers, such as '{mixed[0]}'.")
