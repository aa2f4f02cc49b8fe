"""`local:`, through transformers, for causal and encoder-decoder models."""

import copy
import inspect
from collections.abc import Sequence
from functools import cached_property, partial
from itertools import takewhile
from typing import Any, Literal

import numpy as np
import torch
from transformers import AutoModelForCausalLM, AutoModelForSeq2SeqLM

from pairwright.core.scores import Floats
from pairwright.llm_match.local.chat_format import ChatFormat
from pairwright.llm_match.local.in_process import (
    LOADED_ENGINES,
    Engine,
    Ids,
    InProcessMatcher,
    InProcessOptions,
)
from pairwright.llm_match.local.weights import Weights
from pairwright.matchers.batching import scoring_batches, tokens_per_batch
from pairwright.matchers.pretrained import enough_memory, loading_model, quietly
from pairwright.training.device import Precision, free_device_memory, halving, pick_device, scoring_dtype

_MOST_TOKENS_PER_BATCH = 4096
# By name, because transformers exports only the first. Their subclasses hold other state too.
_PLAIN_CACHE_LAYERS = ("DynamicLayer", "DynamicSlidingWindowLayer")
_MOST_CACHED_TOKENS_PER_BATCH = 32_768


class LocalOptions(InProcessOptions):
    device: str | None = None
    precision: Precision | Literal["fp16"] = "auto"


class LocalMatcher(InProcessMatcher):
    options_type = LocalOptions
    options: LocalOptions
    model_example = "Qwen/Qwen2.5-1.5B-Instruct"
    batch_size = 128

    def _create_engine(self) -> Engine:
        device = pick_device(self.options.device)
        kind = EncoderDecoderEngine if self._chat.config.is_encoder_decoder else CausalEngine
        dtype = scoring_dtype(device, self.options.precision)
        spread = not self.options.device and device.type == "cuda" and torch.cuda.device_count() > 1
        return kind(self._weights, self._chat, device, dtype, spread=spread)

    def _arithmetic(self) -> str:
        return str(scoring_dtype(pick_device(self.options.device), self.options.precision))

    def _finer_arithmetic(self) -> str | None:
        halved = self.options.precision == "auto" and self._arithmetic() == str(torch.float16)
        return str(torch.float32) if halved else None

    def release(self) -> None:
        if pick_device(self.options.device).type != "cpu":
            super().release()


class _TransformersEngine(Engine):
    _loader: Any
    _tuned: Any = None
    """peft's wrapper, where the model has an adapter."""

    def __init__(
        self,
        weights: Weights,
        chat: ChatFormat,
        device: torch.device,
        dtype: torch.dtype,
        *,
        spread: bool = False,
    ) -> None:
        """With `spread`, the layers are shared among all the GPUs."""
        self._weights, self._tokenizer, self._device, self._dtype = weights, chat.tokenizer, device, dtype
        self._spread = spread
        self._batch_tokens = min(tokens_per_batch(device.type), _MOST_TOKENS_PER_BATCH)
        self._pad = chat.tokenizer.pad_token_id or chat.tokenizer.eos_token_id or 0

    @cached_property
    def _model(self) -> Any:
        with enough_memory(f"loading {self._weights.model}"):
            model = self._load()
            model = model if self._spread else model.to(self._device)
        if self._device.type != "cpu":
            LOADED_ENGINES.add(self)
        return model.eval()

    def _load(self, **settings: Any) -> Any:
        name = self._weights.model
        # With a map, the weights go straight to the GPU and need not fit in main memory.
        device_map = {"": self._device} if self._device.type == "cuda" else None
        with loading_model(name):
            model = self._loader.from_pretrained(
                name,
                dtype=self._dtype,
                trust_remote_code=False,
                use_safetensors=self._weights.is_merged or None,
                **{"device_map": "auto" if self._spread else device_map} | settings,
            )
        if self._weights.adapter:
            self._tuned = self._weights.attach_adapter(model)
        return model

    def release(self) -> None:
        for name in ("_model", "_tuned", "_prefix", "_prefix_cache"):
            vars(self).pop(name, None)
        LOADED_ENGINES.discard(self)
        free_device_memory()

    def warm_up(self) -> None:
        self._model  # noqa: B018

    @torch.inference_mode()
    def logprobs(self, prompts: Sequence[Ids], replies: Sequence[Ids], steps: int, tokens: Ids) -> Floats:
        return halving(partial(self._logprobs, prompts, replies, steps, tokens), self._batch_tokens)

    def _logprobs(
        self, prompts: Sequence[Ids], replies: Sequence[Ids], steps: int, tokens: Ids, batch_tokens: int
    ) -> Floats:
        raise NotImplementedError

    @torch.inference_mode()
    def generate(self, prompts: Sequence[Ids], most_tokens: int) -> list[str]:
        causal, texts = not self._model.config.is_encoder_decoder, [""] * len(prompts)
        for batch in scoring_batches([len(prompt) for prompt in prompts], _MOST_TOKENS_PER_BATCH):
            ids, mask = self._padded([prompts[row] for row in batch], on_the_left=causal)
            with quietly():
                written = self._model.generate(
                    input_ids=ids,
                    attention_mask=mask,
                    max_new_tokens=most_tokens,
                    do_sample=False,
                    pad_token_id=self._pad,
                )
            for row, reply in zip(batch, written[:, ids.shape[1] * causal :], strict=True):
                texts[row] = self._tokenizer.decode(reply, skip_special_tokens=True)
        return texts

    def _padded(self, rows: Sequence[Ids], *, on_the_left: bool = False) -> tuple[torch.Tensor, torch.Tensor]:
        width = max(map(len, rows))

        def padded(row: Ids, filler: int) -> Ids:
            gap = [filler] * (width - len(row))
            return gap + row if on_the_left else row + gap

        ids, mask = [padded(row, self._pad) for row in rows], [padded([1] * len(row), 0) for row in rows]
        return torch.tensor(ids, device=self._device), torch.tensor(mask, device=self._device)

    def _last_places(self, rows: Sequence[Ids], steps: int) -> torch.Tensor:
        return torch.tensor([range(len(row) - steps, len(row)) for row in rows], device=self._device)


def common_prefix(rows: Sequence[Ids]) -> Ids:
    return [place[0] for place in takewhile(lambda place: len(set(place)) == 1, zip(*rows, strict=False))]


def _logprobs_at(logits: torch.Tensor, places: torch.Tensor, tokens: Ids) -> Any:
    rows = torch.arange(len(places), device=places.device)[:, None]
    return logits[rows, places].float().log_softmax(dim=-1)[..., tokens].cpu().numpy()


class EncoderDecoderEngine(_TransformersEngine):
    """The encoder reads in both directions, so no part of a prompt can be computed ahead."""

    _loader = AutoModelForSeq2SeqLM

    def _logprobs(
        self, prompts: Sequence[Ids], replies: Sequence[Ids], steps: int, tokens: Ids, batch_tokens: int
    ) -> Floats:
        found = np.zeros((len(prompts), steps, len(tokens)))
        start = self._model.generation_config.decoder_start_token_id
        for batch in scoring_batches([len(prompt) for prompt in prompts], batch_tokens):
            ids, mask = self._padded([prompts[row] for row in batch])
            written = [[start, *replies[row]] for row in batch]
            inputs = {"input_ids": ids, "attention_mask": mask, "decoder_input_ids": self._padded(written)[0]}
            logits = self._model(**inputs, use_cache=False).logits
            found[batch] = _logprobs_at(logits, self._last_places(written, steps), tokens)
        return found


class CausalEngine(_TransformersEngine):
    """The prefix that all prompts share goes through the model once.

    Rows are padded on the right, where a causal model cannot see the padding, so they need no mask.
    """

    _loader = AutoModelForCausalLM
    _prefix: Ids | None = None
    _prefix_cache: Any = None

    def _logprobs(
        self, prompts: Sequence[Ids], replies: Sequence[Ids], steps: int, tokens: Ids, batch_tokens: int
    ) -> Floats:
        whole = [prompt + reply for prompt, reply in zip(prompts, replies, strict=True)]
        shared = self._compute_prefix([row[:-steps] for row in whole])
        rows = [row[shared:] for row in whole]
        found = np.zeros((len(rows), steps, len(tokens)))
        shortest = batch_tokens * shared // _MOST_CACHED_TOKENS_PER_BATCH  # Each row copies the cache.
        for batch in scoring_batches([max(len(row), shortest) for row in rows], batch_tokens):
            some = [rows[row] for row in batch]
            cache = copy.deepcopy(self._prefix_cache) if shared else None
            if cache is not None:
                cache.batch_repeat_interleave(len(some))
            ids, places = self._padded(some)[0], self._last_places(some, steps)
            # The vocabulary's projection is computed only where some row ends.
            needed, among_needed = places.unique(return_inverse=True)
            past = {self._cache_name: cache}
            kept = 0 if self._spread else needed  # The last layer may be on another GPU than `needed`.
            logits = self._model(ids, **past, use_cache=bool(shared), logits_to_keep=kept).logits
            found[batch] = _logprobs_at(
                logits, among_needed if logits.shape[1] == len(needed) else places, tokens
            )
        return found

    @cached_property
    def _cache_name(self) -> str:
        """transformers renamed it within the versions that we support, and ignores unknown arguments."""
        return "cache" if "cache" in inspect.signature(self._model.forward).parameters else "past_key_values"

    @cached_property
    def _has_plain_cache(self) -> bool:
        """Keys and values can be copied out to a batch. A recurrent state cannot."""
        output = self._model(torch.tensor([[self._pad]], device=self._device), use_cache=True)
        layers = getattr(output.get(self._cache_name), "layers", None) or [None]
        return all(type(layer).__name__ in _PLAIN_CACHE_LAYERS for layer in layers)

    def _compute_prefix(self, rows: list[Ids]) -> int:
        """Returns its length. Pairs that come one at a time share theirs with the pair before."""
        if not self._has_plain_cache:
            return 0
        prefix = common_prefix(rows)
        if len(rows) == 1 and self._prefix:
            known = common_prefix([prefix, self._prefix])
            prefix = known if 4 * len(known) >= len(prefix) else prefix
        if prefix and prefix != self._prefix:
            self._prefix, self._prefix_cache = prefix, self._cache_of(prefix)
        return len(prefix)

    def _cache_of(self, prefix: Ids) -> Any:
        ids = torch.tensor([prefix], device=self._device)
        return self._model(ids, use_cache=True, logits_to_keep=1)[self._cache_name]
