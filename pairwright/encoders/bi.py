"""Bi-encoders embed each text on its own, and score a pair by the cosine."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
import torch
from pydantic import Field, model_validator
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer.modules import Pooling
from torch.nn import functional
from transformers import AutoConfig

from pairwright.core.errors import InputError
from pairwright.core.pair import Pair
from pairwright.encoders.base import EncoderMatcher, EncoderOptions, Encodings, lengths_of
from pairwright.encoders.losses import MARGIN, OBJECTIVES, HardTriplet, LossName
from pairwright.encoders.outputs import UNPOOLED, CosineMatcher, Prefixes, PrefixOptions, Vectors
from pairwright.encoders.retrieval import RetrievalObjective
from pairwright.matchers.calibration import Calibration
from pairwright.matchers.capabilities import Capabilities
from pairwright.matchers.manifest import TrainingRecord
from pairwright.matchers.pretrained import loading_model, quietly
from pairwright.storage.digest import digest
from pairwright.training.checkpoint import Checkpoint
from pairwright.training.loop import Task, train

_KEPT_FROM_THE_START = 0.35
"""Averaging with the pretrained weights (WiSE-FT) keeps what the model knew of all other queries."""
_SHORT_PASSAGE = 64
"""Tokens. Longer ones take many times as long to learn from."""


class BiOptions(EncoderOptions, PrefixOptions):
    pool: Literal["cls", "mean", "max"] | None = None
    """The model's own pooling by default, and mean for a plain BERT."""
    loss: LossName = "cosent"
    hard_negatives: bool = False
    margin: float = Field(default=MARGIN, ge=0, lt=2)
    """For `cosine`, the cosine that non-matches must fall below. For `triplet`, a gap in distance."""

    @model_validator(mode="after")
    def _refuse_what_cannot_learn(self) -> Self:
        if self.hard_negatives and self.loss != "triplet":
            raise ValueError("hard_negatives=true needs loss=triplet")
        if self.margin != MARGIN and self.loss not in ("cosine", "triplet"):
            raise ValueError("margin= needs loss=cosine or loss=triplet")
        if self.margin >= 1 and self.loss == "cosine":
            raise ValueError("with loss=cosine, margin must be below 1, or non-matches teach nothing")
        if self.batch_size == 1 and self.loss in ("cosent", "simcse") and "loss" in self.model_fields_set:
            raise ValueError(
                f"loss={self.loss} compares the examples of a batch, so batch_size must exceed 1"
            )
        return self


class BiMatcher(EncoderMatcher, CosineMatcher):
    options_type = BiOptions
    options: BiOptions
    model_example = "sentence-transformers/all-MiniLM-L6-v2"

    @cached_property
    def _model(self) -> Any:
        with loading_model(self._source), torch.random.fork_rng(devices=[]):
            torch.manual_seed(self.options.seed)  # For weights that the file lacks, so that a run can resume.
            config = AutoConfig.from_pretrained(self._source, trust_remote_code=False)
            model = SentenceTransformer(
                self._source,
                device=str(self.device),
                trust_remote_code=False,
                config_kwargs=self._config_overrides(config),
                model_kwargs={"dtype": torch.float32, "use_safetensors": True if self.folder else None},
            )
        if self.options.pool:
            pooled = getattr(model[1], "include_prompt", True)
            model[1] = Pooling(config.hidden_size, pooling_mode=self.options.pool, include_prompt=pooled)
        self._set_up_tokenizer(model[0].auto_model, model.tokenizer)
        return model.eval()

    @cached_property
    def prefixes(self) -> Prefixes:
        model = self._model
        if self._is_saved:
            prefixes = Prefixes.read(Path(self._source))
        else:
            prefixes = Prefixes.of_model(model.prompts, model.default_prompt_name)
        prefixes = prefixes.overridden(self.options)
        if all(module.include_prompt for module in model if isinstance(module, Pooling)):
            return prefixes
        used = filter(None, (prefixes.default, prefixes.query, prefixes.document))
        unpooled = {each: model.preprocess(["a"], prompt=each).get("prompt_length", 0) for each in used}
        return prefixes.model_copy(update={"unpooled": unpooled})

    def transformer(self) -> tuple[Any, Any]:
        return self._model[0].auto_model, self._model.tokenizer

    @property
    def network(self) -> torch.nn.Module:
        return self._model

    def _default_lr(self) -> float:
        return 5e-5 if self._is_small() else 2e-5

    def forward(self, inputs: dict[str, Any]) -> torch.Tensor:
        features = dict(inputs)
        unpooled = features.pop(UNPOOLED, None)
        for module in self._model:
            # sentence-transformers takes one prefix length for a batch, and ours mix queries and documents.
            if unpooled is not None and isinstance(module, Pooling):
                mask = features["attention_mask"]
                features["attention_mask"] = mask * (mask.cumsum(dim=1) > unpooled)
            features = module(features)
        return functional.normalize(features["sentence_embedding"].float(), dim=1)

    def _read_texts(self, texts: Sequence[str]) -> tuple[Encodings, list[bool]]:
        encodings, cut = self._tokenize(texts)
        if self.prefixes.unpooled:
            encodings[UNPOOLED] = [[self.prefixes.unpooled_tokens(text)] for text in texts]
        return encodings, cut

    def vectors(self, texts: Sequence[str]) -> tuple[Vectors, list[bool]]:
        if not texts:
            return np.zeros((0, self._model.get_embedding_dimension()), dtype=np.float32), []
        encodings, cut = self._read_texts(texts)
        return self._infer(encodings), cut

    def cuts_documents(self, texts: Sequence[str]) -> list[bool]:
        return self._tokenize([self.prefixes.document + text for text in texts])[1]

    def inputs(self, pairs: Sequence[Pair]) -> Encodings:
        return self._read_texts(self.prefixes.texts(pairs))[0]

    @property
    def capabilities(self) -> Capabilities:
        least: dict[str, Any] = {"simcse": "texts", "inbatch": "matches", "triplet": "matches"}
        return replace(
            super().capabilities, exportable=True, learns_from=least.get(self.options.loss, "labels")
        )

    def _task(self, pairs: Sequence[Pair]) -> Task:
        if self.capabilities.learns_from != "texts":
            self._check_classes(pairs)
            if len({pair.weight for pair in pairs}) > 1:
                raise InputError(f"{self.name} cannot weight pairs. Use cross.")
        self._ready_for_training(pairs)
        kind = HardTriplet if self.options.hard_negatives else OBJECTIVES[self.options.loss]
        objective = kind(self._model, pairs, self.prefixes, self.options.margin)
        texts = objective.texts
        (encodings, cut), place = self._read_texts(texts), {text: index for index, text in enumerate(texts)}
        lengths = lengths_of(encodings)

        def embed(some: Sequence[str]) -> torch.Tensor:
            return self._forward_rows(encodings, [place[text] for text in some])

        return Task(
            self._model,
            [lengths[place[a]] + lengths[place[b]] for a, b in map(self.prefixes.sides, objective.examples)],
            lambda batch: objective.loss([objective.examples[index] for index in batch], embed),
            sum(cut),
            self.prefixes.query + self.prefixes.document,
        )

    def fit_to_corpus(self, pairs: Sequence[Pair], texts: Sequence[str], seconds: float) -> None:
        """Learn to find passages, from queries with judged ones, and from `texts`, a sample of the corpus."""
        self._ready_for_training(pairs)
        if self._is_small():  # Its activations for a whole batch fit in memory, so none is computed twice.
            self._passes.most_tokens *= 4
        objective = RetrievalObjective(pairs, texts, self.prefixes)

        def embed(some: Sequence[str]) -> torch.Tensor:
            return self._forward_rows(self._read_texts(some)[0], range(len(some)))

        # With one length for all, a batch is a fair sample, and not one of similar texts.
        task = Task(
            self._model,
            [1] * len(objective.examples),
            lambda batch: objective.loss(batch, embed),
            recipe=digest([self.prefixes.query, self.prefixes.document, list(texts), seconds]),
            passes=self._passes,
        )
        usual: dict[str, Any] = {"lr": 2 * self._default_lr(), "epochs": 2, "batch_size": 48}
        if np.mean(lengths_of(self._read_texts([pair.text_b for pair in pairs])[0])) > _SHORT_PASSAGE:
            usual |= {"epochs": 1, "batch_size": 16}
            self.stop_dropout()
        given = self.options.model_fields_set
        schedule = replace(
            self._schedule(), **{name: each for name, each in usual.items() if name not in given}
        )
        checkpoint = Checkpoint(self.fingerprint(task, pairs), self.options.checkpoint_minutes)
        start = {
            weight: weight.detach().clone() for weight in self._model.parameters() if weight.requires_grad
        }
        self._curves = train(task, schedule, None, checkpoint, min(seconds, self.options.time or seconds))
        for weight, before in start.items():
            weight.detach().lerp_(before, _KEPT_FROM_THE_START)
        self.calibration = Calibration()
        self.training = TrainingRecord(pairs=len(pairs), seconds=self._curves.seconds)
        checkpoint.remove()

    def write_files(self, folder: Path) -> None:
        super().write_files(folder)
        prefixes, model = self.prefixes, self._model
        # sentence-transformers then reads texts as this matcher does.
        model.prompts |= {"query": prefixes.query, "document": prefixes.document}
        if prefixes.default != model.prompts.get(model.default_prompt_name, ""):
            model.prompts["default"], model.default_prompt_name = prefixes.default, "default"
        with quietly():
            model.save(str(folder), create_model_card=False)
        prefixes.write(folder)
