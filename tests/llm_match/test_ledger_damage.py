"""A damaged ledger changes no score, and only the answers on the damaged page are bought again."""

import random
import sqlite3
from contextlib import closing, suppress

import pytest

from pairwright import InputError, StoppedEarly, load
from pairwright.llm_match.answer import Answer
from pairwright.llm_match.billing.ledger import Ledger
from tests.loopback.model import with_logprobs
from tests.support import make_pairs

PAGE = 4096
PAIRS = make_pairs(80)


def scores():
    """A rerun follows a stop, as the message asks."""
    try:
        return load("openai:m").score(PAIRS).scores.tolist()
    except StoppedEarly as stop:
        assert "damaged" in str(stop)
    return load("openai:m").score(PAIRS).scores.tolist()


@pytest.mark.parametrize("checksums", [True, False], ids=["with checksums", "as first released"])
@pytest.mark.parametrize("checked", [2**25, 0], ids=["small", "large"])
def test_any_one_page_may_be_damaged(provider, home, monkeypatch, checksums, checked):
    monkeypatch.setattr("pairwright.llm_match.billing.ledger._MOST_BYTES_CHECKED_AT_OPENING", checked)
    provider.behave = with_logprobs
    right, path, generator = scores(), home / "ledger.sqlite", random.Random(0)
    if not checksums:
        with closing(sqlite3.connect(path)) as db:
            db.execute("DROP TABLE checksums")
    whole = path.read_bytes()
    for start in range(0, len(whole), PAGE):
        size = generator.choice([PAGE, PAGE, 300])
        damaged, end = bytearray(whole), start + PAGE
        damaged[end - size : end] = generator.choice([bytes, generator.randbytes])(size)
        path.write_bytes(damaged)
        billed = provider.billed
        assert scores() == right
        assert provider.billed - billed <= whole[start:end].count(b"m at http")


def test_a_changed_digit_is_noticed_and_the_damaged_file_is_kept(provider, home):
    provider.behave = with_logprobs
    right, path = scores(), home / "ledger.sqlite"
    path.write_bytes(path.read_bytes().replace(b"-1.609", b"-0.609"))
    assert scores() == right
    assert b"-0.609" in (home / "ledger-damaged-1.sqlite").read_bytes()


def test_long_answers_survive_but_no_repair_runs_beside_another_command(home):
    answers = {bytes([size]) * 16: Answer(text="是" * 150 * size) for size in range(1, 30)}
    with closing(Ledger(home)) as ledger:
        ledger.record("m", answers)
        ledger.report(sqlite3.DatabaseError("malformed"))
        with pytest.raises(InputError, match="another pairwright command"):
            Ledger(home)
    with closing(Ledger(home)) as ledger:
        assert ledger.recall(list(answers)) == answers


@pytest.mark.parametrize("size", [1, 300], ids=["a byte of a key", "a stretch"])
def test_a_damaged_inner_page_hides_no_answer_of_another_page(home, monkeypatch, size):
    """The keys of an inner page steer the search, so a changed one makes SQLite miss whole rows."""
    monkeypatch.setattr("pairwright.llm_match.billing.ledger._MOST_BYTES_CHECKED_AT_OPENING", 0)
    generator, path = random.Random(0), home / "ledger.sqlite"
    keys = [generator.randbytes(16) for _ in range(200)]
    with closing(Ledger(home)) as ledger:
        ledger.record("m", dict.fromkeys(keys, Answer(text="Yes" * 40)))
    with closing(sqlite3.connect(path)) as db:
        db.execute("DROP TABLE checksums")
        (root,) = db.execute("SELECT rootpage FROM sqlite_master WHERE name = 'answers'").fetchone()
    whole, end = path.read_bytes(), root * PAGE
    places = {key: place for key in keys if (place := whole.find(key, end - PAGE, end)) >= 0}
    assert len(places) > 5
    for place in list(places.values()) * 4:
        damaged, stop = bytearray(whole), min(place + size, end)
        damaged[place:stop] = generator.choice([bytes, generator.randbytes])(stop - place)
        path.write_bytes(damaged)
        with closing(Ledger(home)) as ledger:
            for key in set(keys) - set(places):
                with suppress(sqlite3.DatabaseError):
                    assert key in ledger.recall([key])


def test_a_whole_ledger_is_not_called_damaged_for_keys_that_it_lacks(home):
    generator = random.Random(0)
    absent = [bytes(16), b"\xff" * 16, *(generator.randbytes(16) for _ in range(200))]
    with closing(Ledger(home)) as ledger:
        for more in (0, 1, 1, 1, 2000):
            ledger.record("m", {generator.randbytes(16): Answer(text="Yes") for _ in range(more)})
            assert ledger.recall(absent) == {}
