"""What users stored must open in every later release. The files in version_1 are never regenerated."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from pairwright import load

STORED = Path(__file__).parent / "version_1"
PAIRS = [("a red sofa", "my sofa"), ("花呗怎么还款", "借呗的利息")]


@pytest.fixture
def ledger(provider, home, monkeypatch):
    """Its answers are filed under DashScope, for which the loopback provider stands in."""
    monkeypatch.setattr("pairwright.llm_match.qwen.shared_identity", lambda url: "dashscope")
    home.mkdir()
    with closing(sqlite3.connect(home / "ledger.sqlite")) as db:
        db.executescript((STORED / "ledger.sql").read_text(encoding="utf-8"))


@pytest.mark.parametrize("spec", ["qwen:qwen-plus", STORED / "qwen"], ids=["built-in prompt", "saved folder"])
def test_paid_answers_are_found_again(provider, ledger, spec):
    scores = load(spec).score(PAIRS)
    assert scores.scores == pytest.approx([0.8, 0.2])
    assert (scores.usage.cost > 0, scores.usage.currency, provider.requests) == (True, "CNY", [])


def test_a_lora_adapter_keeps_its_scores_threshold_and_curves():
    matcher = load(STORED / "lora", precision="fp32")
    assert matcher.score(PAIRS).scores == pytest.approx([0.2756, 0.2739], abs=1e-3)
    assert matcher.threshold == pytest.approx(0.302674, abs=1e-6)
    assert matcher._history.dev_steps == [1, 2]


def test_a_fitted_baseline_keeps_its_statistics_and_threshold():
    matcher = load(STORED / "bm25")
    assert matcher.score(PAIRS).scores == pytest.approx([0.267337, 0.25], abs=1e-6)
    assert matcher.threshold == pytest.approx(0.185914, abs=1e-6)
