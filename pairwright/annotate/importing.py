"""From a sheet's cells to events. A cell counts only when it has changed since it was last imported."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from pairwright.annotate.project import Project
from pairwright.annotate.sheet import Cell, Filled, Sheet, item_and_annotator
from pairwright.annotate.store import Event
from pairwright.core.progress import log
from pairwright.core.usage import counted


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
