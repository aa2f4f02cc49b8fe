"""Each table's ids, by which `--truth` and `--gold` name its rows."""

import re
import unicodedata
from collections.abc import Sequence

from pairwright.core.errors import InputError
from pairwright.tables.columns import find_column, listing
from pairwright.tables.listing import Listing
from pairwright.tables.names import ID_NAMES, names_an_id, plain_name
from pairwright.tables.sides import id_text


class Ids:
    def __init__(self, table: Listing, column: str | None) -> None:
        self.table, self.column = table, column
        self.of_row = [id_text(table.name, n, row, column) if column else "" for n, row in table.numbered]
        self._rows: dict[str, int] = {}
        self._repeat: tuple[int, int] | None = None
        for row, name in enumerate(self.of_row):
            if name and self._rows.setdefault(_key(name), row) != row:
                self._repeat = self._repeat or (self._rows[_key(name)], row)

    def check_unique(self) -> None:
        if self._repeat:
            first, second = self._repeat
            raise InputError(
                f"{self.table.place(second)}: the id '{self.of_row[second]}' is also in row "
                f"{self.table.numbered[first][0]}. Make the ids unique, or name another column with --id."
            )

    @property
    def are_unique(self) -> bool:
        return self._repeat is None

    def row(self, name: str, place: str) -> int:
        """`place` is the file and row that give the id."""
        if self.column is None:
            raise InputError(
                f"{place} names rows by their ids, but no id column is found in {self.table.name} among "
                f"{listing(self.table.columns)}. Name it with --id."
            )
        self.check_unique()
        if _key(name) not in self._rows:
            raise InputError(f"{place}: the id '{name}' is not in '{self.column}' of {self.table.name}.")
        return self._rows[_key(name)]

    def describe(self, row: int) -> str:
        return self.of_row[row] or self.table.texts[row]


def find_ids(tables: Sequence[Listing], flag: str | None, mentioned: Sequence[str] = ()) -> list[Ids]:
    """`flag` is `--id NAME` or `--id LEFT=RIGHT`. `mentioned` are the columns of a file that names rows."""
    names = flag.split("=", 1) if flag else [None]
    found = []
    for table, name in zip(tables, (names[0], names[-1]), strict=False):
        usual = [column for column in table.columns if plain_name(column) in ID_NAMES]
        named = find_column(table.name, table.columns, "--id", name, strict=len(names) > 1 or not usual)
        if named or usual:
            found.append(Ids(table, named or usual[0]))
            continue
        # A column such as customer_id may refer to another table, so it counts only if it is unique.
        guesses = [column for column in table.columns if _is_mentioned(column, mentioned)]
        guesses += [column for column in table.columns if names_an_id(column)]
        unique = (ids for column in guesses if (ids := Ids(table, column)).are_unique)
        found.append(next(unique, Ids(table, None)))
    return found


def _key(name: str) -> str:
    """pandas writes 101 as 101.0 in a column that has gaps, and an input method types it in full width."""
    return re.sub(r"^(\d+)\.0$", r"\1", unicodedata.normalize("NFKC", name))


def _is_mentioned(column: str, mentioned: Sequence[str]) -> bool:
    name = plain_name(column)
    spellings = {name, *(each for side in ("left", "right", "a", "b") for each in (side + name, name + side))}
    return not spellings.isdisjoint(map(plain_name, mentioned))


def columns_of_ids(columns: Sequence[str], ids: Sequence[Ids]) -> tuple[str, str] | None:
    """In a file of pairs, the two columns that are named after the tables' own id columns."""
    by_name = {plain_name(column): column for column in columns}
    left, right = (plain_name(ids[side].column or "") for side in (0, -1))
    spellings = (("left{}", "right{}"), ("{}left", "{}right"), ("{}a", "{}b"), ("{}", "{}"))
    for a, b in ((first.format(left), second.format(right)) for first, second in spellings):
        if left and right and a != b and a in by_name and b in by_name:
            return by_name[a], by_name[b]
    return None
