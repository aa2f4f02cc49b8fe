"""`auto`'s plan: who gets the time, the estimate, `blend=` and `latency=`."""

import json
import random
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from pairwright import InputError, api, load
from pairwright.demo.sample import sample_splits
from pairwright.ensembles.options import AutoOptions, Clock
from pairwright.ensembles.planning import Outlook, Pace, plan
from pairwright.ensembles.speeding import Profile, Speeder, _Export
from pairwright.ensembles.standings import Standings
from pairwright.export.pipeline import encoders_in
from tests.support import BI, labels_of, make_pairs, write_pairs
from tests.tiny_models import write_encoder

TRAIN, DEV, TEST = make_pairs(80), make_pairs(40, start=100), make_pairs(40, start=200)


def outlooks(pairs, aucs, rates=(60, 75, 30)):
    """A small bi-encoder, a small cross-encoder and a large one, which train `rates` pairs a second."""
    return [
        Outlook(Pace(1 / rate, 300 / rate, pairs, 2), 800, auc, is_large=place == 2, starts_late=place > 0)
        for place, (auc, rate) in enumerate(zip(aucs, rates, strict=True))
    ]


def seconds_of(allowances):
    return [each.seconds for each in allowances]


@pytest.mark.parametrize("aucs", [(0.64, 0.53, 0.56), (0.65, 0.55, 0.5), (0.66, 0.6, 0.52)])
def test_a_long_time_goes_to_the_large_cross_encoder_although_it_trails_after_its_trial(aucs):
    assert seconds_of(plan(outlooks(32_000, aucs), 0.69, 2100)) == pytest.approx([0, 0, 2100])


def test_a_short_time_goes_to_the_encoder_that_is_fast_and_ahead():
    given = plan(outlooks(32_000, (0.83, 0.6, 0.65), rates=(60, 75, 5)), 0.83, 150)
    assert seconds_of(given) == pytest.approx([150, 0, 0])


def test_no_time_goes_to_encoders_that_cannot_reach_what_is_in_hand():
    assert seconds_of(plan(outlooks(4000, (0.85, 0.85, 0.9)), 0.99, 500)) == [0, 0, 0]


@pytest.mark.parametrize("seed", range(20))
def test_a_plan_keeps_to_the_time_and_more_time_never_lowers_a_forecast(seed):
    draw = random.Random(seed)
    rates, aucs = [draw.uniform(2, 500) for _ in range(3)], [draw.uniform(0.4, 1) for _ in range(3)]
    given, seconds = outlooks(draw.randint(1600, 100_000), aucs, rates), draw.uniform(-50, 3000)
    shares = plan(given, max(aucs), seconds, only_one=bool(seed % 2))
    assert sum(seconds_of(shares)) <= max(seconds, 0) + 1e-6
    assert sum(map(bool, seconds_of(shares))) <= (1 if seed % 2 else 3)
    for outlook, share, longer in zip(given, shares, plan(given, max(aucs), seconds + 500), strict=True):
        assert 0 <= share.seconds <= outlook.pace.full_seconds + 1e-6
        assert share.forecast <= longer.forecast + 1e-3


def test_trials_show_that_random_encoders_cannot_win_and_it_ends_early(tiny_bert):
    draw = random.Random(0)
    train = [replace(pair, text_b=f"{pair.text_b} {draw.random()}") for pair in make_pairs(1600, start=1000)]
    auto = load(f"auto,bi=none,cross={tiny_bert},base=none").fit(train, dev=DEV)
    [share] = auto.leaderboard.plan
    assert share.seconds == 0 and share.after_trial < share.forecast < 1
    assert "not trained further" in str(auto.leaderboard) and list(auto.members) == ["features"]
    assert auto.leaderboard.trials[-1].name.endswith("after its trial")


def test_it_says_how_long_it_will_take_before_it_trains(cli, tiny_bert):
    train, dev = write_pairs(Path("a.jsonl"), TRAIN), write_pairs(Path("b.jsonl"), DEV)
    said = cli("train", f"auto,bi=none,cross={tiny_bert},base=none", train, "--dev", dev, "-o", "m").err
    estimate = load("m").leaderboard.estimated_seconds
    assert said.index(f"auto will take about {estimate:.0f} seconds") < said.index("Training cross:")


# Blending saved matchers.


def test_saved_matchers_are_blended_without_training_and_copied_into_the_result(cli):
    splits = sample_splits()
    load(BI).save("meaning")
    load("tfidf").fit(splits["pool"]).save("words")
    train, dev = (write_pairs(Path(f"{key}.jsonl"), splits[key][:100]) for key in ("pool", "dev"))
    assert cli("train", "auto,blend=words,meaning", train, "--dev", dev, "-o", "m").code == 0
    alone = load("meaning").score(splits["test"][:8]).scores
    shutil.rmtree("meaning")
    auto = load("m")
    assert [trial.name for trial in auto.leaderboard.trials[:3]] == ["features", "words", "meaning"]
    assert auto.members["saved-2"].score(splits["test"][:8]).scores == pytest.approx(alone, abs=1e-3)
    assert not any(auto.score(splits["test"][:8]).errors)


def test_blend_refuses_what_it_cannot_use_and_never_replaces_a_member(cli):
    load("tfidf").fit(TRAIN).save("words")
    load("qwen:qwen-plus").save("paid")
    named = [replace(pair, label="same" if pair.label else "other") for pair in TRAIN]
    load("features").fit(named).save("classes")
    causes = {"missing": "not a saved matcher", "paid": "makes paid calls", "classes": "labels are 1 and 0"}
    for folder, cause in causes.items():
        with pytest.raises(InputError, match=f"blend= names {folder}, .*{cause}"):
            load(f"auto,blend={folder}").fit(TRAIN, dev=DEV)
    with pytest.raises(InputError, match="blend= needs --dev"):
        load("auto,blend=words").fit(TRAIN)
    train, dev = write_pairs(Path("a.jsonl"), TRAIN), write_pairs(Path("b.jsonl"), DEV)
    assert cli("train", "auto,blend=words", train, "--dev", dev, "-o", "words").code == 2
    assert load("words").spec.kind == "tfidf"


# latency=


def milliseconds_by_depth(standings, matcher):
    """A stand-in for the stopwatch, since real times vary: a layer takes 1 ms exported, and 4 in torch."""
    if members := getattr(matcher, "members", None):
        return sum(milliseconds_by_depth(standings, member) for member in members.values())
    if matcher.spec.kind == "onnx-bi":
        graph = matcher._runtime.exported.graph
        return float(sum(f"layer.{number}/".encode() in graph for number in range(6)))
    return 24.0 if encoders_in(matcher) else 1.5


@pytest.mark.parametrize(
    ("latency", "tried", "left_out"),
    [(7, ["exported"], ["shrunk", "taught"]), (4.2, ["shrunk to 3 layers and exported", "taught on 20"], [])],
)
def test_it_exports_shrinks_and_teaches_only_as_far_as_the_latency_needs(
    latency, tried, left_out, monkeypatch, tmp_path
):
    monkeypatch.setattr(Standings, "milliseconds", milliseconds_by_depth)
    encoder, pairs = write_encoder(tmp_path / "six", "bert", num_hidden_layers=6), sample_splits()["pool"]
    scores = load(f"bi:{encoder}").score(pairs).scores  # As labels, these make it the best model.
    pairs = [replace(p, label=float(s > np.median(scores))) for p, s in zip(pairs, scores, strict=True)]
    auto = load(f"auto,latency={latency},bi={encoder},cross=none,base=none")
    auto.use_pool(pairs[24:44])
    auto.fit(pairs[:24], dev=pairs[44:124]).save("m")
    board = load("m").leaderboard
    names = " ".join(trial.name for trial in board.trials)
    assert [each for each in tried + left_out if each in names] == tried, names
    assert board.milliseconds == milliseconds_by_depth(None, load("m")) <= latency
    assert load("m").score(TEST).scores == pytest.approx(auto.score(TEST).scores, abs=1e-6)


def test_shrinking_leaves_teaching_its_time_unless_it_can_learn_from_enough_pairs():
    options = AutoOptions(latency=3)
    standings, features = Standings(options, TRAIN, DEV), load("features").fit(TRAIN)
    standings.add("features", "features", features, 0, milliseconds=1).trial.pairs_per_second = 3000
    speeder = Speeder(options, standings, TRAIN, make_pairs(10_000, start=1000), Clock(600))
    speeder._first = _Export(features, features, work=21, milliseconds=8, per_pair=0.019, seconds=10)
    needed = {left: speeder.seconds_needed([Profile(21, 0.02)], left) for left in (400, 600, 5000)}
    # An export takes 10 seconds and teaching 200. Shrinking takes 240 at least, and 443 in full.
    assert needed == pytest.approx({400: 210, 600: 600, 5000: 653}, abs=1)


def test_a_latency_is_measured_on_the_result_and_a_miss_is_said(cli):
    train, dev = write_pairs(Path("a.jsonl"), TRAIN), write_pairs(Path("b.jsonl"), DEV)
    met = api.train("auto,latency=500,bi=none,cross=none,base=none", train, dev=dev, output="m")
    assert 0.01 < met.leaderboard.milliseconds <= 500 and met.score(TEST).predicted == labels_of(TEST)
    said = cli("train", "auto,latency=0.001,bi=none,cross=none,base=none", train, "--dev", dev, "-o", "m").err
    assert "Nothing reaches latency=0.001" in said and "ms for one pair" in said
    assert json.loads(Path("m/leaderboard.json").read_bytes())["members"] == ["lexical"]
