"""`annotations.sqlite`: the task, its items and sheets, and a log of events that only ever grows."""

import json
import os
import sqlite3
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path, PurePath
from typing import Literal, NamedTuple
from urllib.parse import quote

from pydantic import ValidationError

from pairwright.annotate.task import Item, Sheet, Task
from pairwright.core.errors import InputError, StoppedEarly, first_line
from pairwright.core.run import check_may_write
from pairwright.storage.migrations import VERSIONS, check_version

FILE = "annotations.sqlite"

_FIRST_SCHEMA = (
    "CREATE TABLE task (revision INTEGER PRIMARY KEY AUTOINCREMENT, content TEXT NOT NULL)",
    "CREATE TABLE items (position INTEGER PRIMARY KEY, content TEXT NOT NULL)",
    """CREATE TABLE events (
        number INTEGER PRIMARY KEY, item TEXT NOT NULL, annotator TEXT NOT NULL, action TEXT NOT NULL,
        label TEXT, note TEXT NOT NULL, undoes INTEGER, time INTEGER NOT NULL
    )""",
)
_SHEETS_AND_SOURCES = (
    "ALTER TABLE events ADD COLUMN source TEXT",
    "ALTER TABLE events ADD COLUMN seen INTEGER",
    """CREATE TABLE sheets (
        revision INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT NOT NULL UNIQUE, content TEXT NOT NULL
    )""",
)
_MIGRATIONS = (_FIRST_SCHEMA, _SHEETS_AND_SOURCES)
"""Each leads from the version that is its index to the next."""


class Event(NamedTuple):
    item: str
    annotator: str
    action: Literal["label", "skip", "settle", "dispute", "undo", "note"]
    """`dispute` is never stored. `Labels` makes it of a settlement that came too late."""
    label: str | None = None
    note: str = ""
    undoes: int | None = None
    """The event that `undo` takes back, or whose note `note` replaces."""
    time: int = 0
    number: int = 0
    """The store sets it, and `time`."""
    source: str | None = ""
    """The id of the sheet from which it came. Empty for the page, and None in format version 1."""
    seen: int | None = None
    """For a settlement: the number of the last event when the conflict was shown."""

    def undoing(self) -> "Event":
        return Event(self.item, self.annotator, "undo", undoes=self.number)


def address(path: PurePath) -> str:
    r"""SQLite refuses a URI with a host, which `as_uri` makes of \\nas\team. So it goes into the path."""
    posix = path.as_posix()
    return "file://" + quote(os.fsencode(posix if posix.startswith("/") else f"/{posix}"), safe="/:")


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
        check_may_write(self.path)
        self.folder.mkdir(parents=True, exist_ok=True)
        with self._transaction("IMMEDIATE", mode="rwc") as db:
            self._migrate(db)
            db.execute("DELETE FROM task")
            db.execute("DELETE FROM items")
            db.execute("INSERT INTO task (content) VALUES (?)", [json.dumps(task.model_dump())])
            contents = (json.dumps(item.model_dump(), default=str) for item in items)
            db.executemany("INSERT INTO items VALUES (?, ?)", enumerate(contents))

    def upgrade(self) -> None:
        with self._transaction("IMMEDIATE") as db:
            self._migrate(db)

    def append(self, events: Iterable[Event], sheets: Iterable[Sheet] = ()) -> None:
        """All of them, or none."""
        now = int(time.time())
        with self._transaction("IMMEDIATE") as db:
            db.executemany(
                f"INSERT INTO events ({', '.join(Event._fields)}) VALUES (?, ?, ?, ?, ?, ?, ?, NULL, ?, ?)",
                ((*event[:6], now, event.source, event.seen) for event in events),
            )
            db.executemany(
                "REPLACE INTO sheets (id, content) VALUES (?, ?)",
                ((sheet.id, json.dumps(sheet.model_dump())) for sheet in sheets),
            )

    def events(self, after: int = 0) -> list[Event]:
        with self._transaction() as db:
            query = f"SELECT {', '.join(Event._fields)} FROM events WHERE number > ? ORDER BY number"
            return [Event(*row) for row in db.execute(query, [after])]

    def sheets(self, after: int = 0) -> dict[int, Sheet]:
        """By revision, which grows whenever one is stored."""
        with self._transaction() as db:
            rows = db.execute("SELECT revision, content FROM sheets WHERE revision > ? ORDER BY 1", [after])
            return {revision: Sheet.model_validate(json.loads(content)) for revision, content in rows}

    def _migrate(self, db: sqlite3.Connection) -> None:
        for version in range(self._version(db), VERSIONS["annotations.sqlite"]):
            for statement in _MIGRATIONS[version]:
                db.execute(statement)
            db.execute(f"PRAGMA user_version = {version + 1}")

    def _version(self, db: sqlite3.Connection) -> int:
        version = db.execute("PRAGMA user_version").fetchone()[0]
        check_version("annotations.sqlite", version, self.path)
        if not version and db.execute("SELECT 1 FROM sqlite_master").fetchone():
            raise InputError(f"{self.path} was not written by pairwright. Name another folder with -o.")
        return version

    @contextmanager
    def _transaction(self, locking: str = "DEFERRED", *, mode: str = "rw") -> Iterator[sqlite3.Connection]:
        # Opened anew each time, so that no label goes into a file that has been moved or deleted.
        uri = f"{address(self.path.absolute())}?mode={mode}"
        try:
            with closing(sqlite3.connect(uri, uri=True, timeout=20, isolation_level=None)) as db:
                db.execute("PRAGMA synchronous = EXTRA")
                db.execute(f"BEGIN {locking}")
                yield db
                db.execute("COMMIT")
        except (sqlite3.Error, json.JSONDecodeError, ValidationError) as error:
            if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_FULL:
                raise StoppedEarly(f"There is no room on the disk for {self.path}.") from error
            raise InputError(f"Cannot use {self.path}: {first_line(error)}.") from error
