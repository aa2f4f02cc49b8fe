"""A user's file with one text in each row: a log, a catalogue, or a table to link. It is held in memory."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from itertools import starmap
from pathlib import Path

from pairwright.core.errors import InputError
from pairwright.core.progress import log
from pairwright.core.records import parse_fields, right_name
from pairwright.tables.columns import Columns, find_column, listing
from pairwright.tables.formats.writer import check_fits, check_width
from pairwright.tables.label_lists import label_text
from pairwright.tables.labels import usual_spellings
from pairwright.tables.list_columns import assign_list_roles, check_flags_fit
from pairwright.tables.reader import Source
from pairwright.tables.sides import field_columns, field_value, record_side, text_side
from pairwright.tables.table import Row, Table, cell_text
from pairwright.tables.texts import open_list

EMPTY_TEXT = "the text is empty"
JOINED_BY = "+"
"""As in `--fields first_name+surname=full_name`."""


class Listing:
    def __init__(self, source: Source, columns: Columns | None, *, second: bool = False) -> None:
        """`second` is for the second of a command's two files."""
        given = columns or Columns()
        wanted = (given.text_b if second else None) or given.text_a
        table = open_list(source, replace(given, text_a=wanted and wanted.split(",")[0], text_b=None))
        self.name, self.columns, self._given = table.name, table.columns, given
        self.table, self.index, self.to_pandas = table, table.index, table.to_pandas
        whole = _with_joined_columns(table, given, right=second)
        fields = field_columns(whole, given, right=second)
        self.fields = list(fields)
        """Of its records. Empty for plain texts."""
        self.roles = assign_list_roles(self.name, self.columns, given, second=second, fields=fields.values())
        if len(self.columns) > 1 and not fields:
            log.info(f"{self.name}: the texts are read from {listing(self.roles.texts)}.")
        self.numbered = list(table.rows())
        self.rows = [row for _, row in self.numbered]
        side = record_side(self.name, fields) if fields else text_side(self.name, self.roles.texts, ())
        sides = list(starmap(side, self.numbered if whole is table else whole.rows()))
        self.texts = [text for text, _ in sides]
        self.records = [record or {} for _, record in sides] if fields else None
        """One for each row, under `Columns.fields`. `texts` then spells them out."""
        if not any(self.texts):
            raise InputError(f"{self.name} holds no texts.")

    @cached_property
    def distinct(self) -> list[str]:
        return list(dict.fromkeys(filter(None, self.texts)))

    def cells(self, column: str | None) -> list[str]:
        """A column as text; all empty for no column."""
        if column and column == self.roles.intent:
            return list(self._intents)
        read = label_text if column == self.roles.match else cell_text
        return [read(self.name, number, row, column) if column else "" for number, row in self.numbered]

    @cached_property
    def _intents(self) -> list[str]:
        column = str(self.roles.intent)
        names = [label_text(self.name, number, row, column) for number, row in self.numbered]
        usual = usual_spellings(self.name, column, names)
        return [usual[name] for name in names]

    def place(self, index: int) -> str:
        return f"{self.name}, row {self.numbered[index][0]}"

    def check_flags_fit(self) -> None:
        """For the file that --id and --label must fit."""
        check_flags_fit(self.name, self.columns, self._given)

    def check_fits_in(self, output: Path | None, *, added: int = 5) -> None:
        """`added` counts the output's other columns."""
        if output:
            check_width(output, len(self.columns) + added)
            check_fits(output, self.name, self.numbered)


def _with_joined_columns(table: Table, given: Columns, *, right: bool) -> Table:
    """With one more column for each field that joins several."""
    joined = {}
    for field in parse_fields(given.fields or ()):
        name = right_name(field) if right else field
        parts = [
            find_column(table.name, table.columns, "", each, strict=False) for each in name.split(JOINED_BY)
        ]
        if name not in table.columns and len(parts) > 1 and all(parts):
            joined[name] = list(map(str, parts))

    def rows() -> Iterator[tuple[int, Row]]:
        for number, row in table.rows():
            cells = {n: [field_value(table.name, number, row, part) for part in joined[n]] for n in joined}
            yield number, row | {name: " ".join(filter(None, values)) for name, values in cells.items()}

    return replace(table, columns=[*table.columns, *joined], rows=rows) if joined else table
