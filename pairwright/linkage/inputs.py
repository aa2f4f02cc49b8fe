"""What `link` and `dedup` read: one or two tables, their blocks, and gold labels."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from pairwright.core.progress import log
from pairwright.core.records import parse_fields
from pairwright.core.usage import counted
from pairwright.features.values import prepare
from pairwright.linkage.schema_matching import choose_columns
from pairwright.tables.columns import Columns, record_columns
from pairwright.tables.gold import GoldRows, gold_rows
from pairwright.tables.ids import Ids
from pairwright.tables.listing import Listing, open_list
from pairwright.tables.reader import Source, named
from pairwright.tables.table import Table

Block = tuple[str, ...]


def read_tables(
    sources: Sequence[Source], columns: Columns, *, name_one_field: bool, left_out: Collection[str] = ()
) -> tuple[list[Listing], Columns]:
    """Unless `columns` says what to read, whole rows are read. Also returns `columns`, with that choice."""
    if not (columns.fields or columns.text_a or columns.text_b):
        sources = tables = [_read_once(open_list(named(source), columns)) for source in sources]
        if any(len(table.columns) > 1 for table in tables):
            columns = choose_columns(tables, columns, left_out=left_out, name_one_field=name_one_field)
    return [Listing(source, columns, second=bool(side)) for side, source in enumerate(sources)], columns


def _read_once(table: Table) -> Table:
    """Its rows are needed to choose the columns, and then to read them."""
    rows = list(table.rows())
    return replace(table, rows=lambda: iter(rows))


def read_blocks(tables: Sequence[Listing], block: str | Sequence[str] | None) -> list[list[Block]] | None:
    """For each row, its values in the `--block` columns, without case, width and punctuation."""
    if not block:
        return None
    blocks, fields = [], parse_fields(Columns(fields=block).fields)
    for side, table in enumerate(tables):
        columns = record_columns(table.table, fields, right=bool(side), flag="--block")
        records = (columns.read(table.name, number, row)[1] or {} for number, row in table.numbered)
        blocks.append([tuple([prepare(value).compact for value in each.values()]) for each in records])
        if empty := sum(not all(values) for values in blocks[-1]):
            log.warning(
                f"{table.name}: {counted(empty, 'row')} with no value for --block. "
                "Such rows are compared only with each other."
            )
    return blocks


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
