"""What the page asks of the server: the next item, saving a decision, changing or undoing one."""

import time
from collections.abc import Sequence
from threading import Lock
from typing import Annotated, Any, ClassVar, Literal

from pydantic import BaseModel, NonNegativeInt, StringConstraints

from pairwright.annotate.differences import mark_differences
from pairwright.annotate.project import Project
from pairwright.annotate.results import write_results
from pairwright.annotate.store import Event
from pairwright.annotate.summary import summarise
from pairwright.annotate.task import Entry, Item
from pairwright.core.errors import InputError
from pairwright.core.records import BETWEEN_FIELDS
from pairwright.core.text import letters
from pairwright.features.values import syllables

Queue = Literal["open", "conflicts", "skipped", "mine"]
Reply = dict[str, Any]

_LEASE_SECONDS = 120
_ANSWER_CHARACTERS = 200
_LISTED, _LISTED_CHARACTERS = 50, 120

_MOST_FOUND = 9


class PageRequest(BaseModel):
    """The body of every request."""

    annotator: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=60)]
    tab: Annotated[str, StringConstraints(max_length=60)] = ""
    """Tells browser tabs apart, so that no two are shown the same item."""
    queue: Queue = "open"
    item: str | None = None
    label: str | None = None
    """None skips the item."""
    note: Annotated[str, StringConstraints(strip_whitespace=True, max_length=2000)] = ""
    event: int = 0
    seen: int | None = None
    """From the reply that showed the item. By default, from the last one that this tab was sent."""
    start: NonNegativeInt = 0
    """Where to begin in the list of one's own labels."""
    text: Annotated[str, StringConstraints(max_length=200)] = ""


class Session:
    PACKAGE: ClassVar[str] = "pairwright.annotate.page"
    REQUEST: ClassVar[type[BaseModel]] = PageRequest
    ROUTES: ClassVar[tuple[str, ...]] = ("next", "decide", "undo", "find", "mine", "summary", "write")

    def __init__(self, project: Project) -> None:
        self._project, self._lock = project, Lock()
        self._lookup = EntryLookup(project.task.entries)
        self._leases: dict[tuple[str, str], tuple[str, float]] = {}
        """The item that each person's tab shows, and since when."""
        self._seen: dict[tuple[str, str], int] = {}

    def answer(self, route: str, message: PageRequest) -> Reply:
        with self._lock:
            self._project.refresh()
            return getattr(self, f"_{route}")(message)

    def close(self) -> None:
        """Waits for the request in progress. No later one is answered."""
        self._lock.acquire()

    def _next(self, message: PageRequest) -> Reply:
        if message.queue == "open":
            return self._view(message, self._open_item(message), "open")
        if message.queue == "mine":
            is_own = message.annotator in self._project.labels.answers(message.item or "")
            return self._view(message, message.item if is_own else None, "mine")
        waiting = self._project.conflicts() if message.queue == "conflicts" else self._skipped(message)
        order = {item: position for position, item in enumerate(self._project.items)}
        later = [item for item in waiting if order[item] > order.get(message.item or "", -1)]
        return self._view(message, next(iter(later or waiting), None), message.queue)

    def _decide(self, message: PageRequest) -> Reply:
        item, name, label, project = message.item, message.annotator, message.label, self._project
        if item is None or item not in project.items:
            raise InputError("There is no such item. Load the page again.")
        if label is not None and label not in project.task.labels:
            raise InputError("There is no such label. Load the page again.")
        seen = self._seen.get((name, message.tab), project.labels.last_vote(item))
        seen = seen if message.seen is None else message.seen
        earlier, was_settled = project.labels.answers(item).get(name), self._is_settled(item)
        if label is None:
            if message.queue == "open" or (message.note and message.queue != "mine"):
                project.record([Event(item, name, "skip", None, message.note)])
        elif message.queue == "conflicts" or (
            message.queue == "mine" and earlier and earlier.action != "label"
        ):
            project.record([Event(item, name, "settle", label, message.note, seen=seen)])
        else:
            project.record([Event(item, name, "label", label, message.note)])

        now = project.labels.answers(item).get(name)
        if label is not None and now and now.action == "dispute" and project.labels.in_conflict(item):
            return self._view(message, item, "conflicts") | {"notice": {"kind": "disputed"}}
        view = self._view(message, None, "mine") if message.queue == "mine" else self._next(message)
        if was_settled and project.labels.in_conflict(item):
            return view | {"notice": {"kind": "reopened"}}
        if earlier and earlier.number > seen and earlier.label != label:
            # It came from another tab or a sheet, or its reply was lost.
            kind = "kept" if label is None else "replaced"
            return view | {"notice": {"kind": kind, **self._choice(earlier.label or "")}}
        return view

    def _is_settled(self, item: str) -> bool:
        labels = self._project.labels
        return labels.label(item) is not None and any(each.action == "settle" for each in labels.of(item))

    def _undo(self, message: PageRequest) -> Reply:
        labels = self._project.labels
        if (event := labels.by(message.annotator).get(message.event)) is None:
            return self._next(message)
        self._project.record([event.undoing()])
        if event.action in ("settle", "dispute") and labels.in_conflict(event.item):
            queue: Queue = "conflicts"
        elif message.annotator in labels.answers(event.item):  # A correction was undone.
            return self._view(message, event.item, "mine")
        elif event.action in ("settle", "dispute"):  # Another person has settled it too.
            return self._next(message.model_copy(update={"queue": "conflicts"}))
        else:
            queue = "skipped" if event.item in self._skipped(message) else "open"
        return self._view(message, event.item, queue) | {"note": event.note}

    def _mine(self, message: PageRequest) -> Reply:
        """The person's labels that hold each word of `text`, the latest first."""
        project, words = self._project, [letters(word) for word in message.text.split()]

        def holds_words(event: Event) -> bool:
            text = letters(
                " ".join([*project.items[event.item].texts, project.title(event.label or ""), event.note])
            )
            return all(word in text for word in words)

        events = [event for event in self._own(message) if not words or holds_words(event)]
        end = message.start + _LISTED
        return {"rows": [*map(self._listed, events[message.start : end])], "more": len(events) > end}

    def _own(self, message: PageRequest) -> list[Event]:
        events = self._project.labels.by(message.annotator).values()
        latest = {e.item: e for e in events if e.action != "skip" and e.item in self._project.items}
        return sorted(latest.values(), key=lambda event: -event.number)

    def _listed(self, event: Event) -> Reply:
        final, item = self._project.labels.label(event.item), self._project.items[event.item]
        values = [
            BETWEEN_FIELDS.join(filter(None, (field[side] for field in item.fields))) for side in (1, 2)
        ]
        texts = values if item.fields else item.texts
        return {
            "id": event.item,
            "texts": [t if len(t) <= _LISTED_CHARACTERS else f"{t[:_LISTED_CHARACTERS]}…" for t in texts],
            "own": self._choice(event.label or ""),
            "final": None if final is None else self._choice(final),
            "note": event.note,
        }

    def _find(self, message: PageRequest) -> Reply:
        if self._lookup.entries is not self._project.task.entries:
            self._lookup = EntryLookup(self._project.task.entries)
        return {"choices": [self._choice(entry.key) for entry in self._lookup.find(message.text)]}

    def _summary(self, message: PageRequest) -> Reply:
        return summarise(self._project)

    def _write(self, message: PageRequest) -> Reply:
        return {"files": {str(path): count for path, count in write_results(self._project).items()}}

    def _open_item(self, message: PageRequest) -> str | None:
        """The first that needs this person's label.

        Those that are out on a sheet come after the others, and one that another tab shows at the very end.
        """
        project, now = self._project, time.monotonic()
        self._leases = {tab: lease for tab, lease in self._leases.items() if now - lease[1] < _LEASE_SECONDS}
        own = message.annotator, message.tab
        shown = [(item, tab[0]) for tab, (item, _) in self._leases.items() if tab != own]
        on_sheet = taken = None
        for item in project.items:
            if not (wanted := project.labels_wanted(item)) or project.labels.has_seen(
                item, message.annotator
            ):
                continue
            viewers, holders = [name for other, name in shown if other == item], project.holders(item)
            if len(viewers) >= wanted or message.annotator in viewers:
                taken = taken or item
            elif len(viewers) + len(holders) >= wanted or message.annotator in holders:
                on_sheet = item  # The last one, since a sheet is filled from the top.
            else:
                return item
        return on_sheet or taken

    def _skipped(self, message: PageRequest) -> list[str]:
        labels = self._project.labels
        skipped = {event.item for event in labels.by(message.annotator).values() if event.action == "skip"}
        return [item for item in self._project.items if item in skipped and not labels.votes(item)]

    def _view(self, message: PageRequest, item: str | None, queue: Queue) -> Reply:
        project, task = self._project, self._project.task
        self._leases[message.annotator, message.tab] = item or "", time.monotonic()
        self._seen[message.annotator, message.tab] = project.labels.last_number
        own = project.labels.answers(item).get(message.annotator) if item and queue == "mine" else None
        holders = project.holders(item) if item and queue == "open" else []
        is_covered = item and (message.annotator in holders or len(holders) >= project.labels_wanted(item))
        return {
            "task": {"name": task.name, "kind": task.kind, "purpose": task.purpose, "binary": task.is_binary},
            "queue": queue,
            "item": item and self._shown(project.items[item], queue, own),
            "own": own and own.label,
            "holders": holders if is_covered else [],
            "seen": project.labels.last_number,
            "undo": next(reversed(project.labels.by(message.annotator)), None),
            "total": len(project.items),
            "labelled": len(project.labelled()),
            "conflicts": len(project.conflicts()),
            "skipped": len(self._skipped(message)),
            "mine": len(self._own(message)),
        }

    def _shown(self, item: Item, queue: Queue, own: Event | None) -> Reply:
        """For a gold set it holds no score, stratum or split, and others' labels only in a conflict."""
        task, labels = self._project.task, self._project.labels
        is_shown = queue == "conflicts" or (
            own is not None and (own.action != "label" or self._is_settled(item.id))
        )
        votes = labels.standing(item.id) if is_shown else []
        given = [each.label or "" for each in [*votes, *filter(None, [own])]]
        shown: Reply = {
            "id": item.id,
            "choices": [self._choice(label) for label in task.offered(item, given)],
            "votes": [
                {"annotator": v.annotator, "label": v.label, "note": v.note, "settles": v.action != "label"}
                for v in votes
            ],
            "note": own.note if own else labels.note(item.id) if queue == "skipped" else "",
        }
        if task.kind == "queries":
            shown["text"] = item.texts[0]
        else:
            fields = item.fields or [("", item.texts[0], item.texts[1])]
            shown["fields"] = [
                (name, *mark_differences(a, b, any_order=bool(name))) for name, a, b in fields if a or b
            ]
        return shown | ({"answer": item.answer, "hints": item.hints} if task.purpose == "review" else {})

    def _choice(self, label: str) -> Reply:
        if (entry := self._project.entries.get(label)) is None:
            return {"label": label, "title": label}
        examples = [text for text in entry.texts[:3] if text not in entry.title][:2]
        detail = " / ".join(filter(None, [*examples, entry.answer[:_ANSWER_CHARACTERS]]))
        return {"label": label, "title": entry.title, "detail": detail}


class EntryLookup:
    """Finds a catalogue's entry by what a person types: its words, their pinyin, or their initials."""

    def __init__(self, entries: Sequence[Entry]) -> None:
        self.entries = entries
        self._forms = [_forms(entry) for entry in entries]

    def find(self, typed: str) -> list[Entry]:
        """Those that hold every word typed. A hit in the key ranks above one in a text or the answer."""
        words, found = [letters(word) for word in typed.split()], []
        for entry, forms in zip(self.entries, self._forms, strict=True):
            ranks = [next((n for n, form in enumerate(forms) if word in form), None) for word in words]
            if words and None not in ranks:
                found.append((sum(filter(None, ranks)), len(entry.title), entry))
        return [entry for *_, entry in sorted(found, key=lambda each: each[:2])[:_MOST_FOUND]]


def _forms(entry: Entry) -> list[str]:
    sounds = syllables(entry.title)
    initials = "" if entry.title.isascii() else "".join(sound[0] for sound in sounds)
    texts = [letters(text) for text in entry.texts]
    spoken = ("".join(syllables(text)) for text in texts if not text.isascii())
    forms = [letters(entry.title), letters("".join(sounds)), letters(initials)]
    return [*forms, "\n".join(texts), "\n".join(spoken), letters(entry.answer)]
