"""An output folder's task and labels, kept in step with the store."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import chain
from math import ceil
from typing import NamedTuple

from pairwright.annotate.store import Event, Store
from pairwright.annotate.task import Sheet
from pairwright.tables.results import REVIEW_FILE


class Agreement(NamedTuple):
    items: int
    """Those that two or more people labelled."""
    share: float
    alpha: float | None
    """Krippendorff's. None while everyone has given one and the same label."""


class Labels:
    """What the events add up to: each person's answer, each item's label, and how well people agree."""

    def __init__(self, valid: Collection[str]) -> None:
        """A label outside `valid`, such as a key that has left the catalogue, counts as not given."""
        self._valid = {*valid, None}
        self._events: dict[str, list[Event]] = defaultdict(list)
        self._by_annotator: dict[str, dict[int, Event]] = defaultdict(dict)
        self._outdated: set[str] = set()
        self.last_number = 0

    def add(self, event: Event) -> None:
        self.last_number = event.number
        own, of_item = self._by_annotator[event.annotator], self._events[event.item]
        if event.action == "undo":
            if undone := own.pop(event.undoes or 0, None):
                self._events[undone.item].remove(undone)
        elif event.action == "note":
            if noted := own.get(event.undoes or 0):
                own[noted.number] = of_item[of_item.index(noted)] = noted._replace(note=event.note)
        elif event.label in self._valid:
            event = event._replace(action="dispute") if self._overrules_unseen(event) else event
            of_item.append(event)
            own[event.number] = event
        else:
            self._outdated.add(event.item)

    def _overrules_unseen(self, event: Event) -> bool:
        """Whether another label came in between the showing of a conflict and this settlement of it."""
        return event.seen is not None and any(
            other.number > event.seen
            and other.label != event.label
            and (other.annotator, other.source) != (event.annotator, event.source)
            for other in self.standing(event.item)
        )

    @property
    def outdated(self) -> int:
        """How many items have lost their label to a change in the catalogue."""
        return sum(not self.votes(item) for item in self._outdated)

    def of(self, item: str) -> list[Event]:
        """Its events that have not been undone."""
        return self._events.get(item, [])

    def by(self, annotator: str) -> dict[int, Event]:
        """The same for a person, by number and in order."""
        return self._by_annotator.get(annotator, {})

    def votes(self, item: str) -> dict[str, Event]:
        """Each person's latest label."""
        return {event.annotator: event for event in self.of(item) if event.action == "label"}

    def answers(self, item: str) -> dict[str, Event]:
        """Each person's latest label or settlement."""
        return {event.annotator: event for event in self.of(item) if event.action != "skip"}

    def last_vote(self, item: str) -> int:
        """Its number. Whoever settles a conflict has seen at least the labels that made it."""
        return max((vote.number for vote in self.votes(item).values()), default=0)

    def has_seen(self, item: str, annotator: str) -> bool:
        return any(event.annotator == annotator for event in self.of(item))

    def standing(self, item: str) -> list[Event]:
        """The answers that count. A settlement stands for all before it, until someone contradicts it."""
        settled = next((each for each in reversed(self.of(item)) if each.action == "settle"), None)
        since = settled.number if settled else 0
        later = [each for each in self.answers(item).values() if each.number >= since]
        if settled and all(each.label == settled.label for each in later):
            return later
        return [*self.votes(item).values(), *(each for each in later if each.action != "label")]

    def label(self, item: str) -> str | None:
        """None without a label, and in a conflict."""
        events = self.of(item)
        # Most items have one event or none, and the page counts them all after each key.
        labels = {each.label for each in (self.standing(item) if len(events) > 1 else events)}
        return labels.pop() if len(labels) == 1 else None

    def in_conflict(self, item: str) -> bool:
        return len(self.of(item)) > 1 and len({each.label for each in self.standing(item)}) > 1

    def note(self, item: str) -> str:
        """A correction's note replaces that of the answer which it corrects."""
        latest = {(event.annotator, event.action): event.note for event in self.of(item)}
        return "; ".join(dict.fromkeys(filter(None, latest.values())))

    def __iter__(self) -> Iterator[Event]:
        return iter(sorted(chain.from_iterable(self._events.values()), key=lambda event: event.number))

    def agreement(self) -> Agreement | None:
        """Of people's own labels, whatever was settled afterwards."""
        counts = (Counter(vote.label for vote in self.votes(item).values()) for item in self._events)
        if not (shared := [each for each in counts if each.total() > 1]):
            return None
        overall = sum(shared, Counter[str | None]())
        observed = sum(each.total() * _share_of_equal_pairs(each) for each in shared) / overall.total()
        chance = _share_of_equal_pairs(overall)
        return Agreement(len(shared), observed, (observed - chance) / (1 - chance) if chance < 1 else None)


def _share_of_equal_pairs(counts: Counter[str | None]) -> float:
    total = counts.total()
    return sum(count * (count - 1) for count in counts.values()) / (total * (total - 1))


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
        return 0 if REVIEW_FILE in votes else max(0, 1 + (item in self._shared) - len(votes))

    def holders(self, item: str) -> list[str]:
        """The people who have it on a sheet, and have not answered yet."""
        return [name for name in self._out.get(item, ()) if not self.labels.has_seen(item, name)]

    def conflicts(self) -> list[str]:
        return [item for item in self.items if self.labels.in_conflict(item)]

    def labelled(self) -> dict[str, str]:
        return {item: label for item in self.items if (label := self.labels.label(item)) is not None}

    def title(self, label: str) -> str:
        return self.entries[label].title if label in self.entries else label
