"""A user's file with one text in each row: a log, a catalogue, or a table to link. It is held in memory."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from pairwright.core.checks import blank_error
from pairwright.core.errors import InputError
from pairwright.core.pair import Pair
from pairwright.core.progress import log
from pairwright.core.records import BETWEEN_FIELDS, field_names, parse_fields, right_names
from pairwright.core.usage import counted
from pairwright.tables.columns import Columns, SideColumns, find_column
from pairwright.tables.formats.writer import check_fits, check_width
from pairwright.tables.ids import Ids, id_column, own_id_columns
from pairwright.tables.labels import label_text, usual_spellings
from pairwright.tables.loading import loaded, whole_block
from pairwright.tables.reader import PairFile, Source, named, open_table, peek_table
from pairwright.tables.schema import list_schema, lone_side
from pairwright.tables.table import Row, RowNumber, Table, announce, cell_text

if TYPE_CHECKING:
    from pairwright.tables.blocks import Block, Texts

EMPTY_TEXT = "the text is empty"


def open_list(source: Source, given: Columns, *, second: bool = False) -> Table:
    wanted = (given.text_b if second else None) or given.text_a
    how = replace(given, text_a=wanted and wanted.split(",")[0], text_b=None)
    return open_table(source, how, lone_texts=True)


class Listing:
    def __init__(self, source: Source, columns: Columns | None, *, second: bool = False) -> None:
        """`second` is for the second of a command's two files."""
        self._given, self._second = columns or Columns(), second
        table = open_list(source, self._given, second=second)
        schema = list_schema(table, self._given, second=second)
        announce(schema.notices)
        self.name, self.columns, self.roles = table.name, table.columns, schema.roles
        self.index, self.to_pandas = table.index, table.to_pandas
        self.fields, self.field_names = schema.fields, field_names(schema.fields)
        """Of its records. Empty for plain texts."""
        self.table, self.side = loaded(table), schema.side
        if not any(self.side.read(self.name, *each)[0] for each in self.table.rows()):
            raise InputError(f"{self.name} holds no texts.")

    @cached_property
    def numbered(self) -> list[tuple[RowNumber, Row]]:
        return list(self.table.rows())

    @cached_property
    def rows(self) -> list[Row]:
        return [row for _, row in self.numbered]

    @cached_property
    def texts(self) -> list[str]:
        """Under `Columns.fields`, they spell out the records."""
        return [self.side.read(self.name, number, row)[0] for number, row in self.numbered]

    @cached_property
    def block(self) -> "Block":
        """All its rows, column by column."""
        return whole_block(self.table)

    def value_columns(self, side: SideColumns | None = None) -> list["Texts"]:
        """Each field's values, or else the plain texts. By default, of the columns that it reads."""
        from pairwright.tables.blocks import joined_texts

        if not (side := side or self.side).record:
            return [joined_texts(list(map(self.block.texts, side.texts)), BETWEEN_FIELDS)]
        return [joined_texts(list(map(self.block.texts, each)), " ") for each in side.record.values()]

    def text_column(self) -> "Texts":
        """As `texts`."""
        from pairwright.tables.blocks import joined_texts

        return joined_texts(self.value_columns(), BETWEEN_FIELDS, [f"{name}: " for name in self.field_names])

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
        return f"{self.name}, row {self.block.numbers[index]}"

    def check_flags_fit(self) -> None:
        """For the file that --id and --label must fit."""
        id_column(self.table, self._given, right=self._second, strict=True)
        find_column(self.name, self.columns, "--label", self._given.label, strict=True)

    def check_fits_in(self, output: Path | None, *, added: int = 5) -> None:
        """`added` counts the output's other columns."""
        if output:
            check_width(output, len(self.columns) + added)
            check_fits(output, self.name, self.table.rows())


def find_ids(tables: Sequence[Listing], flag: str | None, mentioned: Sequence[str] = ()) -> list[Ids]:
    """`flag` is `--id`. `mentioned` are the columns of the files that name these tables' rows."""
    columns = own_id_columns([each.table for each in tables], Columns(id=flag), mentioned)
    return [
        Ids(each.table, column, each.side, each.fields) for each, column in zip(tables, columns, strict=True)
    ]


def read_texts(source: Source, columns: Columns | None) -> list[Pair]:
    """A file of pairs gives its pairs, with any labels that they have. A lone text is paired with itself."""
    given, source = columns or Columns(), named(source)
    table = peek_table(source, given, lone_texts=True)
    if side := lone_side(table, given):
        announce(table.notices)
        sides, renamed = (
            (side.read(table.name, *each) for each in table.rows()),
            right_names(parse_fields(given.fields)),
        )
        rows = [Pair(text, text, record_a=each, record_b=each, right_names=renamed) for text, each in sides]
    else:
        rows = [_without_gap(pair) for _, pair in PairFile(source, given).with_labels()]
    pairs = [pair for pair in rows if not blank_error(pair)]
    if not pairs:
        raise InputError(f"{table.name} holds no texts.")
    if len(pairs) < len(rows):
        log.info(f"{table.name}: left out {counted(len(rows) - len(pairs), 'row')} with no text.")
    return pairs


def _without_gap(pair: Pair) -> Pair:
    if not blank_error(pair):
        return pair
    text, record = (pair.text_a, pair.record_a) if pair.text_a else (pair.text_b, pair.record_b)
    return replace(pair, text_a=text, text_b=text, record_a=record, record_b=record, label=None)
