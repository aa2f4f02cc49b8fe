import numpy as np
import pytest
import torch

from pairwright import Pair, load
from pairwright.demo.sample import sample_splits
from pairwright.encoders.exported import Runtime
from pairwright.export.graph import PRECISIONS, exports
from pairwright.export.quantising import smoothing_factors
from tests.support import CROSS, make_pairs
from tests.tiny_models import ENCODERS, write_encoder, write_layered

SAMPLE = sample_splits()
TEXTS = [(pair.text_a, pair.text_b) for pair in SAMPLE["test"]]


def error(found, wanted):
    return np.linalg.norm(found - wanted) / np.linalg.norm(wanted - wanted.mean(axis=0))


@pytest.fixture(scope="module")
def real():
    return dict(zip(PRECISIONS, exports(load(CROSS, layers=3), PRECISIONS, SAMPLE["dev"]), strict=True))


@pytest.mark.parametrize("precision", PRECISIONS)
def test_a_pair_scores_the_same_alone_in_any_batch_and_on_any_threads(precision, real):
    texts = [*TEXTS[:60], ("long " * 60, "x")]
    one, several = Runtime(real[precision], 1), Runtime(real[precision], 3)
    alone = np.concatenate([one.run([pair]) for pair in texts])
    # A log-odds that moves by 0.04 moves a probability by at most 0.01.
    assert one.run(texts) == pytest.approx(alone, abs=0.04 if precision == "int8" else 1e-4)
    assert several.run(texts) == pytest.approx(one.run(texts), abs=1e-4)


@pytest.mark.parametrize("precision", ["int8", "blockwise"])
def test_with_its_word_table_the_graph_is_about_a_quarter_of_the_size(precision, real):
    assert len(real[precision].graph) < 0.3 * len(real["fp32"].graph)


@pytest.mark.parametrize("architecture", [*ENCODERS, "modernbert"])
def test_each_architecture_stays_close_in_int8_on_texts_unlike_its_calibration(architecture, tmp_path):
    write = write_encoder if architecture in ENCODERS else write_layered
    original = load(f"bi:{write(tmp_path / 'model', architecture)},precision=fp32")
    texts = [a for a, _ in TEXTS[:20]] + ["花呗怎么还款", "🙂", "long " * 100]
    for exported in exports(original, ["int8", "blockwise"], [Pair("a", "b")]):
        assert 1e-4 < error(Runtime(exported, 1).run(texts), original.vectors(texts)[0]) < 0.1
        assert exported.graph.count(b"MatMulIntegerToFloat") + exported.graph.count(b"MatMulNBits") >= 12


def test_outlying_channels_cost_int8_little(tiny_bert, monkeypatch):
    original, texts = load(f"bi:{tiny_bert},precision=fp32"), [a for a, _ in TEXTS]
    wanted = original.embed(texts)
    with torch.no_grad():  # The same function, with one value channel 300 times as large.
        for layer in original.transformer()[0].encoder.layer:
            layer.attention.self.value.weight[0] *= 300
            layer.attention.output.dense.weight[:, 0] /= 300

    def int8_error():
        return error(Runtime(next(exports(original, ["int8"], make_pairs(20))), 1).run(texts), wanted)

    smoothed = int8_error()
    monkeypatch.setattr("pairwright.export.quantising.smoothing_factors", lambda *_: None)
    assert smoothed < min(0.05, int8_error() / 3)


@pytest.mark.parametrize("seed", range(5))
def test_smoothing_finds_the_outlier_and_leaves_even_channels_alone(seed):
    generator = np.random.default_rng(seed)
    activations, weights = (
        generator.normal(size=shape).astype(np.float32) for shape in ((200, 64), (64, 48))
    )
    outlier, dead = generator.choice(64, 2, replace=False)
    activations[:, dead] = 0
    assert smoothing_factors(activations, weights) is None
    activations[:, outlier] += 60
    factors = smoothing_factors(activations, weights)
    assert factors.argmax() == outlier and factors.min() > np.median(factors) / 3
