"""The log of queries and feedback: JSON Lines that `distill`, `annotate` and `gaps` read."""

import json
import os
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from threading import Lock

from pairwright.core.errors import InputError
from pairwright.core.progress import log
from pairwright.search.documents import Found
from pairwright.storage.atomic import check_writable
from pairwright.storage.migrations import VERSIONS
from pairwright.tables.results import SERVE_LOG, SERVE_LOG_COLUMNS


class QueryLog:
    """The file is opened for each row, so it may be moved away at any time, or shared between servers."""

    def __init__(self, path: Path, served_folder: Path | None) -> None:
        self.path, self._lock, self._failing = path.absolute(), Lock(), False
        if path.suffix.lower() != ".jsonl":
            raise InputError(f"Cannot log to {path}: end its name with .jsonl.")
        if served_folder and path.resolve().is_relative_to(served_folder.resolve()):
            raise InputError(f"Cannot log to {path}: an update replaces the folder that it is in.")
        check_writable(path, folder=False)
        if path.exists() and not _is_ours(path):
            raise InputError(f"Cannot log to {path}: it holds something else. Name a new file.")
        path.parent.mkdir(parents=True, exist_ok=True)

    def add_query(self, text: str, found: Found) -> None:
        """A full disk must not stop the answers, so a failure is only announced, once."""
        try:
            self._append(text, found, labelled=False)
        except OSError as error:
            if not self._failing:
                log.warning(f"Queries are not being logged to {self.path}: {error.strerror}.")
            self._failing = True
        else:
            self._failing = False

    def add_feedback(self, text: str, match: str | None, *, wrong: bool = False) -> None:
        """It is on the disk when this returns. With `wrong`, it says only that `match` is not right."""
        # To a reader that does not know `wrong`, such a row is a doubtful answer, and never a label.
        self._append(text, Found(match=match, doubtful=wrong), labelled=not wrong, wrong=wrong)

    def _append(self, text: str, found: Found, *, labelled: bool, wrong: bool = False) -> None:
        row = {
            "format_version": VERSIONS["serve log"],
            "time": datetime.now(UTC).isoformat(timespec="seconds"),
            "text": text,
            "match": found.match,
            "score": found.score,
            "doubtful": None if labelled else found.doubtful,
            "labelled": labelled,
            "wrong": wrong,
        }
        line = (
            json.dumps({column: row[column] for column in SERVE_LOG_COLUMNS}, ensure_ascii=False) + "\n"
        ).encode()
        with self.path.open("a+b", buffering=0) as file:
            with self._lock:
                if size := file.seek(0, os.SEEK_END):
                    file.seek(size - 1)
                    line = line if file.read(1) == b"\n" else b"\n" + line  # An editor may have dropped it.
                if (written := file.write(line)) < len(line):
                    file.truncate(file.tell() - written)  # Half a row would make the whole log unreadable.
                    raise OSError(0, "the disk is full")
            if labelled or wrong:
                os.fsync(file.fileno())


def _is_ours(path: Path) -> bool:
    with path.open("rb") as lines, suppress(ValueError):
        first = next(filter(bytes.strip, lines), None)
        return first is None or (isinstance(row := json.loads(first), dict) and SERVE_LOG.fit(list(row)))
    return False
