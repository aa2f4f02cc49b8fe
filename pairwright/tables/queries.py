"""Queries with their answers: as a user labelled them, as `search` wrote them, or as `serve` logged them."""

from dataclasses import replace
from typing import NamedTuple

from pairwright.core.errors import InputError
from pairwright.core.progress import log
from pairwright.core.usage import counted
from pairwright.storage.migrations import check_version
from pairwright.tables.columns import Columns, listing
from pairwright.tables.labels import could_be_label, label_text
from pairwright.tables.listing import Listing
from pairwright.tables.names import usual_column
from pairwright.tables.reader import Source, check_has_rows, peek_table, peek_tables
from pairwright.tables.results import SEARCH_RESULT, SERVE_LOG
from pairwright.tables.schema import list_schema, pair_schema
from pairwright.tables.table import Table, cell_number, is_true


class LabelledRow(NamedTuple):
    at: int
    """Its index in the file's rows."""
    text: str
    answer: str
    """As the file spells it. Empty for no answer."""


class AnsweredRow(NamedTuple):
    """A row of `search`'s result, or of `serve`'s log."""

    match: str
    """Empty for no match."""
    score: float | None
    doubtful: bool
    error: str
    labelled: bool
    """Feedback that `match` is right."""
    wrong: bool
    """Feedback that it is not."""


class LoggedFeedback(NamedTuple):
    places: list[int]
    """The indices of the log's rows that came from `/feedback`."""
    right: list[LabelledRow]
    wrong: list[LabelledRow]
    """Answers that were only said to be wrong. That does not say whether the catalogue has a right one."""


def holds_queries(source: Source, columns: Columns | None = None, *, prefer_pairs: bool = False) -> bool:
    """Whether the file holds labelled queries rather than pairs. Open it with `open_queries` if so.

    A file such as `id, question, answer` could be either. It counts as queries, unless `prefer_pairs`.
    """
    if prefer_pairs and columns and (columns.text_b or columns.fields or columns.tables):
        return False
    given = columns or Columns()
    as_list = replace(given, text_b=None)
    try:
        table = peek_table(source, as_list, lone_texts=True)
        if has_answers(table.columns):
            return True
        roles = list_schema(table, replace(as_list, fields=None), second=True).roles
    except InputError:
        return False
    if not (answers := roles.match or roles.intent or roles.id):
        return False
    try:
        check_has_rows(as_pairs := peek_table(source, given))
        pairs = pair_schema(as_pairs, given, strict=False, tables=peek_tables(given)).roles
    except InputError:
        return True
    if pairs.label is None:
        return not prefer_pairs or answers in (pairs.text_a, pairs.text_b)
    # `match` may name a pair's label too, but then it holds 1 and 0.
    if pairs.label != roles.match:
        return False
    cells = [str(row[answers]) for _, row in table.rows() if row.get(answers) not in (None, "")]
    return 2 * sum(map(could_be_label, cells)) < len(cells)


def open_queries(source: Source, columns: Columns | None = None) -> Listing:
    """For a command whose --text-a names the queries' column, and whose --text-b the catalogue's."""
    return Listing(source, replace(columns or Columns(), text_b=None), second=True)


def labelled_rows(file: Listing) -> list[LabelledRow]:
    """The rows that carry a label. In a log of `serve`, that is the last right answer for each text."""
    column = _answer_column(file)
    rows = [LabelledRow(at, file.texts[at], answer) for at, answer in enumerate(file.cells(column))]
    if SERVE_LOG.fit(file.columns):
        rows = read_feedback(file).right
    elif SEARCH_RESULT.fit(file.columns) and column == file.roles.match:
        # A query that failed has an empty match, and that does not say that it has no answer.
        kept = [
            row
            for row, said in zip(rows, read_answers(file.table), strict=True)
            if row.answer or not said.error
        ]
        if failed := len(rows) - len(kept):
            log.warning(f"Left out of {file.name}: {counted(failed, 'row')} with an error and no match.")
        rows = kept
    return rows


def _answer_column(file: Listing) -> str:
    roles = file.roles
    if (column := roles.match or roles.intent or roles.id) is None:
        raise InputError(
            f"{file.name} has no match, intent or id column among {listing(file.columns)}. "
            "Name it with --label."
        )
    if roles.match and roles.intent:
        log.info(f"{file.name}: the answers are read from '{column}'. For '{roles.intent}', give --label.")
    return column


def has_answers(columns: list[str]) -> bool:
    """Whether `search` or `serve` wrote the file."""
    return SEARCH_RESULT.fit(columns) or SERVE_LOG.fit(columns)


def read_answers(table: Table) -> list[AnsweredRow]:
    """One for each row of a table that `has_answers`."""
    columns = [usual_column(table.columns, [name]) for name in ("formatversion", *AnsweredRow._fields)]
    answers = []
    for number, row in table.rows():
        cells = (label_text(table.name, number, row, column) if column else "" for column in columns)
        version, match, score, doubtful, error, labelled, wrong = cells
        check_version("serve log", cell_number(version) or 0, f"{table.name}, row {number}")
        answers.append(
            AnsweredRow(
                match, cell_number(score), is_true(doubtful), error, is_true(labelled), is_true(wrong)
            )
        )
    return answers


def read_feedback(file: Listing) -> LoggedFeedback:
    """Only a log of `serve` has any. On each text, later feedback overrules what it contradicts."""
    right: dict[str, LabelledRow] = {}
    rejected: dict[tuple[str, str], LabelledRow] = {}
    places = []
    for at, said in enumerate(read_answers(file.table) if SERVE_LOG.fit(file.columns) else ()):
        row = LabelledRow(at, file.texts[at], said.match)
        if said.wrong:
            rejected[row.text, row.answer] = row
            if row.text in right and right[row.text].answer == row.answer:
                del right[row.text]
        elif said.labelled:
            right[row.text] = row
            rejected.pop((row.text, row.answer), None)
        else:
            continue
        places.append(at)
    return LoggedFeedback(places, list(right.values()), list(rejected.values()))
