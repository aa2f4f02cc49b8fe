"""Bi-encoders embed each text on its own, and score a pair by the cosine."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np
import torch
from numpy.typing import NDArray
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer.losses import CoSENTLoss
from sentence_transformers.sentence_transformer.modules import Pooling
from torch.nn import functional
from transformers import AutoConfig

from pairwright.core.errors import InputError
from pairwright.core.pair import Pair, texts_of
from pairwright.core.scores import Scores, plain_scores
from pairwright.encoders.base import EncoderMatcher, EncoderOptions, lengths_of
from pairwright.training.device import autocast
from pairwright.training.hub import loading_model, quietly
from pairwright.training.loop import Task


class BiOptions(EncoderOptions):
    pool: Literal["cls", "mean", "max"] | None = None
    """The model's own pooling by default, and mean for a plain BERT."""


class BiMatcher(EncoderMatcher):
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

    def _default_lr(self) -> float:
        return 5e-5 if self._is_small() else 2e-5

    def _forward(self, inputs: dict[str, Any]) -> torch.Tensor:
        return functional.normalize(self._model(inputs)["sentence_embedding"].float(), dim=1)

    def embed(self, texts: Sequence[str]) -> NDArray[np.float32]:
        if not texts:
            return np.zeros((0, self._model.get_embedding_dimension()), dtype=np.float32)
        return self._infer(self._encode(texts), self._forward)

    def _score_chunk(self, pairs: list[Pair]) -> Scores:
        texts = texts_of(pairs)
        vectors = dict(zip(texts, self.embed(texts), strict=True))
        return plain_scores([float(vectors[pair.text_a] @ vectors[pair.text_b]) for pair in pairs])

    def _task(self, pairs: Sequence[Pair]) -> Task:
        self._check_classes(pairs)
        if len({pair.weight for pair in pairs}) > 1:
            raise InputError(f"{self.name} learns by ranking pairs, and cannot weight them. Use cross.")
        self._ready_for_training()
        sides = self._encode([pair.text_a for pair in pairs]), self._encode([pair.text_b for pair in pairs])
        targets = torch.tensor([float(pair.label or 0) for pair in pairs], device=self._device)
        ranking_loss = CoSENTLoss(self._model)

        def loss(batch: list[int]) -> torch.Tensor:
            with autocast(self._device, self._dtype):
                vectors = [self._forward(self._padded(side, batch)) for side in sides]
            return ranking_loss.compute_loss_from_embeddings(vectors, targets[batch])

        return Task(self._model, list(map(max, *map(lengths_of, sides))), loss)

    def _write_files(self, folder: Path) -> None:
        super()._write_files(folder)
        with quietly():
            self._model.save(str(folder), create_model_card=False)
