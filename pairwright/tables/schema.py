"""Which columns of a table hold what. Nothing here logs: a schema carries its notices."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice

from pairwright.core.errors import InputError
from pairwright.core.records import (
    JOINED_BY,
    Field,
    field_names,
    parse_fields,
    parse_record,
)
from pairwright.tables.columns import (
    Columns,
    NoTextColumns,
    SideColumns,
    check_not_repeated,
    columns_named,
    find_column,
    find_columns,
    header_strength,
    listing,
    names_a_lone_text,
    record_columns,
)
from pairwright.tables.ids import Ids, id_column, id_columns, own_id_columns
from pairwright.tables.names import (
    ANCHORS,
    GRADE_NAMES,
    GROUP_NAMES,
    ID_LIKE,
    INTENT_NAMES,
    LABEL_NAMES,
    POSITIVES,
    RECORD_NAMES,
    TEXT_NAMES,
    by_plain_name,
    names_an_id,
    plain_name,
    usual_column,
)
from pairwright.tables.results import Layout, is_added_by_search
from pairwright.tables.similar import (
    ANSWER_NAMES,
    STANDARD_NAMES,
    bare_name,
    names_similar_questions,
    similar_columns,
)
from pairwright.tables.table import Notice, Row, RowNumber, Table
from pairwright.tables.twins import find_twins, guess_twins, holds_only_twins, twin_fields

_ROWS_LOOKED_AT = 200
_NEGATIVE = re.compile(r"((hard)?neg(ative)?s?(passages|texts?)?|负例|负样本)\d*")


@dataclass(frozen=True)
class Roles:
    text_a: str
    text_b: str
    """A column; several with commas between them; or with `--tables` the column of ids."""
    label: str | None = None
    group: str | None = None
    weight: str | None = None


@dataclass(frozen=True)
class PairSchema:
    table: Table
    """With one row for each pair."""
    roles: Roles
    sides: tuple[SideColumns, SideColumns]
    """In `table`, or else in the tables of `ids`."""
    fields: list[Field]
    """Empty for plain texts."""
    notices: list[Notice]
    ids: Sequence[Ids] = ()
    """Of the two tables, if `table` names their rows."""


@dataclass(frozen=True)
class ListRoles:
    texts: tuple[str, ...]
    id: str | None
    intent: str | None
    match: str | None = None
    """Of labelled queries. None where --label names another column."""
    similar: tuple[str, ...] = ()
    """Of an FAQ: the columns that hold other ways to ask each text."""


@dataclass(frozen=True)
class ListSchema:
    roles: ListRoles
    side: SideColumns
    fields: list[Field]
    """Empty for plain texts."""
    notices: list[Notice]


def pair_schema(table: Table, given: Columns, *, strict: bool, tables: Sequence[Table] = ()) -> PairSchema:
    """`tables` are those of `given`, opened. Unless `strict`, a flag need not fit this table."""
    ids = list(map(Ids, tables, own_id_columns(tables, given, table.columns))) if tables else []
    if ids and (columns := id_columns(table, given, ids, strict=strict)):
        fields, notices = _fields(table, given, ids)
        left, right = (record_columns(each, fields, right=bool(side)) for side, each in enumerate(tables))
        return PairSchema(table, _roles(table, given, *columns, strict), (left, right), fields, notices, ids)
    fields, notices = _fields(table, given)
    if sides := _twin_columns(table, fields):
        text_a, text_b = (",".join(side.columns) for side in sides)
        return PairSchema(table, _roles(table, given, text_a, text_b, strict), sides, fields, notices)
    return _schema_of_texts(table, given, fields, strict)


def _fields(table: Table, given: Columns, ids: Sequence[Ids] = ()) -> tuple[list[Field], list[Notice]]:
    """Without `--fields`: the columns that both tables have, or the twin columns beside a record's name."""
    if given.fields:
        return parse_fields(given.fields), []
    if ids:
        (left, right), keys = (each.table for each in ids), {each.column for each in ids}
        names = [each for each in left.columns if each in right.columns and each not in keys]
        if not names:
            raise InputError(
                f"{left.name} and {right.name} share no column. Join some, as in --fields name=title."
            )
        text = f"The fields are {listing(names)}, which both tables have."
    elif table.fields or not (names := _fields_beside_a_name(table, given)):
        return list(table.fields), []
    else:
        text = f"{table.name}: each side is read as a record of {listing(names)}."
    return list(map(Field.named, names)), [Notice(f"{text} --fields chooses others.")]


def _fields_beside_a_name(table: Table, given: Columns) -> list[str]:
    """Every field that has twin columns, where the texts would else be the records' names alone."""
    texts = set(_usual_texts(table))
    twins = twin_fields(table.columns) if texts else guess_twins(table.columns)
    names = [name for name in twins if plain_name(name) not in (*LABEL_NAMES, *GRADE_NAMES, *GROUP_NAMES)]
    if len(names) < 2 or given.text_a or given.text_b or given.tables or given.of_trained_matcher:
        return []
    of_names = {twins[name] for name in names if plain_name(name) in RECORD_NAMES}
    is_whole = texts <= of_names if texts else holds_only_twins(table.columns)
    return names if is_whole else []


def _twin_columns(table: Table, fields: Sequence[Field]) -> tuple[SideColumns, SideColumns] | None:
    """None if the table has no field at all."""
    found = {each: _twins_of(table, each) for each in fields}
    if not any(found.values()):
        return None
    left, right = {}, {}
    for each, twins in found.items():
        if not twins:
            raise _no_twins(table, each)
        left[each.left], right[each.left] = twins
    return SideColumns(record=left), SideColumns(record=right)


def _twins_of(table: Table, wanted: Field) -> tuple[list[str], list[str]] | None:
    def twins(left: str, right: str) -> tuple[str, str] | None:
        found = find_twins(table.columns, Field(left, right))
        if len(found) > 1:
            choices = " and in ".join(map(listing, found))
            raise InputError(f"{table.name}: the field '{left}' is in {choices}. Rename one pair of columns.")
        check_not_repeated(table, found[0] if found else ())
        return found[0] if found else None

    lefts, rights = (name.split(JOINED_BY) for name in wanted)
    # Each part needs some column of the other side, by which its spelling is known.
    a, b = [twins(part, rights[0]) for part in lefts], [twins(lefts[0], part) for part in rights]
    if all(a + b):
        return [each[0] for each in a if each], [each[1] for each in b if each]
    whole = twins(*wanted)
    return whole and ([whole[0]], [whole[1]])


def _no_twins(table: Table, wanted: Field) -> InputError:
    left, right = (name.split(JOINED_BY)[0] for name in wanted)
    return InputError(
        f"{table.name} has no twin columns for the field '{wanted.left}' (--fields), such as "
        f"'{left}_left' and '{right}_right'. Its columns are {listing(table.columns)}."
    )


def _schema_of_texts(table: Table, given: Columns, fields: list[Field], strict: bool) -> PairSchema:
    notices: list[Notice] = []
    if triplets := _expand_triplets(table, given, notices):
        table, given = triplets, replace(given, text_a="text_a", text_b="text_b", fields=None)
    try:
        a, b = _text_columns(table, given, strict, notices)
    except InputError:
        if fields:
            raise _no_twins(table, fields[0]) from None
        raise
    if a == b:
        raise InputError(f"{table.name}: --text-a and --text-b both name the column '{','.join(a)}'.")
    check_not_repeated(table, a + b)
    roles = _roles(table, given, ",".join(a), ",".join(b), strict)
    if triplets and not roles.group:
        roles = replace(roles, group="text_a")
    elif table.in_memory and [*a, *b, *table.columns[2:]] == ["0", "1", "2"]:
        roles = replace(roles, label="2")
    if fields and not any(parse_record(cell, fields) for cell in first_cells(table, a[0])):
        if not given.of_trained_matcher:
            raise _no_twins(table, fields[0])
        text = f"{table.name} holds plain texts, and no records of {listing(field_names(fields))}."
        fields, notices = [], [*notices, Notice(text, is_warning=True)]
    notices += _notices_on_texts(table, a, b, with_unused=strict)
    sides = SideColumns(a, spelled_fields=fields), SideColumns(b, spelled_fields=fields)
    return PairSchema(table, roles, sides, fields, notices)


def _text_columns(
    table: Table, given: Columns, strict: bool, notices: list[Notice]
) -> tuple[list[str], list[str]]:
    columns = table.columns
    find = partial(find_columns, table.name, columns, strict=strict)
    a, b = tuple(find("--text-a", given.text_a)), tuple(find("--text-b", given.text_b))
    if a and b:
        return list(a), list(b)
    usual = _usual_texts(table)
    usual = [pair for pair in usual if plain_name(pair[1]) not in POSITIVES] or usual
    fitting = list(dict.fromkeys((a or (first,), b or (second,)) for first, second in usual))
    if len(fitting) == 1 or (fitting and usual_column(columns, ["texta"])):
        return list(fitting[0][0]), list(fitting[0][1])
    ids = list(filter(names_an_id, columns))
    advice = "Name them with --text-a and --text-b."
    if table.in_memory:
        advice = "Rename them to text_a and text_b, or name them with Columns(text_a=…, text_b=…)."
        taken = {*_label_names(given), *GROUP_NAMES, "sampleweight", plain_name(given.label or "")}
        rest = [column for column in columns if column not in ids and plain_name(column) not in taken]
        rest = rest[:2] if columns == ["0", "1", "2"] else rest
        row = next(table.rows(), (0, {}))[1]
        if len(rest) == 2 and not (a or b) and all(isinstance(row.get(c), str | None) for c in rest):
            notices.append(Notice(f"{table.name}: the texts are read from {listing(rest)}."))
            return rest[:1], rest[1:]
    twins = twin_fields(columns) or guess_twins(columns)
    if len(twins) == 1 and holds_only_twins(columns) and not (a or b or usual):
        (texts,) = twins.values()
        notices.append(Notice(f"{table.name}: the texts are read from {listing(texts)}."))
        return [texts[0]], [texts[1]]
    if twins:
        advice += f" To read each side as a record, give --fields {','.join(twins)}."
    elif len(ids) > 1 and len(columns) - len(ids) < 2:
        advice = _ids_advice(ids)
    raise NoTextColumns(
        f"{table.name}: cannot tell which two columns hold the texts. "
        f"Its columns are {listing(columns)}. {advice}"
    )


def _usual_texts(table: Table) -> list[tuple[str, str]]:
    by_name = by_plain_name(table.columns)
    return [(by_name[a], by_name[b]) for a, b in TEXT_NAMES if a in by_name and b in by_name]


def _notices_on_texts(table: Table, a: list[str], b: list[str], *, with_unused: bool) -> Iterator[Notice]:
    if len(a + b) > 2:
        yield Notice(f"{table.name}: the texts are read from {listing(a)}, and from {listing(b)}.")
    if all(names_an_id(each) and all(map(ID_LIKE.fullmatch, first_cells(table, each))) for each in a + b):
        yield Notice(f"{table.name}: {_ids_advice(a + b)}", is_warning=True)
    twins = twin_fields(table.columns) if with_unused else {}
    if unused := [column for twin in twins.values() if set(twin).isdisjoint(a + b) for column in twin]:
        yield Notice(
            f"{table.name}: the texts are read from {listing(a + b)}, and {listing(unused)} are not used. "
            f"To read each side as a record, give --fields {','.join(twins)}.",
            is_warning=True,
        )


def _ids_advice(columns: Sequence[str]) -> str:
    return f"{listing(columns)} seem to hold ids, not texts. Name their tables with --tables LEFT,RIGHT."


def _roles(table: Table, given: Columns, text_a: str, text_b: str, strict: bool) -> Roles:
    find = partial(find_column, table.name, table.columns, strict=strict)
    group = find("--group", given.group) or usual_column(table.columns, GROUP_NAMES)
    if not (label := find("--label", given.label) or usual_column(table.columns, ["label"])):
        present = [column for column in table.columns if plain_name(column) in _label_names(given)]
        present = list(table.questions) or present
        if len(present) > 1:
            choices = " or ".join(map(repr, present))
            raise InputError(f"{table.name}: {choices} could be meant. Choose with --label.")
        label = next(iter(present), None)
    check_not_repeated(table, [label] if label and table.in_memory else [])
    return Roles(text_a, text_b, label, group, usual_column(table.columns, ["sampleweight"]))


def _label_names(given: Columns) -> tuple[str, ...]:
    """A column such as `score` is often a matcher's, so only a scale makes it the label."""
    return LABEL_NAMES + GRADE_NAMES if given.scale else LABEL_NAMES


def first_cells(table: Table, column: str) -> list[str]:
    """Those that are filled."""
    cells = (row.get(column) for _, row in islice(table.rows(), _ROWS_LOOKED_AT))
    return [str(cell) for cell in cells if cell not in (None, "")]


def _expand_triplets(table: Table, given: Columns, notices: list[Notice]) -> Table | None:
    """Rows of an anchor with its matches and non-matches, as one row for each pair. None for other tables.

    Each pair keeps its whole row, and gets `text_a`, `text_b` and `label`.
    """

    def column(wanted: str | None) -> str | None:
        return find_column(table.name, table.columns, "", wanted, strict=False)

    anchor = column(given.text_a) or usual_column(table.columns, ANCHORS)
    positive = column(given.text_b) or usual_column(table.columns, POSITIVES)
    if not anchor or not positive or anchor == positive or plain_name(positive) not in POSITIVES:
        return None
    has_pairs = any(plain_name(b) not in POSITIVES for _, b in _usual_texts(table))
    if column(given.label) or (has_pairs and not column(given.text_b)):
        return None
    negatives = [each for each in table.columns if _NEGATIVE.fullmatch(plain_name(each))]
    listed = isinstance(next(table.rows(), (0, {}))[1].get(positive), list)
    if not listed and (column(given.text_b) or not negatives):
        return None
    others = f", and with those in {listing(negatives)} as non-matches" if negatives else ""
    notices.append(
        Notice(f"{table.name}: '{anchor}' is paired with the texts in '{positive}' as matches{others}.")
    )
    layout = Layout(table.columns, ["text_a", "text_b", "label"], notices)

    def partners(row: Row) -> list[tuple[object, int]]:
        """A row with no other text gives a pair with an empty one, so that it is not dropped in silence."""
        found = [(text, 1) for text in _texts(row, positive)]
        found += [(text, 0) for each in negatives for text in _texts(row, each)]
        return found or [(None, 1)]

    def rows() -> Iterator[tuple[RowNumber, Row]]:
        for number, row in table.rows():
            for text, label in partners(row):
                yield number, layout.row(row, {"text_a": row.get(anchor), "text_b": text, "label": label})

    expanded = replace(table, columns=layout.columns, rows=rows)
    if not (to_pandas := table.to_pandas):
        return expanded
    taken = [position for position, (_, row) in enumerate(table.rows()) for _ in partners(row)]
    index = None if table.index is None else table.index.take(taken)
    return replace(expanded, index=index, to_pandas=lambda: to_pandas().take(taken))


def _texts(row: Row, column: str) -> list[object]:
    cell = row.get(column)
    texts = cell if isinstance(cell, list) else [cell]
    return [text for text in texts if text is not None and text == text and str(text).strip()]


def list_schema(table: Table, given: Columns, *, second: bool) -> ListSchema:
    """Of a table with one text in each row. A `second` file takes --text-b, or else --text-a if it fits."""
    columns = table.columns
    flagged = find_column(table.name, columns, "--label", given.label, strict=False)
    key, intent = id_column(table, given, right=second), flagged or usual_column(columns, INTENT_NAMES)
    match = None if flagged else usual_column(columns, ["match"])
    fields, notices = _fields_of_list(table, given), []
    if fields:
        side = record_columns(table, fields, right=second)
    else:
        side = _text_column(table, given, second=second, taken=(key, intent))
        if len(columns) > 1:
            notices.append(Notice(f"{table.name}: the texts are read from {listing(side.texts)}."))
    texts = side.columns
    similar = [each for each in similar_columns(columns, texts[0]) if each not in (*texts, key, intent)]
    return ListSchema(ListRoles(tuple(texts), key, intent, match, tuple(similar)), side, fields, notices)


def lone_side(table: Table, given: Columns) -> SideColumns | None:
    """Where a table that may hold pairs has one text in each row. None for one of pairs."""
    is_narrow = len(table.columns) == 1
    names_pairs = (
        given.text_b or given.tables or header_strength(table.columns, Columns(fields=given.fields)) > 1
    )
    if names_pairs and not is_narrow:
        return None
    if fields := _fields_of_list(table, given):
        return record_columns(table, fields, right=False)
    return SideColumns(table.columns) if is_narrow else _text_column(table, given, second=False, taken=())


def _fields_of_list(table: Table, given: Columns) -> list[Field]:
    fields = parse_fields(given.fields)
    if given.of_trained_matcher and not any(columns_named(table, name) for each in fields for name in each):
        return []
    return fields


def _text_column(table: Table, given: Columns, *, second: bool, taken: Sequence[str | None]) -> SideColumns:
    flag, wanted = ("--text-b", given.text_b or given.text_a) if second else ("--text-a", given.text_a)
    strict = not second or bool(given.text_b)
    texts = find_columns(table.name, table.columns, flag, wanted or None, strict=strict)
    if not texts and len(texts := _text_candidates(table.columns, taken)) != 1:
        raise InputError(
            f"{table.name}: cannot tell which column holds the texts. "
            f"Its columns are {listing(table.columns)}. Name it with {flag}."
        )
    return SideColumns(texts)


def _text_candidates(columns: Sequence[str], taken: Sequence[str | None]) -> list[str]:
    by_name = by_plain_name(columns)
    if "text" in by_name and "text (2)" not in columns:
        return [by_name["text"]]
    others = [column for column in columns if column not in taken]
    if named := [column for column in others if names_a_lone_text([column])]:
        return named
    if named := [c for c in others if bare_name(c) in STANDARD_NAMES or names_a_lone_text([bare_name(c)])]:
        return named
    if "match" in by_name and len(others) > 1:
        return [column for column in others if not is_added_by_search(column)]
    if similar := list(filter(names_similar_questions, others)):
        return [c for c in others if c not in similar and bare_name(c) not in ANSWER_NAMES] or similar
    return others
