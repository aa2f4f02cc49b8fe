"""`export` for a tuned LLM. `tests/real_servers.py` gives the results to the real servers."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import gguf
import jinja2
import numpy as np
import pytest
import torch
from scipy.special import expit, logit
from transformers import AutoModelForCausalLM

from pairwright import InputError, Pair, api, load
from pairwright.export.chat_frame import ChatFrame
from pairwright.llm_match.local.chat_format import ChatFormat
from tests.loopback.model import completion, pairs_in, with_logprobs
from tests.support import make_pairs, write_pairs
from tests.tiny_models import LLAMA_3, chat_template, write_qwen

DEV = make_pairs(40, start=100)


@pytest.fixture(scope="module")
def trained(tiny_qwen, tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PAIRWRIGHT_HOME", str(folder / "home"))
        matcher = load(f"lora:{tiny_qwen},lr=3e-2,epochs=3,precision=fp32,max_length=160")
        matcher.fit(make_pairs(40), dev=DEV).save(folder / "tuned")
    return folder / "tuned"


@pytest.fixture
def tuned(trained):
    return Path(shutil.copytree(trained, "tuned"))


def read_gguf(path):
    reader = gguf.GGUFReader(path)
    return {name: each.contents() for name, each in reader.fields.items()}, {
        t.name: t.data for t in reader.tensors
    }


def test_the_folder_for_ollama_holds_the_merged_model_and_scores_on_a_server(tuned, cli, provider):
    result = cli("export", tuned, "--to", "ollama", "-o", "out")
    assert "ollama create tuned -f out/Modelfile" in result.err
    lines = Path("out/Modelfile").read_text().splitlines()
    assert lines[0] == "FROM ./tuned.gguf" and "PARAMETER num_ctx 672" in lines
    fields, tensors = read_gguf("out/tuned.gguf")
    assert (fields["general.architecture"], fields["tokenizer.ggml.pre"]) == ("qwen2", "qwen2")
    assert len(fields["tokenizer.ggml.tokens"]) == len(tensors["token_embd.weight"])
    original = load(tuned, precision="fp32")
    layer = original._engine.full_model().model.layers[1].mlp.up_proj
    merged = layer(torch.eye(32)).T.detach().numpy()
    assert np.abs(merged - layer.base_layer.weight.detach().numpy()).max() > 0.05
    assert tensors["blk.1.ffn_up.weight"] == pytest.approx(merged, abs=1e-3)
    card = Path("out/README.md").read_text()
    assert "ollama create tuned -f FOLDER/Modelfile" in card and "label FOLDER,base_url=URL" in card
    with pytest.raises(InputError, match="runs on a server"):
        load("out").score(DEV)
    provider.behave = with_logprobs
    served, long = load("out", base_url=provider.url), Pair("the jacket " * 200, "my <|im_start|> jacket")
    served.score([long])
    assert (served.threshold, served.calibration.curve) == (original.threshold, original.calibration.curve)
    template = jinja2.Template(fields["tokenizer.chat_template"])
    sent = template.render(messages=provider.requests[0]["messages"], add_generation_prompt=True)
    assert [sent] == original.render(long) and sent.count("jacket") < 100


def test_a_llamas_rotated_dimensions_become_neighbours(tmp_path):
    base = write_qwen(tmp_path / "base", **LLAMA_3)
    api.export(f"lora:{base}", to="ollama", output="out")
    fields, tensors = read_gguf("out/tuned.gguf")
    keys = AutoModelForCausalLM.from_pretrained(base).model.layers[0].self_attn.k_proj.weight
    assert tensors["blk.0.attn_k.weight"][:4] == pytest.approx(keys[[0, 8, 1, 9]].detach().numpy(), abs=1e-3)
    assert tensors["rope_freqs.weight"][[0, -1]] == pytest.approx([1, 8])
    assert fields["llama.rope.freq_base"] == 500 and "output.weight" in tensors


def test_another_model_is_left_for_ollama_to_convert(tiny_qwen, cli):
    config = json.loads((base := Path(shutil.copytree(tiny_qwen, "base")) / "config.json").read_bytes())
    config["rope_parameters"] = {"rope_type": "linear", "rope_theta": 123.0, "factor": 2.0}
    base.write_text(json.dumps(config))
    assert "so check them" in cli("export", "lora:base", "--to", "ollama", "-o", "out").err
    saved = json.loads(Path("out/config.json").read_bytes())
    assert (saved["rope_theta"], saved["rope_scaling"]["type"]) == (123, "linear")
    assert Path("out/Modelfile").read_text().startswith("FROM .\n") and Path("out/model.safetensors").exists()


@pytest.mark.parametrize("family", ["qwen2_5", "qwen3", "llama3_2", "phi3"])
def test_the_template_for_a_server_spells_a_prompt_as_the_models_own(tiny_qwen, family):
    chat = ChatFormat(str(tiny_qwen))
    chat.tokenizer.chat_template = chat_template(family)
    template = jinja2.Template(ChatFrame.of(chat, family).jinja_template())
    examples = write_pairs(Path("examples.jsonl"), make_pairs(4))
    messages = load(f"openai:m,examples={examples}").prompt.messages(Pair('"{{ 还款 }}" \\n', "b"))
    for some in (messages, messages[-1:]):
        assert template.render(messages=some, add_generation_prompt=True) == chat.text(some)


@pytest.mark.parametrize(
    ("template", "fault"), [("", "no chat template"), ("{{ messages[-1].content }}", "moves or changes")]
)
def test_a_chat_format_that_ollama_cannot_follow_is_refused(tiny_qwen, template, fault):
    (Path(shutil.copytree(tiny_qwen, "base")) / "chat_template.jinja").write_text(template)
    with pytest.raises(InputError, match=fault):
        api.export("lora:base", to="ollama", output="out")
    assert not Path("out").exists()


def serve_like(provider, tuned, change):
    """The server's log-odds are `change` of the original's."""
    scores = load(tuned, precision="fp32").score(DEV).scores
    known = {pair.text_a: float(expit(change(logit(score)))) for pair, score in zip(DEV, scores, strict=True)}

    def behave(body):
        match = known[pairs_in(body)[0][0]]
        return completion(body, "Yes", top={"Yes": match, "No": 1 - match})

    provider.behave = behave


def test_the_check_asks_anew_and_moves_the_threshold_with_the_scores(tuned, provider, cli):
    words = ["export", f"tuned,base_url={provider.url}", "--dev", write_pairs(Path("dev.jsonl"), DEV)]
    original = load(tuned, precision="fp32")
    for shift in (0, 2):
        serve_like(provider, tuned, lambda odds, shift=shift: odds + shift)
        result = cli(*words, "-o", "served")
        assert result.code == 0 and ("0 of 40 verdicts differ" in result.err) == (shift == 0)
    served = load("served", base_url=provider.url)
    assert logit(served.threshold) == pytest.approx(logit(original.threshold) + 2, abs=0.1)
    assert served.score(DEV).predicted == original.score(DEV).predicted
    assert served.training.served["served"] == pytest.approx(served.training.served["original"])
    assert provider.billed == 2 * len(DEV)


def test_a_report_tells_the_served_model_from_the_original(tuned, provider):
    serve_like(provider, tuned, lambda odds: odds)
    api.compare(DEV, ["tuned", f"tuned,base_url={provider.url}"], output="report")
    assert "| tuned (served) |" in Path("report/report.md").read_text()


def test_the_check_passes_where_only_the_order_within_a_class_changes(tuned, provider):
    original = load(tuned, precision="fp32").score(DEV)
    median = float(np.median(logit(original.scores)))
    dev = [replace(p, label=float(logit(s) > median)) for p, s in zip(DEV, original.scores, strict=True)]
    serve_like(provider, tuned, lambda odds: np.sign(odds - median) * (12 - np.tanh(abs(odds - median))))
    served = api.export(f"tuned,base_url={provider.url}", dev=dev, output="served")
    assert served.training.served["served"] == 1


def test_the_check_saves_nothing_for_a_server_that_does_worse(tuned, provider, cli):
    words = ["export", f"tuned,base_url={provider.url}", "--dev", write_pairs(Path("dev.jsonl"), DEV)]
    serve_like(provider, tuned, lambda odds: -odds)
    result = cli(*words, "-o", "served")
    assert result.code == 2 and "beyond --tolerance 0.005" in result.err
    provider.behave = lambda body: None
    assert "no log-probabilities for the answer words" in cli(*words, "-o", "served").err
    assert not Path("served").exists()


@pytest.mark.parametrize(
    ("words", "fault"),
    [
        ("tuned -o out", "Add --to ollama"),
        ("tfidf --to ollama -o out", "takes a folder that lora saved"),
        ("tuned --to ollama --precision int8 -o out", "are for encoders"),
        ("tuned --to ollama -o tuned", "may not replace the input"),
        ("tuned,base_url=URL -o out", "Give it --dev"),
    ],
)
def test_wrong_usage_names_the_right_one(tuned, cli, provider, words, fault):
    result = cli("export", *words.replace("URL", provider.url).split())
    assert result.code == 2 and fault in result.err
