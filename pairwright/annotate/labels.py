"""What the events add up to: each person's answer, each item's label, and how well people agree."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from itertools import chain
from typing import NamedTuple

from pairwright.annotate.store import Event


class Agreement(NamedTuple):
    items: int
    """Those that two or more people labelled."""
    share: float
    alpha: float | None
    """Krippendorff's. None while everyone has given one and the same label."""


class Labels:
    def __init__(self, valid: Collection[str]) -> None:
        """A label outside `valid`, such as a key that has left the catalogue, counts as not given."""
        self._valid = {*valid, None}
        self._events: dict[str, list[Event]] = defaultdict(list)
        self._by_annotator: dict[str, dict[int, Event]] = defaultdict(dict)
        self._outdated: set[str] = set()
        self.last_number = 0

    def add(self, event: Event) -> None:
        self.last_number = event.number
        if event.action == "undo":
            if undone := self._by_annotator[event.annotator].pop(event.undoes or 0, None):
                self._events[undone.item].remove(undone)
        elif event.label in self._valid:
            self._events[event.item].append(event)
            self._by_annotator[event.annotator][event.number] = event
        else:
            self._outdated.add(event.item)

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

    def has_seen(self, item: str, annotator: str) -> bool:
        return any(event.annotator == annotator for event in self.of(item))

    def label(self, item: str) -> str | None:
        """None without a label, and in a conflict. A settlement stands until someone contradicts it."""
        votes = self.votes(item).values()
        settled = next((each for each in reversed(self.of(item)) if each.action == "settle"), None)
        if settled and all(vote.number < settled.number or vote.label == settled.label for vote in votes):
            return settled.label
        labels = {vote.label for vote in votes}
        return labels.pop() if len(labels) == 1 else None

    def in_conflict(self, item: str) -> bool:
        return len(self.of(item)) > 1 and len(self.votes(item)) > 1 and self.label(item) is None

    def note(self, item: str) -> str:
        return "; ".join(dict.fromkeys(event.note for event in self.of(item) if event.note))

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
