import json
import random
from dataclasses import replace

import numpy as np
import pytest

from pairwright import InputError, Pair, api, load
from pairwright.training.loop import _Training
from tests.support import NETWORKS, SMALL, labels_of, make_pairs, write_pairs, write_vectors
from tests.tiny_models import write_encoder

OVER_BERT = ("bert-mvlstm", "bertgat")
TRAIN, DEV = make_pairs(40), make_pairs(20, start=40)


@pytest.fixture
def small(tiny_bert):
    return lambda kind, **options: load(
        f"{kind}:{tiny_bert}" if kind in OVER_BERT else f"{kind},{SMALL}", **options
    )


def rate(kind):
    return 3e-3 if kind in OVER_BERT else 2e-2


def random_pairs(count):
    generator = random.Random(0)
    words = ["a", "sofa", "花", "呗", "？", "unheardofbeforeorsince", "7", "my", "😀"]

    def text():
        return " ".join(generator.choices(words, k=generator.choice([1, 1, 2, 3, 5, 8, 17, 90])))

    return [Pair(text(), text()) for _ in range(count)]


@pytest.mark.parametrize("kind", NETWORKS + OVER_BERT)
def test_padding_never_changes_a_score(small, kind):
    options = {"precision": "fp32"} if kind in OVER_BERT else {"max_length": 21}
    matcher, pairs = small(kind, epochs=1, lr=rate(kind), **options).fit(TRAIN, dev=DEV), random_pairs(24)
    matcher.fails_unknown_texts = False
    alone = [matcher.score([pair]).scores[0] for pair in pairs]
    assert matcher.score(pairs).scores == pytest.approx(alone, abs=2e-5)
    assert len(set(alone)) > 12


@pytest.mark.parametrize("kind", NETWORKS + OVER_BERT)
def test_named_classes_are_learned_and_saved(small, kind, tmp_path):
    names = ["neutral", "entailment", "contradiction"]
    texts = ["red old lamp on sale", "red old big sofa", "no such thing"]
    pairs = [Pair("red old big sofa", text, name) for text, name in zip(texts, names, strict=True)]
    small(kind, epochs=40, lr=rate(kind)).fit(pairs, dev=pairs).save(tmp_path / "saved")
    scores = load(tmp_path / "saved").score(pairs)
    assert (scores.predicted, scores.classes[0]) == (labels_of(pairs), "entailment")


@pytest.fixture(scope="module")
def bert_without_dropout(tmp_path_factory):
    """In a random BERT of 32 dimensions, dropout's noise is larger than the effect of two equal words."""
    folder = tmp_path_factory.mktemp("bert")
    return write_encoder(folder, "bert", hidden_dropout_prob=0.0, attention_probs_dropout_prob=0.0)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("kind", NETWORKS + OVER_BERT)
def test_the_hinge_puts_each_match_first(bert_without_dropout, kind, seed):
    things = ["sofa", "bed", "lamp"]
    pairs = [Pair(f"which {a}", f"that {b} there", float(a == b), group=a) for a in things for b in things]
    spec = f"{kind}:{bert_without_dropout}" if kind in OVER_BERT else f"{kind},{SMALL}"
    dev = [replace(pair, text_a=pair.text_a + end) for end in ("", " ", "  ") for pair in pairs]
    matcher = load(spec, loss="hinge", epochs=40, lr=rate(kind), seed=seed).fit(pairs, dev=dev)
    assert matcher.score(pairs).scores.reshape(3, 3).argmax(axis=1).tolist() == [0, 1, 2]
    assert matcher._curves.dev_metric == "MAP"


@pytest.mark.parametrize("seed", range(5))
def test_arc2_learns_from_a_small_vocabulary_whatever_the_seed(small, seed):
    pairs = [replace(pair, label=1 - pair.label) for pair in make_pairs(6)]
    matcher = small("arc2", epochs=40, lr=rate("arc2"), seed=seed).fit(pairs, dev=pairs)
    assert matcher.score(pairs).predicted == labels_of(pairs)


@pytest.mark.parametrize("kind", NETWORKS + OVER_BERT)
def test_each_can_be_a_student(small, kind, provider, tmp_path):
    pool = write_pairs(tmp_path / "pool.jsonl", make_pairs(60, start=100), labelled=False)
    dev = write_pairs(tmp_path / "dev.jsonl", TRAIN)
    api.distill(pool, teacher="openai:m", student=small(kind, epochs=1), dev=dev, output="run")
    student = load(tmp_path / "run" / "student")
    assert (student.spec.kind, student.calibrated) == (kind, True)


@pytest.mark.parametrize("kind", ["esim", *OVER_BERT])
def test_before_training_there_are_no_scores_and_timing_leaves_no_mark(small, kind):
    timed = small(kind, epochs=1)
    assert timed.training_seconds(make_pairs(20, start=500), 100, 10) > 0
    with pytest.raises(InputError, match="never been trained"):
        timed.score([("a", "b")])
    scores = [each.fit(TRAIN, dev=DEV).score(DEV).scores for each in (timed, small(kind, epochs=1))]
    assert np.array_equal(*scores)


@pytest.mark.parametrize("kind", ["drcn", *OVER_BERT])
def test_an_interrupted_run_ends_as_an_unbroken_one(small, kind, monkeypatch, caplog):
    whole, update = small(kind, epochs=2, batch_size=8).fit(TRAIN, dev=DEV), _Training._update

    def interrupted(training, step):
        if training._done == 7:
            raise KeyboardInterrupt
        update(training, step)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(_Training, "_update", interrupted)
        small(kind, epochs=2, batch_size=8).fit(TRAIN, dev=DEV)
    with caplog.at_level("INFO", "pairwright"):
        resumed = small(kind, epochs=2, batch_size=8).fit(TRAIN, dev=DEV)
    assert "after step 7" in caplog.text
    assert np.array_equal(resumed.score(DEV).scores, whole.score(DEV).scores)


def test_words_that_training_never_met_still_match_themselves(small):
    matcher = small("matchpyramid", epochs=10, lr=1e-2, batch_size=8).fit(make_pairs(200), dev=DEV)
    pairs = [(f"order 3 for the {thing}", "my 砂锅") for thing in ("砂锅", "wok")]
    assert matcher.score(pairs).predicted == [1, 0]


def test_further_training_adds_words_and_starts_from_the_same_scores(small, tmp_path):
    small("re2", epochs=1).fit(TRAIN, dev=DEV).save(tmp_path / "first")
    matcher = load(tmp_path / "first", epochs=0)
    more = [replace(pair, text_a=f"{pair.text_a} please") for pair in TRAIN]
    before = matcher.score(more).scores
    assert np.array_equal(matcher.fit(more, dev=DEV).score(more).scores, before)
    assert matcher._config.vocabulary.learned[-1] == "please"


def test_chinese_is_read_by_characters_unless_words_are_asked_for(small):
    pairs = [Pair("如何还款", "还款方法", 1.0), Pair("如何还款", "天气如何", 0.0)]
    by_default, by_words = (
        small("dssm", epochs=1, **each).fit(pairs, dev=pairs) for each in ({}, {"tokens": "word"})
    )
    assert set(by_default._config.vocabulary.learned) == set("如何还款")
    assert set(by_words._config.vocabulary.learned) == {"如何", "还款"}


def test_pretrained_vectors_are_used_and_saved_even_for_words_outside_training(tmp_path):
    path = write_vectors(tmp_path / "vectors.txt", ["sofa", "my"])
    path.write_text(path.read_text() + path.read_text().splitlines()[0].replace("sofa", "couch"))
    load("esim", embeddings=path, hidden=8, epochs=0).fit(TRAIN, dev=DEV).save(tmp_path / "saved")
    path.unlink()
    sofa, couch, bed = (
        load(tmp_path / "saved").score([("my sofa", word) for word in ("sofa", "couch", "bed")]).scores
    )
    assert couch == pytest.approx(sofa, abs=1e-6) and bed != pytest.approx(sofa, abs=1e-6)


@pytest.mark.parametrize(
    ("option", "gone"),
    [
        ("heads=0", "projections"),
        ("widths=0", "views"),
        ("blocks=1", "blocks.1"),
        ("spelling=false", "letters"),
    ],
)
def test_an_ablation_removes_its_part(option, gone):
    def has_part(spec):
        return any(gone in name for name in load(spec, epochs=0).fit(TRAIN, dev=DEV).network.state_dict())

    assert has_part(f"ditm,{SMALL}") and not has_part(f"ditm,{SMALL},{option}")


def test_a_saved_network_keeps_its_shape_and_says_when_it_is_damaged(small, tmp_path):
    small("ditm", epochs=0).fit(TRAIN, dev=DEV).save(saved := tmp_path / "saved")
    assert json.loads((saved / "matcher.json").read_bytes())["options"]["heads"] == 4
    with pytest.raises(InputError, match="made with heads=4"):
        load(saved, heads=2)
    (saved / "network.safetensors").write_bytes(b"cut")
    with pytest.raises(InputError, match=r"damaged: network\.safetensors"):
        load(saved)


@pytest.mark.parametrize(
    ("spec", "cause"),
    [
        ("ditm,heads=5", "must divide"),
        ("esim,embeddings=missing.txt", "Cannot read missing.txt"),
        ("bertgat:m,contrastive=true,loss=hinge", "cannot learn a ranking"),
    ],
)
def test_what_cannot_work_is_refused_before_labels_are_bought(spec, cause, provider, tmp_path):
    pool = write_pairs(tmp_path / "pool.jsonl", TRAIN, labelled=False)
    with pytest.raises(InputError, match=cause):
        api.distill(pool, teacher="openai:m", student=spec, output="run")
    assert provider.requests == []
