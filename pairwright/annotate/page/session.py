"""What the page asks of the server: the next item, saving a decision, undoing one."""

import time
from threading import Lock
from typing import Annotated, Any, Literal

from pydantic import BaseModel, StringConstraints

from pairwright.annotate.differences import mark_differences
from pairwright.annotate.page.lookup import EntryLookup
from pairwright.annotate.project import Project
from pairwright.annotate.results import write_results
from pairwright.annotate.store import Event
from pairwright.annotate.summary import summarise
from pairwright.annotate.task import Item
from pairwright.core.errors import InputError

Queue = Literal["open", "conflicts", "skipped"]
Reply = dict[str, Any]

_LEASE_SECONDS = 120
_ANSWER_CHARACTERS = 200


class Message(BaseModel):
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
    text: Annotated[str, StringConstraints(max_length=200)] = ""


class Session:
    ROUTES = ("next", "decide", "undo", "find", "summary", "write")

    def __init__(self, project: Project) -> None:
        self._project, self._lock = project, Lock()
        self._lookup = EntryLookup(project.task.entries)
        self._leases: dict[tuple[str, str], tuple[str, float]] = {}
        """The item that each person's tab shows, and since when."""

    def answer(self, route: str, message: Message) -> Reply:
        with self._lock:
            self._project.refresh()
            return getattr(self, f"_{route}")(message)

    def close(self) -> None:
        """Waits for the request in progress. No later one is answered."""
        self._lock.acquire()

    def _next(self, message: Message) -> Reply:
        if message.queue == "open":
            return self._view(message, self._open_item(message), "open")
        waiting = self._project.conflicts() if message.queue == "conflicts" else self._skipped(message)
        order = {item: position for position, item in enumerate(self._project.items)}
        later = [item for item in waiting if order[item] > order.get(message.item or "", -1)]
        return self._view(message, next(iter(later or waiting), None), message.queue)

    def _decide(self, message: Message) -> Reply:
        item, name, label, project = message.item, message.annotator, message.label, self._project
        if item is None or item not in project.items:
            raise InputError("There is no such item. Load the page again.")
        if label is not None and label not in project.task.labels:
            raise InputError("There is no such label. Load the page again.")
        if label is not None:
            action: Literal["label", "settle"] = "settle" if message.queue == "conflicts" else "label"
            project.record([Event(item, name, action, label, message.note)])
        elif message.queue == "open" or message.note:
            project.record([Event(item, name, "skip", None, message.note)])
        return self._next(message)

    def _undo(self, message: Message) -> Reply:
        if (event := self._project.labels.by(message.annotator).get(message.event)) is None:
            return self._next(message)
        self._project.record([Event(event.item, event.annotator, "undo", undoes=event.number)])
        queue: Queue = "skipped" if event.item in self._skipped(message) else "open"
        view = self._view(message, event.item, "conflicts" if event.action == "settle" else queue)
        return view | {"note": event.note}

    def _find(self, message: Message) -> Reply:
        if self._lookup.entries is not self._project.task.entries:
            self._lookup = EntryLookup(self._project.task.entries)
        return {"choices": [self._choice(entry.key) for entry in self._lookup.find(message.text)]}

    def _summary(self, message: Message) -> Reply:
        return summarise(self._project)

    def _write(self, message: Message) -> Reply:
        return {"files": {str(path): count for path, count in write_results(self._project).items()}}

    def _open_item(self, message: Message) -> str | None:
        """The first that needs this person's label. One that another tab shows comes only at the very end."""
        project, now = self._project, time.monotonic()
        self._leases = {tab: lease for tab, lease in self._leases.items() if now - lease[1] < _LEASE_SECONDS}
        own = message.annotator, message.tab
        shown = [(item, tab[0]) for tab, (item, _) in self._leases.items() if tab != own]
        taken = None
        for item in project.items:
            if (wanted := project.labels_wanted(item)) and not project.labels.has_seen(
                item, message.annotator
            ):
                holders = [name for other, name in shown if other == item]
                if len(holders) < wanted and message.annotator not in holders:
                    return item
                taken = taken or item
        return taken

    def _skipped(self, message: Message) -> list[str]:
        labels = self._project.labels
        skipped = {event.item for event in labels.by(message.annotator).values() if event.action == "skip"}
        return [item for item in self._project.items if item in skipped and not labels.votes(item)]

    def _view(self, message: Message, item: str | None, queue: Queue) -> Reply:
        project, task = self._project, self._project.task
        self._leases[message.annotator, message.tab] = item or "", time.monotonic()
        return {
            "task": {"name": task.name, "kind": task.kind, "purpose": task.purpose, "binary": task.is_binary},
            "queue": queue,
            "item": item and self._shown(project.items[item], queue),
            "undo": next(reversed(project.labels.by(message.annotator)), None),
            "total": len(project.items),
            "labelled": len(project.labelled()),
            "conflicts": len(project.conflicts()),
            "skipped": len(self._skipped(message)),
        }

    def _shown(self, item: Item, queue: Queue) -> Reply:
        """For a gold set it holds no score, stratum or split, and others' labels only in a conflict."""
        task, labels = self._project.task, self._project.labels
        votes = list(labels.votes(item.id).values()) if queue == "conflicts" else []
        offered = dict.fromkeys(
            [*(v.label or "" for v in votes if task.kind == "queries"), *task.offered(item)]
        )
        shown: Reply = {
            "id": item.id,
            "choices": [self._choice(label) for label in sorted(offered, key=lambda label: not label)],
            "votes": [{"annotator": v.annotator, "label": v.label, "note": v.note} for v in votes],
            "note": labels.note(item.id) if queue == "skipped" else "",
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
