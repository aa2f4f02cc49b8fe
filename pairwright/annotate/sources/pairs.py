"""Pairs to label: from a file of pairs, the review that `distill` wrote, or the result of `link`."""

import os
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np

from pairwright.annotate.sources.items import Candidates, distinct, item_id, score_hint
from pairwright.annotate.task import MATCH, NO_MATCH, Cell, Filled, Item, Purpose, Task, cell_key
from pairwright.core.errors import InputError
from pairwright.core.pair import Pair
from pairwright.core.progress import log
from pairwright.core.records import BETWEEN_FIELDS, JOINED_BY, Field, parse_fields, parse_record, record_text
from pairwright.core.run import Run
from pairwright.core.scores import Scores
from pairwright.core.text import tokenize
from pairwright.core.usage import counted, spending
from pairwright.distill.settings import STUDENT
from pairwright.matchers.base import Matcher
from pairwright.matchers.dry_run import end_dry_run
from pairwright.matchers.manifest import is_saved_matcher, read_manifest
from pairwright.matchers.scoring import margins, score_with_progress
from pairwright.matchers.tally import check_answered
from pairwright.tables.columns import Columns, NoTextColumns, record_columns
from pairwright.tables.ids import id_key
from pairwright.tables.labels import parse_label
from pairwright.tables.names import names_an_id
from pairwright.tables.output import ResultNotes, read_notes
from pairwright.tables.reader import PairFile, Source, display_name, open_table
from pairwright.tables.results import (
    GOLD_SET,
    LEFT,
    LINK_RESULT,
    REVIEW,
    REVIEW_COLUMNS,
    REVIEW_FILE,
    RIGHT,
    SEARCH_RESULT,
    Layout,
)
from pairwright.tables.splits import SAMPLE_SIZE
from pairwright.tables.table import Row, RowNumber, Table, cell_number, cell_text, field_value

_QUERIES = "To label queries, name their catalogue with --catalogue, or its index with --matcher."
_KNOWN = -1e6
"""The doubt of a pair that a gold label decided."""
_LINKS_COMPARED = 200
_ALIKE = 0.2
"""The share of words that two columns have in common in the links, if they hold the same field."""

_Cells = dict[str, str]
"""One side of a row of `link`'s result."""


def read_pairs(source: Source, columns: Columns, purpose: Purpose | None) -> Candidates:
    name = display_name(source)
    if isinstance(source, str | os.PathLike) and Path(source).is_dir():
        source = Path(source, REVIEW_FILE)
        if not source.is_file():
            raise InputError(
                f"{source.parent} is a folder, but not one in which distill wrote {REVIEW_FILE}."
            )
    try:
        table = open_table(source, columns)
        if SEARCH_RESULT.fit(table.columns):
            raise InputError(f"{table.name} is a result of search. {_QUERIES}")
        is_picked = LINK_RESULT.fit(table.columns) or REVIEW.fit(table.columns)
        file = None if is_picked else PairFile(table, columns)
    except NoTextColumns as error:
        raise InputError(f"{error} {_QUERIES}") from None
    if file:
        return _plain_pairs(file, name, purpose or "gold", names_label=bool(columns.label))
    if purpose == "gold":
        raise InputError(
            f"{table.name} holds pairs that a model picked, so no sample of it is a fair gold set."
        )
    if LINK_RESULT.fit(table.columns):
        notes = read_notes(Path(source), table) if isinstance(source, str | os.PathLike) else None
        return _read_links(table, name, columns, notes)
    return _distill_review(table, name, parse_fields(columns.fields or _student_fields(source)))


def _item(pair: Pair) -> Item:
    a, b, texts = pair.record_a, pair.record_b, [pair.text_a, pair.text_b]
    fields = [(name, value, b.get(name, "")) for name, value in a.items()] if a and b else []
    return Item(id=item_id(texts), texts=texts, fields=fields, row=dict(pair.fields))


def _plain_pairs(file: PairFile, name: str, purpose: Purpose, *, names_label: bool) -> Candidates:
    items = distinct(file.name, map(_item, file))
    if purpose == "review":
        return Candidates(Task(name=name, kind="pairs", purpose=purpose, columns=list(REVIEW_COLUMNS)), items)
    layout = Layout(file.table.columns, GOLD_SET.all)
    for item in items:
        item.row = layout.row(item.row, {})
    task = Task(name=name, kind="pairs", purpose=purpose, columns=layout.columns[: -len(GOLD_SET.all)])
    task.text_columns = f"{file.roles.text_a},{file.roles.text_b}".split(",")
    task.label_column = file.roles.label if names_label else None
    return Candidates(task, items)


def _student_fields(source: Source) -> list[str]:
    if isinstance(source, str | os.PathLike) and is_saved_matcher(student := Path(source).parent / STUDENT):
        return read_manifest(student).trained_on.fields
    return []


def _distill_review(table: Table, name: str, fields: list[Field]) -> Candidates:
    rows = list(PairFile(table, Columns(text_a="text_a", text_b="text_b", label="label")).numbered())

    def cell(number: RowNumber, pair: Pair, column: str) -> str:
        return cell_text(table.name, number, pair.fields, column)

    answers = {cell(*row, column) for row in rows for column in ("teacher", "student")} - {""}
    classes = [] if answers <= {MATCH, NO_MATCH} else sorted(answers)
    task = Task(name=name, kind="pairs", purpose="review", columns=list(REVIEW_COLUMNS), classes=classes)
    items, labels = [], Filled(REVIEW_FILE, str(Path(table.name).resolve()), False, {})
    for number, pair in rows:
        a, b = (parse_record(text, fields) for text in (pair.text_a, pair.text_b))
        item = _item(replace(pair, record_a=a, record_b=b))
        item.row = {column: pair.fields.get(column) for column in REVIEW_COLUMNS}
        item.answer, item.doubt = cell(number, pair, "teacher") or None, cell_number(item.row["doubt"]) or 0
        item.hints = {column: cell(number, pair, column) for column in ("teacher", "student")}
        items.append(item)
        labels.cells.setdefault(key := cell_key(item.id, REVIEW_FILE), Cell())
        if (written := cell(number, pair, "label")) and all(item.texts):
            labels.cells[key] = Cell(pair_label(task, written, f"{table.name}, row {number}"), typed=written)
    return Candidates(task, distinct(table.name, items, lambda item: item.id), True, labels)


def pair_label(task: Task, cell: str, place: str) -> str:
    """What a person typed, such as yes or 否, as one of the task's labels."""
    if cell in task.classes:
        return cell
    if not task.classes and (number := parse_label(cell)) in (0, 1):
        return MATCH if number else NO_MATCH
    expected = ", ".join(task.classes) or "1 or 0 (yes or no, 是 or 否)"
    raise InputError(f"{place}: unknown label '{cell[:40]}'. Write {expected}, or leave it empty.")


def score_items(matcher: Matcher, items: list[Item], run: Run) -> Scores:
    pairs = [item.pair() for item in items]
    end_dry_run(run, lambda: [(matcher, pairs)])
    matcher.prepare(pairs[:SAMPLE_SIZE], run=run)
    scores = score_with_progress(matcher, pairs, run, "Scoring")
    if spent := spending(scores.usage):
        log.info(spent)
    run.raise_if_stopped()
    check_answered(matcher, scores)
    return scores


def add_answers(found: Candidates, matcher: Matcher | None, run: Run) -> None:
    """For the review of a plain file: the nearer a score is to the threshold, the more doubtful."""
    if matcher is None:
        raise InputError(
            f"To review {found.task.name}, name the matcher whose answers to check with --matcher."
        )
    scores = score_items(matcher, found.items, run)
    found.task.classes = list(matcher.classes)
    doubts = np.exp(-np.nan_to_num(margins(matcher, scores))).round(4).tolist()
    for item, answer, score, doubt in zip(found.items, scores.predicted, scores.scores, doubts, strict=True):
        item.answer, item.doubt = None if answer is None else str(answer), doubt
        item.hints = score_hint(cell_number(score))
        item.row = dict(zip(REVIEW_COLUMNS, [*item.texts, answer, None, doubt], strict=True))


def _read_links(table: Table, name: str, given: Columns, notes: ResultNotes | None) -> Candidates:
    left, right = ([c.removeprefix(s) for c in table.columns if c.startswith(s)] for s in (LEFT, RIGHT))

    def side(prefix: str, names: Sequence[str], number: RowNumber, row: Row) -> _Cells:
        values = {each: field_value(table.name, number, row, prefix + each) for each in names}
        return values if any(values.values()) else {}

    rows = [(side(LEFT, left, *each), side(RIGHT, right, *each), each[1]) for each in table.rows()]

    def candidate(row: Row) -> str:
        return field_value(table.name, 0, row, "candidate")

    lefts = _Partners([a for a, _, _ in rows if a], {candidate(r) for a, _, r in rows if not a} - {""}, left)
    rights = _Partners([b for _, b, _ in rows if b], {candidate(r) for _, b, r in rows if not b} - {""}, left)
    shown = _shown_fields(table, left, right, given, notes, [(a, b) for a, b, _ in rows if a and b])
    threshold = notes.threshold if notes else _guessed_threshold(rows)
    items, alone = [], 0
    for a, b, row in rows:
        linked = bool(a and b)
        a, b = a or lefts.find(candidate(row)), b or rights.find(candidate(row))
        if not (a and b):
            alone += 1
            continue
        score = cell_number(row.get("score") if linked else row.get("candidate_score"))
        fields = [(title, _joined(a, x), _joined(b, y)) for title, (x, y) in shown.items()]
        hints = {key: str(row[key]) for key in ("status", "decided_by", "explanation") if row.get(key)}
        gap = 0 if score is None else abs(score - threshold)
        item = Item(
            id=item_id([a, b]),
            texts=[record_text({field[0]: field[n] for field in fields}) for n in (1, 2)],
            fields=fields,
            row={LEFT + key: a[key] for key in a} | {RIGHT + key: b[key] for key in b},
            answer=MATCH if linked else NO_MATCH,
            hints=score_hint(score) | hints,
            doubt=_KNOWN if row.get("decided_by") == "gold" else -gap,
        )
        items.append(item)
    if alone:
        hint = "" if "candidate" in table.columns else " To review candidates too, run link with --explain."
        log.info(f"{table.name}: left out {counted(alone, 'row')} with neither a link nor a candidate.{hint}")
    columns = [*(LEFT + each for each in left), *(RIGHT + each for each in right)]
    task = Task(name=name, kind="links", purpose="review", columns=columns)
    # Two unlinked rows often name each other.
    once = {item.id: item for item in items}.values()
    return Candidates(task, distinct(table.name, once, lambda item: item.id), is_scored=True)


def _shown_fields(
    table: Table, left: list[str], right: list[str], given: Columns, notes: ResultNotes | None,
    links: Sequence[tuple[_Cells, _Cells]],
) -> dict[str, tuple[Sequence[str], Sequence[str]]]:  # fmt: skip
    """Each field's title, with its columns on both sides. They are found as `link` finds them."""

    def columns_of(fields: Sequence[Field]) -> list[tuple[Sequence[str], Sequence[str]]]:
        a = record_columns(
            replace(table, name=f"The left side of {table.name}", columns=left), fields, right=False
        )
        b = record_columns(
            replace(table, name=f"The right side of {table.name}", columns=right), fields, right=True
        )
        return list(zip(a.record.values(), b.record.values(), strict=True))

    found = columns_of(parse_fields(given.fields))
    if notes and not found:
        with suppress(InputError):
            found = columns_of(parse_fields(notes.fields))
    found = found or [([a], [b]) for a, b in _guessed_fields(left, right, links[:_LINKS_COMPARED])]
    return {" / ".join(dict.fromkeys(map(JOINED_BY.join, sides))): sides for sides in found}


def _joined(cells: _Cells, columns: Sequence[str]) -> str:
    return " ".join(filter(None, map(cells.get, columns)))


def _guessed_fields(left: list[str], right: list[str], links: Sequence[tuple[_Cells, _Cells]]) -> list[Field]:
    """Two columns are one field if the links give them the same words, or if no other is left over."""

    def likeness(field: Field) -> float:
        words = [
            (set(tokenize(a[field.left], "word")), set(tokenize(b[field.right], "word"))) for a, b in links
        ]
        shares = [len(a & b) / len(a | b) for a, b in words if a and b]
        return sum(shares) / max(len(shares), 1)

    names = [name for name in dict.fromkeys([*left, *right]) if not names_an_id(name)] or left
    only_left, only_right = ([name for name in names if name not in other] for other in (right, left))
    candidates = {(a, b): likeness(Field(a, b)) for a, b in product(only_left, only_right)}
    partners: dict[str, str] = {}
    for a, b in sorted(candidates, key=lambda field: -candidates[field]):
        if (candidates[a, b] >= _ALIKE or len(candidates) == 1) and not (
            a in partners or b in partners.values()
        ):
            partners[a] = b
    return [Field(name, partners.get(name, name)) for name in names if name not in partners.values()]


def _guessed_threshold(rows: Sequence[tuple[_Cells, _Cells, Row]]) -> float:
    """It lies between the best rejected candidate and the weakest link. A probability's is one half."""
    own = [(bool(a and b), row) for a, b, row in rows if row.get("decided_by") not in ("gold", "teacher")]
    links = (cell_number(row.get("score")) for linked, row in own if linked)
    rejected = (cell_number(row.get("candidate_score")) for _, row in own if row.get("status") == "rejected")
    high = min((score for score in links if score is not None), default=1)
    low = max((score for score in rejected if score is not None and score < high), default=0)
    return 0.5 if low < 0.5 <= high <= 1 else (low + high) / 2


class _Partners:
    """One table's rows, found by a `candidate` cell. That holds a row's id, or else its text."""

    def __init__(self, rows: Sequence[_Cells], candidates: set[str], fields: Sequence[str]) -> None:
        self._rows, self._fields = rows, list(map(Field.named, fields))
        columns = sorted(rows[0] if rows else (), key=lambda column: not names_an_id(column))
        keys = set(map(id_key, candidates))
        named = next((c for c in columns if keys <= {id_key(row[c]) for row in rows}), None)
        self._holding: dict[str, set[int]] = defaultdict(set)
        for number, row in enumerate(rows):
            for value in [row[named]] if named else row.values():
                self._holding[id_key(value)].add(number)

    def find(self, candidate: str) -> _Cells:
        """Empty unless exactly one row fits."""
        record = parse_record(candidate, self._fields)
        parts = filter(None, record.values()) if record else candidate.split(BETWEEN_FIELDS)
        values = [candidate] if id_key(candidate) in self._holding else parts
        holders = sorted((self._holding.get(id_key(value), set()) for value in values), key=len)
        numbers = set.intersection(*holders) if candidate and holders else set()
        fitting = {tuple(self._rows[number].items()) for number in numbers}
        return dict(fitting.pop()) if len(fitting) == 1 else {}
