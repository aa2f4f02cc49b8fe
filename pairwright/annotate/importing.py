"""Reading a filled sheet, and turning its cells into events.

A cell counts only when it has changed since it was last imported.
"""

import os
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

from pairwright.annotate.project import Project
from pairwright.annotate.sources.pairs import pair_label
from pairwright.annotate.store import Event
from pairwright.annotate.task import NO_ANSWER, Cell, Filled, Item, Sheet, cell_key, item_and_annotator
from pairwright.annotate.workbook import DISPUTED, SHEET_ID, WORDS, text_cells
from pairwright.core.errors import InputError, suggest
from pairwright.core.progress import log
from pairwright.core.text import canonical, letters
from pairwright.core.usage import counted
from pairwright.tables.columns import Columns
from pairwright.tables.ids import KnownIds
from pairwright.tables.reader import Source, open_table
from pairwright.tables.results import ANNOTATION_SHEET
from pairwright.tables.table import cell_text

_LETTERS_CHECKED = 100


def read_sheet(project: Project, source: Source, encoding: str | None) -> list[Filled]:
    """Its rows may have been sorted, filtered or deleted, or pasted together from several sheets."""
    table = open_table(source, Columns(encoding=encoding, header=True, label="label"))
    if lacking := [column for column in ANNOTATION_SHEET.always if column not in table.columns]:
        raise InputError(
            f"{table.name} has no column '{lacking[0]}'. --import takes a sheet that --excel wrote."
        )
    file = str(Path(source).resolve()) if isinstance(source, str | os.PathLike) else table.name
    keys, settles = _keys_by_name(project), DISPUTED in table.columns
    sheets: dict[str, Filled] = {}
    for number, cells in table.rows():
        columns = (*ANNOTATION_SHEET.all, SHEET_ID)
        row = {column: cell_text(table.name, number, cells, column) for column in columns if column in cells}
        typed, note, name = (row.get(column, "") for column in ("label", "note", "annotator"))
        place = f"{table.name}, row {number}"
        if fault := _fault(project, row):
            if typed or note:
                raise InputError(f"{place}: {fault}")
            continue
        id_ = row.get(SHEET_ID) or ("conflicts" if settles else "labels")  # Version 1 wrote no id.
        filled = sheets.setdefault(id_, Filled(id_, file, settles, {}))
        key = cell_key(row["item"], name)
        cell = Cell(_label(project, keys, filled, key, typed, place) if typed else None, note, typed)
        earlier = filled.cells.get(key, Cell())
        if None not in (earlier.label, cell.label) and earlier.label != cell.label:
            raise InputError(f"{place}: an earlier row gives the same item another label.")
        filled.cells[key] = earlier if earlier.typed or not (typed or note) else cell
    return list(sheets.values())


def _fault(project: Project, row: dict[str, str]) -> str | None:
    if (item := project.items.get(row.get("item", ""))) is None:
        return f"this row is not one of those in {project.store.folder}."
    layouts = [item, *(item.model_copy(update={"fields": fields}) for fields in item.earlier_fields)]
    if all(edited := [_edited_column(each, row) for each in layouts]):
        return (
            f"'{edited[0]}' is not the text that was written there. Was it edited, or was the sheet sorted "
            "without its hidden first column?"
        )
    return None if row.get("annotator") else "'annotator' is empty."


def _edited_column(item: Item, row: dict[str, str]) -> str | None:
    for column, runs in text_cells(item).items():
        written = letters("".join(piece for piece, _ in runs))
        if column in row and letters(row[column])[:_LETTERS_CHECKED] != written[:_LETTERS_CHECKED]:
            return column
    return None


def _label(
    project: Project, keys: dict[str, str], filled: Filled, key: str, typed: str, place: str
) -> str | None:
    """A cell that was imported keeps its meaning, even if its key has left the catalogue since."""
    if (sheet := project.sheets.get(filled.id)) and (known := sheet.counted.get(key, Cell())).typed == typed:
        return known.label
    return (
        _key(keys, typed, place) if project.task.kind == "queries" else pair_label(project.task, typed, place)
    )


def _keys_by_name(project: Project) -> dict[str, str]:
    """A query's label may be a key, its title, or an entry's text that no other key has."""
    entries = project.task.entries
    texts = {(canonical(text), each.key) for each in entries for text in (*each.texts, each.key)}
    counts = Counter(text for text, _ in texts)
    return (
        {text: key for text, key in texts if counts[text] == 1}
        | {canonical(words[NO_ANSWER]): NO_ANSWER for words in WORDS.values()}
        | {each.title: each.key for each in entries}
        | {each.key: each.key for each in entries}
    )


def _key(keys: dict[str, str], cell: str, place: str) -> str:
    key = keys.get(cell, keys.get(canonical(cell)))
    if key is None and len(fitting := KnownIds(keys.values()).fitting(cell)) == 1:
        return fitting[0]
    if key is None:
        hint = suggest(cell, filter(None, set(keys.values())))
        advice = (
            hint if hint.endswith("?") else "Copy an option from the sheet 'catalogue', or write 'no answer'."
        )
        raise InputError(f"{place}: the catalogue has no '{cell[:40]}'. {advice}")
    return key


def import_sheets(project: Project, sheets: Sequence[Filled]) -> None:
    """Stores what has changed, and says what that did to the labels which were there."""
    counts = Counter[str]()
    for filled in sheets:
        counts += _Import(project, filled).run()
    others = [
        f" {what}: {counts[key]:,}."
        for key, what in (
            ("replaced", "Labels that replace the same person's earlier one"),
            ("emptied", "Labels taken back, since their cells were emptied"),
            ("outdated", "Cells that do not count, since another copy of the sheet has changed them"),
            ("disputed", "Conflicts that stay, since someone has answered otherwise in the meantime"),
        )
        if counts[key]
    ]
    if counts["filled"] or others:
        log.info(
            f"Imported {counted(counts['filled'], 'row')}: {counts['new']:,} new or changed.{''.join(others)}"
        )


class _Import:
    def __init__(self, project: Project, filled: Filled) -> None:
        self._project, self._filled = project, filled
        self._sheet = project.sheets.get(filled.id, Sheet(id=filled.id)).model_copy(deep=True)
        self._counts = Counter[str]()
        self._first_version: dict[tuple[str, str, str], list[Event]] = defaultdict(list)
        """The events of format version 1, which did not say where they came from. Undone ones too."""
        events = project.store.events() if self._sheet.seen is None else []
        self._undone = {event.undoes for event in events if event.action == "undo"}
        for event in events:
            if event.source is None:
                self._first_version[event.item, event.annotator, event.action].append(event)

    def run(self) -> Counter[str]:
        sheet, filled, events = self._sheet, self._filled, list[Event]()
        before = sheet.earlier_state(filled.file, filled.cells)
        for key, cell in filled.cells.items():
            self._counts["filled"] += cell != Cell()
            last = sheet.counted.get(key) or self._imported_unrecorded(key, cell)
            # It must differ from both: an old copy of the sheet must not revert a newer one.
            was = before.get(key, Cell())
            now = last if cell.label in (was.label, last.label) else cell
            self._counts["outdated"] += now.label != cell.label
            now = now._replace(note=last.note if cell.note == was.note else cell.note)
            events += self._events(key, last, now) if now != last else []
            if now != Cell() or key in sheet.counted:
                sheet.counted[key] = now._replace(typed=cell.typed) if now.label == cell.label else now
        state = {key: cell for key, cell in (before | filled.cells).items() if cell != Cell()}
        if state or filled.file in sheet.copies:
            sheet.copies[filled.file] = state
        since = self._project.labels.last_number
        self._project.record(events, [sheet])
        stored = [event for event in self._project.labels if event.number > since]
        self._counts["disputed"] = sum(event.action == "dispute" for event in stored)
        return self._counts

    def _old_events(self, key: str) -> list[Event]:
        return self._first_version[*item_and_annotator(key), self._filled.action]

    def _imported_unrecorded(self, key: str, cell: Cell) -> Cell:
        """Version 1 kept no record of imports. A label that the person gave then has been counted."""
        old = self._old_events(key)
        given = [*(event for event in old if event.number in self._undone), *old[-1:]]
        same = [event for event in given if event.label == cell.label]
        return cell._replace(note=same[-1].note) if same else Cell()

    def _events(self, key: str, last: Cell, now: Cell) -> list[Event]:
        (item, name), labels = item_and_annotator(key), self._project.labels
        own = [event for event in labels.of(item) if event.annotator == name]
        answer = (labels.answers if self._filled.settles else labels.votes)(item).get(name)
        new = Event(item, name, "skip", None, now.note, source=self._sheet.id)
        if now.label == last.label and answer:
            self._counts["new"] += 1
            return [new._replace(action="note", undoes=answer.number)]
        old = {event.number for event in self._old_events(key)}
        # Version 1 could correct a label on the page only after undoing it.
        from_here = set() if old & self._undone else old
        from_here |= {event.number for event in own if event.source == self._sheet.id}
        if now.label in (None, last.label):
            gone = [event for event in own if event.number in from_here]
            self._counts["emptied"] += any(event.label is not None for event in gone)
            self._counts["new"] += bool(now.note)
            return [*map(Event.undoing, gone), *([new] if now.note else [])]
        is_same = answer is not None and answer.label == now.label
        self._counts["new"] += self._filled.settles or not is_same
        self._counts["replaced"] += bool(answer and not is_same and not self._filled.settles)
        new = new._replace(action=self._filled.action, label=now.label)
        if self._filled.settles:
            new = new._replace(seen=labels.last_vote(item) if self._sheet.seen is None else self._sheet.seen)
        elif answer and not (now.note or last.note):
            new = new._replace(note=answer.note)
        skips = (event for event in own if event.action == "skip" and event.number in from_here)
        return [*map(Event.undoing, skips), new]
