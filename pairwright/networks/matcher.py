"""The base of matchers whose network is trained from scratch."""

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
from pairwright.core.pair import Pair, texts_of
from pairwright.core.progress import log
from pairwright.core.run import Run
from pairwright.core.scores import Scores
from pairwright.core.text import TokenUnit, language_of, units_in_order
from pairwright.encoders.outputs import scores_of_logits
from pairwright.matchers.batching import (
    LEAST_LIMIT,
    fitting_length,
    length_groups,
    scoring_batches,
    tokens_per_batch,
)
from pairwright.matchers.coverage import Alphabet, CutScores, length_limit
from pairwright.networks.embedding import Embedding
from pairwright.networks.layers import read_weights, write_weights
from pairwright.networks.vocabulary import EncodedPairs, Vocabulary
from pairwright.storage.migrations import read_record, write_record
from pairwright.tables.word_vectors import read_word_vectors
from pairwright.training.classifier import Classifier, ClassifierOptions, Objective
from pairwright.training.device import Precision, autocast
from pairwright.training.loop import Task

_CONFIG, _WEIGHTS = "network.json", "network.safetensors"
_USUAL_LENGTH = 128
_MAX_PRETRAINED = 100_000
"""Vectors kept from the top of a file, where the commonest words are, besides the training texts' words."""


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
    max_length: PositiveInt | None = None
    """The first training sets it from the texts."""
    dropout: float = Field(default=0.1, ge=0, lt=1)


class Network(nn.Module):
    """Built from an `Embedding`, a number of outputs and its options. It turns two `Texts` into logits."""

    def pop_auxiliary_loss(self) -> Tensor | float:
        """Returns and clears the auxiliary loss of the last training pass."""
        return 0.0


class NetworkConfig(BaseModel):
    classes: tuple[str, ...]
    dimensions: PositiveInt
    vocabulary: Vocabulary


class NetworkMatcher(Classifier):
    options_type: ClassVar[type[NetworkOptions]] = NetworkOptions
    options: NetworkOptions
    _architecture: ClassVar[type[Network]]
    _length_range: ClassVar[tuple[int, int]] = (LEAST_LIMIT, 1024)
    """For the default `max_length`. Memory grows with the product of the two texts' lengths."""
    batch_size = 2048
    _config: NetworkConfig | None = None
    _is_timing_copy = False
    _embedding: Embedding
    network: Network

    def __init_subclass__(cls) -> None:
        own = cls.options_type.model_fields.keys() - ClassifierOptions.model_fields.keys()
        cls._fixed_options = tuple(sorted(own - {"dropout"}))

    @property
    def classes(self) -> tuple[str, ...]:
        return self._config.classes if self._config else ()

    @property
    def alphabet(self) -> Alphabet | None:
        return self._config.vocabulary.alphabet if self._config else None

    @property
    def _max_length(self) -> int:
        return self.options.max_length or self._length_range[0]

    @property
    def most_tokens(self) -> int:
        return self._max_length

    @property
    def length_limit(self) -> str:
        return length_limit(self._max_length, "To read more, train it with a higher max_length=.")

    def _readable(self, pairs: list[Pair], role: str) -> list[Pair]:
        """Training adds their tokens to the vocabulary."""
        return pairs

    def _default_lr(self) -> float:
        return 2e-3

    def check(self, sample: Sequence[Pair], run: Run) -> None:
        if self.options.embeddings and not self._config:
            read_word_vectors(Path(self.options.embeddings), first=1)

    def _check_trained(self) -> None:
        if not self._config:
            raise never_trained(self.name)

    def _build(self, config: NetworkConfig) -> None:
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(self.options.seed)
            self._embedding = Embedding(config.vocabulary, config.dimensions)
            network = self._architecture(self._embedding, len(config.classes) or 1, self.options)
        self._config, self.network = config, network.to(self.device).eval()

    def _prepare_network(self, texts: list[str], classes: tuple[str, ...]) -> Vocabulary:
        """Builds the network, or keeps a trained one, and adds the new tokens to its vocabulary."""
        if self._config and classes != self.classes:
            names = ", ".join(self.classes) or "1 and 0"
            raise InputError(f"{self.name} was trained on the classes {names}, so it cannot learn others.")
        if not self._config:
            self._initialise(texts, classes)
        assert self._config
        vocabulary = self._config.vocabulary.extended(self._config.vocabulary.counts(texts))
        self._config = self._config.model_copy(update={"vocabulary": vocabulary})
        self._embedding.resize(vocabulary)
        return vocabulary

    def _initialise(self, texts: list[str], classes: tuple[str, ...]) -> None:
        options = self.options
        unit = options.tokens or ("char" if language_of(texts) == "zh" else "word")
        vocabulary = Vocabulary(unit=unit)
        if not options.max_length:
            least, most = self._length_range
            fitting = fitting_length([len(units_in_order(text, unit)) for text in texts], most, least)
            self.options = options.model_copy(update={"max_length": fitting})
        if not options.embeddings:
            self._build(NetworkConfig(classes=classes, dimensions=options.dimensions, vocabulary=vocabulary))
            return
        counts = vocabulary.counts(texts)
        table = read_word_vectors(Path(options.embeddings), first=_MAX_PRETRAINED, also=counts)
        unknown = 1 - sum(counts[word] for word in table.words) / counts.total()
        if not self._is_timing_copy:
            log.info(
                f"{unknown:.1%} of the training tokens ({unit}s) have no vector in {options.embeddings}."
            )
        vocabulary = Vocabulary(unit=unit, pretrained=table.words)
        self._build(NetworkConfig(classes=classes, dimensions=table.vectors.shape[1], vocabulary=vocabulary))
        self._embedding.set_pretrained(table.vectors)

    def _task(self, pairs: Sequence[Pair]) -> Task:
        classes = self._classes_to_learn(pairs)
        objective = Objective(pairs, classes, self.options)
        vocabulary = self._prepare_network(texts_of(pairs), classes)
        encoded = EncodedPairs(objective.pairs, vocabulary, self._max_length, self.device)

        def loss(batch: list[int]) -> Tensor:
            rows, parts, auxiliary = objective.rows(batch), [], []
            groups = length_groups([encoded.lengths[row] for row in rows], tokens_per_batch(self.device.type))
            for group in groups:
                parts.append(self._logits(encoded, [rows[index] for index in group]))
                auxiliary.append(self.network.pop_auxiliary_loss() * len(group) / len(rows))
            logits = torch.cat(parts)[np.argsort(np.concatenate(groups)).tolist()]
            return objective.loss(logits, batch) + sum(auxiliary)

        task = objective.task(self.network, encoded.lengths, loss)
        return replace(task, truncated=encoded.truncated, usual_length=_USUAL_LENGTH)

    def training_seconds(self, sample: Sequence[Pair], count: int, dev_count: int) -> float:
        """On a copy, so that the sample does not change the vocabulary."""
        self._is_timing_copy = True
        trial, self._is_timing_copy = copy.deepcopy(self), False
        return Classifier.training_seconds(trial, sample, count, dev_count)

    def _logits(self, encoded: EncodedPairs, places: Sequence[int]) -> Tensor:
        with autocast(self.device, self.dtype):
            return self.network(*encoded.batch(places)).float()

    def score_batch(self, pairs: list[Pair]) -> Scores:
        self._check_trained()
        assert self._config
        encoded = EncodedPairs(pairs, self._config.vocabulary, self._max_length, self.device)
        logits = np.zeros((len(pairs), len(self.classes) or 1))
        sizes = [length * max(1, length // _USUAL_LENGTH) for length in encoded.lengths]  # Grids are square.
        with torch.no_grad():
            for batch in scoring_batches(sizes, 2 * tokens_per_batch(self.device.type)):
                logits[batch] = self._logits(encoded, batch).cpu().numpy()
        return CutScores.of(scores_of_logits(logits), encoded.cut_pairs)

    def write_files(self, folder: Path) -> None:
        self._check_trained()
        assert self._config
        super().write_files(folder)
        write_record(folder / _CONFIG, self._config)
        write_weights(folder / _WEIGHTS, self.network)

    def read_files(self, folder: Path) -> None:
        super().read_files(folder)
        self._build(read_record(folder / _CONFIG, NetworkConfig))
        read_weights(folder / _WEIGHTS, self.network)
