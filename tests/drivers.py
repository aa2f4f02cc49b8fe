"""Stand-ins for the people and the terminals in a guide whose commands would never return."""

import json
from pathlib import Path

from fastapi.testclient import TestClient

from pairwright import Run
from pairwright.annotate.store import Event, Store
from pairwright.demo import sample
from pairwright.serve.app import create_app
from pairwright.serve.batching import Batcher
from pairwright.serve.query_log import QueryLog
from pairwright.serve.service import ServiceSource

INTENTS = {
    text: entry["question"] for entry in sample._entries() for text in (entry["question"], *entry["messages"])
}


def after(flag, words):
    return words[words.index(flag) + 1] if flag in words else None


def label_queries(folder):
    """As the sample does. Any other query has no answer."""
    store = Store(Path(folder))
    store.append(
        Event(item.id, "sample", "label", INTENTS.get(item.texts[0], "")) for item in store.read()[1]
    )


class Server:
    """The routes of `serve`, without its socket. tests/serve starts real ones."""

    def start(self, words):
        source, log = ServiceSource(words[2], Run(), None), after("--log", words)
        self._client = TestClient(
            create_app(source, Batcher(100), None, log and QueryLog(Path(log), source.folder))
        )

    def curl(self, words):
        reply = self._client.post(words[1].partition(":8000")[2], json=json.loads(after("-d", words)))
        assert reply.status_code == 200, reply.text
