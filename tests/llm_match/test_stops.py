"""Each stop has its true reason, and binds only matchers that cost money."""

import sqlite3

import pytest

from pairwright import Run, load
from tests.loopback.model import completion
from tests.loopback.server import Refusal
from tests.support import make_pairs

SPEC = "openai:m,price_in=10,price_out=30,patience=0.3"
FAULTS = {
    "budget": (0, lambda body: None),
    "overbilled": (10, lambda body: completion(body, usage={"completion_tokens": 5000})),
    "refused": (None, lambda body: Refusal(401, "InvalidApiKey")),
    "outage": (None, lambda body: Refusal(500, "InternalError")),
}


@pytest.mark.parametrize("spec", [SPEC, "qwen:qwen-plus,batch=true,patience=0.3"], ids=["live", "batch"])
@pytest.mark.parametrize("reason", FAULTS)
def test_a_stop_has_its_reason(provider, spec, reason):
    budget, provider.behave = FAULTS[reason]
    with Run(budget=budget) as run:
        load(spec).score(make_pairs(3), run=run)
    assert (run.stop.reason, run.stop.message) == (reason, run.stopped)


def test_a_ledger_that_cannot_be_written_stops_the_run(provider, monkeypatch):
    def disk_is_full(*args):
        raise sqlite3.OperationalError("database or disk is full")

    monkeypatch.setattr("pairwright.llm_match.billing.ledger.write_rows", disk_is_full)
    with Run() as run:
        load(SPEC).score(make_pairs(20), run=run)
    assert (run.stop.reason, provider.billed) == ("ledger", 1)


def test_free_and_local_matchers_go_on_in_a_stopped_run(provider, tiny_qwen):
    pairs = make_pairs(3)
    with Run(budget=0) as run:
        assert all(load(SPEC).score(pairs, run=run).errors)
        for spec in ("bm25", f"local:{tiny_qwen}"):
            assert load(spec).score(pairs, run=run).answered.all()
    assert run.stop.reason == "budget"
