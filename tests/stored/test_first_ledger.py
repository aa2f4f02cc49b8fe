"""The first release's ledger answers each way to build a prompt."""

import json
from pathlib import Path

from tests.stored.first_ledger_jobs import run_jobs

STORED = Path(__file__).parent / "first_ledger"


def test_a_released_ledger_buys_nothing_again(provider, use_ledger):
    use_ledger(STORED / "ledger.sql")
    assert run_jobs() == json.loads((STORED / "predictions.json").read_bytes())
    assert provider.requests == []
