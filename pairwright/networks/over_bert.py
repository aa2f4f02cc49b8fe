"""The base of matchers that put a published network, as a head, on a pretrained encoder."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

import torch
from pydantic import BaseModel
from torch import nn
from transformers import AutoConfig, AutoModel, AutoTokenizer

from pairwright.core.checks import never_trained
from pairwright.core.pair import Pair
from pairwright.encoders.base import EncoderClassifier
from pairwright.matchers.pretrained import loading_model, quietly
from pairwright.networks.layers import read_weights, write_weights
from pairwright.storage.migrations import read_record, write_record
from pairwright.training.classifier import Objective
from pairwright.training.loop import Task

_ENCODER, _CONFIG, _WEIGHTS = "encoder", "head.json", "head.safetensors"


class HeadConfig(BaseModel):
    classes: tuple[str, ...]


class OverBertMatcher(EncoderClassifier):
    model_example = "google-bert/bert-base-chinese"
    _attention: ClassVar[str | None] = None
    _classes: tuple[str, ...] | None = None
    """None until it has a head."""
    _head: nn.Module

    def _new_head(self, config: Any, outputs: int) -> nn.Module:
        raise NotImplementedError

    def _task_for(self, objective: Objective) -> Task:
        raise NotImplementedError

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
        self._set_up_tokenizer(model, tokenizer)
        return model.to(self.device).eval(), tokenizer

    def transformer(self) -> tuple[Any, Any]:
        return self._loaded

    @property
    def network(self) -> nn.Module:
        return nn.ModuleDict({"encoder": self._loaded[0], "head": self._head})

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
        self._ready_for_training(pairs)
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

    def write_files(self, folder: Path) -> None:
        self._check_trained()
        super().write_files(folder)
        write_record(folder / _CONFIG, HeadConfig(classes=self.classes))
        write_weights(folder / _WEIGHTS, self._head)
        with quietly():
            for part in self._loaded:
                part.save_pretrained(folder / _ENCODER)

    def read_files(self, folder: Path) -> None:
        super().read_files(folder)
        self._add_head(read_record(folder / _CONFIG, HeadConfig).classes)
        read_weights(folder / _WEIGHTS, self._head)
