"""What bi- and cross-encoders share."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from pydantic import Field, PositiveInt

from pairwright.core.errors import InputError
from pairwright.core.pair import Pair
from pairwright.core.run import Run
from pairwright.training.batching import length_groups, scoring_batches, tokens_per_batch
from pairwright.training.device import autocast
from pairwright.training.options import TrainingOptions
from pairwright.training.trainable import TrainableMatcher

TRAINING_LENGTH = 96
"""Tokens kept by default in training, and by the model that comes of it."""

Encodings = dict[str, list[list[int]]]


class EncoderOptions(TrainingOptions):
    max_length: int | None = Field(default=None, ge=8)
    layers: PositiveInt | None = None


class EncoderMatcher(TrainableMatcher):
    _options_type = EncoderOptions
    _options: EncoderOptions

    @property
    def _source(self) -> str:
        """The folder or hub name that the weights come from."""
        return str(self._folder or self._spec.model)

    def _transformer(self) -> tuple[Any, Any]:
        """The Hugging Face model and its tokenizer, loaded on first use."""
        raise NotImplementedError

    @property
    def _network(self) -> torch.nn.Module:
        """Holds every weight that `_forward` uses."""
        raise NotImplementedError

    def _forward(self, inputs: dict[str, Any]) -> torch.Tensor:
        """A row for each input: logits or an embedding."""
        raise NotImplementedError

    def _inputs(self, pairs: Sequence[Pair]) -> Encodings:
        """What the network reads in order to score these pairs."""
        raise NotImplementedError

    def _check(self, run: Run) -> None:
        self._transformer()

    def _config_overrides(self, config: Any) -> dict[str, int]:
        layers = self._options.layers
        if layers and layers > config.num_hidden_layers:
            raise InputError(f"layers={layers}, but {self._source} has only {config.num_hidden_layers}.")
        return {"num_hidden_layers": layers} if layers else {}

    def _limit_length(self, config: Any, tokenizer: Any) -> None:
        # RoBERTa-style models spend two positions on an offset.
        positions = getattr(config, "max_position_embeddings", 512) - 2 * ("roberta" in config.model_type)
        wanted = self._options.max_length
        if wanted and wanted > positions:
            raise InputError(f"max_length={wanted}, but {self._source} reads at most {positions} tokens.")
        tokenizer.model_max_length = wanted or min(tokenizer.model_max_length, positions)

    def _ready_for_training(self) -> None:
        model, tokenizer = self._transformer()
        if not (self._options.max_length or self._folder):
            tokenizer.model_max_length = min(tokenizer.model_max_length, TRAINING_LENGTH)
        # Word embeddings are up to four fifths of the weights, and a batch touches few of them.
        model.get_input_embeddings().weight.requires_grad_(False)

    def _encode(self, *texts: Sequence[str]) -> Encodings:
        return dict(self._transformer()[1](*map(list, texts), truncation=True))

    def _count_truncated(self, *texts: Sequence[str]) -> int:
        """The distinct texts that `_encode` cuts. Of two that are read together, the longer is cut first."""
        tokenizer = self._transformer()[1]
        room = tokenizer.model_max_length - tokenizer.num_special_tokens_to_add(pair=len(texts) == 2)
        sides = [lengths_of(tokenizer(list(side), add_special_tokens=False, verbose=False)) for side in texts]
        return len(
            {
                text
                for row, lengths in zip(zip(*texts, strict=True), zip(*sides, strict=True), strict=True)
                for text, length in zip(row, lengths, strict=True)
                if sum(lengths) > room and length > room / len(row)
            }
        )

    def _padded(self, encodings: Encodings, indices: Sequence[int]) -> dict[str, torch.Tensor]:
        chosen = {name: [rows[index] for index in indices] for name, rows in encodings.items()}
        return dict(self._transformer()[1].pad(chosen, return_tensors="pt").to(self._device))

    def _forward_rows(self, encodings: Encodings, rows: Sequence[int]) -> torch.Tensor:
        """One training batch, in order, computed in passes of like length."""
        lengths = [len(encodings["input_ids"][row]) for row in rows]
        groups = length_groups(lengths, tokens_per_batch(self._device.type) // 16)
        with autocast(self._device, self._dtype):
            parts = [self._forward(self._padded(encodings, [rows[i] for i in group])) for group in groups]
        return torch.cat(parts)[np.argsort(np.concatenate(groups)).tolist()]

    def _infer(self, encodings: Encodings) -> NDArray[Any]:
        """The model's output for each encoding, in order, computed in batches of like length."""
        batches = list(scoring_batches(lengths_of(encodings), tokens_per_batch(self._device.type)))
        with torch.no_grad(), autocast(self._device, self._dtype):
            outputs = torch.cat([self._forward(self._padded(encodings, batch)) for batch in batches])
        return outputs.cpu().numpy()[np.argsort(np.concatenate(batches))]

    def _is_small(self) -> bool:
        """Narrow models such as MiniLM need a higher learning rate."""
        return bool(self._transformer()[0].config.hidden_size < 768)


def lengths_of(encodings: Encodings) -> list[int]:
    return [len(ids) for ids in encodings["input_ids"]]
