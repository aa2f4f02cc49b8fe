"""The benchmarks' teacher: a chat API on 127.0.0.1 that answers from a file of labels.

It takes the built-in prompts, one pair to a request. It counts a token for four bytes, and one for a reply.
"""

import asyncio
import math
import random
import re
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import AbstractContextManager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from aiohttp import web

from benchmarks.harness import Server, arguments, read_csv, read_jsonl, serving
from tests.loopback.model import completion, words_of
from tests.loopback.server import Drop, Provider, Refusal

Key = tuple[str, str]

_NOT_LETTERS = re.compile(r"[\W_]+")
_FIRST_HEADING = re.compile(r"[^:：\n]+[:：] ?")
_SECOND_HEADING = re.compile(r"\n[^:：\n]+[:：] ?")
_FAULTS = ("crash", "quota", "empty", "page", "drop", "silence")


def letters(text: str) -> str:
    """Texts that differ only in case, spacing or punctuation are one text to the teacher."""
    return _NOT_LETTERS.sub("", text).casefold()


def is_drawn(key: Key, purpose: str, share: float) -> bool:
    """The pair is its own seed, so neither its order nor the order of the requests changes the draw."""
    return random.Random(purpose + "\t".join(sorted(key))).random() < share


class AnswerKey:
    """Labelled pairs as JSON Lines, or a CSV of `text` and `intent`, where texts of one intent match."""

    def __init__(self, path: Path, fields: str = "") -> None:
        self._field_names = [re.compile(rf"\b{re.escape(name)} ?:") for name in fields.split(",") if name]
        self._groups: dict[str, str] = {}
        self._labels: dict[Key, bool] = {}
        if ".csv" in path.suffixes:
            self._groups = {letters(row["text"]): row["intent"] for row in read_csv(path)}
        else:
            for row in read_jsonl(path):
                self._labels[letters(row["text_a"]), letters(row["text_b"])] = bool(int(row["label"]))

    def look_up(self, question: str) -> tuple[Key, bool] | None:
        # The file has only a record's values. A value that holds a field's name and a colon is not found.
        for name in self._field_names:
            question = name.sub("", question)
        for a, b in readings(question):
            if a in self._groups and b in self._groups:
                return (a, b), self._groups[a] == self._groups[b]
            for key in ((a, b), (b, a)):
                if key in self._labels:
                    return (a, b), self._labels[key]
        return None


def readings(question: str) -> Iterator[Key]:
    """A question is two texts under headings, and a last line. A text may span lines."""
    texts = _FIRST_HEADING.sub("", question.rpartition("\n")[0], count=1)
    for heading in _SECOND_HEADING.finditer(texts):
        yield letters(texts[: heading.start()]), letters(texts[heading.end() :])


@dataclass(frozen=True)
class Conditions:
    error_rate: float = 0.0
    """The share of pairs that get the wrong answer, each time that they are asked."""
    refusal_rate: float = 0.0
    """The share of pairs that are refused for their content, each time that they are asked."""
    fault_rate: float = 0.0
    """The share of requests that fail in some way."""
    latency: float = 0.0
    """In seconds."""
    limit: float = 0.0
    """Requests a second, with bursts of as many. 0 is no limit."""
    port: int = 0
    """The ledger knows a server by its address, so a benchmark that resumes needs a fixed port."""


class SimulatedTeacher(Provider):
    def __init__(self, key: AnswerKey, conditions: Conditions) -> None:
        super().__init__(remember=False, port=conditions.port)
        self.behave = self._reply
        self._key, self._conditions = key, conditions
        self._chance = random.Random(0)
        self._counts = Counter(dict.fromkeys(("throttled", "unknown", "refused", *_FAULTS), 0))
        self._answered: set[Key] = set()
        self._busy_until = 0.0

    async def answer(self, body: dict[str, Any]) -> Any:
        """A provider bills a request even if its client dies while it waits."""
        return await asyncio.shield(super().answer(body))

    async def _reply(self, body: dict[str, Any]) -> Any:
        conditions = self._conditions
        if conditions.limit and not self._admit():
            self._counts["throttled"] += 1
            return Refusal(429, "limit_requests", "Too many requests in a second.")
        await asyncio.sleep(conditions.latency)
        if self._chance.random() < conditions.fault_rate:
            return await self._fail(self._chance.choice(_FAULTS))
        found = self._key.look_up(body["messages"][-1]["content"])
        if found is None:
            self._counts["unknown"] += 1
            return billed(body, "I lack a label for this pair.")
        key, is_match = found
        if is_drawn(key, "refuse", conditions.refusal_rate):
            self._counts["refused"] += 1
            return Refusal(400, "data_inspection_failed", "The content was refused.")
        self._answered.add(key)
        no, yes = words_of(body)
        is_wrong = is_drawn(key, "error", conditions.error_rate)
        return billed(body, yes if is_match != is_wrong else no)

    def _admit(self) -> bool:
        """A leaky bucket that holds one second of requests."""
        now = time.monotonic()
        busy_until = max(self._busy_until, now) + 1 / self._conditions.limit
        if busy_until > now + 1:
            return False
        self._busy_until = busy_until
        return True

    async def _fail(self, fault: str) -> Any:
        self._counts[fault] += 1
        match fault:
            case "crash":
                return Refusal(500, "InternalError", "The server failed.")
            case "quota":
                return Refusal(429, "insufficient_quota", "Too many tokens in a minute.")
            case "empty":
                return {}
            case "page":
                return web.Response(text="<h1>A proxy's page</h1>", content_type="text/html")
            case "silence":
                await asyncio.sleep(3600)
        return Drop()

    async def _stats(self, request: web.Request) -> web.Response:
        bill = {
            "requests": self.paths.total(),
            "billed": self.billed,
            "prompt_tokens": self.input_tokens,
            "completion_tokens": self.output_tokens,
            "distinct_pairs": len(self._answered),
        }
        return web.json_response(bill | self._counts)


def billed(body: dict[str, Any], text: str) -> dict[str, Any]:
    read = math.ceil(sum(len(message["content"].encode()) for message in body["messages"]) / 4)
    return completion(body, text, usage={"prompt_tokens": read, "completion_tokens": 1})


def teaching(labels: Path, fields: str = "", **conditions: float) -> AbstractContextManager[Server]:
    """Runs the teacher in a process of its own, so that it does not slow a client in this one."""
    flags = (f"--{name.replace('_', '-')}={value}" for name, value in conditions.items())
    return serving("benchmarks.teacher", labels.resolve(), f"--fields={fields}", *flags)


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("labels", type=Path, help=AnswerKey.__doc__)
    parser.add_argument("--fields", default="", help="for records: their field names, with commas between")
    for name, default in asdict(Conditions()).items():
        parser.add_argument(f"--{name.replace('_', '-')}", type=type(default), default=default)
    given = vars(parser.parse_args())
    key = AnswerKey(given.pop("labels"), given.pop("fields"))
    with SimulatedTeacher(key, Conditions(**given)) as teacher:
        print(f"{teacher.origin}/v1", flush=True)
        threading.Event().wait()


if __name__ == "__main__":
    main()
