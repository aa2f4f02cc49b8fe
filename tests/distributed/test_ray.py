"""A real Ray of two workers on loopback."""

import asyncio
import os
import signal
import tempfile
import threading
from functools import partial
from pathlib import Path

import pytest
import ray
import torch
from pandas.testing import assert_frame_equal
from transformers import AutoTokenizer, Qwen2Config, Qwen2ForCausalLM

from pairwright import InputError, Pair, Run, StoppedEarly, api, load
from pairwright.demo.sample import sample_tables
from pairwright.distributed.workers import stream_over_ray
from tests.linkage.jobs import TEACHER, make_jobs_large, people, write_products
from tests.loopback.model import completion
from tests.loopback.server import Refusal
from tests.support import CAUSAL, column, labels_of, make_pairs, wait_until, write_pairs

PAIRS = make_pairs(400)
SPEC = "openai:m,concurrency=8,price_in=10,price_out=30"


@pytest.fixture(scope="module", autouse=True)
def cluster(tmp_path_factory):
    """Its workers have no ledger, key or address of their own."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RAY_USAGE_STATS_ENABLED", "0")
        patch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
        patch.setenv("PAIRWRIGHT_HOME", str(workers_home := tmp_path_factory.mktemp("workers") / "home"))
        patch.chdir(workers_home.parent)
        ray.init(
            "local", num_cpus=2, include_dashboard=False, _node_ip_address="127.0.0.1", log_to_driver=False
        )
    yield
    ray.shutdown()
    assert not workers_home.exists()


@pytest.fixture
def source(tmp_path, monkeypatch):
    monkeypatch.setattr("pairwright.matchers.base.Matcher.batch_size", 50)
    return write_pairs(tmp_path / "in.jsonl", PAIRS)


def worker_ids():
    actors = ray._private.state.actors().values()
    return [
        actor["Pid"] for actor in actors if actor["State"] == "ALIVE" and "Worker" in actor["ActorClassName"]
    ]


def test_a_killed_worker_loses_no_row_and_the_limits_hold_across_workers(provider, source, tmp_path):
    killed, go_on = [], threading.Event()

    async def behave(body):
        while provider.billed >= 120 and not go_on.is_set():
            await asyncio.sleep(0.01)
        await asyncio.sleep(0.02)

    def kill_a_worker():
        try:
            wait_until(lambda: provider.billed >= 120 and provider.in_flight == 8 and len(worker_ids()) == 2)
            killed.append(worker_ids()[0])
            os.kill(killed[0], signal.SIGKILL)
        finally:
            go_on.set()

    provider.behave = behave
    threading.Thread(target=kill_a_worker).start()
    done = api.label(SPEC, source, output="out.jsonl", ray="auto")
    assert killed and column(tmp_path / "out.jsonl", "predicted") == labels_of(PAIRS)
    assert column(tmp_path / "out.jsonl", "text_a") == [pair.text_a for pair in PAIRS]
    assert provider.most_in_flight == 8
    assert provider.billed - 8 <= done.usage.calls == 400
    assert load(SPEC).score(PAIRS).usage.calls == 0


def test_one_budget_holds_across_workers_and_the_command_resumes(provider, source, tmp_path):
    with pytest.raises(StoppedEarly, match="budget"):
        api.label(SPEC, source, output="out.jsonl", budget=0.1, ray="auto")
    assert 0.09 <= provider.bill(10, 30) <= 0.1
    api.label(SPEC, source, output="out.jsonl")
    assert (column(tmp_path / "out.jsonl", "predicted"), provider.billed) == (labels_of(PAIRS), 400)


@pytest.mark.parametrize(
    ("reason", "behave"),
    [
        ("refused", lambda body: Refusal(401, "InvalidApiKey")),
        ("unreadable", lambda body: completion(body, "It depends.")),
    ],
)
def test_a_stop_that_a_worker_finds_reaches_the_driver(provider, reason, behave):
    provider.behave = behave
    with Run() as run:
        ((_, scores),) = stream_over_ray(load(SPEC), make_pairs(500), run, "auto")
    assert run.stop.reason == reason and all(scores.errors)


def test_a_workers_bad_input_reaches_the_user_as_it_is(provider, source):
    provider.behave = lambda body: Refusal(404, "model_not_found", "No such model.")
    with pytest.raises(InputError, match="No such model"):
        api.label(SPEC, source, output="out.jsonl", ray="auto")


def test_a_failing_row_fails_alone_and_is_retried_on_request(provider, source, tmp_path):
    provider.behave = lambda body: Refusal(403, "Blocked") if "order 0 " in str(body) else None
    assert api.label(SPEC, source, output="out.jsonl", ray="auto").failed == 1
    provider.behave, billed = lambda body: None, provider.billed
    api.label(SPEC, source, output="out.jsonl", ray="auto", retry_failed=True)
    assert (column(tmp_path / "out.jsonl", "predicted"), provider.billed) == (labels_of(PAIRS), billed + 1)


def test_workers_share_the_drivers_corpus_statistics(source, tmp_path):
    api.label("bm25", source, output="here.jsonl")
    api.label("bm25", source, output="there.jsonl", ray="auto")
    assert (tmp_path / "there.jsonl").read_bytes() == (tmp_path / "here.jsonl").read_bytes()


def test_a_model_in_the_drivers_folder_travels_to_the_workers_and_cuts_are_reported(tmp_path, caplog):
    tokenizer = AutoTokenizer.from_pretrained(CAUSAL)
    shape = {"hidden_size": 16, "intermediate_size": 32, "num_attention_heads": 2, "num_key_value_heads": 2}
    torch.manual_seed(0)
    for part in (
        tokenizer,
        Qwen2ForCausalLM(Qwen2Config(vocab_size=len(tokenizer), num_hidden_layers=1, **shape)),
    ):
        part.save_pretrained("tiny")
    pairs, spec = [*PAIRS[:4], Pair("long " * 400, "sofa")], "local:tiny,precision=fp32,max_length=200"
    api.label(spec, write_pairs(tmp_path / "in.jsonl", pairs), output="out.jsonl", ray="auto")
    assert "1 of 5 pairs was cut" in caplog.text
    here = load(spec).score(pairs)
    assert (here.usage.reused, here.scores.tolist()) == (5, column(tmp_path / "out.jsonl", "score"))


def test_link_dedup_and_mine_give_on_workers_what_they_give_here(provider, monkeypatch, tiny_bert):
    monkeypatch.setattr("pairwright.candidates.terms._QUERIES_AT_ONCE", 60)
    monkeypatch.setattr("pairwright.features.matcher.FeaturesMatcher.batch_size", 1000)
    write_products(monkeypatch)
    names, titles = (
        [row[name] for row in rows] for name, rows in zip(("name", "title"), sample_tables(), strict=False)
    )
    jobs = [
        partial(api.link, "ours.csv", "theirs.csv", teacher=TEACHER, max_labels=40),
        partial(api.dedup, names, matcher="tfidf,threshold=0.95"),
        partial(api.mine, names, retriever=f"bi:{tiny_bert}"),
        partial(api.mine, names, titles, retriever="bm25"),
    ]
    for job in jobs:
        assert_frame_equal(job(ray="auto"), job())


def test_a_large_job_gives_on_workers_what_it_gives_here(provider, monkeypatch):
    make_jobs_large(monkeypatch)
    monkeypatch.setattr("pairwright.linkage.scored._SMALLEST_BATCH", 300)
    job = partial(api.link, *people(monkeypatch)[:2], teacher=TEACHER, max_labels=60)
    assert_frame_equal(job(ray="auto"), job())


def test_workers_leave_no_copy_of_the_matcher_and_a_busy_cluster_still_finishes(source, tmp_path):
    def copies():
        return set(Path(tempfile.gettempdir()).glob("pairwright-worker-*"))

    before, other_job = (
        copies(),
        ray.remote(num_cpus=1)(type("OtherJob", (), {"start": lambda _: 1})).remote(),
    )
    ray.get(other_job.start.remote())
    api.label("bm25", source, output="out.jsonl", ray="auto")
    ray.kill(other_job)
    assert len(column(tmp_path / "out.jsonl", "score")) == len(PAIRS) and copies() <= before
