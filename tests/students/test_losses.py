"""Bi-encoder losses. In the worked examples a text is a number: its vector's angle, in degrees."""

import math
from dataclasses import replace
from pathlib import Path

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from pairwright import InputError, Pair, load
from pairwright.encoders.losses import Cosent, Cosine, HardTriplet, InBatch, Relations, Simcse, Triplet
from pairwright.training.curves import read_curves
from tests.support import BI, labels_of, make_pairs, write_pairs

LOSSES = ["cosine", "triplet", "triplet,hard_negatives=true", "inbatch", "cosent"]
SOUNDS = [("cat", "it purrs"), ("dog", "it barks"), ("cat", "dog hater"), ("dog", "cat chaser")]


def embed(texts):
    angles = torch.tensor([math.radians(int(text)) for text in texts])
    return torch.stack([angles.cos(), angles.sin()], dim=1).requires_grad_()


def loss_of(kind, rows, seed=0):
    objective = kind(None, [Pair(str(a), str(b), label) for a, b, label in rows])
    torch.manual_seed(seed)
    return objective.loss(objective.examples, embed).item()


def distance(degrees):
    return 2 * math.sin(math.radians(degrees / 2))


@pytest.mark.parametrize(
    ("row", "expected"), [((0, 60, 1), 0.5), ((0, 60, 0), 0.2), ((0, 80, 0), 0), ((0, 60, 0.5), 0.35)]
)
def test_cosine_pulls_matches_to_one_and_others_below_the_margin(row, expected):
    assert loss_of(Cosine, [row]) == pytest.approx(expected, abs=1e-6)


def test_cosent_ranks_matches_above_others():
    assert loss_of(Cosent, [(0, 90, 1), (0, 60, 0)]) == pytest.approx(math.log(1 + math.exp(20 * 0.5)))


def test_simcse_contrasts_each_distinct_text_with_the_others():
    expected = math.log(1 + math.exp(20 * (math.cos(math.radians(20)) - 1)))
    assert loss_of(Simcse, [(0, 20, None), (20, 0, None)]) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("seed", range(5))
def test_a_triplet_takes_the_anchors_labelled_negative(seed):
    rows = [(0, 60, 1), (70, 0, 0), *((200 + n, 10 + n, 0) for n in range(5))]
    assert loss_of(Triplet, rows, seed=seed) == pytest.approx(distance(60) - distance(70) + 0.3, abs=1e-4)


def test_a_triplet_without_one_takes_a_random_text_that_is_no_match():
    found = {round(loss_of(Triplet, [(0, 90, 1), (7, 30, 0), (8, 60, 0)], seed=n), 3) for n in range(30)}
    assert found - {0} == {round(distance(90) - distance(angle) + 0.3, 3) for angle in (30, 60)}


def test_a_hard_triplet_takes_the_closest_text_that_is_no_match():
    rows = [(0, 90, 1), (0, 5, 1), (30, 30, 1), (180, 0, 0)]
    objective = HardTriplet(None, [Pair(str(a), str(b), label) for a, b, label in rows])
    objective._second_texts = ["90"]
    expected = [distance(90) - distance(30) + 0.3, 0, 0]
    assert objective.loss(objective.examples, embed).item() == pytest.approx(sum(expected) / 3, abs=1e-4)


@pytest.mark.parametrize(
    "rows",
    [
        [(0, 40, 1), (0, 10, 1)],
        [(0, 40, 1), (10, 40, 1)],
        [(0, 40, 1), (40, 0, 1)],
        [(0, 40, 1), (40, 10, 1)],
    ],
)
def test_no_known_match_serves_as_an_in_batch_negative(rows):
    assert loss_of(InBatch, rows) == pytest.approx(0, abs=1e-6)


def test_other_texts_do_serve_as_in_batch_negatives():
    assert loss_of(InBatch, [(0, 40, 1), (50, 10, 1)]) > 4


@given(st.lists(st.tuples(st.sampled_from("abcde"), st.sampled_from("abcde"), st.sampled_from([0, 1]))))
def test_a_match_is_never_a_negative(rows):
    relations = Relations(Pair(*row) for row in rows)
    for a, b, label in rows:
        is_match = a == b or (a, b, 1) in rows or (b, a, 1) in rows
        assert relations.match(a, b) == relations.match(b, a) == is_match
        assert (b in relations.negatives(a)) == (not is_match and not label)


@pytest.mark.parametrize("loss", LOSSES)
def test_every_loss_learns_what_the_pretrained_model_gets_wrong(loss):
    pairs = [Pair(thing, text, float(thing == owner)) for thing in ("cat", "dog") for owner, text in SOUNDS]
    student = load(f"{BI},layers=1,loss={loss},epochs=20,lr=1e-3,precision=fp32")
    assert student.calibrate(pairs).score(pairs).predicted != labels_of(pairs)
    student.fit(pairs, dev=pairs)
    assert student.score(pairs).predicted == labels_of(pairs)


@pytest.mark.parametrize(("loss", "sign"), [("cosine", -0.5), ("triplet", 1)])
def test_the_margin_moves_the_first_loss_by_its_own_change(loss, sign, tiny_bert):
    pairs, first = [Pair("cat", "it purrs", 1.0), Pair("cat", "it barks", 0.0)], []
    for margin in (0.4, 0.5):
        spec = f"bi:{tiny_bert},loss={loss},margin={margin},epochs=1,precision=fp32"
        load(spec).fit(pairs, dev=pairs).save(folder := f"saved {margin}")
        assert load(folder).options.margin == margin
        first.append(read_curves(Path(folder)).losses[0])
    assert first[1] - first[0] == pytest.approx(sign * 0.1, abs=1e-3)


@pytest.mark.parametrize("pool", ["cls", "mean", "max"])
def test_each_pooling_is_what_it_says_and_is_saved(pool, tiny_bert):
    matcher = load(f"bi:{tiny_bert},pool={pool},precision=fp32")
    model, tokenizer = matcher.transformer()
    tokens = model(**tokenizer("a red kettle", return_tensors="pt")).last_hidden_state[0].detach()
    pooled = {"cls": tokens[0], "mean": tokens.mean(dim=0), "max": tokens.amax(dim=0)}[pool]
    matcher.save("saved")
    found = load("saved,precision=fp32").embed(["a red kettle", "a much longer text, which pads the first"])[
        0
    ]
    assert found == pytest.approx((pooled / pooled.norm()).numpy(), abs=1e-5)


def test_simcse_learns_from_a_list_of_texts(tiny_bert, cli):
    Path("texts.txt").write_text("\n".join(pair.text_a for pair in make_pairs(64)))
    result = cli("train", f"bi:{tiny_bert},loss=simcse,lr=3e-3,epochs=8", "texts.txt", "-o", "student")
    assert result.code == 0 and "default threshold" in result.err
    student = load("student")
    losses = student._curves.losses
    assert not student.calibrated and sum(losses[-4:]) < sum(losses[:4]) / 2


def test_simcse_ignores_labels_and_takes_its_threshold_from_dev(tiny_bert, tmp_path, cli):
    dev, pairs = write_pairs(tmp_path / "dev.jsonl", make_pairs(20, start=50)), make_pairs(8)
    for name, some in {"bare": [replace(pair, label=None) for pair in pairs], "labelled": pairs}.items():
        path = write_pairs(tmp_path / f"{name}.jsonl", some, labelled=name == "labelled")
        assert cli("train", f"bi:{tiny_bert},loss=simcse", path, "--dev", dev, "-o", name).code == 0
    assert load("bare").calibrated and load("bare").threshold == load("labelled").threshold


@pytest.mark.parametrize(
    ("options", "fault"),
    [
        ("hard_negatives=true", "needs loss=triplet"),
        ("loss=simcse,batch_size=1", "must exceed 1"),
        ("margin=0.8", "needs loss=cosine or loss=triplet"),
        ("loss=cosine,margin=1", "must be below 1"),
    ],
)
def test_recipes_that_cannot_learn_are_refused(options, fault):
    with pytest.raises(InputError, match=fault):
        load(f"bi:model,{options}")


@pytest.mark.parametrize("label", [1.0, None])
@pytest.mark.parametrize("dev", ["none", "matches", "both"])
@pytest.mark.parametrize("loss", ["inbatch", "triplet"])
def test_matches_alone_are_learned(loss, dev, label, tiny_bert):
    sounds = {"cat": "it purrs", "dog": "loud barks", "cow": "a moo", "duck": "quack quack"}
    matches = [Pair(animal, sound, label) for animal, sound in sounds.items()]
    every = [Pair(a, b, float(sounds[a] == b)) for a in sounds for b in sounds.values()]
    student = load(f"bi:{tiny_bert},loss={loss},epochs=25,lr=1e-2,precision=fp32")
    assert student.capabilities.learns_from == "matches" != load(f"bi:{tiny_bert}").capabilities.learns_from
    some = {"none": [], "matches": matches, "both": every}[dev]
    enough = [replace(pair, text_a=pair.text_a + end) for end in ("", ".", "!", "?") for pair in some]
    student.fit(matches, dev=enough or None).save("saved")
    saved = load("saved")
    assert saved.score(every).scores.reshape(4, 4).argmax(axis=1).tolist() == [0, 1, 2, 3]
    assert saved.calibrated == (dev != "none")


def test_one_triplet_trains_though_none_can_be_held_out(tiny_bert):
    triplet = [Pair("cat", "it purrs", 1.0, group="cat"), Pair("cat", "it barks", 0.0, group="cat")]
    student = load(f"bi:{tiny_bert},loss=triplet,epochs=10,lr=1e-2").fit(triplet)
    match, other = student.score(triplet).scores
    assert match > student.threshold > other
    with pytest.raises(InputError, match="two different second texts"):
        student.fit(triplet[:1])
