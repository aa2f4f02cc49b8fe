"""How much of a text each kind reads, and in which case."""

import json
from pathlib import Path

import pytest
import torch
from sentence_transformers import CrossEncoder, SentenceTransformer
from transformers import AutoTokenizer, BertConfig, BertForMaskedLM

from pairwright import Pair, api, load
from pairwright.encoders import base
from pairwright.training.loop import Task
from tests.support import BI, SMALL, make_pairs
from tests.tiny_models import write_encoder

FILLER = "order " * 140
LONG = [Pair(FILLER + pair.text_a, pair.text_b, pair.label) for pair in make_pairs(6)]
ENDINGS = [(f"{FILLER} {thing}", "my sofa") for thing in ("sofa", "camera")]
CAPITALS = [("花呗可以办ETC吗", "怎么办理"), ("花呗可以办VIP吗", "怎么办理")]


@pytest.mark.parametrize(
    "spec",
    [
        *(f"{kind}:{{bert}},epochs=1" for kind in ("cross", "bi", "bertgat", "bert-mvlstm")),
        "whitening:{bert}",
        *(f"{kind},{SMALL},epochs=1" for kind in ("dssm", "arc2")),
    ],
)
def test_passages_are_read_to_their_end_after_saving(spec, tiny_bert, caplog):
    student = load(spec.format(bert=tiny_bert)).fit(LONG)
    student.save("student")
    load("student").score(ENDINGS)
    assert not student.training.truncated_texts and "cut" not in caplog.text


def test_lora_makes_room_for_its_prompts(tiny_qwen):
    longer = [Pair(4 * FILLER + pair.text_a, pair.text_b, pair.label) for pair in make_pairs(2)]
    for pairs, (least, most) in ((make_pairs(2), (512, 512)), (longer, (1120, 2000))):
        student = load(f"lora:{tiny_qwen},epochs=0").fit(pairs)
        student.save("tuned")
        assert least <= load("tuned").options.max_length <= most and not student.training.truncated_texts


def test_an_untrained_retriever_reads_all_that_it_has_positions_for_and_an_index_keeps_its_limit():
    passages = [f"{FILLER * 2} {thing}" for thing in ("sofa", "camera")]
    api.index(passages, retriever=f"{BI},layers=1", passages=False, output="index")
    first, second = api.load_index("index")._ranker.retrieval.dense.vectors
    assert (first != second).any() and SentenceTransformer("index/retriever").max_seq_length == 512

    settings = Path("index/retriever/tokenizer_config.json")
    settings.write_text(json.dumps(json.loads(settings.read_bytes()) | {"model_max_length": 128}))
    api.load_index("index").save("again")
    first, second = api.load_index("again").retriever.embed(passages)
    assert first == pytest.approx(second, abs=1e-6)


@pytest.mark.parametrize("architecture", ["bert", "roberta"])
def test_the_limit_is_what_the_model_can_read(architecture, tmp_path, caplog):
    model = load(f"bi:{write_encoder(tmp_path / 'model', architecture)}")
    assert model.score([(FILLER * 5, "my sofa")]).answered.all()
    assert "max_length=512 tokens is not read. This model cannot read more." in caplog.text


def test_one_huge_text_does_not_set_the_limit_of_a_long_model(tmp_path):
    model = write_encoder(tmp_path / "model", "bert", max_position_embeddings=8192)
    student = load(f"cross:{model},epochs=0").fit([*make_pairs(300), Pair(FILLER * 50, "my sofa", 0.0)])
    assert student.transformer()[1].model_max_length == 512


def test_a_long_batch_keeps_few_activations_and_gives_the_same_gradient(tiny_bert, monkeypatch):
    def step(most_tokens):
        monkeypatch.setattr(base, "_MOST_TOKENS_KEPT", most_tokens)
        student, kept = load(f"bi:{tiny_bert},precision=fp32"), []
        task = student._task(LONG)
        with torch.autograd.graph.saved_tensors_hooks(lambda t: kept.append(t.numel()) or t, lambda t: t):
            loss = task.loss(list(range(len(LONG))))
        loss.backward()
        return sum(kept), torch.cat([w.grad.flatten() for w in task.model.parameters() if w.grad is not None])

    (whole, wanted), (in_parts, found) = step(10_000), step(300)
    assert in_parts < whole / 20 and torch.allclose(found, wanted, atol=1e-4)


def test_only_a_batch_of_long_examples_is_split():
    task = Task(torch.nn.Identity(), [10, 100, 500, 90], lambda batch: torch.zeros(()), usual_length=100)
    assert (task.parts([0, 1, 3], 4), task.parts([0, 1, 2, 3], 4)) == ([[0, 1, 3]], [[0, 3, 1], [2]])


@pytest.fixture(scope="module")
def chinese_bert(tmp_path_factory):
    folder = tmp_path_factory.mktemp("chinese")
    tokenizer = AutoTokenizer.from_pretrained("google-bert/bert-base-chinese")
    shape = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 2, "num_attention_heads": 2}
    torch.manual_seed(0)
    BertForMaskedLM(BertConfig(vocab_size=len(tokenizer), **shape, initializer_range=0.2)).save_pretrained(
        folder
    )
    tokenizer.save_pretrained(folder)
    return folder


@pytest.mark.parametrize("kind", ["cross", "bi", "bertgat"])
def test_capitals_are_read_where_the_vocabulary_has_none(kind, chinese_bert):
    load(f"{kind}:{chinese_bert},epochs=0").fit(make_pairs(4)).save("student")
    scores = load("student,precision=fp32").score(CAPITALS).scores
    assert abs(scores[0] - scores[1]) > 1e-4
    if kind != "bertgat":
        exported = api.export("student", output="fast", precision="fp32")
        assert exported.score(CAPITALS).scores == pytest.approx(scores, abs=1e-5)
        tokenizer = (CrossEncoder if kind == "cross" else SentenceTransformer)("student").tokenizer
        assert tokenizer.tokenize("VIP") == ["vip"]


def test_a_saved_folder_that_keeps_capitals_reads_them_as_before(chinese_bert):
    load(f"cross:{chinese_bert},epochs=0").fit(make_pairs(4)).save("old")
    AutoTokenizer.from_pretrained(chinese_bert).save_pretrained("old")
    first, second = load("old,precision=fp32").score(CAPITALS).scores
    assert first == pytest.approx(second, abs=1e-7)


def test_a_vocabulary_with_capitals_keeps_them(tmp_path):
    tokenizer = load(f"bi:{write_encoder(tmp_path / 'model', 'roberta')}").transformer()[1]
    assert tokenizer.tokenize("VIP") != tokenizer.tokenize("vip")
