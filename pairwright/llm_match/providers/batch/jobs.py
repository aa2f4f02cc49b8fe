"""The ledger's record of batch jobs. A job is recorded before it is submitted."""

import json
import time
from collections.abc import Sequence
from dataclasses import dataclass

from pairwright.llm_match.billing.call import Call
from pairwright.llm_match.billing.ledger import Ledger
from pairwright.matchers.prices import Price
from pairwright.prompts.template import Answers


@dataclass(frozen=True)
class Job:
    number: int
    owner: str
    endpoint: str
    price: Price | None
    """As it stood when the job was submitted."""
    file_id: str | None
    job_id: str | None
    submitted_at: float


def request_id(call: Call) -> str:
    return call.keys[0].hex()


class JobTable:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger, self._db = ledger, ledger.db

    def open(self, endpoint: str, model: str, price: Price | None) -> int:
        row = (
            self._ledger.owner,
            endpoint,
            model,
            price and price.model_dump_json(include={*Price.model_fields}),
            time.time(),
        )
        query = "INSERT INTO jobs (owner, endpoint, model, price, submitted_at) VALUES (?, ?, ?, ?, ?)"
        return self._db.execute(query, row).lastrowid or 0

    def add(self, number: int, call: Call) -> None:
        words = json.dumps(call.answers) if call.packed else None
        rows = [(key, number, request_id(call), position, words) for position, key in enumerate(call.keys)]
        self._db.executemany("INSERT INTO job_questions VALUES (?, ?, ?, ?, ?)", rows)

    def note(self, number: int, file_id: str, job_id: str | None = None) -> None:
        self._db.execute("UPDATE jobs SET file_id = ?, job_id = ? WHERE id = ?", (file_id, job_id, number))

    def get(self, number: int) -> Job | None:
        query = "SELECT owner, endpoint, price, file_id, job_id, submitted_at FROM jobs WHERE id = ?"
        if not (row := self._db.execute(query, (number,)).fetchone()):
            return None
        owner, endpoint, price, *rest = row
        return Job(number, owner, endpoint, price and Price.model_validate_json(price), *rest)

    def holding(self, keys: Sequence[bytes]) -> set[int]:
        query = "SELECT job FROM job_questions WHERE key = ?"
        return {number for key in keys for (number,) in self._db.execute(query, (key,))}

    def take(self, number: int, request: str) -> tuple[list[bytes], Answers | None]:
        """Remove a request's questions, and return them with its answer words if it was a pack."""
        where, values = "FROM job_questions WHERE job = ? AND request = ?", (number, request)
        rows = self._db.execute(f"SELECT key, packed_words {where} ORDER BY position", values).fetchall()
        self._db.execute(f"DELETE {where}", values)
        return [key for key, _ in rows], json.loads(rows[0][1]) if rows and rows[0][1] else None

    def size(self, number: int) -> int:
        return self._db.execute("SELECT count(*) FROM job_questions WHERE job = ?", (number,)).fetchone()[0]

    def close(self, number: int) -> None:
        """Whatever the job left unanswered is free to be asked again."""
        with self._ledger.transaction():
            self._db.execute("DELETE FROM job_questions WHERE job = ?", (number,))
            self._db.execute("DELETE FROM jobs WHERE id = ?", (number,))
