"""Precision and device memory of the LLMs that run here."""

import subprocess
import sys
from importlib.machinery import ModuleSpec
from importlib.resources import files
from pathlib import Path
from shutil import copytree
from types import SimpleNamespace

import pytest
import torch

from pairwright import InputError, api, load
from pairwright.training.device import scoring_dtype
from tests.support import make_pairs

PAIRS = make_pairs(4)


def test_a_gpu_without_bf16_scores_in_fp16(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda **_: False)
    for device in map(torch.device, ("cuda", "mps")):
        assert (scoring_dtype(device, "auto"), scoring_dtype(device, "fp32")) == (torch.half, torch.float32)
    assert scoring_dtype(torch.device("cpu"), "auto") != torch.half


def test_fp16_scores_alike_and_reuses_answers_in_fp32(tiny_qwen, monkeypatch):
    wanted = load(f"local:{tiny_qwen},precision=fp32").score(PAIRS[:2]).scores
    assert load(f"local:{tiny_qwen},precision=fp16").score(PAIRS[:1]).scores == pytest.approx(
        wanted[:1], abs=0.02
    )
    monkeypatch.setattr("pairwright.llm_match.local.transformers_engine.scoring_dtype", lambda *_: torch.half)
    scores = load(f"local:{tiny_qwen}").score(PAIRS[:3])
    assert (scores.usage.reused, scores.scores[:2].tolist()) == (2, wanted.tolist())


def test_a_model_under_a_device_map_scores_the_same(tiny_qwen):
    plain, spread = (load(f"local:{tiny_qwen},precision=fp32,ledger=false") for _ in range(2))
    spread._engine._spread = True
    assert spread.score(PAIRS).scores == pytest.approx(plain.score(PAIRS).scores, abs=1e-5)


def test_a_released_model_loads_again_with_what_it_learned(tiny_qwen, monkeypatch):
    monkeypatch.setattr("pairwright.finetune.lora.scoring_dtype", lambda *_: torch.half)
    matcher = load(f"lora:{tiny_qwen},lr=1e-2,epochs=1,ledger=false")
    untrained = matcher.score(PAIRS).scores
    matcher._engine.release()
    assert matcher.score(PAIRS).scores == pytest.approx(untrained)
    trained = matcher.fit(PAIRS, dev=PAIRS).score(PAIRS).scores
    assert matcher._engine._model.dtype == torch.float32 and trained != pytest.approx(untrained, abs=1e-3)
    matcher._engine.release()
    assert "_model" not in vars(matcher._engine)
    assert matcher.score(PAIRS).scores == pytest.approx(trained)


def test_the_answer_is_read_after_a_thinking_block(tiny_qwen):
    template = (files("trl") / "chat_templates" / "qwen3_thinking_2507.jinja").read_text(encoding="utf-8")
    (copytree(tiny_qwen, Path("thinker")) / "chat_template.jinja").write_text(template, encoding="utf-8")
    load("lora:thinker").save("tuned")
    for spec in ("local:thinker", "tuned", "local:tuned"):
        assert api.render_prompt(spec, "a", "b")[0].endswith("assistant\n<think>\n\n</think>\n\n")
    Path("tuned/chat_format.json").unlink()  # It then learned to answer inside the block.
    assert api.render_prompt("tuned", "a", "b")[0].endswith("assistant\n<think>\n")


@pytest.fixture
def gpu(monkeypatch):
    """The shares of memory in use. As vLLM does, an engine starts only if its share is free."""
    used = []

    def start(name, gpu_memory_utilization=1, **settings):
        if sum(used) + gpu_memory_utilization > 1:
            raise ValueError("Free memory on device is less than desired GPU memory utilization.")
        used.append(gpu_memory_utilization)
        core = SimpleNamespace(shutdown=lambda: used.remove(gpu_memory_utilization))
        return SimpleNamespace(llm_engine=SimpleNamespace(engine_core=core))

    monkeypatch.setitem(sys.modules, "vllm", SimpleNamespace(LLM=start, __spec__=ModuleSpec("vllm", None)))
    return used


def test_vllm_gives_its_memory_back_and_makes_room_for_another(gpu, tiny_qwen):
    whole, second = load(f"vllm:{tiny_qwen}"), load(f"vllm:{tiny_qwen}")
    halves = [load(f"vllm:{tiny_qwen},gpu_memory_utilization=0.45") for _ in range(2)]
    for matcher, wanted in zip(
        [whole, second, *halves, whole], [[0.9], [0.9], [0.45], [0.45] * 2, [0.9]], strict=True
    ):
        matcher._engine.warm_up()
        assert gpu == wanted
    whole.release()
    whole.release()
    assert gpu == []
    gpu.append(0.5)
    with pytest.raises(InputError, match=r"out of memory.*gpu_memory_utilization="):
        whole._engine.warm_up()


def test_vllm_leaves_room_for_an_encoder_that_is_on_the_gpu(gpu, tiny_qwen, monkeypatch):
    gpu.append(0.25)
    monkeypatch.setattr("pairwright.training.device.free_device_memory", lambda: None)
    monkeypatch.setattr(torch.cuda, "is_initialized", lambda: True)
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda: (12, 16))
    load(f"vllm:{tiny_qwen}")._engine.warm_up()
    assert gpu == [0.25, pytest.approx(0.9 * 0.75)]


SPAWNING_VLLM = """
import multiprocessing

def LLM(name, **settings):
    engine = multiprocessing.get_context("spawn").Process(target=print, args=["engine"])
    engine.start()
    engine.join()
"""
UNGUARDED_SCRIPT = """
import sys
import pairwright

print("script", flush=True)
pairwright.load(f"vllm:{sys.argv[1]}")._engine.warm_up()
"""


def test_a_script_without_a_main_guard_runs_once_when_vllm_spawns_its_engine(tiny_qwen):
    Path("vllm.py").write_text(SPAWNING_VLLM)
    Path("script.py").write_text(UNGUARDED_SCRIPT)
    assert subprocess.check_output([sys.executable, "script.py", tiny_qwen]).split() == [b"script", b"engine"]
