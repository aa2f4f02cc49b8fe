"""The model of `lora:`, with its adapter, over weights that may be held in 4 bits (QLoRA)."""

import copy
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from transformers import AutoModelForCausalLM, BitsAndBytesConfig, Conv1D

from pairwright.core.errors import InputError
from pairwright.core.scores import Floats
from pairwright.llm_match.local.chat_format import ChatFormat
from pairwright.llm_match.local.in_process import Ids
from pairwright.llm_match.local.transformers_engine import CausalEngine
from pairwright.llm_match.local.weights import AdapterShape, Weights, import_bitsandbytes, with_new_adapter
from pairwright.matchers.pretrained import loading_model, quietly

_MOST_OF_A_GPU = 0.75


def fills_the_gpu(config: Any, device: torch.device, dtype: torch.dtype) -> bool:
    """Whether the weights leave too little room to train. The card's size decides, so a rerun agrees."""
    if device.type != "cuda":
        return False
    with quietly(), torch.device("meta"):
        weights = AutoModelForCausalLM.from_config(config).num_parameters()
    return weights * dtype.itemsize > _MOST_OF_A_GPU * torch.cuda.mem_get_info(device)[1]


class LoraEngine(CausalEngine):
    has_learned = False
    """Whether the weights may differ from those on disk."""

    def __init__(
        self, weights: Weights, chat: ChatFormat, device: torch.device, dtype: torch.dtype, *, in_4_bits: bool
    ) -> None:
        super().__init__(weights, chat, device, dtype)
        self._in_4_bits = in_4_bits

    def _load(self, **settings: Any) -> Any:
        if self._tuned:
            return self._tuned.get_base_model()
        if not self._in_4_bits:
            return super()._load(**settings)
        import_bitsandbytes()
        nf4 = BitsAndBytesConfig(
            load_in_4bit=True, bnb_4bit_quant_type="nf4", bnb_4bit_compute_dtype=self._dtype
        )
        model = super()._load(**settings, quantization_config=nf4, device_map={"": self._device})
        for module in model.modules():
            # Or scoring on a CPU repacks the weights in a form that cannot be trained, merged or moved.
            if hasattr(module, "support_avx512bf16_for_cpu"):
                module.support_avx512bf16_for_cpu = False
        return model

    def release(self) -> None:
        """What it has learned is on no disk, so it waits in main memory."""
        learned = self._tuned.to("cpu") if self.has_learned else None
        super().release()
        self._tuned = learned

    def adapted_model(self, shape: AdapterShape, seed: int) -> Any:
        """The model with its saved adapter, or else with a new one, which changes no score yet."""
        if self._dtype == torch.float16:  # Gradients underflow in it.
            self.release()
            self._dtype = torch.float32
        model = self._model
        if self._tuned is None:
            self._check_targets(shape.target_modules)
            self._tuned = with_new_adapter(model, shape, seed)
        return model

    def _check_targets(self, targets: list[str] | str) -> None:
        """peft passes over a misspelt name as long as another is right."""
        head = self._model.get_output_embeddings()
        linear = [
            f".{name}"
            for name, module in self._model.named_modules()
            if isinstance(module, torch.nn.Linear | Conv1D) and module is not head
        ]
        for target in [] if isinstance(targets, str) else targets:
            if not any(name.endswith(f".{target}") for name in linear):
                names = ", ".join(sorted({name.rpartition(".")[2] for name in linear}))
                raise InputError(f"target_modules: '{target}' is not among the layers to adapt: {names}.")

    def logprobs(self, prompts: Sequence[Ids], replies: Sequence[Ids], steps: int, tokens: Ids) -> Floats:
        if self.has_learned:
            self._prefix = None
        return super().logprobs(prompts, replies, steps, tokens)

    def can_pack(self, longest: int) -> bool:
        """Whether one mask can say what each token sees, in every layer, for rows of up to this length."""
        config = self._model.config.get_text_config()
        windows = (getattr(config, name, None) for name in ("sliding_window", "attention_chunk_size"))
        sees_all = all(window > longest for window in windows if window)
        with torch.no_grad():
            return sees_all and self._model.is_backend_compatible() and self._has_plain_cache

    def save_adapter(self, folder: Path) -> None:
        self._tuned.save_pretrained(folder, save_embedding_layers=False)
        (folder / "README.md").unlink(missing_ok=True)  # peft's blank model card.

    def save_merged(self, folder: Path) -> None:
        with quietly():
            tuned = self._in_full() if self._in_4_bits else copy.deepcopy(self._tuned)
            tuned.merge_and_unload(safe_merge=True).save_pretrained(folder)
        self._tokenizer.save_pretrained(folder)

    def full_model(self) -> Any:
        """With its adapter, if it has one, over weights that are not held in 4 bits."""
        model = self._model
        return self._in_full().get_base_model() if self._in_4_bits and self._tuned else model

    def _in_full(self) -> Any:
        """A copy in main memory. Its weights are the rounded ones that the adapter has learned over."""
        from bitsandbytes.functional import dequantize_4bit
        from peft import get_peft_model

        with loading_model(self._weights.model):
            model = self._loader.from_pretrained(
                self._weights.model, dtype=self._dtype, trust_remote_code=False
            )
        full = get_peft_model(model, self._tuned.active_peft_config)
        for name, weight in self._tuned.named_parameters():
            state = getattr(weight, "quant_state", None)
            own = full.get_parameter(name)
            values = dequantize_4bit(weight.data, state) if state else weight.data
            is_transposed = state and isinstance(full.get_submodule(name.removesuffix(".weight")), Conv1D)
            own.data.copy_(values.T if is_transposed else values)
        return full
