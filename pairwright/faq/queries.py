"""Labelled queries: a text, and under `match` the key that a search should give. Empty means no answer."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import count
from typing import NamedTuple

from pairwright.core.errors import InputError, suggest
from pairwright.core.progress import log
from pairwright.core.text import canonical
from pairwright.core.usage import counted
from pairwright.search.documents import Document, Query, entries
from pairwright.storage.migrations import check_version
from pairwright.tables.columns import Columns, by_plain_name, listing
from pairwright.tables.labels import could_be_label
from pairwright.tables.list_columns import assign_list_roles, is_search_output, is_serve_log
from pairwright.tables.listing import EMPTY_TEXT, Listing
from pairwright.tables.reader import PairFile, Source
from pairwright.tables.texts import open_list

_MOST_KEYS_SUGGESTED = 20
_WHOLE_NUMBER = re.compile(r"(-?\d+)\.0")


class LabelledRow(NamedTuple):
    at: int
    """Its index in the file's rows."""
    text: str
    answer: str
    """As the file spells it. Empty for no answer."""


class Feedback(NamedTuple):
    places: list[int]
    """The indices of the log's rows that came from `/feedback`."""
    right: list[LabelledRow]
    wrong: list[LabelledRow]
    """Answers that were only said to be wrong. That does not say whether the catalogue has a right one."""


def holds_queries(source: Source, columns: Columns | None = None, *, prefer_pairs: bool = False) -> bool:
    """Whether the file holds labelled queries rather than pairs. Open it with `open_queries` if so.

    A file such as `id, question, answer` could be either. It counts as queries, unless `prefer_pairs`.
    """
    if prefer_pairs and columns and (columns.text_b or columns.fields or columns.tables):
        return False
    given = replace(columns or Columns(), text_b=None)
    with _quietly():  # The reading that follows tells the user.
        try:
            table = open_list(source, given)
            if is_search_output(table.columns) or is_serve_log(table.columns):
                return True
            roles = assign_list_roles(table.name, table.columns, given, second=True)
        except InputError:
            return False
        if not (answers := roles.match or roles.intent or roles.id):
            return False
        try:
            pairs = PairFile(source, columns, main=False).roles
        except InputError:
            return True
        if pairs.label is None:
            return not prefer_pairs or answers in (pairs.text_a, pairs.text_b)
        # `match` may name a pair's label too, but then it holds 1 and 0.
        if pairs.label != roles.match:
            return False
        cells = [str(row[answers]) for _, row in table.rows() if row.get(answers) not in (None, "")]
        return 2 * sum(map(could_be_label, cells)) < len(cells)


@contextmanager
def _quietly() -> Iterator[None]:
    was_disabled, log.disabled = log.disabled, True
    try:
        yield
    finally:
        log.disabled = was_disabled


def open_queries(source: Source, columns: Columns | None = None) -> Listing:
    """For a command whose --text-a names the queries' column, and whose --text-b the catalogue's."""
    return Listing(source, replace(columns or Columns(), text_b=None), second=True)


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
        elif is_serve_log(file.columns):  # A log is not edited, and it outlives entries.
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
    known = {canonical(each.text) for each in documents}
    unseen = [query for query in queries if canonical(query.text) not in known]
    if left_out := len(queries) - len(unseen):
        log.info(f"Left out of {file.name}: {counted(left_out, 'row')} also in the catalogue.")
    if not any(query.key for query in unseen):
        raise InputError(f"{file.name} holds no query that has an answer and is not in the catalogue itself.")
    return unseen


def labelled_rows(file: Listing) -> list[LabelledRow]:
    """The rows that carry a label. In a log of `serve`, that is the last right answer for each text."""
    column = answer_column(file)
    rows = list(map(LabelledRow, count(), file.texts, file.cells(column)))
    if is_serve_log(file.columns):
        rows = read_feedback(file).right
    elif is_search_output(file.columns) and column == file.roles.match:
        # A query that failed has an empty match, and that does not say that it has no answer.
        errors = file.cells(by_plain_name(file.columns)["error"])
        kept = [row for row in rows if row.answer or not errors[row.at]]
        if failed := len(rows) - len(kept):
            log.warning(f"Left out of {file.name}: {counted(failed, 'row')} with an error and no match.")
        rows = kept
    return rows


def answer_column(file: Listing) -> str:
    roles = file.roles
    if (column := roles.match or roles.intent or roles.id) is None:
        raise InputError(
            f"{file.name} has no match, intent or id column among {listing(file.columns)}. "
            "Name it with --label."
        )
    if roles.match and roles.intent:
        log.info(f"{file.name}: the answers are read from '{column}'. For '{roles.intent}', give --label.")
    return column


def read_feedback(file: Listing) -> Feedback:
    """Of a log of `serve`. On each text, later feedback overrules what it contradicts."""
    by_name = by_plain_name(file.columns)
    versions, matches, labelled, wrong = (
        file.cells(by_name.get(name)) for name in ("formatversion", "match", "labelled", "wrong")
    )
    right: dict[str, LabelledRow] = {}
    rejected: dict[tuple[str, str], LabelledRow] = {}
    places = []
    for row in map(LabelledRow, count(), file.texts, matches):
        if versions[row.at].isdecimal():
            check_version("serve log", int(versions[row.at]), file.place(row.at))
        if _is_true(wrong[row.at]):
            rejected[row.text, row.answer] = row
            if row.text in right and right[row.text].answer == row.answer:
                del right[row.text]
        elif _is_true(labelled[row.at]):
            right[row.text] = row
            rejected.pop((row.text, row.answer), None)
        else:
            continue
        places.append(row.at)
    return Feedback(places, list(right.values()), list(rejected.values()))


def _is_true(cell: str) -> bool:
    """pandas writes 1.0 in a column that has empty cells."""
    return cell.casefold() in ("true", "1", "1.0")


class KeyFinder:
    """Finds the key that a cell names: by itself, by an entry's id, or by an entry's text."""

    def __init__(self, documents: Collection[Document], id_column: str | None) -> None:
        by_text: dict[str, set[str]] = defaultdict(set)
        for each in entries(documents):
            by_text[canonical(each.text)].add(each.key)
        self._by_text = {text: min(keys) for text, keys in by_text.items() if len(keys) == 1}
        self._keys = {str(each.fields[id_column]): each.key for each in documents if id_column in each.fields}
        self._keys |= {each.key: each.key for each in documents}

    def find(self, answer: str) -> str | None:
        if not answer:
            return None
        # pandas turns a column of numbers into floats if it has an empty cell.
        number = whole[1] if (whole := _WHOLE_NUMBER.fullmatch(answer)) else answer
        return self._keys.get(answer) or self._keys.get(number) or self._by_text.get(canonical(answer))

    def complaint(self, answer: str) -> str:
        hint = suggest(answer, self._keys)
        hint = "" if len(self._keys) > _MOST_KEYS_SUGGESTED and not hint.endswith("?") else f" {hint}"
        return f"the catalogue has no '{answer}'.{hint} Leave it empty for no match."
