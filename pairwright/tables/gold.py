"""The one reader of labels that the user knows: `--gold`, which teaches, and `--truth`, which only measures.

A file names each pair by two texts, by two records, or by two ids. Rows without a label are skipped.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import NamedTuple

from pairwright.core.checks import blank_error
from pairwright.core.errors import InputError
from pairwright.core.pair import Label, Pair
from pairwright.core.progress import log
from pairwright.core.records import Field, parse_record
from pairwright.core.text import canonical
from pairwright.core.usage import counted
from pairwright.tables.columns import Columns, header_strength, listing
from pairwright.tables.ids import IdPairs, Ids, id_columns, id_key, id_text, twin_ids
from pairwright.tables.labels import Scale, label_text, read_labels
from pairwright.tables.names import ID_NAMES, LABEL_NAMES, names_an_id, plain_name, usual_column
from pairwright.tables.reader import PairFile, Source, check_has_rows, open_table, peek_table
from pairwright.tables.results import LEFT, REVIEW, RIGHT
from pairwright.tables.table import Table

RowPair = tuple[int, int]

_GROUP_NAMES = (
    "group", "truegroup", "groupid", "cluster", "truecluster", "clusterid", "entity", "entityid", "trueid",
    "intent", "label", "分组", "组号",
)  # fmt: skip


class GoldPairs(NamedTuple):
    pairs: list[Pair]
    is_review: bool
    """Whether a model picked them for being doubtful. A review holds the texts, and no more of a row."""


class GoldRows(NamedTuple):
    rows: dict[RowPair, bool]
    """Whether a left and a right row match. Within one table, the earlier row is first."""
    elsewhere: list[Pair]
    """Labelled pairs of records that are not in the tables. They only teach."""


@dataclass(frozen=True)
class TrueLinks:
    links: set[RowPair]
    named: tuple[set[int], set[int]]
    """The left and the right rows whose partners the file gives, even if they have none."""
    non_links: set[RowPair]


def gold_pairs(
    source: Source,
    columns: Columns | None,
    *,
    classes: Sequence[str],
    scale: Scale | None,
    fields: Sequence[Field],
) -> GoldPairs:
    """`classes` and `scale` are the teacher's, and `fields` those of the pool's records."""
    given = columns or Columns()
    table = peek_table(source, given)
    if is_review := REVIEW.fit(table.columns):
        given = Columns(scale=scale)
    elif table.from_dedupe and fields:
        given = replace(given, fields=[each.spec for each in fields], text_a=None, text_b=None, tables=None)
    file, pairs = _pair_file(table, given), []
    file.check_has_labels()
    for number, pair in file.with_labels():
        if pair.label is None:
            continue
        if fault := blank_error(pair):
            raise InputError(f"{file.name}, row {number}: {fault}.")
        if (cell := label_text(file.name, number, pair.fields, str(file.roles.label))) in classes:
            pair = replace(pair, label=cell)  # On its own, a class such as "same" reads as 1.
        if pair.hard_label not in (classes or (0, 1)):
            answers = ", ".join(classes) or "1 and 0"
            raise InputError(
                f"{file.name}, row {number}: the label is {pair.hard_label}, but the teacher says {answers}."
            )
        if is_review and fields:
            pair = replace(
                pair, record_a=parse_record(pair.text_a, fields), record_b=parse_record(pair.text_b, fields)
            )
        pairs.append(pair)
    return GoldPairs(pairs, is_review)


def open_known(source: Source, columns: Columns) -> Table:
    """A file that names rows of a command's tables. Its first row names the columns."""
    how = Columns(encoding=columns.encoding, sheet=columns.sheet, header=True)
    table = open_table(source, how)
    check_has_rows(table)
    return table


def gold_rows(file: Table, ids: Sequence[Ids], columns: Columns) -> GoldRows:
    """`ids` are those of the one or two tables. A later label for a pair replaces an earlier one."""
    if pairs := _id_pairs(file, ids, strict=False):
        return GoldRows(dict(_by_ids(file, pairs, ids)), [])
    texts = _pair_file(file, replace(columns, id=None))
    texts.check_has_labels()
    return _by_texts(texts, ids)


def true_links(file: Table, ids: Sequence[Ids]) -> TrueLinks:
    """A row with one id says that this row has no partner."""
    labelled, lone = _true_pairs(file, ids)
    if not (links := {rows for rows, is_match in labelled if is_match}):
        raise InputError(f"{file.name} holds no true link.")
    named = {a for a, _ in links}, {b for _, b in links}
    for side, row in lone:
        named[side].add(row)
    return TrueLinks(links, named, {rows for rows, is_match in labelled if not is_match})


def _true_pairs(file: Table, ids: Sequence[Ids]) -> tuple[list[tuple[RowPair, bool]], list[tuple[int, int]]]:
    """Also the side and the row of each id that stands alone."""
    how = Columns(fields=[each.spec for each in ids[0].fields] or None)
    has_texts = file.from_dedupe or header_strength(file.columns, how) > 1
    if pairs := _id_pairs(file, ids, strict=not has_texts):
        named = (pairs.named(number, row) for number, row in file.rows())
        return list(_by_ids(file, pairs, ids)), [found[0] for found in named if len(found) == 1]
    rows, elsewhere = _by_texts(_pair_file(file, how), ids)
    if elsewhere:
        log.warning(f"{file.name}: left out {counted(len(elsewhere), 'pair')} with a text that is in no row.")
    return list(rows.items()), []


def group_column(file: Table) -> str:
    """Of a truth file for `dedup`. Empty for one that lists pairs."""
    if file.from_dedupe or twin_ids(file.columns):
        return ""
    if named := usual_column(file.columns, _GROUP_NAMES):
        return named
    if len(file.columns) != 2:
        raise InputError(
            f"{file.name}: cannot tell which column holds the true groups. Its columns are "
            f"{listing(file.columns)}. Name it group."
        )
    return file.columns[plain_name(file.columns[1]) not in ID_NAMES]


def true_groups(file: Table, ids: Ids) -> dict[int, int]:
    """A number for each row that the file names. A row without a group is a group of its own."""
    if not (group := group_column(file)):
        return _groups_of_pairs(file, ids)
    others = [column for column in file.columns if column != group]
    own = [column for column in others if plain_name(column) in (plain_name(ids.column or ""), *ID_NAMES)]
    if not (keys := own or (others if len(others) == 1 else list(filter(names_an_id, others)))):
        raise InputError(f"{file.name}: no id column is found among {listing(file.columns)}. Name it id.")
    numbers: dict[str | int, int] = {}
    groups: dict[int, int] = {}
    for number, cells in file.rows():
        place, name = f"{file.name}, row {number}", id_text(file.name, number, cells, keys[0])
        row = ids.row(name, place, keys[0])
        given = numbers.setdefault(id_key(id_text(file.name, number, cells, group)) or row, len(numbers))
        if groups.setdefault(row, given) != given:
            raise InputError(f"{place}: an earlier row gives the id '{name}' another group.")
    return groups


def _groups_of_pairs(file: Table, ids: Ids) -> dict[int, int]:
    import networkx

    labelled, lone = _true_pairs(file, [ids])
    graph = networkx.Graph(rows for rows, is_match in labelled if is_match)
    graph.add_nodes_from([*(row for rows, _ in labelled for row in rows), *(row for _, row in lone)])
    log.info(f"{file.name} lists pairs. Its matches are joined into groups, and its other rows stand alone.")
    return {row: number for number, rows in enumerate(networkx.connected_components(graph)) for row in rows}


def _id_pairs(file: Table, ids: Sequence[Ids], *, strict: bool) -> IdPairs | None:
    if file.from_dedupe:
        return None
    columns = id_columns(file, Columns(), ids, strict=strict)
    return IdPairs(file, columns, ids) if columns else None


def _pair_file(table: Table, given: Columns) -> PairFile:
    """Where the command compares plain texts, a file of records gives the field that holds them."""
    if table.from_dedupe and not given.fields:
        left, right = given.text_a, given.text_b or given.text_a
        if not left and len(table.fields) == 1:
            left, right = table.fields[0]
        if left and right:
            a = ",".join(LEFT + name.strip() for name in left.split(","))
            names = right if RIGHT + right.split(",")[0] in table.columns else left
            b = ",".join(RIGHT + name.strip() for name in names.split(","))
            return PairFile(replace(table, fields=()), Columns(text_a=a, text_b=b), main=False)
    return PairFile(table, given, main=False)


def _by_texts(file: PairFile, ids: Sequence[Ids]) -> GoldRows:
    """Without a label column, every pair is a match."""
    gold, (left, right) = GoldRows({}, []), (_rows_finder(ids[side].texts) for side in (0, -1))
    for number, pair in file.with_labels():
        label = pair.label if file.roles.label else 1.0
        if label is None or blank_error(pair):  # In the result of `link`, a row may have no partner.
            continue
        is_match = _is_match(label, f"{file.name}, row {number}")
        places = list(product(left(pair.text_a), right(pair.text_b)))
        gold.rows.update((_ordered(a, b, ids), is_match) for a, b in places)
        if not places:
            gold.elsewhere.append(pair)
    return gold


def _by_ids(file: Table, pairs: IdPairs, ids: Sequence[Ids]) -> Iterator[tuple[RowPair, bool]]:
    """Without a label column, every pair is a match. One id alone, or two of one side, name no pair."""
    rows, column = list(file.rows()), usual_column(file.columns, LABEL_NAMES)
    cells = [(number, row.get(column) if column else 1) for number, row in rows]
    for (number, row), label in zip(rows, read_labels(file.name, column or "", cells), strict=True):
        found = dict(pairs.named(number, row))
        if label is not None and len(found) == 2:
            yield _ordered(found[0], found[1], ids), _is_match(label, f"{file.name}, row {number}")


def _rows_finder(texts: Sequence[str]) -> Callable[[str], list[int]]:
    """Finds the rows that have a text, or else those that differ from it only in case and punctuation."""
    exact, alike = defaultdict[str, list[int]](list), defaultdict[str, list[int]](list)
    for row, text in enumerate(texts):
        exact[text].append(row)

    def find(wanted: str) -> list[int]:
        if wanted in exact:
            return exact[wanted]
        for text, rows in () if alike else exact.items():
            alike[canonical(text)] += rows
        return alike.get(canonical(wanted), [])

    return find


def _ordered(a: int, b: int, ids: Sequence[Ids]) -> RowPair:
    return (b, a) if len(ids) == 1 and a > b else (a, b)


def _is_match(label: Label, place: str) -> bool:
    if isinstance(label, str):
        raise InputError(f"{place}: the label is '{label}', but it must be 1 or 0.")
    return label >= 0.5
