"""Twin columns, which hold one field of the left and of the right record."""

import re
from collections.abc import Sequence

from pairwright.core.records import Field
from pairwright.tables.names import names_an_id, plain_name

_SPELLINGS = (
    ("{}_left", "{}_right"),
    ("left_{}", "right_{}"),
    ("ltable_{}", "rtable_{}"),
    ("{}_a", "{}_b"),
    ("{}_l", "{}_r"),
)
_LEFT = re.compile(r"(?:left|ltable)[\W_](.+)|(.+)[\W_](?:left|a)", re.IGNORECASE)


def find_twins(columns: Sequence[str], field: Field) -> list[tuple[str, str]]:
    """The left and the right column, in each spelling that the table has."""
    named = {plain_name(column): column for column in reversed(columns)} | {each: each for each in columns}

    def column(spelling: str, name: str) -> str | None:
        return named.get(wanted := spelling.format(name)) or named.get(plain_name(wanted))

    found = ((column(a, field.left), column(b, field.right) or column(b, field.left)) for a, b in _SPELLINGS)
    return [(left, right) for left, right in found if left and right]


def twin_fields(columns: Sequence[str]) -> dict[str, tuple[str, str]]:
    """Each field that has twin columns, other than ids, with those columns."""
    names = (found[1] or found[2] for column in columns[:200] if (found := _LEFT.fullmatch(column)))
    return {
        name: twins[0]
        for name in names
        if not names_an_id(name) and (twins := find_twins(columns, Field.named(name)))
    }
