"""`annotations.sqlite`: the task, its items, and a log of events to which rows are only ever added."""

import json
import sqlite3
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Literal, NamedTuple

from pydantic import ValidationError

from pairwright.annotate.task import Item, Task
from pairwright.core.errors import InputError, StoppedEarly, first_line

FILE = "annotations.sqlite"
FORMAT_VERSION = 1

_SCHEMA = (
    "CREATE TABLE task (revision INTEGER PRIMARY KEY AUTOINCREMENT, content TEXT NOT NULL)",
    "CREATE TABLE items (position INTEGER PRIMARY KEY, content TEXT NOT NULL)",
    """CREATE TABLE events (
        number INTEGER PRIMARY KEY, item TEXT NOT NULL, annotator TEXT NOT NULL, action TEXT NOT NULL,
        label TEXT, note TEXT NOT NULL, undoes INTEGER, time INTEGER NOT NULL
    )""",
    f"PRAGMA user_version = {FORMAT_VERSION}",
)


class Event(NamedTuple):
    item: str
    annotator: str
    action: Literal["label", "skip", "settle", "undo"]
    label: str | None = None
    note: str = ""
    undoes: int | None = None
    time: int = 0
    number: int = 0
    """The store sets it, and `time`."""


class Store:
    """Several threads and processes may use one at once. A method returns once its change is on disk."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.path = folder, folder / FILE

    def revision(self) -> int:
        """Changes whenever the task is saved. 0 before that."""
        if not self.path.exists():
            return 0
        with self._transaction() as db:
            return db.execute("SELECT max(revision) FROM task").fetchone()[0] if self._version(db) else 0

    def read(self) -> tuple[Task, list[Item]]:
        with self._transaction() as db:
            task = Task.model_validate(json.loads(db.execute("SELECT content FROM task").fetchone()[0]))
            rows = db.execute("SELECT content FROM items ORDER BY position")
            return task, [Item.model_validate(json.loads(content)) for (content,) in rows]

    def save(self, task: Task, items: Sequence[Item]) -> None:
        """Replaces the task and its items. The events stay."""
        self.folder.mkdir(parents=True, exist_ok=True)
        with self._transaction("IMMEDIATE", mode="rwc") as db:
            for statement in () if self._version(db) else _SCHEMA:
                db.execute(statement)
            db.execute("DELETE FROM task")
            db.execute("DELETE FROM items")
            db.execute("INSERT INTO task (content) VALUES (?)", [json.dumps(task.model_dump())])
            contents = (json.dumps(item.model_dump(), default=str) for item in items)
            db.executemany("INSERT INTO items VALUES (?, ?)", enumerate(contents))

    def append(self, events: Iterable[Event]) -> None:
        """All of them, or none."""
        now = int(time.time())
        with self._transaction("IMMEDIATE") as db:
            db.executemany(
                f"INSERT INTO events ({', '.join(Event._fields)}) VALUES (?, ?, ?, ?, ?, ?, ?, NULL)",
                (event._replace(time=now)[:-1] for event in events),
            )

    def events(self, after: int = 0) -> list[Event]:
        with self._transaction() as db:
            query = f"SELECT {', '.join(Event._fields)} FROM events WHERE number > ? ORDER BY number"
            return [Event(*row) for row in db.execute(query, [after])]

    def _version(self, db: sqlite3.Connection) -> int:
        version = db.execute("PRAGMA user_version").fetchone()[0]
        if version > FORMAT_VERSION:
            raise InputError(f"{self.path} has format version {version}. Upgrade pairwright to open it.")
        if not version and db.execute("SELECT 1 FROM sqlite_master").fetchone():
            raise InputError(f"{self.path} was not written by pairwright. Name another folder with -o.")
        return version

    @contextmanager
    def _transaction(self, locking: str = "DEFERRED", *, mode: str = "rw") -> Iterator[sqlite3.Connection]:
        # Opened anew each time, so that no label goes into a file that has been moved or deleted.
        address = f"{self.path.resolve().as_uri()}?mode={mode}"
        try:
            with closing(sqlite3.connect(address, uri=True, timeout=20, isolation_level=None)) as db:
                db.execute("PRAGMA synchronous = EXTRA")
                db.execute(f"BEGIN {locking}")
                yield db
                db.execute("COMMIT")
        except (sqlite3.Error, json.JSONDecodeError, ValidationError) as error:
            if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_FULL:
                raise StoppedEarly(f"There is no room on the disk for {self.path}.") from error
            raise InputError(f"Cannot use {self.path}: {first_line(error)}.") from error
