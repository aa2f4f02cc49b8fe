"""Which row is a header, and which columns of a list hold what."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from pairwright.core.errors import InputError
from pairwright.core.records import parse_fields, right_name
from pairwright.tables.columns import Columns as Columns
from pairwright.tables.columns import TrainedColumns, by_plain_name, find_column, find_columns
from pairwright.tables.columns import listing as listing
from pairwright.tables.names import (
    ID_NAMES,
    INTENT_NAMES,
    KNOWN,
    LONE_TEXT_NAMES,
    NEVER_TEXTS,
    TEXT_NAMES,
    names_an_id,
    plain_name,
)
from pairwright.tables.similar import (
    ANSWER_NAMES,
    STANDARD_NAMES,
    bare_name,
    names_similar_questions,
    similar_columns,
)
from pairwright.tables.twins import find_twins, twin_fields

_ADDED_BY_SEARCH = re.compile(r"(input_)*((match|score)(_\d+)?|doubtful|error|entry_.*)")


def header_strength(cells: Sequence[Any], given: Columns) -> int:
    """3 if the cells name both texts, 2 if in words that could also be texts, 1 for some known name."""
    names = {plain_name(cell) for cell in cells if isinstance(cell, str)}
    named = {
        plain_name(name)
        for flag in filter(None, (given.text_a, given.text_b, given.label))
        for name in (flag, *flag.split(","))
        if not name.strip().isdigit()
    }
    if _names_records([cell for cell in cells if isinstance(cell, str)], given):
        return 3
    if any(a in names and b in names for a, b in NEVER_TEXTS) or len(names & named) > 1:
        return 3
    if any(a in names and b in names for a, b in TEXT_NAMES):
        return 2
    # A lone `a` or `match` in a row of data is a text or a label, not a column's name.
    return int(any(name in named or (name in KNOWN and len(name) > 1 and name != "match") for name in names))


def _names_records(cells: Sequence[str], given: Columns) -> bool:
    if given.tables and sum(map(names_an_id, cells)) > 1:
        return True
    return any(find_twins(cells, field) for field in parse_fields(given.fields or ())) or (
        len(twin_fields(cells)) > 1
    )


def names_a_lone_text(cells: Sequence[Any]) -> bool:
    return any(isinstance(cell, str) and plain_name(cell) in LONE_TEXT_NAMES for cell in cells)


def names_a_list(cells: Sequence[Any], given: Columns) -> bool:
    """Whether the cells could head a table that has one text in each row."""
    names = {plain_name(cell) for cell in cells if isinstance(cell, str)}
    if given.text_a and not given.text_a.isdecimal() and plain_name(given.text_a) in names:
        return True
    if any(
        plain_name(name) in names for f in parse_fields(given.fields or ()) for name in (f, right_name(f))
    ):
        return True
    if is_search_output(cells) or (len(names) == 2 and plain_name(str(cells[-1])) == "match"):
        return True
    if len(names) > 1 and any(isinstance(cell, str) and names_similar_questions(cell) for cell in cells):
        return True
    return names_a_lone_text(cells) or (len(names) > 1 and not names.isdisjoint(ID_NAMES + INTENT_NAMES))


def is_search_output(columns: Sequence[Any]) -> bool:
    names = {plain_name(column) for column in columns if isinstance(column, str)}
    return names >= {"match", "score", "error"} and "predicted" not in names


def is_serve_log(columns: Sequence[str]) -> bool:
    return set(map(plain_name, columns)) >= {"formatversion", "text", "labelled"}


@dataclass(frozen=True)
class ListRoles:
    texts: tuple[str, ...]
    id: str | None
    intent: str | None
    match: str | None = None
    """Of labelled queries. None where --label names another column."""
    similar: tuple[str, ...] = ()
    """Of an FAQ: the columns that hold other ways to ask each text."""


def assign_list_roles(
    file: str, columns: Sequence[str], given: Columns, *, second: bool, fields: Iterable[str] = ()
) -> ListRoles:
    """A command's second file takes --text-b, or else --text-a where that fits.

    `fields` are the columns of a record.
    """
    by_name = by_plain_name(columns)

    def known(flag: str, wanted: str | None, usual: Sequence[str]) -> str | None:
        found = find_column(file, columns, flag, wanted, strict=False)
        return found or next((by_name[name] for name in usual if name in by_name), None)

    key, intent = known("--id", given.id, ID_NAMES), known("--label", given.label, INTENT_NAMES)
    flagged = find_column(file, columns, "--label", given.label, strict=False)
    match = None if flagged else by_name.get("match")
    flag, wanted = ("--text-b", given.text_b or given.text_a) if second else ("--text-a", given.text_a)
    strict = not second or bool(given.text_b)
    texts = list(fields) or find_columns(file, columns, flag, wanted or None, strict=strict)
    if not texts and len(texts := _text_candidates(columns, (key, intent))) != 1:
        raise InputError(
            f"{file}: cannot tell which column holds the texts. Its columns are {listing(columns)}. "
            f"Name it with {flag}."
        )
    similar = [each for each in similar_columns(columns, texts[0]) if each not in (*texts, key, intent)]
    return ListRoles(tuple(texts), key, intent, match, tuple(similar))


def _text_candidates(columns: Sequence[str], taken: Sequence[str | None]) -> list[str]:
    by_name = by_plain_name(columns)
    if "text" in by_name and "text (2)" not in columns:
        return [by_name["text"]]
    others = [column for column in columns if column not in taken]
    if named := [column for column in others if names_a_lone_text([column])]:
        return named
    if named := [c for c in others if bare_name(c) in STANDARD_NAMES or names_a_lone_text([bare_name(c)])]:
        return named
    if "match" in by_name and len(others) > 1:
        return [column for column in others if not _ADDED_BY_SEARCH.fullmatch(column.casefold())]
    if similar := list(filter(names_similar_questions, others)):
        return [c for c in others if c not in similar and bare_name(c) not in ANSWER_NAMES] or similar
    return others


def check_flags_fit(file: str, columns: Sequence[str], given: Columns) -> None:
    for flag, wanted in (("--id", given.id), ("--label", given.label)):
        find_column(file, columns, flag, wanted, strict=True)


def lone_text_column(file: str, columns: Sequence[str], given: Columns) -> str | None:
    """The one column that holds texts; None for a file of pairs."""
    if len(columns) == 1:
        return columns[0]
    if given.text_b or given.tables or header_strength(columns, Columns(fields=given.fields)) > 1:
        return None
    if given.fields and not isinstance(given, TrainedColumns):
        return find_column(file, columns, "--fields", parse_fields(given.fields)[0], strict=True)
    if given.text_a:
        return find_column(file, columns, "--text-a", given.text_a, strict=True)
    named = [column for column in columns if names_a_lone_text([column])]
    if len(named) != 1:
        raise InputError(
            f"{file}: cannot tell which column holds the texts. Its columns are {listing(columns)}. "
            "Name it with --text-a."
        )
    return named[0]
