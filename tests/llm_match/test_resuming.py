"""Real processes are killed, interrupted, run side by side and left without disk."""

import asyncio
import resource
import signal
import sqlite3
from contextlib import closing

import pytest

from pairwright import InputError, Pair, load
from tests.support import KEY, column, labels_of, make_pairs, start, wait_until, write_pairs

SPEC = "openai:m,concurrency=8"


@pytest.fixture
def pairs():
    return [Pair(f"订单 {pair.text_a}", pair.text_b, pair.label) for pair in make_pairs(300)]


@pytest.fixture
def command(provider, pairs, tmp_path):
    provider.behave = lambda body: asyncio.sleep(0.03)
    return "label", SPEC, write_pairs(tmp_path / "in.jsonl", pairs), "-o", tmp_path / "out.jsonl"


def finish(process):
    errors = process.communicate(timeout=120)[1]
    assert "Traceback" not in errors
    return process.returncode, errors


def test_two_kills_lose_no_recorded_answer_and_leave_the_old_output_whole(provider, pairs, command):
    out = command[-1]
    out.write_text("the old output")
    for bought in (60, 180):
        process = start(*command)
        wait_until(lambda bought=bought: provider.billed >= bought)
        process.kill()
        finish(process)
        assert out.read_text() == "the old output"
    assert finish(start(*command))[0] == 0
    assert column(out, "predicted") == labels_of(pairs)
    assert provider.billed <= len(pairs) + 2 * 8
    assert not list(out.parent.glob(".*/out.jsonl"))


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interruption_lets_calls_in_flight_finish(provider, pairs, command, number):
    process = start(*command)
    wait_until(lambda: provider.billed >= 60)
    process.send_signal(number)
    assert finish(process)[0] == 130
    assert len(provider.requests) < len(pairs)
    assert load(SPEC).score(pairs).predicted == labels_of(pairs)
    assert len(provider.requests) == len(pairs)


def test_two_processes_that_share_a_ledger_buy_each_pair_once(provider, pairs, command, tmp_path):
    outputs = [tmp_path / "one.jsonl", tmp_path / "two.jsonl"]
    processes = [start(*command[:-1], out) for out in outputs]
    assert [finish(process)[0] for process in processes] == [0, 0]
    assert [column(out, "predicted") for out in outputs] == [labels_of(pairs)] * 2
    assert provider.billed == len(pairs)


def test_a_full_disk_stops_the_buying_and_the_command_resumes(provider, pairs, command):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (400_000, 400_000))

    code, errors = finish(start(*command, preexec_fn=limit_files))
    assert (code, "disk" in errors) == (3, True)
    assert 0 < provider.billed < len(pairs) / 2
    assert load(SPEC).score(pairs).predicted == labels_of(pairs)
    assert provider.billed <= len(pairs) + 8


def test_the_key_reaches_no_file(provider, cli, tmp_path):
    labelled = write_pairs(tmp_path / "in.jsonl", make_pairs(10))
    results = [
        cli("train", "qwen:qwen-plus", labelled, "-o", "saved"),
        cli("compare", labelled, "saved", "-o", "report"),
    ]
    assert [result.code for result in results] == [0, 0]
    written = b"".join(path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    assert KEY not in written.decode(errors="ignore") + str(results)


def test_limits_and_prices_share_answers_but_models_and_prompts_do_not(provider):
    for spec in (
        "openai:m",
        "openai:m,rpm=6000,timeout=9,price_in=1,price_out=1",
        "openai:n",
        "openai:m,prompt=intent",
    ):
        load(spec).score(make_pairs(2))
    assert provider.billed == 6


def test_a_ledger_from_a_later_release_is_left_alone(provider, home):
    home.mkdir()
    with closing(sqlite3.connect(home / "ledger.sqlite")) as db:
        db.execute("PRAGMA user_version = 99")
    with pytest.raises(InputError, match="version 99"):
        load(SPEC).score(make_pairs(1))
