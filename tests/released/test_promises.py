"""Programs and ledgers from the first release keep working. Never regenerate the files here."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

from pairwright import Run, load
from pairwright.matchers.kinds import KINDS, class_of
from tests.released.jobs import run_jobs
from tests.released.surface import surface
from tests.support import make_pairs

HERE = Path(__file__).parent
NETWORKS = ("arc1", "arc2", "bimpm", "cdssm", "ditm", "drcn", "dssm", "esim", "matchpyramid", "mvlstm", "re2")
# Without a precision, `export` keeps the fastest that passes. Naming int8 gives the released order.
CHANGED_DEFAULTS = {
    "pairwright export has the default --precision=int8": (
        "pairwright export has the default --precision=None"
    ),
    "pairwright.api.export() has the default precision='int8'": (
        "pairwright.api.export() has the default precision=None"
    ),
    # Training sets it from the texts.
    "spec lora,max_length=512": "spec lora,max_length=8192",
    **{f"spec {kind},max_length=64": f"spec {kind},max_length=None" for kind in NETWORKS},
}


def options_of(kind):
    return class_of(kind, saved=False).options_type


def test_no_released_name_argument_flag_or_route_is_gone():
    released = set((HERE / "surface.txt").read_text(encoding="utf-8").splitlines())
    assert len(released) > 1000
    promised = {CHANGED_DEFAULTS.get(line, line) for line in released}
    assert sorted(promised - surface(options_of, KINDS)) == []


def test_trained_on_is_a_dict_and_stopped_a_string(provider, tmp_path):
    matcher = load("bm25").fit(make_pairs(10))
    assert type(matcher.trained_on) is dict and matcher.trained_on == {"pairs": 10}
    matcher.trained_on["note"] = "mine"
    matcher.save(tmp_path / "saved")
    assert load(tmp_path / "saved").trained_on == {"pairs": 10, "note": "mine"}
    with Run(budget=0) as run:
        assert run.stopped is None
        load("qwen:qwen-plus").score(make_pairs(2), run=run)
    assert type(run.stopped) is str and "budget" in run.stopped


def test_a_released_ledger_buys_nothing_again(provider, home, monkeypatch):
    # The loopback's port changes, and a key holds the address.
    monkeypatch.setattr("pairwright.llm_match.providers.provider.shared_identity", lambda url: "loopback")
    home.mkdir()
    with closing(sqlite3.connect(home / "ledger.sqlite")) as db:
        db.executescript((HERE / "ledger.sql").read_text(encoding="utf-8"))
    assert run_jobs() == json.loads((HERE / "predictions.json").read_bytes())
    assert provider.requests == []
