import sqlite3
from contextlib import closing
from pathlib import Path

import pytest


@pytest.fixture
def database():
    """Builds a SQLite file from a stored dump."""

    def build(dump, path):
        Path(path).parent.mkdir(exist_ok=True)
        with closing(sqlite3.connect(path)) as db:
            db.executescript(Path(dump).read_text(encoding="utf-8"))

    return build


@pytest.fixture
def use_ledger(provider, database, home, monkeypatch):
    """A key in the ledger holds the provider's address, and the loopback's port changes."""

    def use(dump, address="loopback"):
        monkeypatch.setattr("pairwright.llm_match.providers.provider.shared_identity", lambda url: address)
        database(dump, home / "ledger.sqlite")

    return use
