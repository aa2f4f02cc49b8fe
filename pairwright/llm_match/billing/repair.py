"""Saving the answers of a damaged ledger, page by page, since one bad page hides all below it from SQL.

The layout is that of https://www.sqlite.org/fileformat2.html, for tables WITHOUT ROWID.
"""

import sqlite3
import struct
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from pairwright.llm_match.billing.ledger_format import answer_of, checksum_of, create_tables, write_rows

_PAGE_SIZE = 4096  # SQLite's default. The file's header may be the part that is damaged.
_LEAF, _INTERIOR = 10, 2
_MOST_LOCAL = (_PAGE_SIZE - 12) * 64 // 255 - 23
_LEAST_LOCAL = (_PAGE_SIZE - 12) * 32 // 255 - 23
_LARGEST_ROW = 2**24
_NUMBER_SIZES = (0, 1, 2, 3, 4, 6, 8, 8, 0, 0)


def copy_what_survives(sources: Sequence[Path], target: Path) -> int:
    """Returns the number of answers copied. The first source is the damaged ledger."""
    with closing(sqlite3.connect(target)) as db, db:
        create_tables(db)
        for source in sources:
            checksums = defaultdict(list)  # A freed page may hold an older one.
            for row in _surviving_rows(source):
                if len(row) == 2 and isinstance(row[1], int):
                    checksums[row[0]].append(row[1])
            for row in _surviving_rows(source):
                with suppress(ValueError):
                    answer_of(row, None)
                    newer = "SELECT 1 FROM answers WHERE key = ? AND recorded_at > ?"
                    intact = row[0] not in checksums or checksum_of(row) in checksums[row[0]]
                    if intact and not db.execute(newer, (row[0], row[2])).fetchone():
                        write_rows(db, [row])
        _copy_jobs(sources[0], db)
        return db.execute("SELECT count(*) FROM answers").fetchone()[0]


def _copy_jobs(source: Path, db: sqlite3.Connection) -> None:
    with suppress(sqlite3.DatabaseError), closing(sqlite3.connect(source)) as old:
        db.executemany(f"INSERT INTO jobs VALUES ({', '.join('?' * 8)})", old.execute("SELECT * FROM jobs"))
    jobs = {number for (number,) in db.execute("SELECT id FROM jobs")}
    questions = (row for row in _surviving_rows(source) if len(row) == 5 and row[1] in jobs)
    if jobs:
        db.executemany("INSERT OR IGNORE INTO job_questions VALUES (?, ?, ?, ?, ?)", questions)


def _surviving_rows(path: Path) -> Iterator[list[Any]]:
    """Every row that still decodes, of whichever table. The caller must check what it holds."""
    with path.open("rb") as file:

        def read_page(number: int) -> bytes:
            file.seek((number - 1) * _PAGE_SIZE)
            return file.read(_PAGE_SIZE)

        for number in range(2, path.stat().st_size // _PAGE_SIZE + 1):
            page = read_page(number)
            if page[0] not in (_LEAF, _INTERIOR):
                continue
            child = 4 * (page[0] == _INTERIOR)  # The size of a pointer to a child page.
            pointers = page[8 + child :][: 2 * int.from_bytes(page[3:5])]
            for (start,) in struct.iter_unpack(">H", pointers):
                with suppress(ValueError, IndexError):
                    yield _values(_payload(page, start + child, read_page))


def _payload(page: bytes, start: int, read_page: Callable[[int], bytes]) -> bytes:
    size, start = _varint(page, start)
    if size <= _MOST_LOCAL:
        return page[start : start + size]
    local = _LEAST_LOCAL + (size - _LEAST_LOCAL) % (_PAGE_SIZE - 4)
    end = start + (local if local <= _MOST_LOCAL else _LEAST_LOCAL)
    payload, following = page[start:end], int.from_bytes(page[end : end + 4])
    while len(payload) < size <= _LARGEST_ROW and following and (page := read_page(following)):
        payload, following = payload + page[4:], int.from_bytes(page[:4])
    return payload[:size]


def _values(record: bytes) -> list[Any]:
    header_end, place = _varint(record, 0)
    values: list[Any] = []
    start = header_end
    while place < header_end:
        kind, place = _varint(record, place)
        size = (kind - 12) // 2 if kind >= 12 else _NUMBER_SIZES[kind]
        data, start = record[start : start + size], start + size
        if len(data) < size:
            raise ValueError("the row is cut off")
        if kind >= 12:
            values.append(data.decode() if kind % 2 else data)
        elif kind == 7:
            values.append(struct.unpack(">d", data)[0])
        else:
            values.append({0: None, 8: 0, 9: 1}.get(kind, int.from_bytes(data, signed=True)))
    return values


def _varint(data: bytes, place: int) -> tuple[int, int]:
    value = 0
    while data[place] & 0x80:
        value, place = value << 7 | data[place] & 0x7F, place + 1
    return value << 7 | data[place], place + 1
