"""Answers that the user knows: `--gold`, which teaches and decides, and `--truth`, which only measures."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product

from pairwright.core.checks import blank_error
from pairwright.core.errors import InputError
from pairwright.core.pair import Pair
from pairwright.core.progress import log
from pairwright.core.usage import counted
from pairwright.linkage.inputs.ids import Ids, columns_of_ids
from pairwright.tables.columns import Columns, by_plain_name, listing
from pairwright.tables.labels import read_labels
from pairwright.tables.names import ID_NAMES, LABEL_NAMES, names_an_id, plain_name
from pairwright.tables.reader import PairFile, Source, open_table
from pairwright.tables.sides import id_columns, id_text
from pairwright.tables.table import Table

RowPair = tuple[int, int]

_GROUP_NAMES = (
    "group", "truegroup", "groupid", "cluster", "truecluster", "clusterid", "entity", "entityid", "trueid",
    "intent", "label", "分组", "组号",
)  # fmt: skip


@dataclass(frozen=True)
class TrueLinks:
    links: set[RowPair]
    named: tuple[set[int], set[int]]
    """The left and the right rows whose partners the file gives, even if they have none."""
    non_links: set[RowPair]


def open_known(source: Source, columns: Columns) -> Table:
    """The first row names the columns."""
    table = open_table(source, Columns(encoding=columns.encoding, header=True))
    if next(table.rows(), None) is None:
        raise InputError(f"{table.name} is empty: it has no rows.")
    return table


def read_gold(
    files: Sequence[Table], ids: Sequence[Ids], columns: Columns
) -> tuple[dict[RowPair, bool], list[Pair]]:
    """The labels of these tables' rows, and the labelled pairs of other records, which only teach.

    A later label for a pair replaces an earlier one. Rows without a label are skipped.
    """
    rows: dict[RowPair, bool] = {}
    elsewhere: list[Pair] = []
    for file in files:
        before = len(rows) + len(elsewhere)
        if found := columns_of_ids(file.columns, ids) or id_columns(file, Columns(), strict=False):
            rows |= dict(_pairs_of_ids(file, found, ids))
        else:
            _add_pairs_of_records(rows, elsewhere, file, ids, columns)
        log.info(f"Gold labels from {file.name}: {len(rows) + len(elsewhere) - before:,}.")
    if elsewhere:
        log.info(f"These tables lack a record of {counted(len(elsewhere), 'gold pair')}.")
    return rows, elsewhere


def true_links(file: Table, ids: Sequence[Ids]) -> TrueLinks:
    if not (found := columns_of_ids(file.columns, ids) or id_columns(file, Columns(), strict=False)):
        rest = [column for column in file.columns if plain_name(column) not in LABEL_NAMES]
        if len(rest) != 2:
            raise InputError(
                f"{file.name}: cannot tell which two columns hold the ids. Its columns are "
                f"{listing(file.columns)}. Name them left_id and right_id."
            )
        found = rest[0], rest[1]
    labelled = list(_pairs_of_ids(file, found, ids))
    if not (links := {rows for rows, is_match in labelled if is_match}):
        raise InputError(f"{file.name} holds no true link.")
    named = {a for a, _ in links}, {b for _, b in links}
    for number, row in file.rows():
        names = [id_text(file.name, number, row, column) for column in found]
        if bool(names[0]) != bool(names[1]):
            side = bool(names[1])
            named[side].add(ids[side].row(names[side], f"{file.name}, row {number}"))
    return TrueLinks(links, named, {rows for rows, is_match in labelled if not is_match})


def group_column(file: Table) -> str:
    """Of a truth file for `dedup`."""
    by_name = by_plain_name(file.columns)
    if named := next((by_name[name] for name in _GROUP_NAMES if name in by_name), None):
        return named
    if len(file.columns) != 2:
        raise InputError(
            f"{file.name}: cannot tell which column holds the true groups. Its columns are "
            f"{listing(file.columns)}. Name it group."
        )
    return file.columns[plain_name(file.columns[1]) not in ID_NAMES]


def true_groups(file: Table, ids: Ids) -> dict[int, int]:
    """A number for each row that the file names. A row without a group is a group of its own."""
    group = group_column(file)
    others = [column for column in file.columns if column != group]
    own = [column for column in others if plain_name(column) in (plain_name(ids.column or ""), *ID_NAMES)]
    if not (keys := own or (others if len(others) == 1 else list(filter(names_an_id, others)))):
        raise InputError(f"{file.name}: no id column is found among {listing(file.columns)}. Name it id.")
    numbers: dict[str | int, int] = {}
    groups: dict[int, int] = {}
    for number, cells in file.rows():
        place, name = f"{file.name}, row {number}", id_text(file.name, number, cells, keys[0])
        row = ids.row(name, place)
        given = numbers.setdefault(id_text(file.name, number, cells, group) or row, len(numbers))
        if groups.setdefault(row, given) != given:
            raise InputError(f"{place}: an earlier row gives the id '{name}' another group.")
    return groups


def _pairs_of_ids(
    file: Table, columns: tuple[str, str], ids: Sequence[Ids]
) -> Iterator[tuple[RowPair, bool]]:
    """Without a label column, every pair is a match. A row with one id alone names no pair."""
    rows, by_name = list(file.rows()), by_plain_name(file.columns)
    label = next((by_name[name] for name in LABEL_NAMES if name in by_name), None)
    cells = [(number, row.get(label) if label else 1) for number, row in rows]
    for (number, row), value in zip(rows, read_labels(file.name, label or "", cells), strict=True):
        place, names = f"{file.name}, row {number}", [id_text(file.name, number, row, c) for c in columns]
        found = [ids[side].row(name, place) for side, name in zip((0, -1), names, strict=True) if name]
        if value is not None and len(found) == 2:
            yield _ordered(found[0], found[1], ids), _is_match(value, place)


def _add_pairs_of_records(
    gold: dict[RowPair, bool], elsewhere: list[Pair], file: Table, ids: Sequence[Ids], columns: Columns
) -> None:
    rows: list[dict[str, list[int]]] = [defaultdict(list) for _ in ids]
    for found, each in zip(rows, ids, strict=True):
        for row, text in enumerate(each.table.texts):
            found[text].append(row)
    pairs = PairFile(file, replace(columns, id=None), main=False)
    pairs.check_has_labels()
    for number, pair in pairs.with_labels():
        if pair.label is None or blank_error(pair):
            continue
        is_match = _is_match(pair.label, f"{file.name}, row {number}")
        places = list(product(rows[0].get(pair.text_a, ()), rows[-1].get(pair.text_b, ())))
        gold |= {_ordered(a, b, ids): is_match for a, b in places}
        elsewhere += [] if places else [pair]


def _ordered(a: int, b: int, ids: Sequence[Ids]) -> RowPair:
    return (b, a) if len(ids) == 1 and a > b else (a, b)


def _is_match(label: float | str, place: str) -> bool:
    if isinstance(label, str):
        raise InputError(f"{place}: the label is '{label}', but it must be 1 or 0.")
    return label >= 0.5
