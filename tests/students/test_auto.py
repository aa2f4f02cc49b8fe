"""`auto`: choosing, blending, keeping to a time and a speed, and teaching a faster kind."""

import json
import socket
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from sentence_transformers import CrossEncoder, SentenceTransformer

from pairwright import Pair, api, load
from pairwright.demo.sample import sample_splits
from pairwright.ensembles.leaderboard import Leaderboard, Trial
from pairwright.ensembles.stacking import Stacker, forward_selection
from pairwright.training import loop
from tests.support import BI, CROSS, column, labels_of, make_pairs, write_pairs
from tests.tiny_models import write_encoder

TRAIN, DEV, TEST = make_pairs(80), make_pairs(40, start=100), make_pairs(40, start=200)
TREES_ALONE = "auto,bi=none,cross=none,base=none"


def noisy_logits(generator, truth, strength):
    return np.stack([np.zeros(len(truth)), strength * truth + generator.normal(size=len(truth))], axis=1)


def test_members_that_help_are_blended_and_those_that_add_nothing_are_mostly_dropped():
    both = useless = 0
    for seed in range(8):
        generator = np.random.default_rng(seed)
        truth = generator.integers(2, size=300)
        logits = [noisy_logits(generator, truth, strength) for strength in (1.5, 1.2, 0, 0, 0)]
        chosen = forward_selection([*logits, logits[0] * 3 + 1], truth, lambda _: True)
        both += 1 in chosen and bool({0, 5} & set(chosen))
        useless += len({2, 3, 4} & set(chosen))
    assert both == 8 and useless <= 3


def test_a_stack_is_calibrated_and_a_lone_member_keeps_its_ranking():
    generator = np.random.default_rng(0)
    truth = generator.integers(2, size=4000)
    logits = noisy_logits(generator, truth, 2)
    assert Stacker.fit([logits], truth).weights[0] == pytest.approx(2, abs=0.15)
    assert Stacker.fit([-logits], truth).weights[0] > 0


def test_it_tries_each_step_prints_and_saves_a_leaderboard_and_drops_random_encoders(cli, tiny_bert):
    spec = f"auto,bi={tiny_bert},cross={tiny_bert},base=missing/model"
    result = cli(
        "train",
        spec,
        write_pairs(Path("a.jsonl"), TRAIN),
        "--dev",
        write_pairs(Path("b.jsonl"), DEV),
        "-o",
        "m",
    )
    board = json.loads(Path("m/leaderboard.json").read_bytes())
    assert [trial["name"].partition(":")[0] for trial in board["trials"]] == ["features", "bi", "bi", "cross"]
    assert board["members"] == ["features"] and "missing/model was not trained" in board["notes"][0]
    assert "pairs a second" in result.err and not Path("m/bi").exists()
    assert load("m").score(TEST).predicted == labels_of(TEST)


@pytest.mark.parametrize(("of_the_blend", "explained"), [(0.516, True), (0.5289, False), (0.54, False)])
def test_the_leaderboard_explains_a_result_that_is_not_its_highest_row(of_the_blend, explained):
    trials = [
        Trial(name=name, quality=quality, seconds=1, pairs_per_second=1, kept=True)
        for name, quality in {"features": 0.437, "bi": 0.529, "their blend": of_the_blend}.items()
    ]
    stacker = Stacker(weights=[1, 1], biases=[0, 0])
    board = Leaderboard(
        metric="AP", dev_pairs=9, trials=trials, notes=[], members=["features", "bi"], stacker=stacker
    )
    assert ("does not have the highest AP" in str(board)) == explained


def test_it_is_never_worse_on_dev_than_an_untrained_model_and_exports_it():
    splits = sample_splits()
    misleading = [replace(pair, label=1 - pair.label) for pair in splits["pool"][:40]]
    auto = load(f"auto,bi={BI.removeprefix('bi:')},cross=none,base=none").fit(misleading, dev=splits["dev"])
    quality = {trial.name: trial.quality for trial in auto.leaderboard.trials}
    assert (
        max(trial.quality for trial in auto.leaderboard.trials if trial.kept)
        >= quality["bi:all-MiniLM-L6-v2, untrained"]
    )
    auto.save("m")
    exported = api.export("m", output="fast", precision="fp32")
    assert exported.members["bi"].spec.kind == "onnx-bi" and exported.threshold == auto.threshold
    assert exported.score(TEST[:8]).scores == pytest.approx(auto.score(TEST[:8]).scores, abs=0.02)
    assert "all-MiniLM-L6-v2 scores" in exported.explain(TEST[:1])[0]


def test_a_time_limit_ends_training_early_with_a_check_on_dev(tiny_bert):
    student = load(f"cross:{tiny_bert},epochs=100000,time=1.5").fit(TRAIN[:16], dev=DEV[:20])
    history = student._curves
    assert history.dev_steps[-1] == len(history.losses) < 100_000


def test_too_little_time_leaves_the_encoders_out_and_says_so(tiny_bert):
    auto = load(f"auto,time=1,bi={tiny_bert}").fit(TRAIN)
    assert len(auto.leaderboard.trials) == 1 and all("too little time" in n for n in auto.leaderboard.notes)
    assert auto.score(TEST).predicted == labels_of(TEST)


def test_ctrl_c_saves_the_best_so_far(tiny_bert, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(loop._Training, "_update", interrupt)
    with pytest.raises(KeyboardInterrupt):
        api.train(f"auto,bi={tiny_bert}", write_pairs(Path("a.jsonl"), TRAIN), output="m")
    assert load("m").trained_on["interrupted"] and load("m").score(TEST).predicted == labels_of(TEST)


def test_a_model_that_is_too_slow_labels_the_pool_for_a_faster_one():
    splits = sample_splits()
    pool = write_pairs(Path("pool.jsonl"), splits["pool"][40:], labelled=False)
    train, dev = (
        write_pairs(Path("a.jsonl"), splits["pool"][:40]),
        write_pairs(Path("b.jsonl"), splits["dev"]),
    )
    auto = api.train("auto,speed=1e9,cross=none,base=none", train, dev=dev, pool=pool, output="m")
    assert "features, taught on 280 more pairs" in [trial.name for trial in auto.leaderboard.trials]
    assert list(auto.members) == ["features"] and "Nothing reaches speed=" in auto.leaderboard.notes[-1]


def test_named_classes(tiny_bert):
    def named(pairs):
        return [Pair(pair.text_a, pair.text_b, "same" if pair.label else "other") for pair in pairs]

    auto = load(f"auto,cross={tiny_bert},base=none").fit(named(TRAIN), dev=named(DEV))
    assert auto.score(TEST).predicted == labels_of(named(TEST))


def test_under_auto_a_fast_model_picks_the_rounds_and_a_rerun_trains_nothing(provider, cli):
    write_pairs(Path("pool.jsonl"), make_pairs(600, start=1000), labelled=False)
    words = [
        "distill",
        "pool.jsonl",
        "--teacher",
        "qwen:qwen-plus",
        "--student",
        TREES_ALONE,
        "--max-labels",
        300,
    ]
    words += [
        "--dev",
        write_pairs(Path("dev.jsonl"), DEV),
        "--test",
        write_pairs(Path("test.jsonl"), TEST),
        "-o",
        "out",
    ]
    first = cli(*words)
    assert first.code == 0 and first.err.count("pairs a second") == 1 and first.err.count("Round ") == 5
    assert len(column(Path("out/labels.jsonl"), "predicted")) == load("out/student").training.labels == 300
    assert json.loads(Path("out/report.json").read_bytes())["matchers"][1]["metrics"]["accuracy"] == 1
    billed, again = provider.billed, cli(*words)
    assert (provider.billed, "so it is kept" in again.err, "Round " in again.err) == (billed, True, False)


def test_the_encoders_that_it_keeps_open_in_sentence_transformers(monkeypatch):
    monkeypatch.setattr("pairwright.ensembles.standings.forward_selection", lambda *_: [0, 2, 3])
    splits, texts = sample_splits(), [(pair.text_a, pair.text_b) for pair in TEST[:4]]
    models = {"bi": BI.removeprefix("bi:"), "cross": CROSS.removeprefix("cross:"), "base": "none"}
    monkeypatch.setattr("pairwright.ensembles.standings.Standings.quality", lambda *_: 0.5)
    load("auto", **models).fit(splits["pool"][:16], dev=splits["dev"][:24]).save("run/student")
    theirs = CrossEncoder("run/student/cross").predict(texts)
    assert load("run/student/cross,precision=fp32").score(texts).scores == pytest.approx(theirs, abs=1e-4)
    theirs = SentenceTransformer("run/student/bi").encode(list(texts[0]))
    assert load("run/student/bi,precision=fp32").embed(texts[0]) == pytest.approx(theirs, abs=1e-4)


def test_pairs_too_few_to_hold_out_still_choose_between_features_and_an_untrained_encoder():
    splits = sample_splits()
    auto = load("auto").fit(splits["pool"][:50])
    names = [trial.name for trial in auto.leaderboard.trials if trial.spec]
    assert names == ["features", "bi:all-MiniLM-L6-v2, untrained"] and "bi" in auto.members
    assert auto.training.pairs == 50 and auto.leaderboard.trials[0].quality < 0.9


@pytest.mark.parametrize("named", [False, True])
def test_pairs_too_few_to_choose_on_train_features_alone(named):
    def labelled(pairs):
        return [replace(p, label="same" if p.label else "other") for p in pairs] if named else pairs

    load("auto").fit(labelled(TRAIN[:16])).save("m")
    auto = load("m")
    assert (list(auto.members), auto.threshold) == (["features"], 0.5)
    assert auto.score(TEST).predicted == labels_of(labelled(TEST))


def test_a_small_pool_does_not_fetch_the_base_model():
    notes = load("auto,bi=none,cross=none").fit(TRAIN).leaderboard.notes
    assert notes == [
        "cross:cross-encoder/stsb-roberta-base was not trained: there are too few labelled pairs."
    ]


def test_without_a_hub_it_trains_what_is_on_this_machine(tiny_bert, monkeypatch):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"http://127.0.0.1:{deaf.getsockname()[1]}"
        monkeypatch.setattr("huggingface_hub.hf_hub_url", lambda model, name: f"{address}/{model}/{name}")
        board = load(f"auto,bi=some/model,cross={tiny_bert},base=none").fit(TRAIN).leaderboard
    assert [trial.name.partition(":")[0] for trial in board.trials] == ["features", "cross"]
    assert "cannot be reached" in board.notes[0]


def test_an_encoder_that_cannot_read_the_pairs_gives_way_to_a_multilingual_one(tmp_path, monkeypatch):
    multilingual = write_encoder(tmp_path / "multilingual", "xlm-roberta", num_hidden_layers=1)
    monkeypatch.setattr("pairwright.ensembles.model_search.MULTILINGUAL", str(multilingual))
    thai = [Pair(f"สั่งซื้อสินค้า {n}", "ยกเลิกคำสั่งซื้อ", float(n % 2)) for n in range(10)]
    board = load("auto,cross=none,base=none").fit([*TRAIN, *thai], dev=DEV).leaderboard
    assert "lacks too many of the texts" in board.notes[0] and "bi:multilingual" in str(board)


def test_a_blend_fails_the_rows_that_its_encoder_cannot_read(tiny_bert, monkeypatch):
    monkeypatch.setattr("pairwright.ensembles.standings.forward_selection", lambda *_: [0, 1])
    odd = Pair("花呗怎么还款", "my sofa", 0.0)
    auto = load(f"auto,bi=none,cross={tiny_bert},base=none").fit([*TRAIN, odd], dev=[*DEV, odd.swapped()])
    scores = auto.score([odd, TEST[0]])
    assert scores.predicted == [None, 1] and "outside the model's vocabulary" in scores.errors[0]
