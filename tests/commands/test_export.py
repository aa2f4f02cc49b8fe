import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from pairwright import Embedder, InputError, Pair, api, load
from pairwright.demo.sample import sample_splits
from pairwright.export.graph import PRECISIONS
from pairwright.export.shrinking import cut
from pairwright.export.validation import ExportValidator, ToleranceCheck
from pairwright.training.loop import _Training
from tests.support import BI, CROSS, make_pairs, write_pairs
from tests.tiny_models import write_encoder

SAMPLE = sample_splits()
AWKWARD = [Pair("repay 花呗怎么还", "[SEP] how to 还花呗 🙂"), Pair("long " * 700, "x"), *make_pairs(3)]


@pytest.fixture
def dev(tmp_path):
    return write_pairs(tmp_path / "dev.jsonl", SAMPLE["dev"])


@pytest.fixture
def trained(tiny_bert, tmp_path):
    load(f"cross:{tiny_bert},precision=fp32,lr=1e-2").fit(SAMPLE["dev"], dev=SAMPLE["dev"]).save("trained")
    return tmp_path / "trained"


@pytest.fixture
def lossy_int8(monkeypatch):
    """Only the full precision passes."""
    monkeypatch.setattr(ExportValidator, "judge", lambda *_: ToleranceCheck(False, "the scores change"))


@pytest.fixture
def speeds(monkeypatch):
    """In place of the clock: how many times as fast as the original int8, blockwise and fp32 are."""
    return lambda *ratios: monkeypatch.setattr("pairwright.export.encoder.speedups", lambda *_: ratios)


def test_a_real_model_becomes_int8_that_scores_alike_without_torch(dev, cli, tmp_path):
    result = cli("export", CROSS, "--dev", dev, "--precision", "int8", "--tolerance", 0.02, "-o", "fast")
    assert result.code == 0 and "so int8 is kept" in result.err
    original, fast = load(CROSS, precision="fp32").calibrate(SAMPLE["dev"]), load("fast")
    ours, theirs = (matcher.score(SAMPLE["test"]) for matcher in (fast, original))
    assert np.mean(np.equal(ours.predicted, theirs.predicted)) > 0.9
    assert fast.calibrated and fast.threshold != original.threshold
    script = (
        "import sys, pairwright.api as api; print(api.match('fast', 'a', 'b')['error']);"
        "assert not {'torch', 'transformers'} & set(sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "None\n"


@pytest.mark.parametrize("architecture", ["bert", "albert", "roberta"])
def test_where_int8_costs_too_much_it_says_so_and_keeps_an_exact_graph(
    architecture, lossy_int8, tmp_path, caplog
):
    model = write_encoder(tmp_path / "base", architecture)
    original = load(f"cross:{model},precision=fp32,epochs=1").fit(make_pairs(8), dev=make_pairs(8))
    exported = api.export(original, precision="int8", output="out")
    assert caplog.text.count("more than the tolerance") == 2
    assert (exported.trained_on["export"]["precision"], exported.threshold) == ("fp32", original.threshold)
    assert exported.score(AWKWARD).scores == pytest.approx(original.score(AWKWARD).scores, abs=1e-4)


@pytest.mark.parametrize("pool", ["cls", "mean", "max"])
def test_a_bi_encoder_keeps_its_pooling(pool, tiny_bert, lossy_int8):
    original = load(f"bi:{tiny_bert},pool={pool},precision=fp32")
    exported, texts = api.export(original, output="out"), [pair.text_a for pair in AWKWARD]
    assert isinstance(exported, Embedder)
    assert exported.embed(texts) == pytest.approx(original.embed(texts), abs=1e-4)


def test_blockwise_int8_is_close_and_does_not_depend_on_the_batch():
    original, pairs = load(CROSS, layers=2, precision="fp32"), SAMPLE["dev"]
    exported = api.export(original, precision="blockwise", tolerance=1, output="out")
    together, wanted = (np.log(matcher.score(pairs).scores) for matcher in (exported, original))
    assert exported.trained_on["export"]["precision"] == "blockwise"
    assert 0 < np.abs(together - wanted).max() < 0.1
    assert np.log([exported.score([pair]).scores[0] for pair in pairs]) == pytest.approx(together, abs=1e-6)


@pytest.mark.parametrize(
    ("ratios", "tolerance", "kept"),
    [
        ((2, 0.8, 1.1), 1, "int8"),
        ((2, 3, 1.1), 1, "blockwise"),
        ((1.05, 0.8, 1.1), 1, "fp32"),
        ((2, 0.8, 1.1), 0, "fp32"),
        ((0.5, 0.6, 0.9), 1, "fp32"),
    ],
)
def test_by_default_the_fastest_that_passes_is_kept(ratios, tolerance, kept, speeds, tiny_bert, caplog):
    speeds(*ratios)
    figures = api.export(f"bi:{tiny_bert}", tolerance=tolerance, output="out").trained_on["export"]
    assert (figures["precision"], figures["speedup"]) == (kept, ratios[PRECISIONS.index(kept)])
    assert ("SLOWER" in caplog.text) == (max(ratios) < 1)


def test_a_named_precision_is_kept_even_if_slow_and_that_is_said(speeds, tiny_bert, caplog):
    speeds(0.8)
    exported = api.export(f"bi:{tiny_bert}", precision="blockwise", tolerance=1, output="out")
    assert exported.trained_on["export"]["precision"] == "blockwise"
    assert "0.80 of its speed" in caplog.text and "leave out --precision" in caplog.text


def test_a_pool_alone_checks_the_export(tiny_bert, cli, tmp_path):
    pool = write_pairs(tmp_path / "pool.jsonl", make_pairs(12), labelled=False)
    result = cli("export", f"bi:{tiny_bert}", "--pool", pool, "-o", "out")
    assert result.code == 0 and "checked on 12 pool pairs" in result.err


def test_named_classes_keep_their_names_and_order(tiny_bert, tmp_path):
    names = ["neutral", "entailment", "contradiction"]
    pairs = [replace(pair, label=names[n % 3]) for n, pair in enumerate(make_pairs(12))]
    original = load(f"cross:{tiny_bert},precision=fp32,lr=1e-2").fit(pairs, dev=pairs)
    exported = api.export(original, dev=write_pairs(tmp_path / "dev.jsonl", pairs), output="out")
    assert exported.classes == original.classes == ("entailment", "contradiction", "neutral")
    assert exported.score(pairs).probabilities == pytest.approx(original.score(pairs).probabilities, abs=0.05)


@pytest.mark.parametrize("exported", [False, True])
def test_a_bi_encoder_embeds_each_distinct_text_once_in_a_stream(exported, tiny_bert, monkeypatch):
    matcher = api.export(f"bi:{tiny_bert}", output="out") if exported else load(f"bi:{tiny_bert}")
    embed, seen = matcher.vectors, []
    monkeypatch.setattr(matcher, "vectors", lambda texts: seen.extend(texts) or embed(texts))
    scores = matcher.score([(f"query {a}", f"entry {b}") for a in range(40) for b in range(30)])
    assert (len(scores), len(seen)) == (1200, 70)


@pytest.mark.parametrize("spec", [CROSS, BI])
def test_shrinking_recovers_what_cutting_layers_loses(spec, tmp_path, caplog):
    caplog.set_level("INFO")
    pool = write_pairs(tmp_path / "pool.jsonl", SAMPLE["pool"][:150], labelled=False)
    original = load(spec)
    shrunk = api.export(original, layers=2, pool=pool, epochs=2, output="out", precision="int8", tolerance=1)
    assert "will take about" in caplog.text and ("The pool is small" in caplog.text) == (spec == CROSS)

    def outputs(matcher):
        if isinstance(matcher, Embedder):
            return matcher.embed([pair.text_a for pair in SAMPLE["test"]])
        return np.log(matcher.score(SAMPLE["test"]).scores)

    wanted = outputs(original)
    trained, merely_cut = (np.square(outputs(each) - wanted).mean() for each in (shrunk, cut(original, 2)))
    assert trained < 0.8 * merely_cut
    assert shrunk.trained_on["export"]["layers"] == 2
    assert original.transformer()[0].config.num_hidden_layers == 6


def test_interrupted_shrinking_ends_as_an_unbroken_run(trained, monkeypatch, caplog, tmp_path):
    pool = write_pairs(tmp_path / "pool.jsonl", SAMPLE["pool"][:60], labelled=False)
    update = _Training._update

    def shrunk(output):
        matcher = api.export(trained, layers=1, pool=pool, output=output, precision="fp32")
        return matcher.score(SAMPLE["test"]).scores

    def interrupted(training, step):
        if training._done == 3:
            raise KeyboardInterrupt
        update(training, step)

    unbroken = shrunk("unbroken")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(_Training, "_update", interrupted)
        shrunk("resumed")
    with caplog.at_level("INFO", "pairwright"):
        assert np.array_equal(shrunk("resumed"), unbroken)
    assert "after step 3" in caplog.text


@pytest.mark.parametrize(("quality", "is_warned"), [(0.89, False), (0.87, True)])
def test_a_shrunk_model_that_is_much_worse_is_saved_with_a_warning(
    quality, is_warned, trained, dev, cli, monkeypatch, tmp_path
):
    monkeypatch.setattr(ExportValidator, "quality", lambda self, s: 0.9 if s is self.original else quality)
    pool = write_pairs(tmp_path / "pool.jsonl", make_pairs(1), labelled=False)
    result = cli(
        "export", trained, "--dev", dev, "--layers", 1, "--pool", pool, "--precision", "fp32", "-o", "out"
    )
    assert (result.code, "MUCH WORSE" in result.err) == (0, is_warned)
    assert np.isfinite(load("out").score(AWKWARD).scores).all()


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        (["bm25"], "Only cross:, bi:, features and auto"),
        (["trained", "--layers", 1], "--layers and --pool together"),
        (["trained", "--layers", 2, "--pool", "dev.jsonl"], "under the 2"),
        (["trained", "--tolerance", -1], "--tolerance"),
        (["trained", "-o", "trained"], "may not replace"),
    ],
)
def test_bad_usage_is_named_and_nothing_is_written(words, complaint, trained, dev, cli, tmp_path):
    result = cli("export", *words, *([] if "-o" in words else ["-o", "out"]))
    assert (result.code, complaint in result.err, (tmp_path / "out").exists()) == (2, True, False)
    assert load(trained).spec.kind == "cross"


def test_a_damaged_or_newer_export_is_named(trained, tmp_path):
    api.export(trained, output="out")
    (tmp_path / "out" / "model.onnx").write_bytes(b"half a file")
    with pytest.raises(InputError, match="out is damaged"):
        load("out")
    (tmp_path / "out" / "export.json").write_text(json.dumps({"format_version": 2}))
    with pytest.raises(InputError, match="Upgrade pairwright"):
        load("out")
