"""Pairs to label: from a file of pairs, or from the review that `distill` wrote."""

import os
from dataclasses import replace
from pathlib import Path

import numpy as np

from pairwright.annotate.results import ADDED
from pairwright.annotate.sheet import Cell, Filled, cell_key
from pairwright.annotate.sources.items import Candidates, distinct, item_id, number_in, score_hint
from pairwright.annotate.sources.links import is_link_result, read_links
from pairwright.annotate.task import MATCH, NO_MATCH, Item, Purpose, Task
from pairwright.core.errors import InputError
from pairwright.core.pair import Pair
from pairwright.core.progress import log
from pairwright.core.records import parse_fields, parse_record
from pairwright.core.run import Run
from pairwright.core.scores import Scores
from pairwright.core.usage import spending
from pairwright.distill import review
from pairwright.distill.settings import STUDENT
from pairwright.matchers.base import Matcher
from pairwright.matchers.confidence import margins
from pairwright.matchers.dry_run import end_dry_run
from pairwright.matchers.manifest import is_saved_matcher, read_manifest
from pairwright.matchers.scoring import score_with_progress
from pairwright.tables.columns import Columns
from pairwright.tables.labels import parse_label
from pairwright.tables.layout import Layout
from pairwright.tables.list_columns import is_search_output
from pairwright.tables.reader import PairFile, Source, display_name, open_table
from pairwright.tables.result_notes import read_notes
from pairwright.tables.splits import SAMPLE_SIZE
from pairwright.tables.table import Table, cell_text

# `distill --gold` knows a review by these, and does not calibrate on its pairs.
_REVIEW_COLUMNS = ["text_a", "text_b", "teacher", "student", "doubt"]
_QUERIES = "To label queries, name their catalogue with --catalogue, or its index with --matcher."


def read_pairs(source: Source, columns: Columns, purpose: Purpose | None) -> Candidates:
    name = display_name(source)
    if isinstance(source, str | os.PathLike) and Path(source).is_dir():
        source = Path(source, review.FILE)
        if not source.is_file():
            raise InputError(
                f"{source.parent} is a folder, but not one in which distill wrote {review.FILE}."
            )
    try:
        table = open_table(source, columns)
        if is_search_output(table.columns):
            raise InputError(f"{table.name} is a result of search. {_QUERIES}")
        is_picked = is_link_result(table.columns) or review.is_review(table.columns)
        file = None if is_picked else PairFile(table, columns)
    except InputError as error:
        if "cannot tell which two columns" in str(error):
            raise InputError(f"{error} {_QUERIES}") from None
        raise
    if file:
        return _plain_pairs(file, name, purpose or "gold", names_label=bool(columns.label))
    if purpose == "gold":
        raise InputError(
            f"{table.name} holds pairs that a model picked, so no sample of it is a fair gold set."
        )
    if is_link_result(table.columns):
        notes = read_notes(Path(source), table) if isinstance(source, str | os.PathLike) else None
        return read_links(table, name, columns, notes)
    return _distill_review(table, name, parse_fields(columns.fields or _student_fields(source)))


def _item(pair: Pair) -> Item:
    a, b, texts = pair.record_a, pair.record_b, [pair.text_a, pair.text_b]
    fields = [(str(name), value, b.get(name, "")) for name, value in a.items()] if a and b else []
    return Item(id=item_id(texts), texts=texts, fields=fields, row=dict(pair.fields))


def _plain_pairs(file: PairFile, name: str, purpose: Purpose, *, names_label: bool) -> Candidates:
    items = distinct(file.name, map(_item, file))
    if purpose == "review":
        return Candidates(Task(name=name, kind="pairs", purpose=purpose, columns=_REVIEW_COLUMNS), items)
    layout = Layout(file.table.columns, ADDED)
    for item in items:
        item.row = layout.row(item.row, {})
    task = Task(name=name, kind="pairs", purpose=purpose, columns=layout.columns[: -len(ADDED)])
    task.text_columns = f"{file.roles.text_a},{file.roles.text_b}".split(",")
    task.label_column = file.roles.label if names_label else None
    return Candidates(task, items)


def _student_fields(source: Source) -> list[str]:
    if isinstance(source, str | os.PathLike) and is_saved_matcher(student := Path(source).parent / STUDENT):
        return read_manifest(student).trained_on.get("fields") or []
    return []


def _distill_review(table: Table, name: str, fields: list[str]) -> Candidates:
    rows = list(PairFile(table, Columns(text_a="text_a", text_b="text_b", label="label")).numbered())

    def cell(number: int, pair: Pair, column: str) -> str:
        return cell_text(table.name, number, pair.fields, column)

    answers = {cell(*row, column) for row in rows for column in ("teacher", "student")} - {""}
    classes = [] if answers <= {MATCH, NO_MATCH} else sorted(answers)
    task = Task(name=name, kind="pairs", purpose="review", columns=_REVIEW_COLUMNS, classes=classes)
    items, labels = [], Filled(review.FILE, str(Path(table.name).resolve()), False, {})
    for number, pair in rows:
        a, b = (parse_record(text, fields) if fields else None for text in (pair.text_a, pair.text_b))
        item = _item(replace(pair, record_a=a, record_b=b))
        item.row = {column: pair.fields.get(column) for column in _REVIEW_COLUMNS}
        item.answer, item.doubt = cell(number, pair, "teacher") or None, number_in(item.row["doubt"]) or 0
        item.hints = {column: cell(number, pair, column) for column in ("teacher", "student")}
        items.append(item)
        labels.cells.setdefault(key := cell_key(item.id, review.FILE), Cell())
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
    if not scores.answered.any():
        raise InputError(f"{matcher.name} answered no pair. The first error: {scores.errors[0]}")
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
        item.hints = score_hint(number_in(score))
        item.row = dict(zip(_REVIEW_COLUMNS, [*item.texts, answer, None, doubt], strict=True))
