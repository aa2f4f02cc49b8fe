"""Which row is a header, and which columns of a list hold what."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from pairwright.core.errors import InputError
from pairwright.core.tables.columns import Columns as Columns
from pairwright.core.tables.columns import find_column
from pairwright.core.tables.columns import listing as listing
from pairwright.core.tables.names import (
    ID_NAMES,
    INTENT_NAMES,
    KNOWN,
    LONE_TEXT_NAMES,
    NEVER_TEXTS,
    TEXT_NAMES,
    plain_name,
)


def header_strength(cells: Sequence[Any], given: Columns) -> int:
    """3 if the cells name both texts, 2 if in words that could also be texts, 1 for some known name."""
    names = {plain_name(cell) for cell in cells if isinstance(cell, str)}
    named = {
        plain_name(flag) for flag in (given.text_a, given.text_b, given.label) if flag and not flag.isdigit()
    }
    if any(a in names and b in names for a, b in NEVER_TEXTS) or len(names & named) > 1:
        return 3
    if any(a in names and b in names for a, b in TEXT_NAMES):
        return 2
    # A lone `a` or `match` in a row of data is a text or a label, not a column's name.
    return int(any(name in named or (name in KNOWN and len(name) > 1 and name != "match") for name in names))


def names_a_lone_text(cells: Sequence[Any]) -> bool:
    return any(isinstance(cell, str) and plain_name(cell) in LONE_TEXT_NAMES for cell in cells)


def names_a_list(cells: Sequence[Any], given: Columns) -> bool:
    """Whether the cells could head a table that has one text in each row."""
    names = {plain_name(cell) for cell in cells if isinstance(cell, str)}
    if given.text_a and not given.text_a.isdecimal() and plain_name(given.text_a) in names:
        return True
    return names_a_lone_text(cells) or (len(names) > 1 and not names.isdisjoint(ID_NAMES + INTENT_NAMES))


@dataclass(frozen=True)
class ListRoles:
    texts: tuple[str, ...]
    id: str | None
    intent: str | None


def assign_list_roles(file: str, columns: Sequence[str], given: Columns, *, second: bool) -> ListRoles:
    """A command's second file takes --text-b, or else --text-a where that fits."""
    by_name = {plain_name(column): column for column in reversed(columns)}

    def known(flag: str, wanted: str | None, usual: Sequence[str]) -> str | None:
        found = find_column(file, columns, flag, wanted, strict=False)
        return found or next((by_name[name] for name in usual if name in by_name), None)

    key, intent = known("--id", given.id, ID_NAMES), known("--label", given.label, INTENT_NAMES)
    flag, wanted = ("--text-b", given.text_b or given.text_a) if second else ("--text-a", given.text_a)
    if wanted:
        parts = [wanted] if wanted in columns else [part.strip() for part in wanted.split(",")]
        found = [
            find_column(file, columns, flag, part, strict=not second or bool(given.text_b)) for part in parts
        ]
        if all(found):
            return ListRoles(tuple(filter(None, found)), key, intent)
    others = [column for column in columns if column not in (key, intent)]
    named = [column for column in others if names_a_lone_text([column])]
    texts = [by_name["text"]] if "text" in by_name and "text (2)" not in columns else named or others
    if len(texts) != 1:
        raise InputError(
            f"{file}: cannot tell which column holds the texts. Its columns are {listing(columns)}. "
            f"Name it with {flag}."
        )
    return ListRoles((texts[0],), key, intent)


def check_flags_fit(file: str, columns: Sequence[str], given: Columns) -> None:
    for flag, wanted in (("--id", given.id), ("--label", given.label)):
        find_column(file, columns, flag, wanted, strict=True)


def lone_text_column(file: str, columns: Sequence[str], given: Columns) -> str | None:
    """The one column that holds texts; None for a file of pairs."""
    if len(columns) == 1:
        return columns[0]
    if given.text_b or header_strength(columns, Columns()) > 1:
        return None
    if given.text_a:
        return find_column(file, columns, "--text-a", given.text_a, strict=True)
    named = [column for column in columns if names_a_lone_text([column])]
    if len(named) != 1:
        raise InputError(
            f"{file}: cannot tell which column holds the texts. Its columns are {listing(columns)}. "
            "Name it with --text-a."
        )
    return named[0]
