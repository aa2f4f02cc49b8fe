"""The loop that every student shares."""

import json
import logging
import os
import random
import signal
from dataclasses import replace
from itertools import count, pairwise
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.optim.optimizer import register_optimizer_step_pre_hook

from benchmarks import training_speed
from pairwright import InputError, Pair, load
from pairwright.matchers.batching import length_groups, scoring_batches, training_batches
from pairwright.training.checkpoint import Checkpoint
from pairwright.training.loop import Schedule, Task, train
from tests.support import make_pairs, start, wait_until, write_pairs

INPUTS = torch.linspace(-1, 1, 12)[:, None]
SCHEDULE = Schedule(3, 0.1, 4, 0)


def regression(dropout=0.0, before_each=lambda: None):
    torch.manual_seed(0)
    model = torch.nn.Sequential(torch.nn.Linear(1, 4), torch.nn.Dropout(dropout), torch.nn.Linear(4, 1))

    def loss(batch):
        before_each()
        return (model(INPUTS[batch]) - INPUTS[batch] ** 2).square().mean()

    return Task(model, [1] * len(INPUTS), loss)


def weights_of(task):
    return torch.cat([weight.flatten() for weight in task.model.parameters()]).tolist()


def interrupting(after):
    calls = count()

    def call():
        if next(calls) == after:
            raise KeyboardInterrupt

    return call


def test_the_weights_that_score_best_on_dev_are_kept():
    task, ratings, seen = regression(), iter([0.2, 0.9, 0.5]), []
    history = train(task, SCHEDULE, lambda: seen.append(weights_of(task)) or ("AP", next(ratings)))
    assert seen[0] != weights_of(task) == seen[1] != seen[2]
    assert (history.dev_steps, history.best_step, len(history.losses)) == ([3, 6, 9], 6, 9)


def test_training_stops_when_patience_runs_out():
    ratings = iter([0.5, 0.4, 0.6, 0.6, 0.1, 0.9])
    history = train(regression(), replace(SCHEDULE, checks=3, patience=2), lambda: ("AP", next(ratings)))
    assert (len(history.losses), history.best_step) == (5, 4)


@pytest.mark.parametrize(("epochs", "ends_after"), [(1000, 100), (20, 60)])
def test_the_time_left_allows_for_the_time_limit(monkeypatch, caplog, epochs, ends_after):
    steps = []
    clock = SimpleNamespace(perf_counter=lambda: len(steps), monotonic=lambda: len(steps))  # A second a step.
    for module in ("training.loop", "core.progress"):
        monkeypatch.setattr(f"pairwright.{module}.time", clock)
    with caplog.at_level(logging.INFO, "pairwright"):
        train(
            regression(before_each=lambda: steps.append(1)), replace(SCHEDULE, epochs=epochs), None, None, 100
        )
    assert len(steps) == ends_after
    assert caplog.messages[0].endswith(f"about {ends_after - 30} seconds left")
    assert ("The time is up, after step 100 of 3,000." in caplog.messages) == (epochs == 1000)


def test_the_speed_benchmark_still_drives_the_loop(tiny_bert, monkeypatch):
    monkeypatch.setattr(training_speed, "MODEL", str(tiny_bert))
    monkeypatch.setattr(training_speed, "time", SimpleNamespace(perf_counter=count().__next__))
    rate, _ = training_speed.our_rate(make_pairs(64), steps=2)
    assert rate == training_speed.BATCH  # The clock ticks once a step.


def test_accumulated_batches_are_one_large_batch():
    whole, in_parts = regression(), regression()
    first = train(whole, replace(SCHEDULE, batch_size=8), None)
    second = train(in_parts, replace(SCHEDULE, batch_size=2, accumulate=4), None)
    assert second.losses == pytest.approx(first.losses, abs=1e-5)
    assert weights_of(in_parts) == pytest.approx(weights_of(whole), abs=1e-4)


def test_the_rate_warms_up_and_then_decays():
    rates = [replace(SCHEDULE, lr=1, warmup=0.4).rate(step, 5) for step in range(5)]
    assert rates == pytest.approx([1 / 2, 1, 1, 2 / 3, 1 / 3])
    assert replace(SCHEDULE, lr=1, warmup=0).rate(0, 5) == 1


def test_gradients_are_clipped():
    task, norms = regression(), []

    def measure(optimizer, *_):
        norms.append(torch.nn.utils.get_total_norm([w.grad for w in task.model.parameters()]).item())

    with register_optimizer_step_pre_hook(measure):
        train(task, replace(SCHEDULE, clip=0.001), None)
    assert norms == pytest.approx([0.001] * 9, rel=0.01)


def test_divergence_is_an_error_that_names_the_rate():
    task = regression()
    with pytest.raises(InputError, match=r"diverged at step 1\. Try less than lr=0\.1"):
        train(replace(task, loss=lambda batch: task.loss(batch) * torch.inf), SCHEDULE, None)


@pytest.mark.parametrize("after", range(12))
def test_a_run_interrupted_anywhere_ends_as_an_unbroken_one(after):
    def run(each_call, checkpoint):
        task = regression(0.3, each_call)
        history = train(
            task, SCHEDULE, lambda: each_call() or ("AP", -abs(sum(weights_of(task)))), checkpoint
        )
        return weights_of(task), history.losses, history.dev_ratings

    with pytest.raises(KeyboardInterrupt):
        run(interrupting(after), Checkpoint("run", 5))
    calls = []
    assert run(lambda: calls.append(1), Checkpoint("run", 5)) == run(lambda: None, None)
    assert len(calls) == 12 - after


def test_a_damaged_checkpoint_is_set_aside(caplog):
    checkpoint = Checkpoint("run", 0)
    first = train(regression(), SCHEDULE, None, checkpoint)
    checkpoint.path.write_bytes(checkpoint.path.read_bytes()[:-20])
    assert train(regression(), SCHEDULE, None, checkpoint).losses == first.losses
    assert "Training starts again" in caplog.text


def test_training_goes_on_where_no_checkpoint_can_be_written(home, caplog):
    home.write_text("a file is in the way")
    assert len(train(regression(), SCHEDULE, None, Checkpoint("run", 0)).losses) == 9
    assert "Cannot write a checkpoint" in caplog.text


def test_checkpoints_that_nobody_came_back_to_are_removed():
    old, recent = Checkpoint("old", 0), Checkpoint("recent", 0)
    for checkpoint in (old, recent):
        train(regression(), SCHEDULE, None, checkpoint)
    os.utime(old.path, (0, 0))
    Checkpoint("new", 0)
    assert (old.path.exists(), recent.path.exists()) == (False, True)


def test_a_killed_command_resumes_to_the_same_model(tiny_bert, tmp_path, home, cli):
    pairs = write_pairs(tmp_path / "pairs.jsonl", make_pairs(100))
    spec = f"cross:{tiny_bert},epochs=3,batch_size=4"
    process = start("train", f"{spec},checkpoint_minutes=0", pairs, "-o", "resumed")
    wait_until(lambda: list(home.glob("checkpoints/*.safetensors")))
    process.kill()
    assert "will take about" in process.communicate()[1] and process.returncode == -signal.SIGKILL

    assert "Resuming" not in cli("train", f"{spec},seed=1", pairs, "-o", "other").err
    assert "Resuming" in cli("train", spec, pairs, "-o", "resumed").err
    assert "Resuming" not in cli("train", spec, pairs, "-o", "unbroken").err
    resumed, unbroken = (load(name).score(make_pairs(5)).scores for name in ("resumed", "unbroken"))
    assert resumed == pytest.approx(unbroken, abs=1e-5)


def test_fitting_again_after_an_interruption_resumes(tiny_bert):
    pairs, interrupt = make_pairs(32), interrupting(after=2)
    student, unbroken = (load(f"cross:{tiny_bert},lr=1e-3") for _ in range(2))
    student.transformer()[0].register_forward_hook(lambda *_: interrupt())
    steps = []
    with register_optimizer_step_pre_hook(lambda *_: steps.append(1)):
        with pytest.raises(KeyboardInterrupt):
            student.fit(pairs, dev=pairs)
        student.fit(pairs, dev=pairs)
    assert len(steps) == 4
    assert student.score(pairs).scores == pytest.approx(unbroken.fit(pairs, dev=pairs).score(pairs).scores)


def test_curves_are_saved_and_survive_saving_again(tiny_bert):
    pairs = make_pairs(32)
    load(f"cross:{tiny_bert},checks=2").fit(pairs, dev=pairs).save("first")
    load("first").save("second")
    curves = json.loads(Path("second/curves.json").read_bytes())
    assert (len(curves["losses"]), curves["dev_steps"], curves["format_version"]) == (4, [1, 2, 3, 4], 1)
    assert curves["dev_ratings"] == load("second").trained_on["dev_ratings"]
    assert "Dev average precision" in Path("second/curves.svg").read_text()


@pytest.mark.parametrize(("kind", "cut"), [("cross", 3), ("bi", 1)])
def test_truncated_texts_are_counted(kind, cut, tiny_bert, caplog):
    """Of 16 tokens, a pair's texts have 13, and a lone text 14."""
    lengths = [(2, 11), (3, 30), (7, 8)]
    pairs = [Pair("cat " * a, "dog " * b, float(a == 2)) for a, b in lengths]
    with caplog.at_level(logging.INFO, "pairwright"):
        student = load(f"{kind}:{tiny_bert},max_length=16,epochs=1").fit(pairs, dev=pairs)
    assert student.trained_on["truncated_texts"] == cut
    assert f"Cut to fit: {cut} training text" in caplog.text


@given(st.lists(st.integers(1, 200), min_size=1, max_size=200), st.integers(1, 9))
def test_batches_hold_every_example_once(lengths, size):
    scoring, groups = list(scoring_batches(lengths, 400)), length_groups(lengths, 10 * size)
    for batches in (training_batches(lengths, size, random.Random(0)), scoring, groups):
        assert sorted(index for batch in batches for index in batch) == list(range(len(lengths)))
    assert all(len(batch) * max(lengths[index] for index in batch) <= 400 for batch in scoring)
    assert all(lengths[short[-1]] < lengths[long[0]] for short, long in pairwise(groups))


def test_training_batches_waste_little_on_padding():
    lengths = random.Random(0).choices(range(5, 100), k=3200)
    padded = sum(len(b) * max(lengths[i] for i in b) for b in training_batches(lengths, 16, random.Random(0)))
    assert padded < 1.05 * sum(lengths)
