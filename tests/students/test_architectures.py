"""Models and devices that differ from a BERT on a CPU."""

import json
from pathlib import Path

import pytest
import torch
from sentence_transformers import CrossEncoder

from pairwright import InputError, Pair, load
from pairwright.export.shrinking import cut
from tests.support import labels_of, make_pairs
from tests.tiny_models import write_layered

TEXTS = [("a cat", "a small cat"), ("where is the station", "the station is over there " * 20)]
RERANKER_TEMPLATE = (
    "{% for message in messages %}<{{ message.role }}>: {{ message.content }}\n{% endfor %}Is it relevant?"
)


@pytest.mark.parametrize("kind", ["cross", "bi"])
@pytest.mark.parametrize("architecture", ["modernbert", "qwen3"])
def test_a_model_with_typed_layers_saves_with_fewer(kind, architecture, tmp_path):
    model, pairs = write_layered(tmp_path / "model", architecture), make_pairs(4)
    for layers in (1, 3):
        student = load(f"{kind}:{model},layers={layers},epochs=1,precision=fp32").fit(pairs, dev=pairs)
        student.save(saved := f"saved-{layers}")
        wanted = student.score(TEXTS).scores
        assert load(saved, precision="fp32").score(TEXTS).scores == pytest.approx(wanted, abs=1e-5)
    shallow = cut(student, 2)
    shallow.save("shallow")
    wanted = shallow.score(TEXTS).scores
    assert load("shallow,layers=2,precision=fp32").score(TEXTS).scores == pytest.approx(wanted, abs=1e-5)


@pytest.mark.parametrize("template", [RERANKER_TEMPLATE, None], ids=["template", "plain"])
def test_a_causal_reranker_scores_as_in_sentence_transformers_and_trains(template, tmp_path, caplog):
    model, pairs = write_layered(tmp_path / "model", "qwen3", template), make_pairs(6)
    wanted = CrossEncoder(str(model), max_length=40).predict(TEXTS)
    found = load(f"cross:{model},precision=fp32,max_length=40").score(TEXTS).scores
    assert found == pytest.approx(wanted, abs=1e-4) and "1 of 2 pairs was cut" in caplog.text
    load(f"cross:{model},layers=2,epochs=20,lr=3e-3,precision=fp32").fit(pairs, dev=pairs).save("student")
    student = load("student,precision=fp32")
    assert student.score(pairs).predicted == labels_of(pairs)
    assert student.score(TEXTS).scores == pytest.approx(CrossEncoder("student").predict(TEXTS), abs=1e-4)


def test_a_chat_model_whose_template_drops_the_pair_learns_a_head(tmp_path):
    template = "{% for each in messages if each.role == 'user' %}{{ each.content }}{% endfor %}Reply:"
    model = write_layered(tmp_path / "model", "qwen3", template)
    student, pairs = load(f"cross:{model},epochs=1"), make_pairs(4)
    with pytest.raises(InputError, match="never been trained"):
        student.score(TEXTS)
    assert student.fit(pairs, dev=pairs).score(TEXTS).errors == [None, None]


@pytest.mark.parametrize("kind", ["cross", "bi", "local", "bertgat"])
def test_a_model_that_needs_its_own_code_is_refused_for_that(kind):
    Path("custom").mkdir()
    config = {"model_type": "custom", "auto_map": {"AutoConfig": "own.Config", "AutoModel": "own.Model"}}
    Path("custom/config.json").write_text(json.dumps(config))
    with pytest.raises(InputError, match="does not run such models"):
        load(f"{kind}:custom").score(TEXTS)


def test_training_works_on_a_device_without_foreach_kernels(tiny_bert, monkeypatch):
    """As on Apple silicon."""
    for name in ("_has_foreach_support", "_device_has_foreach_support"):
        monkeypatch.setattr(torch.nn.utils.clip_grad, name, lambda *_: False)
    pairs = make_pairs(4)
    assert load(f"cross:{tiny_bert},epochs=1").fit(pairs, dev=pairs).trained_on["best_epoch"] == 1


def test_running_out_of_memory_says_what_to_lower(tiny_bert):
    student = load(f"bi:{tiny_bert}")
    student.transformer()[0].embeddings.register_forward_hook(lambda *_: torch.empty(2**60, dtype=torch.int8))
    with pytest.raises(InputError, match=r"Out of memory while training.*batch_size="):
        student.fit(make_pairs(4), dev=make_pairs(4))
    with pytest.raises(InputError, match=r"Out of memory while scoring.*max_length="):
        student.score([Pair("a", "b")])
