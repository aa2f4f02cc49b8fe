"""The passes of LoRA: the loss on a batch's answers, in as many parts as the free memory asks for."""

import warnings
from collections.abc import Sequence
from typing import Any

import torch
from peft.helpers import disable_input_dtype_casting
from torch import Tensor
from torch.nn.functional import cross_entropy
from torch.nn.utils.rnn import pad_sequence

from pairwright.core.progress import log
from pairwright.finetune.prefix_tree import PrefixTree
from pairwright.llm_match.local.in_process import Ids
from pairwright.matchers.batching import scoring_batches
from pairwright.training.device import autocast, free_bytes
from pairwright.training.passes import Passes

_MOST_TOKENS = {"cpu": 768, "cuda": 2048}
"""Besides the shared start. Attention over one sequence grows with the square of its length."""
_SHARE_OF_FREE_MEMORY = 0.8
_BYTES_PER_TRAINED_WEIGHT = 16
"""Its gradient, the one that is added to it, and Adam's two moments."""
_WORKING_SPACE = 1.25
_PROBES = (8, 24)


class AnswerPasses(Passes):
    def __init__(
        self,
        model: Any,
        lengths: Sequence[int],
        shared: int,
        batch_size: int,
        *,
        packs: bool,
        checkpointing: bool | None,
    ) -> None:
        """`lengths` are those of the prompts, which all start with the same `shared` tokens.

        With `packs`, a pass is one prefix tree, and otherwise padded rows. `checkpointing` is None where the
        memory decides.
        """
        self._model, self._packs, self._may_checkpoint = model, packs, checkpointing is None
        self._shared = shared * packs
        self._lengths = [length - self._shared for length in lengths]
        self._longest = max(lengths)
        self._device, self._dtype = model.device, model.get_input_embeddings().weight.dtype
        self._set_checkpointing(False)
        per_token = self._bytes_per_token() * _WORKING_SPACE
        trained = sum(weight.numel() for weight in model.parameters() if weight.requires_grad)
        room = _SHARE_OF_FREE_MEMORY * free_bytes(self._device) - _BYTES_PER_TRAINED_WEIGHT * trained
        if checkpointing or (self._may_checkpoint and per_token * self._longest > room):
            self._set_checkpointing(True)
            # Each layer keeps its input, and one at a time is computed again.
            per_token = (
                self._bytes_per_token() + 2 * per_token / model.config.get_text_config().num_hidden_layers
            )
        wanted = self._shared + min(
            batch_size * max(self._lengths), _MOST_TOKENS.get(self._device.type, 2048)
        )
        most = max(self._longest, min(wanted, int(room / per_token)))
        super().__init__(most)
        self.bytes_needed = (
            model.get_memory_footprint() + _BYTES_PER_TRAINED_WEIGHT * trained + per_token * most
        )

    def split(self, batch: list[int]) -> list[list[int]]:
        lengths = [self._lengths[index] for index in batch]
        if self._packs and self._shared + sum(lengths) <= self.most_tokens:
            return [batch]
        return [
            [batch[i] for i in part] for part in scoring_batches(lengths, self.most_tokens - self._shared)
        ]

    def use_less_memory(self) -> bool:
        if super().use_less_memory():
            return True
        if not self._may_checkpoint or self.checkpoints:
            return False
        self._set_checkpointing(True)
        log.info("Memory ran out. Training goes on with gradient checkpointing.")
        return self.checkpoints

    def _fewest_tokens(self) -> int:
        return self._longest

    def _set_checkpointing(self, on: bool) -> None:
        self.checkpoints: bool = on and self._model.supports_gradient_checkpointing
        with warnings.catch_warnings(action="ignore", category=FutureWarning):  # 5.17 lacks the new names.
            if self.checkpoints:
                self._model.gradient_checkpointing_enable({"use_reentrant": False})
            else:
                self._model.gradient_checkpointing_disable()

    def loss(self, prompts: Sequence[Ids], answers: Sequence[Ids], shares: Sequence[float]) -> Tensor:
        """The answers' negative log-likelihoods, each times its share, added up."""
        rows = [(prompt + answer)[:-1] for prompt, answer in zip(prompts, answers, strict=True)]
        labels = [token for answer in answers for token in answer]
        weights = [share for share, answer in zip(shares, answers, strict=True) for _ in answer]
        places = [
            (row, len(rows[row]) - len(answer) + step)
            for row, answer in enumerate(answers)
            for step in range(len(answer))
        ]
        # An answer's last token is never read, so the answers to one prompt mostly share a row.
        distinct = {row: number for number, row in enumerate(dict.fromkeys(map(tuple, rows)))}
        if self._packs and (len(distinct) > 1 or len(rows[0]) <= _MOST_TOKENS["cpu"]):
            tree = PrefixTree.of(rows)
            losses = self._packed_losses(tree, [tree.paths[row][place] for row, place in places], labels)
        else:
            at = [(distinct[tuple(rows[row])], place) for row, place in places]
            losses = self._padded_losses(list(distinct), at, labels)
        return losses @ losses.new_tensor(weights)

    def _packed_losses(self, tree: PrefixTree, nodes: list[int], labels: Ids) -> Tensor:
        tokens, depths, ends = torch.tensor([tree.tokens, tree.depths, tree.ends], device=self._device)
        order = torch.arange(len(tokens), device=self._device)[:, None]
        hidden = (order < order.T) | (order >= ends)
        mask = torch.zeros_like(hidden, dtype=self._dtype).masked_fill_(hidden, torch.finfo(self._dtype).min)
        logits = self._logits(
            tokens[None], tokens.new_tensor(nodes), position_ids=depths[None], attention_mask=mask[None, None]
        )
        return cross_entropy(logits[0].float(), tokens.new_tensor(labels), reduction="none")

    def _padded_losses(self, rows: Sequence[Sequence[int]], at: list[tuple[int, int]], labels: Ids) -> Tensor:
        """Rows are padded on the right, where a causal model cannot see the padding."""
        tokens = pad_sequence([torch.tensor(row) for row in rows], batch_first=True).to(self._device)
        in_row, places = torch.tensor(at, device=self._device).T
        needed, among_needed = places.unique(return_inverse=True)
        logits = self._logits(tokens, needed)
        logits = logits[in_row, among_needed if logits.shape[1] == len(needed) else places]
        return cross_entropy(logits.float(), tokens.new_tensor(labels), reduction="none")

    def _logits(self, tokens: Tensor, places: Tensor, **inputs: Tensor) -> Tensor:
        # peft would make a copy in fp32 of each layer's input.
        with autocast(self._device, self._dtype), disable_input_dtype_casting(self._model):
            return self._model(tokens, **inputs, use_cache=False, logits_to_keep=places).logits

    def _bytes_per_token(self) -> float:
        """What a pass keeps for its backward pass. The weights, which it also keeps, cancel out."""

        def kept(length: int) -> int:
            sizes = {}

            def note(tensor: Tensor) -> Tensor:
                sizes[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage().nbytes()
                return tensor.detach()

            with torch.autograd.graph.saved_tensors_hooks(note, lambda tensor: tensor):
                self._padded_losses([[0] * length], [(0, 0)], [0])
            return sum(sizes.values())

        self._model.train()
        short, long = map(kept, _PROBES)
        self._model.eval()
        return max(long - short, 1) / (_PROBES[1] - _PROBES[0])
