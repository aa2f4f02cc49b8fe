"""An output folder's task and labels, kept in step with the store."""

from collections.abc import Iterable
from math import ceil

from pairwright.annotate.labels import Labels
from pairwright.annotate.store import Event, Store


class Project:
    def __init__(self, store: Store, overlap: float) -> None:
        """`overlap` is the share of the items that a second person labels too."""
        self.store, self._overlap = store, overlap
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
        self._read_events()

    def _read_events(self) -> None:
        for event in self.store.events(self.labels.last_number):
            self.labels.add(event)

    def refresh(self) -> None:
        """Takes up what other processes have stored."""
        if self.store.revision() == self._revision:
            self._read_events()
        else:
            self._load()

    def record(self, events: Iterable[Event]) -> int:
        """Stores those that change something, so that sending one twice does no harm. Returns their count."""
        if new := [event for event in events if not self._repeats(event)]:
            self.store.append(new)
            self._read_events()
        return len(new)

    def _repeats(self, event: Event) -> bool:
        if event.action == "settle" and self.labels.label(event.item) != event.label:
            return False
        same = (
            e
            for e in self.labels.of(event.item)
            if (e.annotator, e.action) == (event.annotator, event.action)
        )
        return [(each.label, each.note) for each in same][-1:] == [(event.label, event.note)]

    def labels_wanted(self, item: str) -> int:
        """How many more people should label it."""
        return max(0, 1 + (item in self._shared) - len(self.labels.votes(item)))

    def conflicts(self) -> list[str]:
        return [item for item in self.items if self.labels.in_conflict(item)]

    def labelled(self) -> dict[str, str]:
        return {item: label for item in self.items if (label := self.labels.label(item)) is not None}

    def title(self, label: str) -> str:
        return self.entries[label].title if label in self.entries else label
