"""Bi-encoders embed each text on its own, and score a pair by the cosine."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
import torch
from numpy.typing import NDArray
from pydantic import model_validator
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer.modules import Pooling
from torch.nn import functional
from transformers import AutoConfig

from pairwright.core.errors import InputError
from pairwright.core.pair import Pair, texts_of
from pairwright.encoders.base import EncoderMatcher, EncoderOptions, Encodings, lengths_of
from pairwright.encoders.losses import OBJECTIVES, HardTriplet, LossName
from pairwright.encoders.outputs import CosineMatcher
from pairwright.training.hub import loading_model, quietly
from pairwright.training.loop import Task


class BiOptions(EncoderOptions):
    pool: Literal["cls", "mean", "max"] | None = None
    """The model's own pooling by default, and mean for a plain BERT."""
    loss: LossName = "cosent"
    hard_negatives: bool = False

    @model_validator(mode="after")
    def _refuse_what_cannot_learn(self) -> Self:
        if self.hard_negatives and self.loss != "triplet":
            raise ValueError("hard_negatives=true needs loss=triplet")
        if self.batch_size == 1 and self.loss in ("cosent", "simcse") and "loss" in self.model_fields_set:
            raise ValueError(
                f"loss={self.loss} compares the examples of a batch, so batch_size must exceed 1"
            )
        return self


class BiMatcher(EncoderMatcher, CosineMatcher):
    _options_type = BiOptions
    _options: BiOptions
    _model_example = "sentence-transformers/all-MiniLM-L6-v2"

    @cached_property
    def _model(self) -> Any:
        with loading_model(self._source):
            config = AutoConfig.from_pretrained(self._source, trust_remote_code=False)
            model = SentenceTransformer(
                self._source,
                device=str(self._device),
                trust_remote_code=False,
                config_kwargs=self._config_overrides(config),
                model_kwargs={"dtype": torch.float32, "use_safetensors": True if self._folder else None},
            )
        if self._options.pool:
            model[1] = Pooling(config.hidden_size, pooling_mode=self._options.pool)
        self._limit_length(config, model.tokenizer)
        return model.eval()

    def _transformer(self) -> tuple[Any, Any]:
        return self._model[0].auto_model, self._model.tokenizer

    @property
    def _network(self) -> torch.nn.Module:
        return self._model

    def _default_lr(self) -> float:
        return 5e-5 if self._is_small() else 2e-5

    def _forward(self, inputs: dict[str, Any]) -> torch.Tensor:
        return functional.normalize(self._model(inputs)["sentence_embedding"].float(), dim=1)

    def embed(self, texts: Sequence[str]) -> NDArray[np.float32]:
        if not texts:
            return np.zeros((0, self._model.get_embedding_dimension()), dtype=np.float32)
        return self._infer(self._encode(texts))

    def _inputs(self, pairs: Sequence[Pair]) -> Encodings:
        return self._encode(texts_of(pairs))

    @property
    def _needs_labels(self) -> bool:
        return self._options.loss != "simcse"

    def _task(self, pairs: Sequence[Pair]) -> Task:
        if self._needs_labels:
            self._check_classes(pairs)
            if len({pair.weight for pair in pairs}) > 1:
                raise InputError(f"{self.name} cannot weight pairs. Use cross.")
        self._ready_for_training()
        kind = HardTriplet if self._options.hard_negatives else OBJECTIVES[self._options.loss]
        objective = kind(self._model, pairs)
        texts = objective.texts
        encodings, place = self._encode(texts), {text: index for index, text in enumerate(texts)}
        lengths = lengths_of(encodings)

        def embed(some: Sequence[str]) -> torch.Tensor:
            return self._forward_rows(encodings, [place[text] for text in some])

        return Task(
            self._model,
            [lengths[place[pair.text_a]] + lengths[place[pair.text_b]] for pair in objective.examples],
            lambda batch: objective.loss([objective.examples[index] for index in batch], embed),
            self._count_truncated(texts),
        )

    def _write_files(self, folder: Path) -> None:
        super()._write_files(folder)
        with quietly():
            self._model.save(str(folder), create_model_card=False)
