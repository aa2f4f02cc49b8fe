"""How a batch is computed changes the memory that it takes, and not what is learned."""

import json
import logging
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from pairwright import InputError, Pair, load
from pairwright.finetune.prefix_tree import PrefixTree
from pairwright.llm_match.local.weights import import_bitsandbytes
from tests.support import labels_of, make_pairs
from tests.tiny_models import write_qwen

PAIRS = make_pairs(8)
LONG = [Pair(f"{pair.text_a} " * 12, pair.text_b, pair.label) for pair in PAIRS]
LORA = "lr=1e-2,epochs=2,rank=4"


def losses(spec, pairs=PAIRS):
    load(spec).fit(pairs, dev=pairs).save("saved")
    return json.loads(Path("saved/curves.json").read_bytes())["losses"]


@contextmanager
def room_for(tokens, error):
    """A device on which no pass of more tokens fits."""

    def refuse(module, inputs):
        if isinstance(module, torch.nn.Embedding) and inputs[0].numel() > tokens:
            raise error

    with torch.nn.modules.module.register_module_forward_pre_hook(refuse):
        yield


@given(st.lists(st.lists(st.integers(1, 3), min_size=1, max_size=6), min_size=1, max_size=6))
def test_a_token_of_the_tree_sees_its_own_row_and_no_other(rows):
    tree = PrefixTree.of(rows)
    assert len(tree.tokens) == len({tuple(row[: end + 1]) for row in rows for end in range(len(row))})
    for row, path in zip(rows, tree.paths, strict=True):
        for place, node in enumerate(path):
            seen = [tree.tokens[j] for j, end in enumerate(tree.ends) if j <= node < end]
            assert (seen, tree.depths[node]) == (row[: place + 1], place)


def test_checkpointing_is_said_and_changes_no_step(tiny_qwen, caplog):
    spec = f"lora:{tiny_qwen},{LORA},precision=fp32"
    with caplog.at_level(logging.INFO, "pairwright"):
        assert losses(spec) == pytest.approx(losses(f"{spec},gradient_checkpointing=true"), abs=1e-4)
    plain, saving = (each for each in caplog.messages if "GB of main memory" in each)
    assert "checkpointing" in saving and "checkpointing" not in plain
    assert load("saved").options.gradient_checkpointing is None


def test_little_free_memory_makes_smaller_passes_and_the_same_steps(tiny_qwen, monkeypatch):
    spec = f"lora:{tiny_qwen},{LORA},precision=fp32"
    roomy = losses(spec, LONG)
    monkeypatch.setattr("pairwright.finetune.passes.free_bytes", lambda _: 1000)
    assert losses(spec, LONG) == pytest.approx(roomy, abs=1e-4)
    (tight := load(spec))._task(LONG)
    assert tight._passes.checkpoints and len(tight._passes.split(list(range(8)))) > 4


@pytest.mark.parametrize(
    ("kind", "error"),
    [
        ("lora", torch.OutOfMemoryError("CUDA out of memory.")),
        ("cross", RuntimeError("MPS backend out of memory")),
        ("bi", torch.OutOfMemoryError("CUDA out of memory.")),
    ],
)
def test_running_out_of_memory_lowers_the_batch_and_goes_on(kind, error, tiny_qwen, tiny_bert, caplog):
    spec = f"{kind}:{tiny_qwen if kind == 'lora' else tiny_bert},precision=fp32,epochs=2"
    roomy = losses(spec, LONG)
    with caplog.at_level(logging.INFO, "pairwright"), room_for(300, error):
        tight = losses(spec, LONG)
    assert any(each.startswith("Memory ran out") for each in caplog.messages)
    # The encoders draw their dropout for each pass.
    assert tight == pytest.approx(roomy, abs=1e-4 if kind == "lora" else 0.2)


def test_where_one_prompt_does_not_fit_the_error_says_what_to_do(tiny_qwen):
    with room_for(40, torch.OutOfMemoryError("out of memory")), pytest.raises(InputError, match="max_length"):
        losses(f"lora:{tiny_qwen}", LONG)


def test_a_model_with_a_short_window_is_trained_on_rows(tmp_path):
    """One mask cannot say what each token of a tree sees there."""
    model = write_qwen(tmp_path / "windowed", model_type="mistral", sliding_window=16)
    matcher = load(f"lora:{model},precision=fp32")
    task = matcher._task(PAIRS)
    prompts, answers = matcher._prompts(PAIRS)[1], matcher._answer_ids(PAIRS, (0, 1))
    plain = [
        -task.model(torch.tensor([prompt])).logits[0, -1].log_softmax(0)[answer[int(pair.label)][0]].item()
        for pair, prompt, answer in zip(PAIRS, prompts, answers, strict=True)
    ]
    assert task.loss(list(range(8))).item() == pytest.approx(sum(plain) / 8, rel=1e-4)


@pytest.mark.parametrize(
    "options", ["precision=bf16", "precision=bf16,qlora=true", "precision=fp32,qlora=true"]
)
def test_in_fewer_bits_it_learns_opens_and_merges(options, tiny_qwen):
    student = load(f"lora:{tiny_qwen},lr=1e-2,epochs=30,{options}").fit(PAIRS[:4], dev=PAIRS[:4])
    scored = student.score(PAIRS[:4])
    assert scored.predicted == labels_of(PAIRS[:4])
    student.save("adapter")
    assert bool(load("adapter").options.qlora) == ("qlora" in options)
    load("adapter,merge=true").save("merged")
    assert not load("merged").options.qlora
    for saved in ("adapter", "merged"):
        assert load(saved).score(PAIRS[:4]).scores == pytest.approx(scored.scores, abs=0.05)


def test_importing_bitsandbytes_cannot_fetch_a_kernel(tmp_path, monkeypatch):
    (tmp_path / "bitsandbytes.py").write_text("from kernels import get_kernel")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "bitsandbytes", raising=False)
    with pytest.raises(ImportError, match="kernels"):
        import_bitsandbytes()
    assert __import__("kernels").get_kernel
