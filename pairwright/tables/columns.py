"""Which column of a table of pairs holds what."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from pairwright.core.errors import InputError
from pairwright.core.progress import log
from pairwright.core.records import parse_fields
from pairwright.tables.grades import parse_scale
from pairwright.tables.names import (
    GRADE_NAMES,
    GROUP_NAMES,
    LABEL_NAMES,
    POSITIVES,
    RECORD_NAMES,
    TEXT_NAMES,
    names_an_id,
    plain_name,
)
from pairwright.tables.table import Table
from pairwright.tables.twins import guess_twins, holds_only_twins, twin_fields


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
    fields: Sequence[str] | None = None
    """Makes each side a record of these fields. `name=title` joins columns of different names."""
    tables: tuple[Any, Any] | None = None
    """The left and the right table, in which a file of ids finds its records."""
    scale: str | tuple[float, float] | None = None
    """The lowest and the highest grade, as `(0, 5)` or `"0:5"`. Labels are then read as grades."""

    def __post_init__(self) -> None:
        for role in ("text_a", "text_b", "label", "group", "id"):
            if (name := getattr(self, role)) is not None:  # A DataFrame's column may be named by a number.
                object.__setattr__(self, role, str(name))
        if isinstance(self.fields, str):
            object.__setattr__(self, "fields", self.fields.replace("，", ",").split(","))
        elif self.fields is not None:
            object.__setattr__(self, "fields", list(map(str, self.fields)))
        object.__setattr__(self, "scale", parse_scale(self.scale))
        if self.tables is not None and not (isinstance(self.tables, tuple | list) and len(self.tables) == 2):
            raise InputError("--tables takes two tables, as in --tables left.csv,right.csv.")
        if parse_fields(self.fields or ()) and (self.text_a or self.text_b) and not self.tables:
            raise InputError("Give --fields, or --text-a and --text-b, but not both.")


class TrainedColumns(Columns):
    """Its `fields` come from a matcher, not from a flag. A table that has none of them is read as texts.

    Without any, the matcher was trained on plain texts, and is given no records.
    """


@dataclass(frozen=True)
class Roles:
    text_a: str
    text_b: str
    """A column; several with commas between them; or with `--tables` the column of ids."""
    label: str | None = None
    group: str | None = None
    weight: str | None = None


def ids_advice(columns: Sequence[str]) -> str:
    return f"{listing(columns)} seem to hold ids, not texts. Name their tables with --tables LEFT,RIGHT."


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


def find_columns(
    file: str, columns: Sequence[str], flag: str, wanted: str | None, *, strict: bool
) -> list[str]:
    """One column, or several with commas between them. Empty unless all are found."""
    if wanted is None:
        return []
    parts = [wanted] if wanted in columns else [part.strip() for part in wanted.split(",")]
    if len(parts) > 1 and (whole := find_column(file, columns, flag, wanted, strict=False)) and "," in whole:
        return [whole]
    found = [find_column(file, columns, flag, part, strict=strict) for part in parts]
    return list(filter(None, found)) if all(found) else []


def assign_roles(table: Table, given: Columns, *, strict: bool) -> Roles:
    """Unless `strict`, a flag that names no column of this table is taken to be meant for another."""
    text_a, text_b = _text_columns(table, given, strict)
    if text_a == text_b:
        raise InputError(f"{table.name}: --text-a and --text-b both name the column '{text_a}'.")
    check_not_repeated(table, (text_a, text_b))
    roles = other_roles(table, given, Roles(text_a, text_b), strict=strict)
    unnamed = table.in_memory and (text_a, text_b, *table.columns[2:]) == ("0", "1", "2")
    return replace(roles, label="2") if unnamed else roles


def default_fields(table: Table, given: Columns) -> list[str]:
    """Every field that has twin columns, where the texts would else be the records' names alone."""
    by_name = by_plain_name(table.columns)
    texts = {(by_name[a], by_name[b]) for a, b in TEXT_NAMES if a in by_name and b in by_name}
    twins = twin_fields(table.columns) if texts else guess_twins(table.columns)
    fields = [field for field in twins if plain_name(field) not in (*LABEL_NAMES, *GRADE_NAMES, *GROUP_NAMES)]
    if len(fields) < 2 or given.text_a or given.text_b or given.tables or isinstance(given, TrainedColumns):
        return []
    names = {twins[field] for field in fields if plain_name(field) in RECORD_NAMES}
    if not (texts <= names if texts else holds_only_twins(table.columns)):
        return []
    log.info(f"{table.name}: each side is read as a record of {listing(fields)}. --fields chooses others.")
    return fields


def check_not_repeated(table: Table, columns: Sequence[str]) -> None:
    for column in columns:
        if f"{column} (2)" in table.columns:
            raise InputError(f"{table.name}: two columns are named '{column}'. Rename one of them.")


def other_roles(table: Table, given: Columns, roles: Roles, *, strict: bool) -> Roles:
    """Adds the label, the group and the weight."""
    by_name = by_plain_name(table.columns)
    find = partial(find_column, table.name, table.columns, strict=strict)
    group = find("--group", given.group) or next((by_name[n] for n in GROUP_NAMES if n in by_name), None)
    if not (label := find("--label", given.label) or by_name.get("label")):
        present = [column for column in table.columns if plain_name(column) in _label_names(given)]
        present = list(table.questions) or present
        if len(present) > 1:
            choices = " or ".join(map(repr, present))
            raise InputError(f"{table.name}: {choices} could be meant. Choose with --label.")
        label = next(iter(present), None)
    check_not_repeated(table, [label] if label and table.in_memory else [])
    return replace(roles, label=label, group=group, weight=by_name.get("sampleweight"))


def _label_names(given: Columns) -> tuple[str, ...]:
    """A column such as `score` is often a matcher's, so only a scale makes it the label."""
    return LABEL_NAMES + GRADE_NAMES if given.scale else LABEL_NAMES


def by_plain_name(columns: Sequence[str]) -> dict[str, str]:
    return {plain_name(column): column for column in reversed(columns)}


def _text_columns(table: Table, given: Columns, strict: bool) -> tuple[str, str]:
    columns, by_name = table.columns, by_plain_name(table.columns)
    find = partial(find_columns, table.name, columns, strict=strict)
    text_a, text_b = ",".join(find("--text-a", given.text_a)), ",".join(find("--text-b", given.text_b))
    if text_a and text_b:
        return text_a, text_b
    usual = [(by_name[a], by_name[b]) for a, b in TEXT_NAMES if a in by_name and b in by_name]
    usual = [pair for pair in usual if plain_name(pair[1]) not in POSITIVES] or usual
    fitting = list(dict.fromkeys((text_a or a, text_b or b) for a, b in usual))
    if len(fitting) == 1 or (fitting and "texta" in by_name):
        return fitting[0]
    ids = [column for column in columns if names_an_id(column)]
    advice = "Name them with --text-a and --text-b."
    if table.in_memory:
        advice = "Rename them to text_a and text_b, or name them with Columns(text_a=…, text_b=…)."
        taken = {*_label_names(given), *GROUP_NAMES, "sampleweight", plain_name(given.label or "")}
        rest = [column for column in columns if column not in ids and plain_name(column) not in taken]
        rest = rest[:2] if columns == ["0", "1", "2"] else rest
        first = next(table.rows(), (0, {}))[1]
        if (
            len(rest) == 2
            and not (text_a or text_b)
            and all(isinstance(first.get(c), str | None) for c in rest)
        ):
            log.info(f"{table.name}: the texts are read from {listing(rest)}.")
            return rest[0], rest[1]
    twins = twin_fields(columns) or guess_twins(columns)
    if len(twins) == 1 and holds_only_twins(columns) and not (text_a or text_b or usual):
        (texts,) = twins.values()
        log.info(f"{table.name}: the texts are read from {listing(texts)}.")
        return texts
    if twins:
        advice += f" To read each side as a record, give --fields {','.join(twins)}."
    elif len(ids) > 1 and len([each for each in columns if each not in ids]) < 2:
        advice = ids_advice(ids)
    raise InputError(
        f"{table.name}: cannot tell which two columns hold the texts. "
        f"Its columns are {listing(columns)}. {advice}"
    )
