"""What `link` and `dedup` read: one or two tables, their blocks, and gold labels."""

from collections.abc import Collection, Sequence

import numpy as np

from pairwright.candidates.fields import FieldColumn
from pairwright.candidates.ranking import Indices
from pairwright.core.progress import log
from pairwright.core.records import parse_fields
from pairwright.core.text import canonical
from pairwright.core.usage import counted
from pairwright.features.values import prepare
from pairwright.linkage.schema_matching import choose_columns
from pairwright.tables.blocks import as_texts, combined, encoded
from pairwright.tables.columns import Columns, record_columns
from pairwright.tables.gold import GoldRows, gold_rows
from pairwright.tables.ids import Ids
from pairwright.tables.listing import Listing, open_list
from pairwright.tables.loading import loaded
from pairwright.tables.reader import Source, named
from pairwright.tables.table import Table
from pairwright.tables.values import normal_form


def read_tables(
    sources: Sequence[Source], columns: Columns, *, name_one_field: bool, left_out: Collection[str] = ()
) -> tuple[list[Listing], Columns]:
    """Unless `columns` says what to read, whole rows are read. Also returns `columns`, with that choice."""
    if not (columns.fields or columns.text_a or columns.text_b):
        sources = tables = [loaded(open_list(named(source), columns)) for source in sources]
        if any(len(table.columns) > 1 for table in tables):
            columns = choose_columns(tables, columns, left_out=left_out, name_one_field=name_one_field)
    return [Listing(source, columns, second=bool(side)) for side, source in enumerate(sources)], columns


def read_blocks(tables: Sequence[Listing], block: str | Sequence[str] | None) -> Indices | None:
    """A number for each row of all tables, which is equal where their values in the `--block` columns are."""
    if not block:
        return None
    fields = parse_fields(Columns(fields=block).fields)
    cells = [
        table.value_columns(record_columns(table.table, fields, right=bool(side), flag="--block"))
        for side, table in enumerate(tables)
    ]
    codes, is_given = [], []
    for column in map(FieldColumn.of, zip(*cells, strict=True)):
        texts = column.given(slice(None)).to_pylist()
        forms = as_texts(canonical(prepare(normal_form(text, column.kind)).folded) for text in texts)
        codes.append(encoded(forms)[0][column.codes])
        is_given.append(column.is_given[column.codes])
    ends = np.cumsum([len(table.block) for table in tables])
    for table, is_whole in zip(tables, np.split(np.logical_and.reduce(is_given), ends[:-1]), strict=True):
        if empty := np.count_nonzero(~is_whole):
            log.warning(
                f"{table.name}: {counted(int(empty), 'row')} with no value for --block. "
                "Such rows are compared only with each other."
            )
    return combined(codes).astype(np.int64)


def read_gold(files: Sequence[Table], ids: Sequence[Ids], columns: Columns) -> GoldRows:
    """A later label for a pair replaces an earlier one."""
    gold = GoldRows({}, [])
    for file in files:
        rows, elsewhere = gold_rows(file, ids, columns)
        log.info(f"Gold labels from {file.name}: {len(rows.keys() - gold.rows.keys()) + len(elsewhere):,}.")
        gold.rows.update(rows)
        gold.elsewhere.extend(elsewhere)
    if gold.elsewhere:
        log.info(f"These tables lack a record of {counted(len(gold.elsewhere), 'gold pair')}.")
    return gold
