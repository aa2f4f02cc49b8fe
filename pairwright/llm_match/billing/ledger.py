"""The SQLite file of every answer ever bought, shared by all of a user's processes."""

import sqlite3
import time
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from itertools import count
from pathlib import Path

from filelock import FileLock, Timeout

from pairwright.core.errors import InputError
from pairwright.core.progress import log
from pairwright.core.usage import counted
from pairwright.llm_match.answer import Answer
from pairwright.llm_match.billing.ledger_format import (
    answer_of,
    create_tables,
    row_of,
    write_rows,
)
from pairwright.llm_match.billing.repair import copy_what_survives
from pairwright.storage.migrations import check_version

_KEYS_PER_QUERY = 500
_MOST_BYTES_CHECKED_AT_OPENING = 32 * 2**20
# A damaged key in an inner page sends SQLite's search to the wrong side of it, with no error. The search
# then ends beside that key, so the row after it is out of order. `column1` is the key that was not found.
_SEARCH_WENT_WRONG = """
    (SELECT key FROM answers WHERE key < column1 ORDER BY key DESC LIMIT 1 OFFSET 1) >= column1
    OR (SELECT key FROM answers WHERE key > column1 ORDER BY key LIMIT 1 OFFSET 1) <= column1"""


def _is_damage(error: sqlite3.Error) -> bool:
    return type(error) is sqlite3.DatabaseError  # Its subclasses stand for a full disk, a lock, and the like.


class Ledger:
    """A process claims a question before it pays for it, so that no other pays too.

    Each process holds a lock file that the system frees however it dies. That is how a claim is known
    to be stale at once, without a time-out. Methods raise `sqlite3.Error`, which `report` explains.
    """

    def __init__(self, folder: Path) -> None:
        self.path = folder / "ledger.sqlite"
        self.owner = uuid.uuid4().hex
        # It exists once damage was found, and takes the answers that were then in flight.
        self._rescue = folder / "ledger-rescue.sqlite"
        try:
            (folder / "locks").mkdir(parents=True, exist_ok=True)
            with FileLock(folder / "locks" / "opening"):  # SQLite does not wait for a lock to switch to WAL.
                if not self._open():
                    self._repair()
                    self._open()
                self._lock = self._lock_of(self.owner)
                self._lock.acquire()
        except (OSError, sqlite3.Error) as error:
            raise InputError(
                f"Cannot open the ledger {self.path}: {error}. PAIRWRIGHT_HOME moves it."
            ) from error

    def _open(self) -> bool:
        """False, with nothing left open, if the file is damaged."""
        self.db = sqlite3.connect(self.path, timeout=60, isolation_level=None, check_same_thread=False)
        self.db.text_factory = bytes.decode
        try:
            (version,) = self.db.execute("PRAGMA user_version").fetchone()
            check_version("ledger.sqlite", version, self.path)
            small = self.path.stat().st_size <= _MOST_BYTES_CHECKED_AT_OPENING
            if self._rescue.exists() or (
                small and self.db.execute("PRAGMA quick_check").fetchone() != ("ok",)
            ):
                raise sqlite3.DatabaseError
            self.db.execute("PRAGMA journal_mode = WAL")
            self.db.execute("PRAGMA synchronous = NORMAL")
            create_tables(self.db)
        except (sqlite3.Error, ValueError) as error:
            self.db.close()
            if isinstance(error, InputError) or (isinstance(error, sqlite3.Error) and not _is_damage(error)):
                raise
            return False
        return True

    def _repair(self) -> None:
        folder = self.path.parent
        if any(lock.name != "opening" and self.is_alive(lock.name) for lock in (folder / "locks").iterdir()):
            raise InputError(
                f"The ledger {self.path} is damaged, and another pairwright command has it open. End that "
                "command, and run this one again to repair the ledger."
            )
        (draft := folder / "ledger-repaired.sqlite").unlink(missing_ok=True)
        kept = copy_what_survives([path for path in (self.path, self._rescue) if path.exists()], draft)
        aside = next(path for n in count(1) if not (path := folder / f"ledger-damaged-{n}.sqlite").exists())
        for suffix in ("-wal", "-shm", ""):
            with suppress(FileNotFoundError):
                Path(f"{self.path}{suffix}").rename(f"{aside}{suffix}")
        draft.rename(self.path)
        self._rescue.unlink(missing_ok=True)
        log.warning(
            f"The ledger was damaged. A new {self.path} holds the {counted(kept, 'answer')} that could still "
            f"be read. Any others will be bought again. The damaged file is kept as {aside}."
        )

    def report(self, error: sqlite3.Error) -> str:
        """Why the run stops. Damage is noted, so that the next opening repairs it."""
        if not _is_damage(error):
            return f"Cannot write to the ledger {self.path}: {error}. Is the disk full?"
        with suppress(OSError):
            self._rescue.touch()
        return f"The ledger {self.path} is damaged: {error}. Run the command again to repair it."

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
            query = f"""
                SELECT answers.*, checksum, CASE WHEN answers.key IS NULL THEN {_SEARCH_WENT_WRONG} END
                FROM (VALUES {", ".join(["(?)"] * len(some))})
                LEFT JOIN answers ON answers.key = column1 LEFT JOIN checksums ON checksums.key = column1"""
            try:
                for *row, checksum, hidden in self.db.execute(query, some).fetchall():
                    if hidden:
                        raise sqlite3.DatabaseError("the answers are out of order")
                    if row[0] is not None or checksum is not None:
                        found[row[0]] = answer_of(row, checksum)
            except ValueError:
                raise sqlite3.DatabaseError("an answer is not as it was written") from None
        return found

    def record(self, model: str, answers: Mapping[bytes, Answer], claimed: Sequence[bytes] = ()) -> None:
        """Store `answers`, and give up the claims on `claimed`, in one step."""
        rows = [row_of(key, model, int(time.time()), answer) for key, answer in answers.items()]
        try:
            with self.transaction():
                write_rows(self.db, rows)
                self.db.executemany("DELETE FROM claims WHERE key = ?", [(key,) for key in claimed])
        except sqlite3.Error as error:
            if _is_damage(error):
                with closing(sqlite3.connect(self._rescue)) as rescue, rescue:
                    create_tables(rescue)
                    write_rows(rescue, rows)
            raise

    def claim(self, keys: Sequence[bytes], replacing: Mapping[bytes, Answer]) -> list[bytes]:
        """Claim all of `keys`, or else none; returns those that are answered or being bought already.

        A key can be claimed although it has an answer, if that answer is the one in `replacing`.
        """
        with self.transaction():
            stored = self.recall(keys)
            taken = [key for key in keys if stored.get(key) != replacing.get(key) or self.is_pending(key)]
            if not taken:
                self.db.executemany(
                    "INSERT OR REPLACE INTO claims VALUES (?, ?)", [(k, self.owner) for k in keys]
                )
        return taken

    def is_pending(self, key: bytes) -> bool:
        """Whether a running process or a batch job is asking this question."""
        claim = self.db.execute("SELECT CAST(owner AS BLOB) FROM claims WHERE key = ?", (key,)).fetchone()
        return self.is_in_a_job(key) or bool(
            claim and claim[0].isalnum() and self.is_alive(claim[0].decode())
        )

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
