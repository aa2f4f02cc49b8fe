"""The cosine of whitened embeddings. It needs texts, but no labels and no training."""

import random
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Literal, Self

import numpy as np
from pydantic import Field, PositiveInt

from pairwright.core.checks import check_labels
from pairwright.core.errors import InputError
from pairwright.core.messages import message
from pairwright.core.pair import Pair
from pairwright.core.progress import log
from pairwright.core.run import Run
from pairwright.core.scores import Scores
from pairwright.core.text import is_blank
from pairwright.encoders.bi import BiMatcher
from pairwright.encoders.outputs import CosineMatcher, Prefixes, PrefixOptions, Vectors
from pairwright.matchers.calibration import Calibration, deciding
from pairwright.matchers.capabilities import Capabilities
from pairwright.matchers.coverage import Alphabet, split_readable
from pairwright.matchers.manifest import TrainingRecord
from pairwright.matchers.observing import ObservingMatcher
from pairwright.matchers.spec import Spec
from pairwright.tables.pairs import PairsLike
from pairwright.training.device import Precision

_FEWEST_TEXTS = 20
_TEXTS_PER_DIRECTION = 4
_LEAST_VARIANCE = 1e-4

_ENCODER, _MEAN, _KERNEL = "encoder", "mean.npy", "kernel.npy"
_MOST_TEXTS = 10_000
"""Enough for the covariance of any usual embedding."""


@dataclass(frozen=True)
class Whitener:
    """BERT-whitening (Su et al., 2021): centre the embeddings, and give each direction the same variance."""

    mean: Vectors
    kernel: Vectors

    @classmethod
    def fit(cls, vectors: Vectors, dimensions: int | None) -> "Whitener":
        """Keeps the `dimensions` of most variance. Too few texts leave the vectors as they are."""
        count, size = vectors.shape
        if count < _FEWEST_TEXTS or not np.ptp(vectors, axis=0).any():
            return cls(np.zeros(size, dtype=np.float32), np.eye(size, dtype=np.float32)[:, :dimensions])
        variances, directions = np.linalg.eigh(np.cov(vectors, rowvar=False))
        variances, directions = variances[::-1], directions[:, ::-1]
        # Few texts, or layer norm, leave some variances near 0, and dividing by those amplifies noise.
        floor = max(
            variances[min(count // _TEXTS_PER_DIRECTION, size - 1)], _LEAST_VARIANCE * variances.mean()
        )
        kernel = directions / np.sqrt(np.maximum(variances, floor))
        return cls(vectors.mean(axis=0), np.ascontiguousarray(kernel[:, :dimensions], dtype=np.float32))

    def __call__(self, vectors: Vectors) -> Vectors:
        return (vectors - self.mean) @ self.kernel


class WhiteningOptions(PrefixOptions):
    dimensions: PositiveInt | None = None
    pool: Literal["cls", "mean", "max"] | None = None
    layers: PositiveInt | None = None
    max_length: int | None = Field(default=None, ge=8)
    device: str | None = None
    precision: Precision = "fp32"
    """Whitening magnifies small differences, and with them bf16's rounding."""


class WhiteningMatcher(ObservingMatcher, CosineMatcher):
    options_type = WhiteningOptions
    options: WhiteningOptions
    model_example = "google-bert/bert-base-chinese"
    _fixed_options = ("dimensions", "pool", "layers")
    _whitener: Whitener | None = None
    _fitted_on_input = False

    @cached_property
    def _encoder(self) -> BiMatcher:
        encoder = BiMatcher(Spec(f"bi:{self.spec.model}", self.options.model_dump(exclude={"dimensions"})))
        encoder.folder = self.folder and self.folder / _ENCODER
        return encoder

    @property
    def prefixes(self) -> Prefixes:
        return self._encoder.prefixes

    @property
    def alphabet(self) -> Alphabet:
        return self._encoder.alphabet

    @property
    def most_tokens(self) -> int:
        return self._encoder.most_tokens

    @property
    def length_limit(self) -> str:
        return self._encoder.length_limit

    def release(self) -> None:
        self._encoder.release()

    @property
    def capabilities(self) -> Capabilities:
        return replace(super().capabilities, learns_from="texts", accelerators=1)

    @property
    def awaits_statistics(self) -> bool:
        return self._whitener is None

    def check(self, sample: Sequence[Pair], run: Run) -> None:
        self._width()

    def _width(self) -> int:
        wanted, size = self.options.dimensions, self._encoder.embed([]).shape[1]
        if wanted and wanted > size:
            raise InputError(f"dimensions={wanted}, but {self.spec.model} has only {size}.")
        return wanted or size

    def fit(self, pairs: PairsLike, *, dev: PairsLike | None = None, run: Run | None = None) -> Self:
        """Labels serve only to choose the threshold, so the training pairs may lack them."""
        train, dev = self._training_pairs(pairs, dev)
        labelled = [pair for pair in train if pair.label is not None]
        self._check_classes(labelled)
        self.learn(train)
        self.training = TrainingRecord.of_pairs(train)
        self.calibration = Calibration()
        if dev is not None:
            check_labels(dev, "dev")
        if dev := deciding(dev):
            return self.calibrate(dev, run=run)
        has_both = {0, 1} <= {pair.hard_label for pair in labelled}
        return self._calibrate_on_training(labelled, run) if has_both else self

    def learn(self, pairs: list[Pair]) -> None:
        query, document = self.prefixes.query, self.prefixes.document
        self.fails_unknown_texts = True
        readable = split_readable(self, pairs)[0]
        sides = (side for pair in readable for side in ((query, pair.text_a), (document, pair.text_b)))
        texts = list(dict.fromkeys(prefix + text for prefix, text in sides if not is_blank(text)))
        texts = random.Random(0).sample(texts, min(len(texts), _MOST_TEXTS))
        if len(texts) < _FEWEST_TEXTS:
            log.warning(f"Whitening needs {_FEWEST_TEXTS} different texts, so {self.name} does not whiten.")
        else:
            log.info(f"Fitting {self.name} to {len(texts):,} texts.")
        self._whitener = Whitener.fit(self._encoder.vectors(texts)[0], self._width())
        self._fitted_on_input = False

    def _observe(self, sample: Sequence[Pair]) -> None:
        if self.awaits_statistics:
            super()._observe(sample)
            self._fitted_on_input = True

    def notes(self, scores: Scores) -> list[str]:
        return [message("notes.fitted_on_input")] if self._fitted_on_input else []

    def _embed(self, texts: Sequence[str], prefix: str, noun: str) -> Vectors:
        self._observe([Pair(text, text) for text in texts] if self.awaits_statistics else [])
        return super()._embed(texts, prefix, noun)

    def vectors(self, texts: Sequence[str]) -> tuple[Vectors, list[bool]]:
        if not (texts and self._whitener):
            return np.zeros((0, self._width()), dtype=np.float32), []
        vectors, cut = self._encoder.vectors(texts)
        whitened = self._whitener(vectors)
        return whitened / np.linalg.norm(whitened, axis=1, keepdims=True).clip(min=1e-12), cut

    def cuts_documents(self, texts: Sequence[str]) -> list[bool]:
        return self._encoder.cuts_documents(texts)

    def score_batch(self, pairs: list[Pair]) -> Scores:
        self._observe(pairs)
        return super().score_batch(pairs)

    def write_files(self, folder: Path) -> None:
        self._encoder.write_files(folder / _ENCODER)
        if self._whitener:
            np.save(folder / _MEAN, self._whitener.mean)
            np.save(folder / _KERNEL, self._whitener.kernel)

    def read_files(self, folder: Path) -> None:
        if (folder / _MEAN).exists() or (folder / _KERNEL).exists():
            self._whitener = Whitener(np.load(folder / _MEAN), np.load(folder / _KERNEL))
