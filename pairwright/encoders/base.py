"""What bi- and cross-encoders share."""

import copy
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from pathlib import Path
from string import ascii_uppercase
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from pydantic import Field, PositiveInt
from tokenizers import normalizers
from torch.utils.checkpoint import checkpoint

from pairwright.core.errors import InputError
from pairwright.core.pair import Pair, sides_of
from pairwright.core.run import Run
from pairwright.core.scores import Scores
from pairwright.encoders.outputs import scores_of_logits
from pairwright.matchers.batching import (
    LEAST_LIMIT,
    fitting_length,
    length_groups,
    scoring_batches,
    tokens_per_batch,
)
from pairwright.matchers.coverage import Alphabet, CutScores, length_limit
from pairwright.matchers.manifest import is_saved_matcher
from pairwright.matchers.pretrained import enough_memory
from pairwright.training.classifier import Classifier, ClassifierOptions
from pairwright.training.device import autocast, halving, pick_dtype
from pairwright.training.passes import Passes
from pairwright.training.trainable import TrainableMatcher, TrainingOptions

_MOST_TOKENS_KEPT = 3072
"""Of one training batch on a CPU, whose activations are all held until the backward pass."""

Encodings = dict[str, list[list[int]]]


class EncoderOptions(TrainingOptions):
    max_length: int | None = Field(default=None, ge=8)
    layers: PositiveInt | None = None


class EncoderMatcher(TrainableMatcher):
    options_type = EncoderOptions
    options: EncoderOptions
    _positions: int
    """The highest `max_length` that the model allows."""
    _in_use = _released = False

    @property
    def _source(self) -> str:
        """The folder or hub name that the weights come from."""
        return str(self.folder or self.spec.model)

    @property
    def _is_saved(self) -> bool:
        """Whether the weights are a saved matcher's, which says how its texts are read."""
        return bool(self.folder) or is_saved_matcher(Path(self._source))

    def transformer(self) -> tuple[Any, Any]:
        """The Hugging Face model and its tokenizer, loaded on first use."""
        raise NotImplementedError

    @property
    def network(self) -> torch.nn.Module:
        """Holds every weight that `forward` uses."""
        raise NotImplementedError

    def forward(self, inputs: dict[str, Any]) -> torch.Tensor:
        """A row for each input: logits or an embedding."""
        raise NotImplementedError

    def inputs(self, pairs: Sequence[Pair]) -> Encodings:
        """What the network reads in order to score these pairs."""
        return self._read_pairs(pairs)[0]

    def _read_pairs(self, pairs: Sequence[Pair]) -> tuple[Encodings, list[bool]]:
        """A row for each pair, and whether it was cut."""
        return self._tokenize(*sides_of(pairs))

    @cached_property
    def alphabet(self) -> Alphabet:
        return Alphabet.of_tokenizer(self.transformer()[1], reads_bytes=False)

    @property
    def most_tokens(self) -> int:
        return self.transformer()[1].model_max_length

    @property
    def length_limit(self) -> str:
        if (tokens := self.most_tokens) >= self._positions:
            return length_limit(tokens, "This model cannot read more.")
        return length_limit(tokens, f"Set max_length= to read more, up to {self._positions}.")

    def release(self) -> None:
        """Moves the weights to main memory. They cannot be reloaded, since training may have changed them."""
        if self._in_use and self.device.type != "cpu":
            self.network.to("cpu")
            self._released = True
        super().release()

    def on_cpu(self) -> Self:
        """Itself, or else a copy in main memory."""
        if self.device.type == "cpu":
            return self
        self.release()
        moved = copy.deepcopy(self)
        moved.device = torch.device("cpu")
        moved.dtype = pick_dtype(moved.device, self.options.precision)
        moved.network.to(moved.device)
        return moved

    def stop_dropout(self) -> None:
        """For brief training on long texts. On a CPU, attention with dropout takes most of a step's time."""
        for module in self.network.modules():
            if isinstance(module, torch.nn.Dropout):
                module.p = 0.0

    def _use_device(self) -> None:
        if self._released:
            with enough_memory(f"loading {self.name}"):
                self.network.to(self.device)
        self._in_use, self._released = True, False

    def check(self, sample: Sequence[Pair], run: Run) -> None:
        self.transformer()

    def _config_overrides(self, config: Any) -> dict[str, Any]:
        layers = self.options.layers
        if layers and layers > config.num_hidden_layers:
            raise InputError(f"layers={layers}, but {self._source} has only {config.num_hidden_layers}.")
        return config_for_layers(config, range(layers)) if layers else {}

    def _set_up_tokenizer(self, model: Any, tokenizer: Any) -> None:
        """A pretrained model reads all that it has positions for, whatever limit it is published with."""
        wanted, self._positions = self.options.max_length, _positions_of(model)
        if wanted and wanted > self._positions:
            raise InputError(
                f"max_length={wanted}, but {self._source} reads at most {self._positions} tokens."
            )
        if self._is_saved:
            tokenizer.model_max_length = wanted or min(tokenizer.model_max_length, self._positions)
        else:
            tokenizer.model_max_length = wanted or self._positions
            _fold_unknown_capitals(tokenizer)

    def _ready_for_training(self, pairs: Sequence[Pair]) -> None:
        model, tokenizer = self.transformer()
        self._use_device()
        _fold_unknown_capitals(tokenizer)
        vars(self).pop("alphabet", None)
        if not self.options.max_length:
            tokenizer.model_max_length = self._positions
            if self._positions > LEAST_LIMIT:
                tokenizer.model_max_length = fitting_length(lengths_of(self.inputs(pairs)), self._positions)
        # Word embeddings are up to four fifths of the weights, and a batch touches few of them.
        model.get_input_embeddings().weight.requires_grad_(False)
        most = tokens_per_batch("cuda") if self.device.type == "cuda" else _MOST_TOKENS_KEPT
        self._passes = Passes(most)

    def _tokenize(self, *texts: Sequence[str], max_length: int | None = None) -> tuple[Encodings, list[bool]]:
        """The encodings, and whether each was cut."""
        tokenizer = self.transformer()[1]
        limit = max_length or tokenizer.model_max_length
        batch = tokenizer(*map(list, texts), truncation=True, max_length=limit)

        def is_cut(row: int) -> bool:
            if batch.encodings and batch.encodings[row].overflowing:
                return True
            # Only a row that just fits, or a slow tokenizer's, is tokenised again.
            return len(tokenizer(*(side[row] for side in texts), verbose=False).input_ids) > limit

        return dict(batch), [len(ids) >= limit and is_cut(row) for row, ids in enumerate(batch.input_ids)]

    def _count_truncated(self, *texts: Sequence[str]) -> int:
        """The distinct texts that `_tokenize` cuts. Of two in one sequence, the longer is cut first."""
        tokenizer = self.transformer()[1]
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

    def padded(self, encodings: Encodings, indices: Sequence[int]) -> dict[str, torch.Tensor]:
        self._use_device()
        chosen = {name: [rows[index] for index in indices] for name, rows in encodings.items()}
        rows = self.transformer()[1].pad(chosen)
        # NumPy reads nested lists many times faster than transformers' own conversion.
        return {
            name: torch.from_numpy(np.array(each, np.int64)).to(self.device) for name, each in rows.items()
        }

    def _forward_rows(self, encodings: Encodings, rows: Sequence[int]) -> torch.Tensor:
        """One training batch, in order, computed in passes of similar length."""
        lengths, passes = [len(encodings["input_ids"][row]) for row in rows], self._passes
        groups = length_groups(lengths, tokens_per_batch(self.device.type) // 16)
        forward: Callable[[dict[str, Any]], torch.Tensor] = self.forward
        if sum(len(group) * lengths[group[-1]] for group in groups) > passes.most_tokens:
            # Each pass keeps only its output, and is computed again for its gradient.
            groups = list(scoring_batches(lengths, passes.most_tokens))
            forward = partial(checkpoint, self.forward, use_reentrant=False)
        with autocast(self.device, self.dtype):
            parts = [forward(self.padded(encodings, [rows[i] for i in group])) for group in groups]
        return torch.cat(parts)[np.argsort(np.concatenate(groups)).tolist()]

    def _infer(self, encodings: Encodings) -> NDArray[Any]:
        """The model's output for each encoding, in order, computed in batches of similar length."""

        def compute(most_tokens: int) -> NDArray[Any]:
            batches = list(scoring_batches(lengths_of(encodings), most_tokens))
            outputs = torch.cat([self.forward(self.padded(encodings, batch)) for batch in batches])
            return outputs.cpu().numpy()[np.argsort(np.concatenate(batches))]

        memory = enough_memory(f"scoring with {self.name}", "Lower max_length=, or choose a smaller model.")
        with memory, torch.no_grad(), autocast(self.device, self.dtype):
            return halving(compute, tokens_per_batch(self.device.type))

    def _is_small(self) -> bool:
        """Narrow models such as MiniLM need a higher learning rate."""
        return bool(self.transformer()[0].config.hidden_size < 768)


class CrossOptions(EncoderOptions, ClassifierOptions):
    pass


class EncoderClassifier(EncoderMatcher, Classifier):
    """An encoder that reads both texts as one sequence and gives logits."""

    options: CrossOptions

    def _default_lr(self) -> float:
        return 1e-4 if self._is_small() else 3e-5

    def _check_trained(self) -> None:
        raise NotImplementedError

    def _logits(self, encodings: Encodings) -> NDArray[Any]:
        return self._infer(encodings)

    def score_batch(self, pairs: list[Pair]) -> Scores:
        self._check_trained()
        if not pairs:
            return scores_of_logits(np.zeros((0, len(self.classes) or 1)))
        encodings, cut = self._read_pairs(pairs)
        return CutScores.of(scores_of_logits(self._logits(encodings)), sum(cut))


def _positions_of(model: Any) -> int:
    """RoBERTa, MPNet and their kin count positions from the one after their padding token."""
    positions: int = getattr(model.config, "max_position_embeddings", 0)
    table = getattr(getattr(model.base_model, "embeddings", None), "position_embeddings", None)
    padding: int | None = getattr(table, "padding_idx", None)
    return positions - (0 if padding is None else padding + 1) if positions > 0 else LEAST_LIMIT


def config_for_layers(config: Any, kept: Sequence[int]) -> dict[str, Any]:
    """transformers refuses to save a config whose lists of layer types have another length than its depth."""
    lists = {name: value for name, value in vars(config).items() if name.endswith("layer_types") and value}
    return {"num_hidden_layers": len(kept)} | {
        name: [types[index] for index in kept] for name, types in lists.items()
    }


def lengths_of(encodings: Encodings) -> list[int]:
    return [len(ids) for ids in encodings["input_ids"]]


def _fold_unknown_capitals(tokenizer: Any) -> None:
    """bert-base-chinese reads each word with a capital as [UNK]. The change is saved with the tokenizer."""

    def is_unknown(letter: str) -> bool:
        return tokenizer.unk_token_id in tokenizer.encode(letter, add_special_tokens=False)

    if not tokenizer.is_fast or is_unknown("a") or not all(map(is_unknown, ascii_uppercase)):
        return
    backend = tokenizer.backend_tokenizer
    if isinstance(backend.normalizer, normalizers.BertNormalizer):
        backend.normalizer.lowercase = True
    else:
        steps = [] if backend.normalizer is None else [backend.normalizer]
        backend.normalizer = normalizers.Sequence([*steps, normalizers.Lowercase()])
    # A BERT's tokenizer is built anew from this setting when it is loaded.
    tokenizer.do_lower_case = tokenizer.init_kwargs["do_lower_case"] = True
