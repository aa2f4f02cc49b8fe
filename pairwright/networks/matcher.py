"""The matcher around a network that is trained from scratch."""

import copy
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import ClassVar

import numpy as np
import torch
from pydantic import BaseModel, Field, NonNegativeInt, PositiveInt
from torch import Tensor, nn

from pairwright.core.checks import never_trained
from pairwright.core.errors import InputError
from pairwright.core.matchers.manifest import read_record, write_record
from pairwright.core.pair import Pair, texts_of
from pairwright.core.progress import log
from pairwright.core.runs.run import Run
from pairwright.core.scores import Scores
from pairwright.core.text import TokenUnit, language_of
from pairwright.data.word_vectors import read_word_vectors
from pairwright.encoders.outputs import scores_of_logits
from pairwright.networks.embedding import Embedding
from pairwright.networks.vocabulary import EncodedPairs, Vocabulary
from pairwright.networks.weights import read_weights, write_weights
from pairwright.training.batching import length_groups, scoring_batches, tokens_per_batch
from pairwright.training.classifier import Classifier, ClassifierOptions, Objective
from pairwright.training.coverage import Alphabet, CutScores, length_limit
from pairwright.training.device import Precision, autocast
from pairwright.training.loop import Task

_LAYOUT, _WEIGHTS = "network.json", "network.safetensors"
_MOST_PRETRAINED = 100_000
"""Of a file's words, besides those of the training texts. Such files list the commonest first."""


class NetworkOptions(ClassifierOptions):
    epochs: NonNegativeInt = 6
    batch_size: PositiveInt = 32
    precision: Precision = "fp32"
    tokens: TokenUnit | None = None
    """Characters for Chinese, and otherwise words."""
    embeddings: str | None = None
    dimensions: PositiveInt = 128
    """Of a token's vector, unless `embeddings` decides."""
    hidden: int = Field(default=128, ge=4)
    max_length: PositiveInt = 64
    dropout: float = Field(default=0.1, ge=0, lt=1)


class Network(nn.Module):
    """Made from an `Embedding`, a number of outputs and its options. From two `Texts` it gives logits."""

    def take_penalty(self) -> Tensor | float:
        """What the last training pass adds to the loss."""
        return 0.0


class NetworkConfig(BaseModel):
    format_version: int = 1
    classes: tuple[str, ...]
    dimensions: PositiveInt
    vocabulary: Vocabulary


class NetworkMatcher(Classifier):
    options_type: ClassVar[type[NetworkOptions]] = NetworkOptions
    options: NetworkOptions
    _architecture: ClassVar[type[Network]]
    batch_size = 2048
    _layout: NetworkConfig | None = None
    _is_trial = False
    _embedding: Embedding
    network: Network

    def __init_subclass__(cls) -> None:
        own = cls.options_type.model_fields.keys() - ClassifierOptions.model_fields.keys()
        cls._fixed_options = tuple(sorted(own - {"dropout"}))

    @property
    def classes(self) -> tuple[str, ...]:
        return self._layout.classes if self._layout else ()

    @property
    def alphabet(self) -> Alphabet | None:
        return self._layout.vocabulary.alphabet if self._layout else None

    @property
    def length_limit(self) -> str:
        return length_limit(self.options.max_length, "To read more, train it with a higher max_length=.")

    def _default_lr(self) -> float:
        return 2e-3

    def check(self, sample: Sequence[Pair], run: Run) -> None:
        if self.options.embeddings and not self._layout:
            read_word_vectors(Path(self.options.embeddings), first=1)

    def _check_trained(self) -> None:
        if not self._layout:
            raise never_trained(self.name)

    def _assemble(self, layout: NetworkConfig) -> None:
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(self.options.seed)
            self._embedding = Embedding(layout.vocabulary, layout.dimensions)
            network = self._architecture(self._embedding, len(layout.classes) or 1, self.options)
        self._layout, self.network = layout, network.to(self.device).eval()

    def _ready_for(self, texts: list[str], classes: tuple[str, ...]) -> Vocabulary:
        """A trained network goes on from where it is, and makes room for new tokens."""
        if self._layout and classes != self.classes:
            answers = ", ".join(self.classes) or "1 and 0"
            raise InputError(f"{self.name} answers {answers}, and cannot go on to learn other classes.")
        if not self._layout:
            self._begin(texts, classes)
        assert self._layout
        vocabulary = self._layout.vocabulary.extended(self._layout.vocabulary.counts(texts))
        self._layout = self._layout.model_copy(update={"vocabulary": vocabulary})
        self._embedding.make_room(vocabulary)
        return vocabulary

    def _begin(self, texts: list[str], classes: tuple[str, ...]) -> None:
        options = self.options
        unit = options.tokens or ("char" if language_of(texts) == "zh" else "word")
        if not options.embeddings:
            self._assemble(
                NetworkConfig(
                    classes=classes, dimensions=options.dimensions, vocabulary=Vocabulary(unit=unit)
                )
            )
            return
        counts = Vocabulary(unit=unit).counts(texts)
        table = read_word_vectors(Path(options.embeddings), first=_MOST_PRETRAINED, also=counts)
        unknown = 1 - sum(counts[word] for word in table.words) / counts.total()
        if not self._is_trial:
            log.info(
                f"{unknown:.1%} of the training tokens ({unit}s) have no vector in {options.embeddings}."
            )
        vocabulary = Vocabulary(unit=unit, pretrained=table.words)
        self._assemble(
            NetworkConfig(classes=classes, dimensions=table.vectors.shape[1], vocabulary=vocabulary)
        )
        self._embedding.take_pretrained(table.vectors)

    def _task(self, pairs: Sequence[Pair]) -> Task:
        classes = self._classes_to_learn(pairs)
        objective = Objective(pairs, classes, self.options)
        vocabulary = self._ready_for(texts_of(pairs), classes)
        encoded = EncodedPairs(objective.pairs, vocabulary, self.options.max_length, self.device)

        def loss(batch: list[int]) -> Tensor:
            rows, parts, penalties = objective.rows(batch), [], []
            groups = length_groups([encoded.lengths[row] for row in rows], tokens_per_batch(self.device.type))
            for group in groups:
                parts.append(self._logits(encoded, [rows[index] for index in group]))
                penalties.append(self.network.take_penalty() * len(group) / len(rows))
            logits = torch.cat(parts)[np.argsort(np.concatenate(groups)).tolist()]
            return objective.loss(logits, batch) + sum(penalties)

        return replace(objective.task(self.network, encoded.lengths, loss), truncated=encoded.truncated)

    def training_seconds(self, sample: Sequence[Pair], count: int, dev_count: int) -> float:
        """On a copy, so that the sample leaves no mark on the vocabulary."""
        self._is_trial = True
        trial, self._is_trial = copy.deepcopy(self), False
        return Classifier.training_seconds(trial, sample, count, dev_count)

    def _logits(self, encoded: EncodedPairs, places: Sequence[int]) -> Tensor:
        with autocast(self.device, self.dtype):
            return self.network(*encoded.batch(places)).float()

    def score_batch(self, pairs: list[Pair]) -> Scores:
        self._check_trained()
        assert self._layout
        encoded = EncodedPairs(pairs, self._layout.vocabulary, self.options.max_length, self.device)
        logits = np.zeros((len(pairs), len(self.classes) or 1))
        with torch.no_grad():
            for batch in scoring_batches(encoded.lengths, 2 * tokens_per_batch(self.device.type)):
                logits[batch] = self._logits(encoded, batch).cpu().numpy()
        return CutScores.of(scores_of_logits(logits), encoded.cut_pairs)

    def write_files(self, folder: Path) -> None:
        self._check_trained()
        assert self._layout
        super().write_files(folder)
        write_record(folder / _LAYOUT, self._layout)
        write_weights(folder / _WEIGHTS, self.network)

    def read_files(self, folder: Path) -> None:
        super().read_files(folder)
        self._assemble(read_record(folder / _LAYOUT, NetworkConfig))
        read_weights(folder / _WEIGHTS, self.network)
