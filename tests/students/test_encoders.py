import random
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sentence_transformers import CrossEncoder, SentenceTransformer

from pairwright import Embedder, InputError, Pair, api, load
from pairwright.training.batching import scoring_batches, training_batches
from pairwright.training.loop import Schedule, Task, train
from tests.support import BI, CROSS, labels_of, make_pairs, write_pairs

TEXTS = [(pair.text_a, pair.text_b) for pair in make_pairs(3, start=500)] + [
    ("花呗怎么还款 " * 40, "如何还花呗")
]
SMALL = "layers=1,precision=fp32"


@pytest.mark.parametrize("spec", [CROSS, f"{BI},pool=cls"])
def test_a_saved_student_scores_the_same_in_sentence_transformers(spec, tmp_path):
    api.train(f"{spec},{SMALL}", write_pairs(tmp_path / "in.jsonl", make_pairs(24)), output="student")
    if spec == CROSS:
        theirs = CrossEncoder("student").predict(TEXTS)
    else:
        model = SentenceTransformer("student")
        theirs = model.similarity_pairwise(
            *(model.encode(list(side)) for side in zip(*TEXTS, strict=True))
        ).tolist()
    assert load("student,precision=fp32").score(TEXTS).scores == pytest.approx(theirs, abs=1e-4)


def test_soft_labels_are_learned_as_probabilities():
    pairs = [replace(pair, label=0.3 + 0.4 * pair.label) for pair in make_pairs(8)]
    student = load(f"{CROSS},{SMALL},epochs=40,lr=1e-3").fit(pairs, dev=pairs)
    assert student.score(pairs).scores == pytest.approx([pair.label for pair in pairs], abs=0.12)


def test_named_classes_are_learned_and_saved(tmp_path):
    names = ["contradiction", "entailment", "neutral"]
    pairs = [Pair(f"premise {n}", f"it is {names[n % 3]}", names[n % 3]) for n in range(12)]
    load(f"{CROSS},{SMALL},epochs=15,lr=1e-3").fit(pairs, dev=pairs).save("student")
    scores = load("student").score(pairs)
    assert (scores.predicted, scores.classes[0]) == (labels_of(pairs), "entailment")
    with pytest.raises(InputError, match="named classes"):
        load(BI).fit(pairs, dev=pairs)


def test_the_same_seed_gives_the_same_student_in_bf16_too():
    pairs = make_pairs(8)
    first, second = (
        load(f"{CROSS},layers=1,precision=bf16,epochs=1").fit(pairs, dev=pairs) for _ in range(2)
    )
    assert first.score(pairs).scores.tolist() == second.score(pairs).scores.tolist()


def test_the_epoch_that_dev_likes_best_is_kept():
    model, ratings, weights = torch.nn.Linear(1, 1), iter([0.2, 0.9, 0.5]), []

    def judge():
        weights.append(model.bias.item())
        return next(ratings)

    train(Task(model, [1] * 8, lambda batch: model.bias.sum()), Schedule(3, 0.1, 2, 0), judge)
    assert weights[0] > model.bias.item() == weights[1] > weights[2]


def test_a_student_that_gives_one_class_is_warned_of(caplog):
    load(f"{CROSS},{SMALL},epochs=1,threshold=2").fit(make_pairs(8), dev=make_pairs(8, start=8))
    assert "100% of the dev pairs one class (0)" in caplog.text


def test_a_model_never_trained_on_pairs_refuses_to_score():
    with pytest.raises(InputError, match="never been trained"):
        load(BI.replace("bi:", "cross:")).score(TEXTS)


def test_only_a_bi_encoder_embeds():
    assert not isinstance(load(CROSS), Embedder)
    assert np.linalg.norm(load(f"{BI},{SMALL}").embed(["a", "花呗"]), axis=1) == pytest.approx([1, 1])


@given(st.lists(st.integers(1, 200), max_size=200), st.integers(1, 9))
def test_batches_hold_every_example_once(lengths, size):
    scoring = list(scoring_batches(lengths, 400))
    for batches in (training_batches(lengths, size, random.Random(0)), scoring):
        assert sorted(index for batch in batches for index in batch) == list(range(len(lengths)))
    assert all(len(batch) * max(lengths[index] for index in batch) <= 400 for batch in scoring)


def test_training_batches_waste_little_on_padding():
    lengths = random.Random(0).choices(range(5, 100), k=3200)
    padded = sum(len(b) * max(lengths[i] for i in b) for b in training_batches(lengths, 16, random.Random(0)))
    assert padded < 1.05 * sum(lengths)
