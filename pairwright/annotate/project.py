"""An output folder's task and labels, kept in step with the store."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from math import ceil

from pairwright.annotate.labels import Labels
from pairwright.annotate.sheet import Sheet
from pairwright.annotate.store import Event, Store
from pairwright.distill import review


class Project:
    def __init__(self, store: Store, overlap: float) -> None:
        """`overlap` is the share of the items that a second person labels too."""
        self.store, self._overlap = store, overlap
        store.upgrade()
        self.sheets: dict[str, Sheet] = {}
        self._sheets_revision = 0
        self._out: dict[str, list[str]] = {}
        self._load()

    def _load(self) -> None:
        self._revision = self.store.revision()
        self.task, items = self.store.read()
        self.items = {item.id: item for item in items}
        self.entries = {entry.key: entry for entry in self.task.entries}
        self.labels = Labels(self.task.labels)
        self._shared = {
            item.id for n, item in enumerate(items) if ceil((n + 1) * self._overlap) > ceil(n * self._overlap)
        }
        self._read_changes()

    def _read_changes(self) -> None:
        for event in self.store.events(self.labels.last_number):
            self.labels.add(event)
        if changed := self.store.sheets(self._sheets_revision):
            self._sheets_revision = max(changed)
            self.sheets |= {sheet.id: sheet for sheet in changed.values()}
            self._out = defaultdict(list)
            for sheet in self.sheets.values():
                for item in sheet.items:
                    self._out[item].append(sheet.annotator)

    def refresh(self) -> None:
        """Takes up what other processes have stored."""
        if self.store.revision() == self._revision:
            self._read_changes()
        else:
            self._load()

    def record(self, events: Iterable[Event], sheets: Sequence[Sheet] = ()) -> int:
        """Stores those that change something, so that sending one twice does no harm. Returns their count."""
        new = [change for event in events if (change := self._change(event))]
        if new or sheets:
            self.store.append(new, sheets)
            self._read_changes()
        return len(new)

    def _change(self, event: Event) -> Event | None:
        """An answer that is given again changes at most its note, so it cannot reopen a settled conflict."""
        if event.action in ("undo", "note"):
            return event
        kinds = ("settle", "dispute") if event.action == "settle" else (event.action,)
        own = [e for e in self.labels.of(event.item) if e.annotator == event.annotator and e.action in kinds]
        if not own or (last := own[-1]).label != event.label:
            return event
        if event.action == "settle" and self.labels.label(event.item) != event.label:
            return None if event.seen is not None and event.seen == last.seen else event
        if event.action == "skip" and event.source:  # The sheet's earlier skip is undone in the same step.
            return event
        noted = event._replace(action="note", label=None, undoes=last.number)
        return None if last.note == event.note else noted

    def labels_wanted(self, item: str) -> int:
        """How many more people should label it. A row that was labelled in `review.xlsx` is done."""
        votes = self.labels.votes(item)
        return 0 if review.FILE in votes else max(0, 1 + (item in self._shared) - len(votes))

    def holders(self, item: str) -> list[str]:
        """The people who have it on a sheet, and have not answered yet."""
        return [name for name in self._out.get(item, ()) if not self.labels.has_seen(item, name)]

    def conflicts(self) -> list[str]:
        return [item for item in self.items if self.labels.in_conflict(item)]

    def labelled(self) -> dict[str, str]:
        return {item: label for item in self.items if (label := self.labels.label(item)) is not None}

    def title(self, label: str) -> str:
        return self.entries[label].title if label in self.entries else label
