"""Whitening + MV-LSTM + Highway: Zhao, Wang and Gan's matcher over a pretrained model and a multi-view RNN.

Each text gets its own [CLS] and [SEP], and BERT reads the two as one sequence. MV-LSTM compares their tokens,
and its k largest values are joined to the two whitened [CLS] vectors. A highway and a linear layer give
the logits. The paper could also mean that BERT reads each text alone, which is much less accurate.

Departures: the paper leaves open when whitening is fitted. Here that is once, on training pairs, before the
encoder is tuned, and it keeps only the first `dimensions`. The whitened vectors are scaled to one length.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import torch
from pydantic import PositiveInt
from torch import Tensor, nn
from torch.nn import functional

from pairwright.core.pair import Pair, sides_of, texts_of
from pairwright.encoders.base import CrossOptions, Encodings, lengths_of
from pairwright.encoders.whitening import Whitener
from pairwright.matchers.batching import scoring_batches, tokens_per_batch
from pairwright.networks.layers import BiLstm, TensorInteraction
from pairwright.networks.over_bert import OverBertMatcher
from pairwright.tables.splits import sample_and_count
from pairwright.training.classifier import Objective
from pairwright.training.loop import Task

_PAIRS_PER_DIMENSION = 8


class BertMvLstmOptions(CrossOptions):
    dimensions: PositiveInt = 128
    hidden: PositiveInt = 128
    slices: PositiveInt = 5
    k: PositiveInt = 32


class Highway(nn.Module):
    """A gate chooses, for each feature, between transforming it and carrying it through."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self.transform, self.gate = nn.Linear(size, size), nn.Linear(size, size)

    def forward(self, features: Tensor) -> Tensor:
        gate = self.gate(features).sigmoid()
        return gate * self.transform(features).relu() + (1 - gate) * features


class MvLstmHead(nn.Module):
    mean: Tensor
    kernel: Tensor

    def __init__(self, size: int, outputs: int, options: BertMvLstmOptions) -> None:
        super().__init__()
        dimensions = min(options.dimensions, size)
        self.register_buffer("mean", torch.zeros(size))
        self.register_buffer("kernel", torch.zeros(size, dimensions))
        self.lstm = BiLstm(size, options.hidden)
        self.interaction = TensorInteraction(2 * options.hidden, options.slices, options.k)
        joined = 2 * dimensions + options.slices * options.k
        self.highway, self.output = Highway(joined), nn.Linear(joined, outputs)

    def whitened(self, states: Tensor) -> Tensor:
        return functional.rms_norm((states[:, 0] - self.mean) @ self.kernel, self.kernel.shape[1:])

    def forward(self, a: Tensor, b: Tensor, mask_a: Tensor, mask_b: Tensor) -> Tensor:
        strongest = self.interaction(self.lstm(a, mask_a), self.lstm(b, mask_b), mask_a, mask_b)
        return self.output(self.highway(torch.cat([self.whitened(a), strongest, self.whitened(b)], dim=1)))


class BertMvLstmMatcher(OverBertMatcher):
    options_type = BertMvLstmOptions
    options: BertMvLstmOptions
    _fixed_options = ("layers", "dimensions", "hidden", "slices", "k")
    _head: MvLstmHead

    def _new_head(self, config: Any, outputs: int) -> MvLstmHead:
        return MvLstmHead(config.hidden_size, outputs, self.options)

    def _read_pairs(self, pairs: Sequence[Pair]) -> tuple[Encodings, list[bool]]:
        room = self._loaded[1].model_max_length // 2
        (first, cut_a), (second, cut_b) = (self._tokenize(side, max_length=room) for side in sides_of(pairs))
        texts = list(zip(first["input_ids"], second["input_ids"], strict=True))
        encodings = {
            "input_ids": [a + b for a, b in texts],
            "token_type_ids": [[0] * len(a) + [1] * len(b) for a, b in texts],
        }
        return encodings, [a or b for a, b in zip(cut_a, cut_b, strict=True)]

    def _read(self, inputs: dict[str, Any]) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """The states of the first texts and of the second, and their masks."""
        model = self._loaded[0]
        real, second = inputs["attention_mask"].bool(), inputs["token_type_ids"].bool()
        types = {"token_type_ids": second.long()} if getattr(model.config, "type_vocab_size", 1) > 1 else {}
        states = model(input_ids=inputs["input_ids"], attention_mask=real.long(), **types).last_hidden_state
        (a, mask_a), (b, mask_b) = (_gathered(states.float(), real & part) for part in (~second, second))
        return a, b, mask_a, mask_b

    def forward(self, inputs: dict[str, Any]) -> Tensor:
        parts = self._read(inputs)
        with torch.autocast(self.device.type, enabled=False):  # Whitening magnifies rounding.
            return self._head(*parts)

    def _fit_whitening(self, pairs: Sequence[Pair]) -> None:
        size = self._head.kernel.shape[1]
        encodings, vectors = self.inputs(sample_and_count(pairs, _PAIRS_PER_DIMENSION * size)[0]), []
        with torch.no_grad():
            for batch in scoring_batches(lengths_of(encodings), tokens_per_batch(self.device.type)):
                vectors += [states[:, 0].clone() for states in self._read(self.padded(encodings, batch))[:2]]
        whitener = Whitener.fit(torch.cat(vectors).cpu().numpy(), size)
        self._head.mean.copy_(torch.from_numpy(whitener.mean))
        self._head.kernel.copy_(torch.from_numpy(whitener.kernel))

    def _task_for(self, objective: Objective) -> Task:
        if not self._head.kernel.any():
            self._fit_whitening(objective.pairs)
        encodings, tokenizer = self.inputs(objective.pairs), self._loaded[1]

        def loss(batch: list[int]) -> Tensor:
            return objective.loss(self._forward_rows(encodings, objective.rows(batch)), batch)

        whole = lengths_of(tokenizer(texts_of(objective.pairs), verbose=False))
        cut = sum(length > tokenizer.model_max_length // 2 for length in whole)
        return replace(objective.task(self.network, lengths_of(encodings), loss), truncated=cut)


def _gathered(states: Tensor, chosen: Tensor) -> tuple[Tensor, Tensor]:
    """The chosen positions, moved to the front, and their mask."""
    order = (~chosen).byte().argsort(dim=1, stable=True)[:, : int(chosen.sum(dim=1).max())]
    return states.gather(1, order[..., None].expand(-1, -1, states.shape[2])), chosen.gather(1, order)
