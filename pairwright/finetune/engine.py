"""A causal model whose adapter can learn."""

import copy
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from torch.nn.functional import cross_entropy
from torch.nn.utils.rnn import pad_sequence
from transformers import Conv1D

from pairwright.core.errors import InputError
from pairwright.core.scores import Floats
from pairwright.llm_match.local.in_process import Ids
from pairwright.llm_match.local.transformers_engine import CausalEngine, common_prefix
from pairwright.llm_match.local.weights import AdapterShape, with_new_adapter
from pairwright.matchers.pretrained import quietly

_NO_LOSS = -100


class LoraEngine(CausalEngine):
    has_learned = False
    """Whether the weights may differ from those on disk."""

    def _load(self) -> Any:
        return self._tuned.get_base_model() if self._tuned else super()._load()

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

    def answer_losses(self, prompts: Sequence[Ids], answers: Sequence[Ids]) -> torch.Tensor:
        """Each answer's negative log-likelihood. The prompts' shared start goes through the model once."""
        prefix = common_prefix([prompt[:-1] for prompt in prompts]) if self._has_plain_cache else []
        ends = [prompt[len(prefix) :] for prompt in prompts]
        examples = list(zip(ends, answers, strict=True))
        # An answer's last token is never read, so the answers to one prompt mostly share a row.
        read = _padded([(end + answer)[:-1] for end, answer in examples], self._pad)
        labels = _padded([[_NO_LOSS] * (len(end) - 1) + answer for end, answer in examples], _NO_LOSS)
        rows, row_of = read.unique(dim=0, return_inverse=True)
        places = (labels != _NO_LOSS).any(dim=0).nonzero()[:, 0]
        labels, places = labels[:, places].to(self._device), places.to(self._device)
        cache = self._cache_of(prefix) if prefix else None
        if cache is not None:
            cache.batch_repeat_interleave(len(rows))
        past = {self._cache_name: cache, "use_cache": bool(prefix)}
        logits = self._model(rows.to(self._device), **past, logits_to_keep=places).logits
        logits = logits if logits.shape[1] == len(places) else logits[:, places]
        logits = logits[row_of.to(self._device)].float().flatten(0, 1)
        losses = cross_entropy(logits, labels.flatten(), ignore_index=_NO_LOSS, reduction="none")
        return losses.view_as(labels).sum(dim=1)

    def save_adapter(self, folder: Path) -> None:
        self._tuned.save_pretrained(folder, save_embedding_layers=False)
        (folder / "README.md").unlink(missing_ok=True)  # peft's blank model card.

    def save_merged(self, folder: Path) -> None:
        with quietly():
            copy.deepcopy(self._tuned).merge_and_unload(safe_merge=True).save_pretrained(folder)
        self._tokenizer.save_pretrained(folder)


def _padded(rows: Sequence[Ids], padding: int) -> torch.Tensor:
    return pad_sequence([torch.tensor(row) for row in rows], batch_first=True, padding_value=padding)
