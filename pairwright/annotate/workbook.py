"""Labelling in Excel: a sheet for each person to fill in, and one for the conflicts."""

import re
from collections.abc import Sequence
from math import ceil
from pathlib import Path
from typing import Any

import xlsxwriter
from xlsxwriter.utility import xl_rowcol_to_cell

from pairwright.annotate.differences import Runs, mark_differences
from pairwright.annotate.project import Project
from pairwright.annotate.task import MATCH, NO_ANSWER, NO_MATCH, Item, Sheet
from pairwright.core.errors import InputError
from pairwright.core.progress import log
from pairwright.core.text import is_chinese, language_of
from pairwright.core.usage import counted
from pairwright.storage.digest import digest
from pairwright.storage.outputs import keeping_edits
from pairwright.tables.formats.writer import XLSX_CELL_CHARACTERS

WORDS = {
    "en": {MATCH: "yes", NO_MATCH: "no", NO_ANSWER: "no answer"},
    "zh": {MATCH: "是", NO_MATCH: "否", NO_ANSWER: "无答案"},
}
"""Part of a sheet's format, since filled sheets are read back."""
CONFLICTS = "conflicts.xlsx"
DISPUTED = "answers"
"""The column by which a sheet of conflicts is known."""
SHEET_ID = "sheet"
_HIDDEN = ("item", SHEET_ID)
_WIDTHS = {"item": 4, "text": 50, "text_a": 50, "text_b": 50, "annotator": 12}
_LONGEST_INLINE_LIST = 255
_LONGEST_NAME = 60


def annotators_of(excel: str | Sequence[str]) -> list[str]:
    """The people whom --excel names. Each must get a file of their own."""
    names = names_in(excel) if isinstance(excel, str) else [each.strip() for each in excel]
    files = {sheet_name(name).casefold() for name in names if 0 < len(name) <= _LONGEST_NAME}
    if len(files) < len(names):
        raise InputError(
            "--excel takes short, different names with commas between them, as in --excel Li,Wang."
        )
    return names


def names_in(typed: str) -> list[str]:
    """A space parts 张三 from 李四, but not Li from Wei, nor the characters of 张 三."""
    names: list[str] = []
    for part in re.split(r"[,，、;；/／\n]", typed.strip(",，、;； ")):
        words = part.split()
        are_names = words and all(len(word) > 1 and all(map(is_chinese, word)) for word in words)
        names += words if are_names else [part.strip()]
    return names


def sheet_name(annotator: str) -> str:
    safe = re.sub(r"[^\w-]+", "_", annotator)
    return f"sheet-{safe}.xlsx"


def write_sheets(project: Project, annotators: Sequence[str]) -> dict[Path, int]:
    """Shares out what is still to be labelled. Conflicts get a sheet of their own, for the first person."""
    shares, seen = _share_out(project, annotators), project.labels.last_number
    sheets = [(sheet_name(name), name, items) for name, items in shares.items()]
    written = {}
    for file, name, items in [*sheets, (CONFLICTS, annotators[0], project.conflicts())]:
        if not items:
            continue
        id_, settling = f"s{digest([file, name, items, seen])}", file == CONFLICTS
        sheet = project.sheets.get(id_, Sheet(id=id_, annotator=name, seen=seen))
        with keeping_edits(path := project.store.folder / file) as draft:
            _Workbook(project, draft).write(items, sheet, settling=settling)
        earlier = [] if settling else [s for s in project.sheets.values() if s.annotator == name and s.items]
        replaced = [each.model_copy(update={"items": []}) for each in earlier]
        project.record([], [*replaced, sheet.model_copy(update={"items": [] if settling else items})])
        written[path] = len(items)
    return written


def text_cells(item: Item) -> dict[str, Runs]:
    if len(item.texts) == 1:
        return {"text": [(item.texts[0], False)]}
    if not item.fields:
        return dict(zip(("text_a", "text_b"), mark_differences(*item.texts), strict=True))
    sides: dict[str, Runs] = {"text_a": [], "text_b": []}
    for name, *values in item.fields:
        for runs, marked in zip(sides.values(), mark_differences(*values, any_order=True), strict=True):
            runs += [(("\n" if runs else "") + f"{name}: ", False), *marked]
    return sides


class _Workbook:
    def __init__(self, project: Project, path: Path) -> None:
        self._project, self._book = project, xlsxwriter.Workbook(path, {"in_memory": True})
        self._words = WORDS[language_of(item.texts[0] for item in project.items.values())]
        # As text, so that Excel turns a typed key such as 007 or 1-2 into no number or date.
        self._plain = self._book.add_format({"text_wrap": True, "valign": "top", "num_format": "@"})
        self._to_fill = self._book.add_format(
            {"text_wrap": True, "valign": "top", "num_format": "@", "bg_color": "#FFF8DC", "border": 4}
        )
        self._marked = self._book.add_format({"bold": True, "font_color": "#B45309"})

    def write(self, items: Sequence[str], owner: Sheet, *, settling: bool) -> None:
        task, sheet = self._project.task, self._book.add_worksheet("labels")
        options = [self._options(self._project.items[item], settling) for item in items]
        # Excel's own list holds no comma, and few characters. Otherwise each row lists its options.
        fits = (
            not any("," in each for each in options[0]) and len(",".join(options[0])) <= _LONGEST_INLINE_LIST
        )
        width = 0 if task.kind != "queries" and fits else max(map(len, options))
        rows = [
            self._row(self._project.items[item], settling)
            | {f"option_{n + 1}": title for n, title in enumerate([*titles, *[""] * width][:width])}
            | {"annotator": owner.annotator, SHEET_ID: owner.id}
            for item, titles in zip(items, options, strict=True)
        ]
        columns = list(rows[0])
        self._fill(sheet, rows)
        choices: Any = options[0]
        if width:
            first = columns.index("option_1")
            ends = (xl_rowcol_to_cell(1, column, col_abs=True) for column in (first, first + width - 1))
            choices = f"={':'.join(ends)}"
        if task.kind == "queries":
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

    def _options(self, item: Item, settling: bool) -> list[str]:
        answers = self._project.labels.standing(item.id) if settling else []
        offered = self._project.task.offered(item, [each.label or "" for each in answers])
        return [self._title(label) for label in offered]

    def _row(self, item: Item, settling: bool) -> dict[str, Any]:
        row: dict[str, Any] = {"item": item.id, **text_cells(item), "label": "", "note": ""}
        if settling:
            answers = self._project.labels.standing(item.id)
            row[DISPUTED] = "\n".join(
                f"{each.annotator}: {self._title(each.label or '')} {each.note}".strip() for each in answers
            )
        if self._project.task.purpose == "review":
            row["model"] = "" if item.answer is None else self._title(item.answer)
        return row

    def _fill(self, sheet: Any, rows: Sequence[dict[str, Any]]) -> None:
        sheet.freeze_panes(1, 0)
        sheet.write_row(0, 0, list(rows[0]), self._book.add_format({"bold": True}))
        for at, column in enumerate(rows[0]):
            sheet.set_column(at, at, _WIDTHS.get(column, 26), None, {"hidden": column in _HIDDEN})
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


def _share_out(project: Project, annotators: Sequence[str]) -> dict[str, list[str]]:
    """Each keeps what is left of their earlier sheet. Items that are out on another's come last."""
    shares: dict[str, dict[str, None]] = {name: {} for name in annotators}  # Ordered sets.
    for item in project.items:
        for name in project.holders(item)[: project.labels_wanted(item)]:
            if name in shares:
                shares[name][item] = None

    def deal(item: str, count: int, names: Sequence[str]) -> int:
        free = [n for n in names if not project.labels.has_seen(item, n) and item not in shares[n]]
        chosen = sorted(free, key=lambda name: len(shares[name]))[: max(count, 0)]
        for name in chosen:
            shares[name][item] = None
        return len(chosen)

    for item in project.items:
        deal(item, project.labels_wanted(item) - len(project.holders(item)), annotators)

    # A sheet may never come back. It is filled from the top, so others take its items from the end.
    doubled = 0
    for item in reversed(project.items):
        dealt = sum(item in share for share in shares.values())
        doubled += deal(item, project.labels_wanted(item) - dealt, annotators)
    idle, even = [n for n in shares if not shares[n]], ceil(sum(map(len, shares.values())) / len(shares))
    for item in reversed(project.items):
        if project.labels_wanted(item):
            doubled += deal(item, 1, [name for name in idle if len(shares[name]) < even])
    if doubled:
        log.info(f"Out on an earlier sheet too, and therefore placed last: {counted(doubled, 'row')}.")
    return {name: list(items) for name, items in shares.items()}
