"""The SQLite file of every answer ever bought, shared by all of a user's processes."""

import json
import sqlite3
import time
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from pairwright.core.errors import InputError
from pairwright.llm_match.answer import Answer

FORMAT_VERSION = 1

_SCHEMA = (
    """CREATE TABLE answers (
        key BLOB PRIMARY KEY, model TEXT NOT NULL, recorded_at INTEGER NOT NULL,
        text TEXT NOT NULL, tokens TEXT, error TEXT, input_tokens REAL NOT NULL, output_tokens REAL NOT NULL,
        cost REAL, currency TEXT, seconds REAL NOT NULL, latency REAL
    ) WITHOUT ROWID""",
    "CREATE TABLE claims (key BLOB PRIMARY KEY, owner TEXT NOT NULL) WITHOUT ROWID",
    """CREATE TABLE jobs (
        id INTEGER PRIMARY KEY AUTOINCREMENT, owner TEXT NOT NULL, endpoint TEXT NOT NULL,
        model TEXT NOT NULL, price TEXT, file_id TEXT, job_id TEXT, submitted_at REAL NOT NULL
    )""",
    """CREATE TABLE job_questions (
        key BLOB PRIMARY KEY, job INTEGER NOT NULL, request TEXT NOT NULL, position INTEGER NOT NULL,
        packed_words TEXT
    ) WITHOUT ROWID""",
    "CREATE INDEX job_questions_by_request ON job_questions (job, request, position)",
)
_FIELDS = (
    "text",
    "tokens",
    "error",
    "input_tokens",
    "output_tokens",
    "cost",
    "currency",
    "seconds",
    "latency",
)
_KEYS_PER_QUERY = 500


class Ledger:
    """A process claims a question before it pays for it, so that no other pays too.

    Each process holds a lock file that the system frees however it dies. That is how a claim is known
    to be stale at once, without a time-out.
    """

    def __init__(self, folder: Path) -> None:
        self.path = folder / "ledger.sqlite"
        self.owner = uuid.uuid4().hex
        try:
            (folder / "locks").mkdir(parents=True, exist_ok=True)
            with FileLock(folder / "locks" / "opening"):  # SQLite does not wait its turn to switch to WAL.
                self.db = sqlite3.connect(
                    self.path, timeout=60, isolation_level=None, check_same_thread=False
                )
                self._create_or_check()
            self._lock = self._lock_of(self.owner)
            self._lock.acquire()
        except (OSError, sqlite3.Error) as error:
            raise InputError(
                f"Cannot open the ledger {self.path}: {error}. PAIRWRIGHT_HOME moves it."
            ) from error

    def _create_or_check(self) -> None:
        (version,) = self.db.execute("PRAGMA user_version").fetchone()
        if version > FORMAT_VERSION:
            raise InputError(f"{self.path} has format version {version}. Upgrade pairwright to open it.")
        self.db.execute("PRAGMA journal_mode = WAL")
        self.db.execute("PRAGMA synchronous = NORMAL")
        if version == 0:
            with self.transaction():
                for statement in (*_SCHEMA, f"PRAGMA user_version = {FORMAT_VERSION}"):
                    self.db.execute(statement)

    def close(self) -> None:
        self.db.close()
        self._lock.release()
        Path(self._lock.lock_file).unlink(missing_ok=True)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        if self.db.in_transaction:
            yield
            return
        self.db.execute("BEGIN IMMEDIATE")
        with self.db:
            yield

    def recall(self, keys: Sequence[bytes]) -> dict[bytes, Answer]:
        found = {}
        for start in range(0, len(keys), _KEYS_PER_QUERY):
            some = keys[start : start + _KEYS_PER_QUERY]
            query = (
                f"SELECT key, {', '.join(_FIELDS)} FROM answers WHERE key IN ({', '.join('?' * len(some))})"
            )
            for key, *values in self.db.execute(query, some):
                fields = dict(zip(_FIELDS, values, strict=True))
                found[key] = Answer(**fields | {"tokens": fields["tokens"] and json.loads(fields["tokens"])})
        return found

    def record(self, model: str, answers: Mapping[bytes, Answer], claimed: Sequence[bytes] = ()) -> None:
        """Store `answers`, and give up the claims on `claimed`, in one step."""
        now = int(time.time())
        rows = [
            (
                key,
                model,
                now,
                a.text,
                a.tokens and json.dumps(a.tokens),
                *(getattr(a, f) for f in _FIELDS[2:]),
            )
            for key, a in answers.items()
        ]
        with self.transaction():
            self.db.executemany(f"INSERT OR IGNORE INTO answers VALUES ({', '.join('?' * 12)})", rows)
            self.db.executemany("DELETE FROM claims WHERE key = ?", [(key,) for key in claimed])

    def claim(self, keys: Sequence[bytes]) -> list[bytes]:
        """Claim all of `keys`, or else none; returns those that are answered or being bought already."""
        with self.transaction():
            taken = [key for key in keys if self.is_taken(key)]
            if not taken:
                self.db.executemany(
                    "INSERT OR REPLACE INTO claims VALUES (?, ?)", [(k, self.owner) for k in keys]
                )
        return taken

    def is_taken(self, key: bytes) -> bool:
        settled, owner = self.db.execute(
            """SELECT EXISTS (SELECT 1 FROM answers WHERE key = :key)
                   OR EXISTS (SELECT 1 FROM job_questions WHERE key = :key),
                   (SELECT owner FROM claims WHERE key = :key)""",
            {"key": key},
        ).fetchone()
        return bool(settled) or (owner is not None and self.is_alive(owner))

    def is_in_a_job(self, key: bytes) -> bool:
        return self.db.execute("SELECT 1 FROM job_questions WHERE key = ?", (key,)).fetchone() is not None

    def is_alive(self, owner: str) -> bool:
        if owner == self.owner:
            return True
        lock = self._lock_of(owner)
        try:
            with lock.acquire(blocking=False):
                pass
        except Timeout:
            return True
        Path(lock.lock_file).unlink(missing_ok=True)
        return False

    def _lock_of(self, owner: str) -> FileLock:
        return FileLock(self.path.parent / "locks" / owner, thread_local=False)
