"""The exports of Label Studio, Argilla and doccano, and other nested rows, with plain columns added.

The keys that hold the texts become columns. So does each question that the annotators answered.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from statistics import fmean
from typing import Any

from pairwright.core.records import Field
from pairwright.core.usage import counted
from pairwright.tables.columns import Columns, find_column, header_strength, listing
from pairwright.tables.formats.nested import (
    Getter,
    first_rows,
    keys_within,
    unpacked,
    value_at,
    with_columns,
    with_named_paths,
)
from pairwright.tables.labels import could_be_label, listed_labels
from pairwright.tables.names import KNOWN, LABEL_NAMES, LONE_TEXT_NAMES, TEXT_NAMES, names_an_id, plain_name
from pairwright.tables.similar import with_standard_questions
from pairwright.tables.table import Row, RowNumber, Table
from pairwright.tables.twins import holds_only_twins

_Votes = Callable[[Row], Iterator[tuple[str, Any]]]
"""Yields each answer that counts in a row, with its question's name."""

_STUDIO_COLUMNS = (
    "annotator",
    "annotation_id",
    "lead_time",
    "created_at",
    "updated_at",
    "agreement",
    "history",
)
"""What Label Studio's JSON-MIN and CSV add to a task's data and answers."""
_STUDIO_ANSWERS = ("choices", "rating", "number")
_RESPONSES = ".responses"
_REMARKS = ("comment", "comments", "note", "notes", "remark", "reason", "explanation", "备注", "理由", "说明")
_BETWEEN_TEXTS = ("|||", "[SEP]", "\t", "\n")


def with_plain_columns(table: Table, given: Columns, *, lone_texts: bool = False) -> Table:
    """Any other table comes back as it is, and so does one that has these columns already."""
    table = with_named_paths(table, given)
    if lone_texts and not given.fields:
        table = with_standard_questions(table)
    if table.questions:
        return table
    holder, votes = _layout_of(table)
    if votes:
        table = _with_answers(table, votes, given)
    if holder:
        keys = keys_within(table, holder)
        table = _with_keys(table, holder, keys)
        return table if lone_texts else _with_two_texts(table, keys, given)
    if lone_texts:
        return table
    if not votes:
        table = replace(table, questions=_flat_questions(table, given))
    return _with_two_texts(table, _flat_data(table), given) if table.questions else _unnested(table, given)


def _layout_of(table: Table) -> tuple[str | None, _Votes | None]:
    """The column whose objects hold the texts, and how to read the answers. Both None for a flat table."""
    columns = set(table.columns)
    if "data" in columns and columns & {"annotations", "completions"} and _holds_objects(table, "data"):
        return "data", _studio_votes
    if {"fields", "responses"} <= columns and _holds_objects(table, "fields"):
        return "fields", _argilla_votes
    if {"inputs", "annotation", "annotation_agent"} <= columns:
        return "inputs", _argilla_1_votes
    if any(f"{column}.users" in columns for column in columns if column.endswith(_RESPONSES)):
        return None, _argilla_flat_votes
    if "external_id" in columns and any(f"{column}-suggestion" in columns for column in columns):
        return None, _argilla_feedback_votes
    return None, None


def _holds_objects(table: Table, column: str) -> bool:
    return isinstance(unpacked(next(table.rows(), (0, {}))[1].get(column)), Mapping)


def _items(cell: Any) -> list[Any]:
    """Hugging Face's data sets store a list of objects as an object of lists."""
    cell = unpacked(cell)
    if isinstance(cell, Mapping):
        return [
            dict(zip(cell, each, strict=False)) for each in zip(*map(_items, cell.values()), strict=False)
        ]
    return cell if isinstance(cell, list) else []


def _studio_votes(row: Row) -> Iterator[tuple[str, Any]]:
    """An annotation that is marked as the ground truth outranks the others."""
    annotations = _items(row.get("annotations", row.get("completions")))
    done = [
        each for each in annotations if not (value_at("was_cancelled", each) or value_at("skipped", each))
    ]
    for annotation in [each for each in done if value_at("ground_truth", each)] or done:
        for result in _items(value_at("result", annotation)):
            for kind in _STUDIO_ANSWERS:
                yield value_at("from_name", result) or "label", value_at(f"value.{kind}", result)


def _submitted(question: str, responses: Any) -> Iterator[tuple[str, Any]]:
    """Argilla also exports drafts, and the answers to discarded records."""
    for response in _items(responses):
        if value_at("status", response) in (None, "submitted"):
            yield question, value_at("value", response)


def _argilla_votes(row: Row) -> Iterator[tuple[str, Any]]:
    questions = unpacked(row.get("responses"))
    for question, responses in questions.items() if isinstance(questions, Mapping) else ():
        yield from _submitted(question, responses)


def _argilla_flat_votes(row: Row) -> Iterator[tuple[str, Any]]:
    for column in (column for column in row if column.endswith(_RESPONSES)):
        # In a CSV file from pandas, a list has no commas, which only `listed_labels` reads.
        values, states = (
            listed_labels(cell) or _items(cell) for cell in (row[column], row.get(f"{column}.status"))
        )
        states = states if len(states) == len(values) else [None] * len(values)
        yield from _submitted(column.removesuffix(_RESPONSES), {"value": values, "status": states})


def _argilla_feedback_votes(row: Row) -> Iterator[tuple[str, Any]]:
    """Those of Argilla 1's feedback data sets."""
    for question in (column for column in row if f"{column}-suggestion" in row):
        yield from _submitted(question, row.get(f"input_{question}", row[question]))


def _argilla_1_votes(row: Row) -> Iterator[tuple[str, Any]]:
    """Those of its data sets for text classification."""
    if row.get("status") != "Discarded":
        yield "label", row.get("annotation")


def _answers(votes: _Votes, row: Row) -> dict[str, list[Any]]:
    """Each question's answers, one for each annotator. Several choices of one annotator stay a list."""
    answers = defaultdict(list)
    for question, answer in votes(row):
        choices = answer if isinstance(answer, list) else [answer]
        if any(each not in (None, "") for each in choices):
            answers[str(question)].append(choices[0] if len(choices) == 1 else choices)
    return answers


def _verdict(answers: Sequence[Any], graded: bool) -> Any:
    """The commonest answer, or the mean of grades. None for no answer, and for a tie."""
    counts = Counter(map(str, answers)).most_common(2)
    if len(counts) > 1 and graded and all(str(each).replace(".", "", 1).isdecimal() for each in answers):
        return fmean(map(float, answers))
    if not counts or (len(counts) > 1 and counts[0][1] == counts[1][1]):
        return None
    return next(each for each in answers if str(each) == counts[0][0])


def _with_answers(table: Table, votes: _Votes, given: Columns) -> Table:
    """A question's column that is there already, as in an output of `label`, is read as it stands."""
    disputed: dict[str, list[RowNumber]] = {}
    for number, row in table.rows():
        for question, answers in _answers(votes, row).items():
            disputed.setdefault(question, [])
            if len(set(map(str, answers))) > 1:
                disputed[question].append(number)

    def verdict(question: str, row: Row) -> Any:
        return _verdict(_answers(votes, row)[question], bool(given.scale))

    def is_raw(question: str) -> bool:
        return votes is _argilla_feedback_votes and f"input_{question}" not in table.columns

    added = {name: partial(verdict, name) for name in disputed if name not in table.columns or is_raw(name)}
    questions = [name for name in disputed if plain_name(name) not in _REMARKS]
    for name in (name for name in added if name in questions and disputed[name]):
        outcome = (
            "Their mean is the grade."
            if given.scale
            else "The commonest answer counts, and a tie gives none."
        )
        table = table.with_notice(
            f"{table.name}, row {disputed[name][0]}: the annotators disagree on '{name}', as in "
            f"{counted(len(disputed[name]), 'row')} in all. {outcome}",
            is_warning=True,
        )
    table = with_columns(table, added)
    named = find_column(table.name, table.columns, "", given.label, strict=False)
    return replace(table, questions=(named,) if named else tuple(questions))


def _with_keys(table: Table, holder: str, keys: Sequence[str]) -> Table:
    """Each key becomes a column, unless one has its name or it would pass for the annotators' label."""
    taken = LABEL_NAMES if table.questions else ()
    unread = [key for key in keys if {key, f"{holder}.{key}"}.isdisjoint(table.columns)]
    lifted = [key for key in unread if plain_name(key) not in taken]
    return with_columns(table, {key: partial(value_at, f"{holder}.{key}") for key in lifted})


def _flat_data(table: Table) -> list[str]:
    """The columns of a flat export that the tool did not add."""
    tools = (*_STUDIO_COLUMNS, "Comments", "status", "metadata", *table.questions)
    answered = tuple(f"{name}{joint}" for name in table.questions for joint in ".-")
    return [column for column in table.columns if column not in tools and not column.startswith(answered)]


def _flat_questions(table: Table, given: Columns) -> tuple[str, ...]:
    """The column of answers, in an export that does not set it apart from the data."""
    if {"id", "text", "label", "Comments"} <= set(table.columns):  # From doccano.
        return ("label",)
    if not {"annotator", "annotation_id"} <= set(table.columns):  # From Label Studio.
        return ()
    if named := find_column(table.name, table.columns, "", given.label, strict=False):
        return (named,)
    rest = [column for column in _flat_data(table) if not names_an_id(column)]
    if usual := [column for column in rest if plain_name(column) in LABEL_NAMES]:
        return tuple(usual)
    rows = first_rows(table)
    cells = {
        column: [str(row[column]) for row in rows if row.get(column) not in (None, "")] for column in rest
    }
    labels = [column for column in rest if cells[column] and all(map(could_be_label, cells[column]))]
    if not labels and len(rest) == 3:
        labels = [
            column
            for column in rest
            if plain_name(column) not in KNOWN and column not in (given.text_a, given.text_b)
        ]
    return tuple(labels) if len(labels) == 1 else ()


def _names_texts(columns: Sequence[str], given: Columns) -> bool:
    is_told = bool(given.text_a or given.text_b or given.tables or given.fields)
    return is_told or header_strength(columns, Columns()) > 1 or holds_only_twins(columns)


def _with_two_texts(table: Table, data: Sequence[str], given: Columns) -> Table:
    """With `text_a` and `text_b`, where the `data` can only be the two texts, whatever their names."""
    if _names_texts([*table.columns, *data], given):
        return table
    rows = first_rows(table)
    texts = [
        column
        for column in data
        if not names_an_id(column)
        and column not in table.questions
        and any(isinstance(row.get(column), str) for row in rows)
    ]
    names = set(map(plain_name, texts))
    # Beside `text`, a column such as `source` is a remark.
    if len(texts) == 2 and (
        names.isdisjoint(LONE_TEXT_NAMES) or names <= {*KNOWN, *LONE_TEXT_NAMES, "textpair"}
    ):
        table = table.with_notice(f"{table.name}: the texts are read from {listing(texts)}.")
        return with_columns(
            table, {"text_a": partial(value_at, texts[0]), "text_b": partial(value_at, texts[1])}
        )
    joined = "text" if "text" in texts else texts[0] if len(texts) == 1 else None
    for mark in _BETWEEN_TEXTS if joined else ():
        if all(str(row.get(str(joined))).strip().count(mark) == 1 for _, row in table.rows()):
            table = table.with_notice(
                f"{table.name}: the two texts are read from '{joined}', before and after {mark!r}."
            )
            halves = {
                name: partial(_half, str(joined), mark, at) for at, name in enumerate(("text_a", "text_b"))
            }
            return with_columns(table, halves)
    return table


def _half(column: str, mark: str, at: int, row: Row) -> str:
    return str(row[column]).strip().split(mark)[at].strip()


def _unnested(table: Table, given: Columns) -> Table:
    """Where the plain columns name no texts, the objects in the others may."""
    first = next(table.rows(), (0, {}))[1]
    holders = [column for column, cell in first.items() if isinstance(cell, Mapping)]
    plain = [column for column in table.columns if column not in holders]
    if (
        not holders
        or given.text_a
        or given.tables
        or header_strength(plain, Columns(fields=given.fields)) > 1
    ):
        return table
    keys = {holder: keys_within(table, holder) for holder in holders}
    naming = [holder for holder in holders if header_strength(keys[holder], Columns(fields=given.fields)) > 1]
    if len(naming) == 1:
        return _with_keys(table, naming[0], keys[naming[0]])
    paths = [f"{holder}.{key}" for holder in holders for key in keys[holder]]
    added: dict[str, Getter] = {path: partial(value_at, path) for path in paths if path not in table.columns}
    table = with_columns(table, added)
    is_two_alike = len(holders) == 2 and set(keys[holders[0]]) == set(keys[holders[1]])
    if is_two_alike and (tuple(map(plain_name, holders)) in TEXT_NAMES or holds_only_twins([*plain, *paths])):
        return replace(
            table, fields=tuple(Field.named(key) for key in keys[holders[0]] if not names_an_id(key))
        )
    return table
