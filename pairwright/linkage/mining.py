"""`mine` for records: a pool of candidates, with twin columns and both sides' ids."""

from collections.abc import Iterator, Sequence

from pairwright.candidates.retriever import choose_retriever
from pairwright.core.errors import InputError
from pairwright.core.progress import log
from pairwright.core.usage import counted
from pairwright.linkage.candidates import FieldCandidates
from pairwright.linkage.inputs.records import DistinctRecords
from pairwright.matchers.loading import MatcherLike
from pairwright.matchers.workers import Workers
from pairwright.tables.listing import Listing, find_ids
from pairwright.tables.output import RowOutput
from pairwright.tables.table import Row


def mine_records(
    tables: Sequence[Listing], output: RowOutput, workers: Workers, *,
    retriever: MatcherLike | None, candidates: int, id_flag: str | None,
) -> int:  # fmt: skip
    """Returns the number of pairs. Rows that repeat each other appear once, under the first one's id."""
    records, ids = DistinctRecords(tables), find_ids(tables, id_flag)
    embedder = None if retriever is None else choose_retriever(retriever, records.texts)
    generator = FieldCandidates(records, embedder, workers)
    if len(tables) == 1:
        pairs = generator.close_pairs(records.left, candidates)
    else:
        pairs = generator.neighbours(records.left, records.right, candidates, skip_self=False)
    if not len(pairs):
        raise InputError(f"{tables[0].name} gives no pairs: none of its records has a neighbour.")

    def side(number: int, record: int) -> Row:
        row, suffix = records.rows[number][record][0], "_b" if number else "_a"
        cells: Row = {f"id{suffix}": ids[number].of_row[row]} if ids[number].column else {}
        values = (tables[number].records or [])[row]
        return cells | {field[number] + suffix: values[field.left] for field in tables[number].fields}

    def rows() -> Iterator[Row]:
        return (side(0, a) | side(-1, b) for a, b in pairs)

    output.write(list(next(rows())), rows())
    log.info(f"Wrote {counted(len(pairs), 'pair')} to {output}.")
    return len(pairs)
