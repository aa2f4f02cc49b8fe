"""Which column holds what."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from pairwright.core.errors import InputError
from pairwright.data.names import (
    GROUP_NAMES,
    ID_NAMES,
    INTENT_NAMES,
    KNOWN,
    LABEL_NAMES,
    LONE_TEXT_NAMES,
    NEVER_TEXTS,
    POSITIVES,
    TEXT_NAMES,
    names_an_id,
    plain_name,
)


@dataclass(frozen=True, kw_only=True)
class Columns:
    """How to read a file, where the guess needs help. Columns go by name, or by position from 1."""

    text_a: str | None = None
    text_b: str | None = None
    label: str | None = None
    group: str | None = None
    id: str | None = None
    encoding: str | None = None
    header: bool | None = None
    """Whether the first row names the columns. None leaves it to the guess."""


@dataclass(frozen=True)
class Roles:
    text_a: str
    text_b: str
    label: str | None
    group: str | None
    weight: str | None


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


def ids_advice(columns: Sequence[str]) -> str:
    return f"{listing(columns)} seem to hold ids, not texts. Add the texts that they stand for to the file."


def listing(columns: Sequence[str]) -> str:
    return ", ".join(f"'{column}'" for column in columns[:30])


def find_column(
    file: str, columns: Sequence[str], flag: str, wanted: str | None, *, strict: bool
) -> str | None:
    if wanted is None or wanted in columns:
        return wanted
    if wanted.isdecimal() and 1 <= int(wanted) <= len(columns):
        return columns[int(wanted) - 1]
    found = next((column for column in columns if plain_name(column) == plain_name(wanted)), None)
    if found is None and strict:
        raise InputError(f"{file} has no column '{wanted}' ({flag}). Its columns are {listing(columns)}.")
    return found


def assign_roles(file: str, columns: Sequence[str], given: Columns, *, strict: bool) -> Roles:
    """Unless `strict`, a flag that names no column of this file is taken to be meant for another."""
    by_name = {plain_name(column): column for column in reversed(columns)}
    find = partial(find_column, file, columns, strict=strict)

    def only(candidates: Sequence[str], usual: str, flag: str) -> str | None:
        present = [column for column in columns if plain_name(column) in candidates]
        if len(present) > 1 and usual not in by_name:
            raise InputError(f"{file}: {' or '.join(map(repr, present))} could be meant. Choose with {flag}.")
        return by_name.get(usual) or next(iter(present), None)

    text_a, text_b = find("--text-a", given.text_a), find("--text-b", given.text_b)
    if text_a is None or text_b is None:
        usual = [(by_name[a], by_name[b]) for a, b in TEXT_NAMES if a in by_name and b in by_name]
        usual = [pair for pair in usual if plain_name(pair[1]) not in POSITIVES] or usual
        fitting = list(dict.fromkeys((text_a or a, text_b or b) for a, b in usual))
        if not fitting or (len(fitting) > 1 and "texta" not in by_name):
            ids = [column for column in columns if names_an_id(column)]
            only_ids = len(ids) > 1 and len(columns) - len(ids) < 2
            raise InputError(
                f"{file}: cannot tell which two columns hold the texts. Its columns are {listing(columns)}. "
                + (ids_advice(ids) if only_ids else "Name them with --text-a and --text-b.")
            )
        text_a, text_b = fitting[0]
    if text_a == text_b:
        raise InputError(f"{file}: --text-a and --text-b both name the column '{text_a}'.")
    for column in (text_a, text_b):
        if f"{column} (2)" in columns:
            raise InputError(f"{file}: two columns are named '{column}'. Rename one of them.")
    group = find("--group", given.group) or next((by_name[n] for n in GROUP_NAMES if n in by_name), None)
    roles = Roles(text_a, text_b, find("--label", given.label), group, by_name.get("sampleweight"))
    return roles if roles.label else replace(roles, label=only(LABEL_NAMES, "label", "--label"))
