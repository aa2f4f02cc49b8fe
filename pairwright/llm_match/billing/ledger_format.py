"""The ledger's tables, and the checks on a stored answer."""

import dataclasses
import json
import math
import sqlite3
import zlib
from collections.abc import Iterable, Sequence
from types import GenericAlias
from typing import Any

from pydantic import TypeAdapter

from pairwright.llm_match.answer import Answer, TokenChoices
from pairwright.storage.migrations import VERSIONS

_VERSION = VERSIONS["ledger.sqlite"]

_TABLES = (
    """TABLE IF NOT EXISTS answers (
        key BLOB PRIMARY KEY, model TEXT NOT NULL, recorded_at INTEGER NOT NULL,
        text TEXT NOT NULL, tokens TEXT, error TEXT, input_tokens REAL NOT NULL, output_tokens REAL NOT NULL,
        cost REAL, currency TEXT, seconds REAL NOT NULL, latency REAL
    ) WITHOUT ROWID""",
    "TABLE IF NOT EXISTS claims (key BLOB PRIMARY KEY, owner TEXT NOT NULL) WITHOUT ROWID",
    """TABLE IF NOT EXISTS jobs (
        id INTEGER PRIMARY KEY AUTOINCREMENT, owner TEXT NOT NULL, endpoint TEXT NOT NULL,
        model TEXT NOT NULL, price TEXT, file_id TEXT, job_id TEXT, submitted_at REAL NOT NULL
    )""",
    """TABLE IF NOT EXISTS job_questions (
        key BLOB PRIMARY KEY, job INTEGER NOT NULL, request TEXT NOT NULL, position INTEGER NOT NULL,
        packed_words TEXT
    ) WITHOUT ROWID""",
    "INDEX IF NOT EXISTS job_questions_by_request ON job_questions (job, request, position)",
    # SQLite checks no content. Version 1 does not require this table, so an answer may lack a checksum.
    "TABLE IF NOT EXISTS checksums (key BLOB PRIMARY KEY, checksum INTEGER NOT NULL) WITHOUT ROWID",
)
# The columns of `answers` after key, model and recorded_at.
_FIELDS = {field.name: field.type for field in dataclasses.fields(Answer)} | {"tokens": str | None}
_ROW_TYPE: Any = GenericAlias(tuple, (bytes, str, int, *_FIELDS.values()))
_ROW = TypeAdapter(_ROW_TYPE)
_TOKENS = TypeAdapter(TokenChoices)

Row = Sequence[Any]


def create_tables(db: sqlite3.Connection) -> None:
    for table in _TABLES:
        db.execute(f"CREATE {table}")
    if db.execute("PRAGMA user_version").fetchone() != (_VERSION,):
        db.execute(f"PRAGMA user_version = {_VERSION}")


def row_of(key: bytes, model: str, now: int, answer: Answer) -> Row:
    tokens = json.dumps(answer.tokens) if answer.tokens else None
    return (key, model, now, *(tokens if name == "tokens" else getattr(answer, name) for name in _FIELDS))


def answer_of(row: Row, checksum: int | None) -> Answer:
    """Raises `ValueError` if the row is not as it was written."""
    _ROW.validate_python(tuple(row), strict=True)
    fields = dict(zip(_FIELDS, row[3:], strict=True))
    if checksum not in (None, checksum_of(row)) or not math.isfinite(fields["cost"] or 0):
        raise ValueError("an answer has changed")
    tokens = _TOKENS.validate_python(json.loads(fields["tokens"])) if fields["tokens"] is not None else None
    # A stretch of zeros leaves a row well-formed.
    if checksum is None and "\0" in f"{row[1]}{fields['text']}{fields['error']}":
        raise ValueError("an answer has changed")
    fields["tokens"] = tokens
    return Answer(**fields)


def write_rows(db: sqlite3.Connection, rows: Iterable[Row]) -> None:
    """A row replaces the one with its key, except that a failure never replaces a reply."""
    for row in rows:
        is_reply = "SELECT 1 FROM answers WHERE key = ? AND error IS NULL"
        if row[5] is None or not db.execute(is_reply, row[:1]).fetchone():
            db.execute(f"INSERT OR REPLACE INTO answers VALUES ({', '.join('?' * len(row))})", row)
            db.execute("INSERT OR REPLACE INTO checksums VALUES (?, ?)", (row[0], checksum_of(row)))


def checksum_of(row: Row) -> int:
    """Of all that decides a score."""
    return zlib.crc32(row[0] + json.dumps(list(row[3:6])).encode())
