import numpy as np
import pytest

from pairwright import InputError, api, load
from pairwright.encoders.whitening import Whitener
from tests.support import make_pairs, write_pairs

TRAIN, TEST = make_pairs(200), make_pairs(30, start=200)


def test_a_cloud_is_centred_and_its_widest_direction_comes_first():
    corners = np.array([[x, y] for x in (7.0, 13.0) for y in (-1.0, 1.0)] * 25, dtype=np.float32)
    point, unit = np.array([[16, 1]], dtype=np.float32), (99 / 100) ** 0.5
    assert np.abs(Whitener.fit(corners, None)(point))[0] == pytest.approx([2 * unit, unit])
    assert np.abs(Whitener.fit(corners, 1)(point))[0] == pytest.approx([2 * unit])


@pytest.mark.parametrize("seed", range(3))
def test_whitened_vectors_have_the_identity_as_covariance(seed):
    generator = np.random.default_rng(seed)
    vectors = generator.normal(size=(500, 6)) @ (3 * np.eye(6) + generator.normal(size=(6, 6))) + 5
    assert np.cov(Whitener.fit(vectors, 4)(vectors), rowvar=False) == pytest.approx(np.eye(4), abs=1e-4)


def test_fewer_texts_than_dimensions_do_not_blow_up_a_new_text():
    vectors = np.random.default_rng(0).normal(size=(40, 100))
    lengths = np.linalg.norm(Whitener.fit(vectors[:30], None)(vectors), axis=1)
    assert lengths.max() < 2 * lengths.min()


def test_only_training_texts_are_fitted(tiny_bert, tmp_path):
    spec, train = f"whitening:{tiny_bert},dimensions=8", write_pairs(tmp_path / "train.jsonl", TRAIN)
    test, entrant = write_pairs(tmp_path / "test.jsonl", TEST), load(spec)
    report = api.compare(test, [entrant], train=train, output="report")
    assert entrant.score(TEST).scores == pytest.approx(load(spec).fit(TRAIN).score(TEST).scores, abs=1e-4)
    assert not any("texts that it scored" in note for note in report["notes"])
    assert any("texts that it scored" in note for note in api.compare(test, [spec], output="report")["notes"])


def test_it_is_fitted_on_a_list_of_texts_and_then_embeds_and_retrieves(tiny_bert, tmp_path):
    texts = [pair.text_a for pair in TRAIN]
    (tmp_path / "texts.txt").write_text("\n".join(texts))
    api.train(f"whitening:{tiny_bert},dimensions=8", "texts.txt", output="saved")
    vectors = load("saved").embed(texts[:3])
    assert vectors.shape == (3, 8) and np.linalg.norm(vectors, axis=1) == pytest.approx([1] * 3)
    api.index("texts.txt", retriever=f"whitening:{tiny_bert}", output="index")
    assert api.load_index("index").search([texts[7]])[0].hits[0].entry["text"] == texts[7]
    with pytest.raises(InputError, match="made with dimensions=8"):
        load("saved", dimensions=4)


def test_one_pair_alone_gets_the_plain_cosine_and_a_warning(tiny_bert, caplog):
    plain = load(f"bi:{tiny_bert},precision=fp32").score(TEST[:1]).scores
    assert load(f"whitening:{tiny_bert}").score(TEST[:1]).scores == pytest.approx(plain, abs=1e-5)
    assert "does not whiten" in caplog.text


def test_more_dimensions_than_the_model_has_are_refused(tiny_bert):
    with pytest.raises(InputError, match="has only 32"):
        load(f"whitening:{tiny_bert},dimensions=33").score(TEST)
