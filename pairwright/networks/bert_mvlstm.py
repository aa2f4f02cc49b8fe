"""Whitening + MV-LSTM + Highway: Zhao, Wang and Gan's matcher over a pretrained model and a multi-view RNN.

BERT reads each text alone. MV-LSTM compares their tokens, and its strongest values stand between the two
whitened [CLS] vectors. A highway layer and a linear one give the logits.

Departures: the paper leaves open when whitening is fitted. Here that is once, on the training texts, before
the encoder is tuned, and it keeps only the first `dimensions`. The whitened vectors are scaled to length 1.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from pydantic import PositiveInt
from torch import Tensor, nn
from torch.nn import functional

from pairwright.core.pair import Pair, sides_of, texts_of
from pairwright.encoders.base import Encodings, lengths_of
from pairwright.encoders.whitener import Whitener, spread
from pairwright.networks.layers import BiLstm, TensorInteraction
from pairwright.networks.over_bert import OverBertMatcher, OverBertOptions
from pairwright.training.batching import scoring_batches, tokens_per_batch
from pairwright.training.classifier import Objective
from pairwright.training.device import autocast
from pairwright.training.loop import Task

_TEXTS_PER_DIMENSION = 16


class BertMvLstmOptions(OverBertOptions):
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


class Head(nn.Module):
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
        return functional.normalize((states[:, 0] - self.mean) @ self.kernel)

    def forward(self, a: Tensor, b: Tensor, mask_a: Tensor, mask_b: Tensor) -> Tensor:
        strongest = self.interaction(self.lstm(a, mask_a), self.lstm(b, mask_b), mask_a, mask_b)
        return self.output(self.highway(torch.cat([self.whitened(a), strongest, self.whitened(b)], dim=1)))


class BertMvLstmMatcher(OverBertMatcher):
    _options_type = BertMvLstmOptions
    _options: BertMvLstmOptions
    _fixed_options = ("layers", "dimensions", "hidden", "slices", "k")
    _head: Head

    def _new_head(self, config: Any, outputs: int) -> Head:
        return Head(config.hidden_size, outputs, self._options)

    def _forward(self, inputs: dict[str, Any]) -> Tensor:
        return self._loaded[0](**inputs).last_hidden_state[:, 0].float()

    def _fit_whitening(self, texts: list[str]) -> None:
        size = self._head.kernel.shape[1]
        whitener = Whitener.fit(self._infer(self._encode(spread(texts, _TEXTS_PER_DIMENSION * size))), size)
        self._head.mean.copy_(torch.from_numpy(whitener.mean))
        self._head.kernel.copy_(torch.from_numpy(whitener.kernel))

    def _encode_sides(self, pairs: Sequence[Pair]) -> tuple[Encodings, list[int]]:
        """All first texts and then all second texts, with the length of each pair."""
        firsts, seconds = sides_of(pairs)
        encodings = self._encode(firsts + seconds)
        return encodings, np.reshape(lengths_of(encodings), (2, -1)).sum(axis=0).tolist()

    def _pair_logits(self, encodings: Encodings, rows: list[int]) -> Tensor:
        count = len(encodings["input_ids"]) // 2
        inputs = self._padded(encodings, [*rows, *(count + row for row in rows)])
        with autocast(self._device, self._dtype):
            states = self._loaded[0](**inputs).last_hidden_state
        return self._head(*states.float().chunk(2), *inputs["attention_mask"].bool().chunk(2))

    def _task_for(self, objective: Objective) -> Task:
        texts = texts_of(objective.pairs)
        if not self._head.kernel.any():
            self._fit_whitening(texts)
        encodings, lengths = self._encode_sides(objective.pairs)

        def loss(batch: list[int]) -> Tensor:
            return objective.loss(self._pair_logits(encodings, objective.rows(batch)), batch)

        return replace(objective.task(self._network, lengths, loss), truncated=self._count_truncated(texts))

    def _logits(self, pairs: list[Pair]) -> NDArray[Any]:
        encodings, lengths = self._encode_sides(pairs)
        logits = np.zeros((len(pairs), len(self.classes) or 1))
        with torch.no_grad():
            for batch in scoring_batches(lengths, tokens_per_batch(self._device.type)):
                logits[batch] = self._pair_logits(encodings, batch).cpu().numpy()
        return logits
