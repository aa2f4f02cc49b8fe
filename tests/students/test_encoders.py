from dataclasses import replace

import numpy as np
import pytest
from sentence_transformers import CrossEncoder, SentenceTransformer

from pairwright import Embedder, InputError, Pair, api, load
from pairwright.training.classifier import weighted_targets
from tests.support import BI, CROSS, labels_of, make_pairs, write_pairs
from tests.tiny_models import ENCODERS, write_encoder

TEXTS = [(pair.text_a, pair.text_b) for pair in make_pairs(3, start=500)] + [
    ("how do I repay 花呗 " * 200, "repay 花呗")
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


@pytest.mark.parametrize("architecture", ENCODERS)
def test_each_architecture_trains_and_scores_as_in_transformers(architecture, tmp_path):
    model, pairs = write_encoder(tmp_path / "model", architecture), make_pairs(6)
    load(f"cross:{model},epochs=30,lr=3e-3,precision=fp32").fit(pairs, dev=pairs).save("student")
    student = load("student,precision=fp32")
    assert student.score(pairs).predicted == labels_of(pairs)
    assert student.score(TEXTS).scores == pytest.approx(CrossEncoder("student").predict(TEXTS), abs=1e-4)
    assert load(f"bi:{model},layers=1,epochs=1").fit(pairs, dev=pairs).score(TEXTS).errors == [None] * 4


@pytest.mark.parametrize(
    ("weights", "share"), [(None, 0.25), ("balanced", 0.5), ("1:9", 0.75), ({0: 3}, 0.1)]
)
def test_class_weights_move_the_learned_probability(weights, share, tiny_bert):
    pairs = [Pair("a", "b", float(number == 0)) for number in range(4)]
    student = load(f"cross:{tiny_bert},epochs=60,lr=3e-3,precision=fp32", class_weights=weights).fit(
        pairs, dev=pairs
    )
    student.save("student")
    assert load("student").score(pairs[:1]).scores[0] == pytest.approx(share, abs=0.06)


def test_class_weights_name_classes_and_keep_the_total():
    pairs = [Pair("a", "b", "neutral"), Pair("a", "b", "other", weight=2)]
    assert weighted_targets(pairs, ["neutral", "other"], {"neutral": 4}).tolist() == [[2, 0], [0, 1]]
    with pytest.raises(InputError, match="Did you mean 'neutral'"):
        weighted_targets(pairs, ["neutral", "other"], {"nuetral": 4})
    for wrong in ("3", "1:0", "1:x", "1:nan"):
        with pytest.raises(InputError, match="write 'balanced'"):
            load(f"{CROSS},class_weights={wrong}")


def test_both_orders_teaches_the_reverse_of_each_pair(tiny_bert):
    """A model that saw one order alone would learn to go by the first text, and get every reverse wrong."""
    pairs = [
        Pair("cat", "dog", 1.0),
        Pair("dog", "sofa", 0.0),
        Pair("sofa", "kettle", 1.0),
        Pair("kettle", "cat", 0.0),
    ]
    student = load(f"cross:{tiny_bert},epochs=80,lr=1e-2,both_orders=true,precision=fp32").fit(
        pairs, dev=pairs
    )
    assert student.score([(pair.text_b, pair.text_a) for pair in pairs]).predicted == labels_of(pairs)
    directed = [Pair("a", "b", "entailment"), Pair("c", "d", "neutral")]
    with pytest.raises(InputError, match="order does not matter"):
        student.fit(directed, dev=directed)


def test_a_student_that_gives_one_class_is_warned_of(caplog):
    load(f"{CROSS},{SMALL},epochs=1,threshold=2").fit(make_pairs(8), dev=make_pairs(20, start=8))
    assert "100% of the dev pairs one class (0)" in caplog.text


@pytest.mark.parametrize(("rate", "blamed"), [("", False), (",lr=1e-5", False), (",lr=0.01", True)])
def test_that_warning_blames_only_a_rate_above_the_default(caplog, tiny_bert, rate, blamed):
    load(f"cross:{tiny_bert},epochs=1,threshold=2{rate}").fit(make_pairs(8), dev=make_pairs(20, start=8))
    assert "more labels, more epochs" in caplog.text
    assert ("may have made it collapse, so try the default of 0.0001" in caplog.text) == blamed


def test_a_model_never_trained_on_pairs_refuses_to_score():
    with pytest.raises(InputError, match="never been trained"):
        load(BI.replace("bi:", "cross:")).score(TEXTS)


def test_only_a_bi_encoder_embeds():
    assert not isinstance(load(CROSS), Embedder)
    assert np.linalg.norm(load(f"{BI},{SMALL}").embed(["a", "my 花呗"]), axis=1) == pytest.approx([1, 1])
