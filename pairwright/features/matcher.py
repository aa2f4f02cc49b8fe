"""The `features` kind: a model over comparisons of each field. It learns in seconds, without torch."""

import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Self

import numpy as np
from pydantic import NonNegativeInt

from pairwright.core.checks import check_trainable, never_trained
from pairwright.core.errors import InputError
from pairwright.core.messages import say
from pairwright.core.pair import Pair, texts_of
from pairwright.core.records import field_names, fields_of, records_of
from pairwright.core.run import Run
from pairwright.core.text import language_of
from pairwright.features import contrasts
from pairwright.features.comparer import CHUNK, Comparer, Comparisons
from pairwright.features.contrasts import ContrastModel
from pairwright.features.model import FeatureModel, weights_of
from pairwright.features.terms import Array
from pairwright.features.trees import import_lightgbm
from pairwright.features.values import Record
from pairwright.matchers.base import Matcher, Preparation
from pairwright.matchers.calibration import Calibration
from pairwright.matchers.capabilities import Capabilities, Embedder
from pairwright.matchers.composite import CompositeMatcher
from pairwright.matchers.loading import load
from pairwright.matchers.manifest import TrainingRecord, is_saved_matcher
from pairwright.matchers.spec import Options, Spec
from pairwright.storage.migrations import read_record, write_record
from pairwright.tables.pairs import PairsLike

_EMBEDDING = "embedding"
_PLAIN_TEXT = ("text",)


class FeaturesOptions(Options):
    embedding: str | None = None
    """A bi-encoder's name or saved folder. Its cosine is one more comparison."""
    seed: NonNegativeInt = 0


class FeaturesMatcher(CompositeMatcher):
    options_type = FeaturesOptions
    options: FeaturesOptions
    batch_size = CHUNK
    _fixed_options = ("embedding",)

    def __init__(self, spec: Spec | None = None) -> None:
        super().__init__(spec)
        self._model: FeatureModel | None = None
        self._contrasts = ContrastModel()
        self._pool: Sequence[Pair] = ()
        self._pool_comparer: Comparer | None = None

    @property
    def capabilities(self) -> Capabilities:
        return replace(
            super().capabilities,
            trains=True,
            exportable=True,
            learns_classes=True,
            gives_probabilities=True,
            lexical=not self.options.embedding,
        )

    @property
    def classes(self) -> tuple[str, ...]:
        return self._model.classes if self._model else ()

    def use_pool(self, pairs: Sequence[Pair]) -> None:
        """The pool shows which words are rare, and which type each field has."""
        self._pool, self._pool_comparer = pairs, None

    def selector(self) -> Matcher:
        return self

    def fit(self, pairs: PairsLike, *, dev: PairsLike | None = None, run: Run | None = None) -> Self:
        """Without `dev` the threshold is 0.5, since the training pairs cannot choose one fairly."""
        started, (train, held_out) = time.perf_counter(), self._training_pairs(pairs, dev)
        check_trainable(train, "training")
        self.learn(train)
        self.calibration = Calibration(0.5)
        self.training = TrainingRecord.of_pairs(train) | TrainingRecord(seconds=time.perf_counter() - started)
        if self._contrasts.contrasts:
            self.training |= TrainingRecord(contrasts=len(self._contrasts.contrasts))
        return self if held_out is None else self.calibrate(held_out, run=run)

    def learn(self, pairs: list[Pair]) -> None:
        (comparer, compared), labels = self._compare(pairs), [pair.label or 0.0 for pair in pairs]
        weights = weights_of([pair.weight for pair in pairs], len(pairs))
        differences = [pair.contrast if pair.hard_label == 0 else None for pair in pairs]
        ordinary = weights * [each is None for each in differences]
        model = FeatureModel.fit_compared(
            comparer, compared, labels, weights=ordinary, seed=self.options.seed
        )
        self._model, self._contrasts = model, ContrastModel()
        greeted = [pair.contrast for pair in pairs if pair.contrast and pair.contrast.kind == "wording"]
        if found := list(dict.fromkeys(filter(None, [*differences, *greeted]))):
            sides, scores = _sides(pairs, model.fields), model.predict_compared(compared)
            self._contrasts = ContrastModel.fit(found, comparer, sides, scores, np.array(labels), weights)

    def score_batch(self, pairs: list[Pair]) -> Array:
        model = self._trained_model()
        return self._predict(*_sides(pairs, model.fields), self._cosines(pairs))

    def score_texts(self, left: Sequence[str], right: Sequence[str]) -> Array:
        model = self._trained_model()
        if self.members or model.fields != _PLAIN_TEXT:
            return self.score_batch(list(map(Pair, left, right)))
        return self._predict(list(zip(left)), list(zip(right)), None)

    def explain(self, pairs: Sequence[Pair]) -> list[str]:
        model, language = self._trained_model(), language_of(texts_of(pairs[:200]))
        left, right = _sides(pairs, model.fields)
        lines = model.explain(left, right, self._cosines(pairs), language=language)
        for place, records in enumerate(zip(left, right, strict=True)):
            if contrast := self._contrasts.strongest(model.comparer, *records):
                lines[place] = say("explain.contrast", language, what=contrast.name)
        return lines

    def write_files(self, folder: Path) -> None:
        self._trained_model().save(folder)
        if self._contrasts.contrasts:
            write_record(folder / contrasts.FILE, self._contrasts)
        super().write_files(folder)

    def read_files(self, folder: Path) -> None:
        self._model = FeatureModel.load(folder)
        if self.training.contrasts:
            self._contrasts = read_record(folder / contrasts.FILE, ContrastModel)
        if self._model.needs_cosines:
            self._load_member(folder, _EMBEDDING)

    def _adapt(self, given: Preparation) -> list[str]:
        import_lightgbm()
        self._load_embedding()
        if given.train and not given.will_fit:
            self.fit(given.train, run=given.run)
        return super()._adapt(replace(given, dev=(), test=()))  # A cosine serves any classes.

    def _predict(self, left: list[Record], right: list[Record], cosines: Array | None) -> Array:
        model = self._trained_model()
        return self._contrasts.corrected(model.comparer, left, right, model.predict(left, right, cosines))

    def _compare(self, pairs: Sequence[Pair]) -> tuple[Comparer, Comparisons]:
        self._load_embedding()
        fields = tuple(field_names(fields_of(pairs))) or _PLAIN_TEXT
        left, right = _sides(pairs, fields)
        # Active learning fits again and again on one pool, whose statistics do not change.
        if not (comparer := self._pool_comparer) or comparer.fields != fields:
            corpus = [record for side in _sides(self._pool, fields) for record in side]
            is_enough = len(self._pool) >= sum(not pair.contrast for pair in pairs)
            comparer = Comparer.fit(fields, corpus if is_enough else [*corpus, *left, *right])
            self._pool_comparer = comparer if is_enough else None
        return comparer, comparer.compare(left, right, self._cosines(pairs))

    def _check_trained(self) -> None:
        self._trained_model()

    def _trained_model(self) -> FeatureModel:
        if self._model is None:
            raise never_trained(self.name)
        return self._model

    def _load_embedding(self) -> None:
        if (name := self.options.embedding) and not self.members:
            member = load(name if is_saved_matcher(Path(name)) or name.startswith("bi:") else f"bi:{name}")
            if not isinstance(member, Embedder):
                raise InputError(f"embedding={name} is not a bi-encoder.")
            self.members[_EMBEDDING] = member

    def _cosines(self, pairs: Sequence[Pair]) -> Array | None:
        """NaN where the model cannot read a text. The other comparisons then decide."""
        return np.asarray(self.members[_EMBEDDING].score(pairs).scores) if self.members else None


def _sides(pairs: Sequence[Pair], fields: tuple[str, ...]) -> tuple[list[Record], list[Record]]:
    if fields == _PLAIN_TEXT and not (pairs and pairs[0].record_a):
        return [(pair.text_a,) for pair in pairs], [(pair.text_b,) for pair in pairs]
    records = [records_of(pair, fields) for pair in pairs]
    return [left for left, _ in records], [right for _, right in records]
