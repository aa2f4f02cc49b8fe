"""`vllm:`, with the engine in this process."""

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from types import ModuleType
from typing import Any, Literal

import numpy as np
from pydantic import Field, PositiveInt

from pairwright.core.errors import InputError, first_line
from pairwright.core.installation import require
from pairwright.core.pair import Pair
from pairwright.core.run import Run
from pairwright.core.scores import Floats
from pairwright.llm_match.local.in_process import (
    LOADED_ENGINES,
    Engine,
    Ids,
    InProcessMatcher,
    InProcessOptions,
)
from pairwright.llm_match.local.weights import Weights
from pairwright.matchers.capabilities import Capabilities

# Defaults only: vLLM would otherwise report usage, and print its log among the results.
_ENVIRONMENT = {
    "VLLM_NO_USAGE_STATS": "1",
    "VLLM_LOGGING_LEVEL": "WARNING",
    "VLLM_LOGGING_STREAM": "ext://sys.stderr",
}
_LORA_RANKS = (8, 16, 32, 64, 128, 256, 320, 512)  # The limits that vLLM accepts.
_DEFAULT_SHARE = 0.9


class VllmOptions(InProcessOptions):
    """Those below have vLLM's own names, and its defaults apart from the share of memory."""

    dtype: Literal["auto", "bfloat16", "float16", "float32"] = "auto"
    enforce_eager: bool | None = None
    tensor_parallel_size: PositiveInt | None = None
    gpu_memory_utilization: float | None = Field(default=None, gt=0, le=1)


class VllmMatcher(InProcessMatcher):
    options_type = VllmOptions
    options: VllmOptions
    model_example = "Qwen/Qwen2.5-7B-Instruct"
    batch_size = 2048

    @property
    def capabilities(self) -> Capabilities:
        return replace(super().capabilities, accelerators=self.options.tensor_parallel_size or 1)

    def check(self, sample: Sequence[Pair], run: Run) -> None:
        others = "Without a GPU, use local:. For a running `vllm serve`, use openai:MODEL,base_url=URL."
        require(self.spec.head, "vllm", otherwise=others)
        super().check(sample, run)

    def _create_engine(self) -> Engine:
        names = set(VllmOptions.model_fields) - set(InProcessOptions.model_fields)
        settings = self.options.model_dump(include=names, exclude_none=True)
        return VllmEngine(self._weights, settings | {"max_model_len": self._context})

    def _arithmetic(self) -> str:
        return self.options.dtype


class VllmEngine:
    def __init__(self, weights: Weights, settings: dict[str, Any]) -> None:
        self._name, self._adapter, self._settings = weights.model, weights.adapter, settings
        if weights.is_merged:
            self._settings = settings | {"load_format": "safetensors"}
        if weights.adapter:
            rank = weights.adapter_shape().r
            allowed = next((each for each in _LORA_RANKS if each >= rank), rank)
            self._settings = settings | {"enable_lora": True, "max_lora_rank": allowed}

    @cached_property
    def _llm(self) -> Any:
        for variable, value in _ENVIRONMENT.items():
            os.environ.setdefault(variable, value)
        from vllm import LLM

        self._make_room()
        # Without a share, vLLM takes all the memory, and an encoder beside it gets none.
        settings = {"gpu_memory_utilization": _DEFAULT_SHARE * _free_share()} | self._settings
        try:
            with _without_the_main_script():
                llm = LLM(self._name, enable_prefix_caching=True, trust_remote_code=False, **settings)
        except (RuntimeError, ValueError, OSError) as error:
            # The engine starts in a process of its own, and often only its log names the cause.
            raise InputError(
                f"vLLM cannot start {self._name}: {first_line(error)} If the GPU is out of memory, stop "
                "other programs that use it, set gpu_memory_utilization= to the share that is free, lower "
                "context=, or choose a smaller model."
            ) from error
        LOADED_ENGINES.add(self)
        return llm

    @property
    def share(self) -> float:
        """Of each GPU's memory, at most. vLLM starts only if its share is free."""
        return self._settings.get("gpu_memory_utilization", _DEFAULT_SHARE)

    def _make_room(self) -> None:
        from pairwright.training.device import free_device_memory

        others = list(LOADED_ENGINES)
        shares = [each.share if isinstance(each, VllmEngine) else 1 for each in others]
        if round(self.share + sum(shares), 6) > _DEFAULT_SHARE:
            for other in others:
                other.release()
        free_device_memory()

    def release(self) -> None:
        if llm := vars(self).pop("_llm", None):
            LOADED_ENGINES.discard(self)
            llm.llm_engine.engine_core.shutdown()  # Deleting `llm` alone leaves its process running.

    def warm_up(self) -> None:
        self._llm  # noqa: B018

    def logprobs(self, prompts: Sequence[Ids], replies: Sequence[Ids], steps: int, tokens: Ids) -> Floats:
        """`prompt_logprobs` would bypass the prefix cache, so each step is a request of its own."""
        whole = [prompt + reply for prompt, reply in zip(prompts, replies, strict=True)]
        starts = [row[: len(row) - back] for row in whole for back in reversed(range(steps))]
        outputs = self._run(starts, max_tokens=1, logprob_token_ids=tokens, detokenize=False)
        found = [[output.logprobs[0][token].logprob for token in tokens] for output in outputs]
        return np.array(found).reshape(len(whole), steps, len(tokens))

    def generate(self, prompts: Sequence[Ids], most_tokens: int) -> list[str]:
        return [output.text for output in self._run(prompts, max_tokens=most_tokens)]

    def _run(self, prompts: Sequence[Ids], **sampling: Any) -> list[Any]:
        llm = self._llm
        from vllm import SamplingParams
        from vllm.lora.request import LoRARequest

        requests = [{"prompt_token_ids": prompt} for prompt in prompts]
        adapter = LoRARequest("adapter", 1, str(self._adapter.absolute())) if self._adapter else None
        results = llm.generate(
            requests, SamplingParams(temperature=0, **sampling), use_tqdm=False, lora_request=adapter
        )
        return [result.outputs[0] for result in results]


def _free_share() -> float:
    """Of the GPU's memory, once this process has put a model there. Asking sooner would itself take some."""
    import torch

    if not torch.cuda.is_initialized():
        return 1.0
    free, total = torch.cuda.mem_get_info()
    return free / total


@contextmanager
def _without_the_main_script() -> Iterator[None]:
    """Once CUDA is in use, vLLM spawns its engine, and a spawned process first runs the user's script."""
    script, sys.modules["__main__"] = sys.modules["__main__"], ModuleType("__main__")
    try:
        yield
    finally:
        sys.modules["__main__"] = script
