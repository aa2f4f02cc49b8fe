"""`--gold` for `link` and `dedup`."""

from collections.abc import Sequence

from pairwright.core.progress import log
from pairwright.core.usage import counted
from pairwright.tables.columns import Columns
from pairwright.tables.gold import GoldRows, gold_rows
from pairwright.tables.ids import Ids
from pairwright.tables.table import Table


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
