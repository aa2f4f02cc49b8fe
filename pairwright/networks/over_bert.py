"""The matcher around a pretrained encoder with one of the papers' networks on top."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import torch
from numpy.typing import NDArray
from pydantic import BaseModel
from torch import nn
from transformers import AutoConfig, AutoModel, AutoTokenizer

from pairwright.core.checks import never_trained
from pairwright.core.matchers.manifest import read_record, write_record
from pairwright.core.pair import Pair
from pairwright.core.scores import Scores
from pairwright.encoders.base import EncoderMatcher, EncoderOptions, Encodings
from pairwright.encoders.outputs import scores_of_logits
from pairwright.networks.weights import read_weights, write_weights
from pairwright.training.classifier import Classifier, ClassifierOptions, Objective
from pairwright.training.coverage import CutScores
from pairwright.training.hub import loading_model, quietly
from pairwright.training.loop import Task

_ENCODER, _LAYOUT, _WEIGHTS = "encoder", "head.json", "head.safetensors"


class OverBertOptions(EncoderOptions, ClassifierOptions):
    pass


class HeadConfig(BaseModel):
    format_version: int = 1
    classes: tuple[str, ...]


class OverBertMatcher(EncoderMatcher, Classifier):
    options: OverBertOptions
    model_example = "google-bert/bert-base-chinese"
    _attention: ClassVar[str | None] = None
    _classes: tuple[str, ...] | None = None
    """None until it has a head."""
    _head: nn.Module

    def _new_head(self, config: Any, outputs: int) -> nn.Module:
        raise NotImplementedError

    def _task_for(self, objective: Objective) -> Task:
        raise NotImplementedError

    def _logits(self, encodings: Encodings) -> NDArray[Any]:
        return self._infer(encodings)

    @property
    def classes(self) -> tuple[str, ...]:
        return self._classes or ()

    @property
    def _source(self) -> str:
        return str(self.folder / _ENCODER if self.folder else self.spec.model)

    @cached_property
    def _loaded(self) -> tuple[Any, Any]:
        with loading_model(self._source), torch.random.fork_rng(devices=[]):
            torch.manual_seed(self.options.seed)
            config = AutoConfig.from_pretrained(self._source, trust_remote_code=False)
            config.update(self._config_overrides(config))
            model = AutoModel.from_pretrained(
                self._source,
                config=config,
                dtype=torch.float32,
                attn_implementation=self._attention,
                trust_remote_code=False,
                use_safetensors=True if self.folder else None,
            )
            tokenizer = AutoTokenizer.from_pretrained(self._source, trust_remote_code=False)
        self._limit_length(config, tokenizer)
        return model.to(self.device).eval(), tokenizer

    def transformer(self) -> tuple[Any, Any]:
        return self._loaded

    @property
    def network(self) -> nn.Module:
        return nn.ModuleDict({"encoder": self._loaded[0], "head": self._head})

    def _default_lr(self) -> float:
        return 1e-4 if self._is_small() else 3e-5

    def _add_head(self, classes: tuple[str, ...]) -> None:
        config = self._loaded[0].config
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(self.options.seed)
            self._head = self._new_head(config, len(classes) or 1).to(self.device).eval()
        self._classes = classes

    def _task(self, pairs: Sequence[Pair]) -> Task:
        classes = self._classes_to_learn(pairs)
        objective = Objective(pairs, classes, self.options)
        if classes != self._classes:
            self._add_head(classes)
        self._ready_for_training()
        return replace(self._task_for(objective), fresh=list(self._head.parameters()))

    def training_seconds(self, sample: Sequence[Pair], count: int, dev_count: int) -> float:
        """A head that is made for the sample is not kept."""
        before = {name: value for name, value in vars(self).items() if name in ("_classes", "_head")}
        try:
            return super().training_seconds(sample, count, dev_count)
        finally:
            vars(self).update({"_classes": None} | before)

    def _check_trained(self) -> None:
        if self._classes is None:
            raise never_trained(self.name)

    def score_batch(self, pairs: list[Pair]) -> Scores:
        self._check_trained()
        if not pairs:
            return scores_of_logits(np.zeros((0, len(self.classes) or 1)))
        encodings, cut = self._read_pairs(pairs)
        return CutScores.of(scores_of_logits(self._logits(encodings)), sum(cut))

    def write_files(self, folder: Path) -> None:
        self._check_trained()
        super().write_files(folder)
        write_record(folder / _LAYOUT, HeadConfig(classes=self.classes))
        write_weights(folder / _WEIGHTS, self._head)
        with quietly():
            for part in self._loaded:
                part.save_pretrained(folder / _ENCODER)

    def read_files(self, folder: Path) -> None:
        super().read_files(folder)
        self._add_head(read_record(folder / _LAYOUT, HeadConfig).classes)
        read_weights(folder / _WEIGHTS, self._head)
