"""Labelling in Excel: a sheet for each person to fill in, and reading it back."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import xlsxwriter
from xlsxwriter.utility import xl_rowcol_to_cell

from pairwright.annotate.differences import Runs, mark_differences
from pairwright.annotate.project import Project
from pairwright.annotate.sources.pairs import pair_label
from pairwright.annotate.sources.queries import SUGGESTIONS
from pairwright.annotate.store import Event
from pairwright.annotate.task import MATCH, NO_ANSWER, NO_MATCH, Item
from pairwright.core.errors import InputError, suggest
from pairwright.core.storage.outputs import keeping_edits
from pairwright.core.text import canonical, language_of, letters
from pairwright.data.columns import Columns
from pairwright.data.formats.writer import XLSX_CELL_CHARACTERS
from pairwright.data.reader import Source, cell_text, open_table

_WORDS = {
    "en": {MATCH: "yes", NO_MATCH: "no", NO_ANSWER: "no answer"},
    "zh": {MATCH: "是", NO_MATCH: "否", NO_ANSWER: "无答案"},
}
_CONFLICTS = "conflicts.xlsx"
_DISPUTED = "answers"
"""The column by which a sheet of conflicts is known."""
_LETTERS_CHECKED = 100
_WIDTHS = {"item": 4, "text": 50, "text_a": 50, "text_b": 50, "annotator": 12}


def sheet_name(annotator: str) -> str:
    safe = re.sub(r"[^\w-]+", "_", annotator)
    return f"sheet-{safe}.xlsx"


def write_sheets(project: Project, annotators: Sequence[str]) -> dict[Path, int]:
    """Shares out what is still to be labelled. Conflicts get a sheet of their own, for the first person."""
    shares: dict[str, list[str]] = {name: [] for name in annotators}
    for item in project.items:
        free = sorted(
            (n for n in shares if not project.labels.has_seen(item, n)), key=lambda n: len(shares[n])
        )
        for name in free[: project.labels_wanted(item)]:
            shares[name].append(item)
    sheets = [(sheet_name(name), name, items) for name, items in shares.items()]
    written = {}
    for file, name, items in [*sheets, (_CONFLICTS, annotators[0], project.conflicts())]:
        if items:
            with keeping_edits(path := project.store.folder / file) as draft:
                _Sheet(project, draft).write(items, name, settling=file == _CONFLICTS)
            written[path] = len(items)
    return written


def _texts(item: Item) -> dict[str, Runs]:
    if len(item.texts) == 1:
        return {"text": [(item.texts[0], False)]}
    if not item.fields:
        return dict(zip(("text_a", "text_b"), mark_differences(*item.texts), strict=True))
    sides: dict[str, Runs] = {"text_a": [], "text_b": []}
    for name, *values in item.fields:
        for runs, marked in zip(sides.values(), mark_differences(*values, any_order=True), strict=True):
            runs += [(("\n" if runs else "") + f"{name}: ", False), *marked]
    return sides


class _Sheet:
    def __init__(self, project: Project, path: Path) -> None:
        self._project, self._book = project, xlsxwriter.Workbook(path, {"in_memory": True})
        self._words = _WORDS[language_of(item.texts[0] for item in project.items.values())]
        # As text, so that Excel turns a typed key such as 007 or 1-2 into no number or date.
        self._plain = self._book.add_format({"text_wrap": True, "valign": "top", "num_format": "@"})
        self._to_fill = self._book.add_format(
            {"text_wrap": True, "valign": "top", "num_format": "@", "bg_color": "#FFF8DC", "border": 4}
        )
        self._marked = self._book.add_format({"bold": True, "font_color": "#B45309"})

    def write(self, items: Sequence[str], annotator: str, *, settling: bool) -> None:
        task, sheet = self._project.task, self._book.add_worksheet("labels")
        rows = [self._row(self._project.items[item], annotator, settling) for item in items]
        columns = list(rows[0])
        self._fill(sheet, rows)
        choices: Any = [self._title(label) for label in task.labels]
        if task.kind == "queries":
            first = columns.index("option_1")
            ends = (xl_rowcol_to_cell(1, column, col_abs=True) for column in (first, first + SUGGESTIONS))
            choices = f"={':'.join(ends)}"
            entries = [{"option": e.title, "example": e.texts[0], "reply": e.answer} for e in task.entries]
            self._fill(self._book.add_worksheet("catalogue"), entries)
        at = columns.index("label")
        sheet.data_validation(
            1, at, len(rows), at, {"validate": "list", "source": choices, "show_error": False}
        )
        try:
            self._book.close()
        except xlsxwriter.exceptions.FileCreateError as error:
            raise error.args[0] from None

    def _title(self, label: str) -> str:
        is_named = label in self._project.entries or label in self._project.task.classes
        return self._project.title(label) if is_named else self._words.get(label, label)

    def _row(self, item: Item, annotator: str, settling: bool) -> dict[str, Any]:
        task, labels = self._project.task, self._project.labels
        row: dict[str, Any] = {"item": item.id, **_texts(item), "label": "", "note": ""}
        if settling:
            votes = labels.votes(item.id).values()
            row[_DISPUTED] = "\n".join(
                f"{v.annotator}: {self._title(v.label or '')} {v.note}".strip() for v in votes
            )
        if task.purpose == "review":
            row["model"] = "" if item.answer is None else self._title(item.answer)
        if task.kind == "queries":
            titles = [*map(self._title, task.offered(item)), *[""] * SUGGESTIONS]
            row |= {f"option_{n + 1}": titles[n] for n in range(SUGGESTIONS + 1)}
        return row | {"annotator": annotator}

    def _fill(self, sheet: Any, rows: Sequence[dict[str, Any]]) -> None:
        sheet.freeze_panes(1, 0)
        sheet.write_row(0, 0, list(rows[0]), self._book.add_format({"bold": True}))
        for at, column in enumerate(rows[0]):
            sheet.set_column(at, at, _WIDTHS.get(column, 26), None, {"hidden": column == "item"})
            style = self._to_fill if column in ("label", "note") else self._plain
            for number, row in enumerate(rows, 1):
                runs = [(row[column], False)] if isinstance(row[column], str) else row[column]
                self._write_cell(sheet, number, at, runs, style)

    def _write_cell(self, sheet: Any, row: int, column: int, runs: Runs, style: Any) -> None:
        text = "".join(piece for piece, _ in runs)
        if len(runs) < 2 or len(text) > XLSX_CELL_CHARACTERS:
            text = text[:XLSX_CELL_CHARACTERS]
            if not text.startswith("<r>"):  # xlsxwriter would take it for its own markup.
                sheet.write_string(row, column, text, style)
                return
            runs = [(text[0], False), (text[1:2], False), (text[2:], False)]
        parts = [part for piece, mark in runs for part in ([self._marked, piece] if mark else [piece])]
        if len(parts) > 2:
            sheet.write_rich_string(row, column, *parts, style)
        else:
            sheet.write_string(row, column, text, style)


def read_sheet(project: Project, source: Source, encoding: str | None) -> list[Event]:
    """Its rows may have been sorted, filtered or deleted. One that has a note but no label is a skip."""
    table = open_table(source, Columns(encoding=encoding, header=True, label="label"))
    if lacking := [column for column in ("item", "label", "annotator") if column not in table.columns]:
        raise InputError(
            f"{table.name} has no column '{lacking[0]}'. --import takes a sheet that --excel wrote."
        )
    keys, events = _keys_by_name(project), dict[tuple[str, str], Event]()
    for number, row in table.rows():
        id_, cell, note, name = (
            cell_text(table.name, number, row, c) for c in ("item", "label", "note", "annotator")
        )
        if not (cell or note):
            continue
        place = f"{table.name}, row {number}"
        if (item := project.items.get(id_)) is None:
            raise InputError(f"{place}: this row is not one of those in {project.store.folder}.")
        for column, runs in _texts(item).items():
            written = letters("".join(piece for piece, _ in runs))[:_LETTERS_CHECKED]
            if (
                column in row
                and letters(cell_text(table.name, number, row, column))[:_LETTERS_CHECKED] != written
            ):
                raise InputError(
                    f"{place}: '{column}' is not the text that was written there. Was it edited, or was the "
                    "sheet sorted without its hidden first column?"
                )
        if not name:
            raise InputError(f"{place}: 'annotator' is empty.")
        event = Event(item.id, name, "skip", None, note)
        if cell:
            label = (
                _key(keys, cell, place)
                if project.task.kind == "queries"
                else pair_label(project.task, cell, place)
            )
            event = Event(item.id, name, "settle" if _DISPUTED in table.columns else "label", label, note)
        if events.setdefault((item.id, name), event).label != event.label:
            raise InputError(f"{place}: an earlier row gives the same item another label.")
    return list(events.values())


def _keys_by_name(project: Project) -> dict[str, str]:
    """A query's label may be a key, its title, or an entry's text that no other key has."""
    entries = project.task.entries
    texts = {(canonical(text), each.key) for each in entries for text in (*each.texts, each.key)}
    counts = Counter(text for text, _ in texts)
    return (
        {text: key for text, key in texts if counts[text] == 1}
        | {canonical(words[NO_ANSWER]): NO_ANSWER for words in _WORDS.values()}
        | {each.title: each.key for each in entries}
        | {each.key: each.key for each in entries}
    )


def _key(keys: dict[str, str], cell: str, place: str) -> str:
    if (key := keys.get(cell, keys.get(canonical(cell)))) is None:
        hint = suggest(cell, filter(None, set(keys.values())))
        advice = (
            hint if hint.endswith("?") else "Copy an option from the sheet 'catalogue', or write 'no answer'."
        )
        raise InputError(f"{place}: the catalogue has no '{cell[:40]}'. {advice}")
    return key
