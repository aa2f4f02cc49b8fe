"""The one abstraction: everything that scores pairs is a `Matcher`."""

import os
import time
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import compress
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np

from pairwright.core.checks import blank_error, check_labels
from pairwright.core.errors import InputError
from pairwright.core.pair import Pair, chunked, named_classes
from pairwright.core.records import as_records
from pairwright.core.rules import Rules, ceiling_when_broken
from pairwright.core.run import Run, using
from pairwright.core.scores import BatchScores, Scores, as_scores, concatenate, with_gaps
from pairwright.matchers.calibration import Calibration, can_decide, deciding, is_graded, warn_of_small_dev
from pairwright.matchers.capabilities import Capabilities
from pairwright.matchers.card import Card
from pairwright.matchers.figures import DevScores
from pairwright.matchers.kinds import check_registered, kind_of
from pairwright.matchers.manifest import MANIFEST, Manifest, TrainingRecord
from pairwright.matchers.spec import MACHINE_OPTIONS, Options, Spec, read_options
from pairwright.storage.cards import write_card_file
from pairwright.storage.migrations import write_record
from pairwright.storage.outputs import replacing_folder
from pairwright.tables.columns import Columns
from pairwright.tables.pairs import PairsLike, PairTable, to_learn_from, to_score
from pairwright.tables.splits import sampling_weights


@dataclass(frozen=True)
class Preparation:
    """The arguments of `Matcher.prepare`."""

    sample: Sequence[Pair]
    train: Sequence[Pair]
    dev: Sequence[Pair]
    test: Sequence[Pair]
    will_fit: bool
    run: Run


class Matcher:
    """Get one from `pairwright.load`. A new kind subclasses this, and writes `score_batch`."""

    options_type: ClassVar[type[Options]] = Options
    model_example: ClassVar[str | None] = None
    """Set by kinds that take a model after the colon."""
    batch_size: ClassVar[int] = 512
    """The most pairs that `score_batch` gets at once."""

    _default_model: ClassVar[str | None] = None
    _default_threshold = 0.5
    _fixed_options: ClassVar[tuple[str, ...]] = ()
    """Options that shape what it learns, so that a saved folder cannot be opened with others."""

    def __init__(self, spec: Spec | None = None) -> None:
        spec = (spec or Spec(kind_of(type(self)))).with_model(self.model_example, self._default_model)
        self.name, self.spec = str(spec), spec
        self.options = read_options(self.options_type, spec.options, spec.kind)
        self.folder: Path | None = None
        """Where it was loaded from."""
        self.calibration = Calibration()
        self.training = TrainingRecord()
        self.never_match = Rules()
        """A pair that breaks one of these is no match, whatever the kind says."""

    def __repr__(self) -> str:
        return f"<Matcher {self.name}>"

    # What a kind provides. Only `score_batch` is required.

    def score_batch(self, pairs: list[Pair]) -> BatchScores:
        """A number for each pair, higher for a closer one. No text is empty.

        None fails that pair alone. A kind with `classes` gives a row of probabilities for each pair.
        """
        raise NotImplementedError(f"{type(self).__name__} must define score_batch.")

    @property
    def capabilities(self) -> Capabilities:
        return Capabilities()

    @property
    def classes(self) -> tuple[str, ...]:
        """The named classes that it tells apart; empty if it answers match or no match."""
        return ()

    @property
    def extra_columns(self) -> list[str]:
        """The names in its `Scores.extras`."""
        return []

    def learn(self, pairs: list[Pair]) -> None:
        """Take from labelled pairs whatever the kind needs. `fit` calls this, and then calibrates."""

    def check(self, sample: Sequence[Pair], run: Run) -> None:
        """Raise `InputError` for whatever would keep it from scoring pairs like these. Change nothing."""

    def write_files(self, folder: Path) -> None:
        """Write what it has learned, as plain data."""

    def read_files(self, folder: Path) -> None:
        """Read what `write_files` wrote."""

    def release(self) -> None:
        """Free the device memory that it holds. It loads again when next used."""

    # What every kind gets.

    @property
    def threshold(self) -> float:
        """A score at or above it is a match."""
        choices = (self.options.threshold, self.calibration.threshold, self._default_threshold)
        return next(choice for choice in choices if choice is not None)

    @property
    def calibrated(self) -> bool:
        """False while `threshold` is the kind's default."""
        return self.options.threshold is not None or self.calibration.threshold is not None

    @property
    def trained_on(self) -> dict[str, Any]:
        """What is set in `training`, as a new dict. It is empty before any training."""
        return self.training.as_dict()

    def clone(self, **options: Any) -> Self:
        """An unfitted matcher of the same spec, with these options changed."""
        return type(self)(Spec(self.spec.head, {**self.spec.options, **options}))

    def prepare(
        self,
        sample: PairsLike = (),
        *,
        train: PairsLike = (),
        dev: PairsLike = (),
        test: PairsLike = (),
        will_fit: bool = False,
        run: Run | None = None,
    ) -> list[str]:
        """Get ready for a job, and raise `InputError` now for whatever would go wrong later.

        `sample` is like the pairs to come, and gives corpus statistics to a kind that has none yet.
        It learns from `train`, unless `will_fit` says that `fit` follows. It never learns from `dev`
        or `test`. Returns notes on what it left out.
        """
        columns = self._columns()
        sample, train = list(to_score(sample, columns)), to_learn_from(train, columns, "training", None)
        dev, test = to_learn_from(dev, columns, "dev", None), to_learn_from(test, columns, "test", None)
        with using(run) as active:
            notes = self._adapt(Preparation(sample, train, dev, test, will_fit, active))
            self.check(sample, active)
        if not will_fit:
            self._check_trained()
            if sample and all(errors := self.training.record_errors(sample)):
                raise InputError(f"{self.name} compares records, and got none: {errors[0]}.")
            for pairs in (dev, test):
                if labelled := [pair for pair in pairs if pair.label is not None]:
                    self._check_classes(labelled)
        elif named_classes(train) and self.capabilities.trains and not self.capabilities.learns_classes:
            raise InputError(f"{self.name} cannot learn named classes. Use a cross: model.")
        return notes

    def fit(self, pairs: PairsLike, *, dev: PairsLike | None = None, run: Run | None = None) -> Self:
        """Learn from labelled pairs, and calibrate on `dev`."""
        train, given_dev = self._training_pairs(pairs, dev)
        for labelled, role in ((train, "training"), (train if given_dev is None else given_dev, "dev")):
            check_labels(labelled, role)
            if not self.capabilities.learns_classes:
                self._check_classes(labelled)
        self.learn(train)
        self.training = TrainingRecord.of_pairs(train)
        if given_dev is not None and (self.capabilities.costs_money or deciding(given_dev)):
            return self.calibrate(given_dev, run=run)
        return self._calibrate_on_training(train, run)

    def score(self, pairs: PairsLike, *, run: Run | None = None) -> Scores:
        """Score every pair. Without a `run`, having to stop early raises `StoppedEarly`."""
        given = to_score(pairs, self._columns())
        scores = concatenate([scores for _, scores in self.stream(list(given), run=run)])
        return replace(scores, index=given.table.index) if isinstance(given, PairTable) else scores

    def stream(self, pairs: PairsLike, *, run: Run | None = None) -> Iterator[tuple[list[Pair], Scores]]:
        """Yield each batch of pairs with its scores, in order and in bounded memory."""
        pairs = to_score(pairs, self._columns())
        with using(run) as active:
            self.check((), active)
            batches = chunked(self._first_pass(pairs, active), self.batch_size)
            for batch, scores in self._answers(batches, active):
                if not run:
                    active.raise_if_stopped()
                yield batch, scores

    def calibrate(self, dev: PairsLike, *, run: Run | None = None, scores: Scores | None = None) -> Self:
        """Choose the threshold, and the curve from scores to probabilities, on labelled pairs.

        Give its `scores` for them, if you have them already. A stratified sample is weighed back.
        Pairs that are too few to decide change nothing.
        """
        pairs = self._dev_pairs(dev)
        check_labels(pairs, "dev")
        self._check_classes(pairs)
        if self.classes:
            self.calibration = self.calibration.with_dev(pairs, self.calibration.dev_hashes)
            if scores is None and self.capabilities.trains:
                scores = self.score(pairs, run=run)
            return self if scores is None else self._measure(pairs, scores)
        if can_decide(pairs):
            scores = self._calibration_scores(pairs, run, scores)
            pairs_answered = list(compress(pairs, scores.answered))
            if can_decide(pairs_answered):
                return self._fit_calibration(pairs, scores)
            pairs = pairs_answered
        warn_of_small_dev(pairs, f"{self.name} keeps its threshold of {self.threshold:.3g}")
        return self

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write a folder that `pairwright.load` opens."""
        check_registered(self.spec.kind, type(self))
        with replacing_folder(Path(folder), MANIFEST) as draft:
            self.write_files(draft)
            write_record(draft / MANIFEST, self._manifest())
            write_card(self, draft)

    # Steps that pairwright's own kinds extend. They may change between releases.

    def _columns(self) -> Columns:
        """How it reads a table: as records, if it was trained on some."""
        return _columns_of(tuple(self.training.field_specs), bool(self.training.model_fields_set))

    def _training_pairs(
        self, pairs: PairsLike, dev: PairsLike | None
    ) -> tuple[list[Pair], list[Pair] | None]:
        """The arguments of `fit`, as lists of pairs."""
        columns, needs = self._columns(), self.capabilities.learns_from
        train = to_learn_from(pairs, columns, "training", needs)
        return train, None if dev is None else to_learn_from(dev, columns, "dev", needs)

    def _dev_pairs(self, dev: PairsLike) -> list[Pair]:
        """The argument of `calibrate`, as a list of pairs."""
        return to_learn_from(dev, self._columns(), "dev", "labels")

    def _calibrate_on_training(self, train: list[Pair], run: Run | None) -> Self:
        """One half suits a probability. Any other score has no threshold to fall back on."""
        if self.classes or self.capabilities.gives_probabilities or can_decide(train):
            self.calibrate(train, run=run)
        else:
            self._fit_calibration(train, self._calibration_scores(train, run, None))
        self.calibration = self.calibration.measured_on("training")
        return self

    def _calibration_scores(self, pairs: list[Pair], run: Run | None, scores: Scores | None) -> Scores:
        if scores is None:
            scores = self.score(pairs, run=run)
            if run and self.capabilities.costs_money and not scores.answered.all():
                run.raise_if_stopped()
        if len({pair.hard_label for pair in compress(pairs, scores.answered)}) < 2:
            cause = next(filter(None, scores.errors), "none")
            raise InputError(f"{self.name} answered too few dev pairs to calibrate. First error: {cause}")
        return scores

    def _fit_calibration(self, pairs: list[Pair], scores: Scores) -> Self:
        values, earlier = scores.scores[scores.answered], self.calibration.dev_hashes
        weights = sampling_weights(pairs)[scores.answered]
        self.calibration = Calibration(0.5)
        if is_graded(values):
            self.calibration = Calibration.fit(
                [pair.hard_label == 1 for pair in compress(pairs, scores.answered)],
                values,
                self.options.metric,
                on_log_odds=self.capabilities.gives_probabilities,
                weights=weights,
            ).with_dev(pairs, earlier)
        return self._measure(pairs, scores)

    def _measure(self, pairs: Sequence[Pair], scores: Scores) -> Self:
        """Keep its scores for these labelled pairs, from which its card gets its figures."""
        if scores.answered.any() and (scores.probabilities is not None or not self.classes):
            self.calibration = replace(self.calibration, measured=DevScores.of(pairs, scores, self.classes))
        return self

    def _adapt(self, given: Preparation) -> list[str]:
        """The part of `prepare` that may change the matcher."""
        if given.train and not given.will_fit:
            self.learn(list(given.train))
        return []

    def _check_trained(self) -> None:
        """Raise `InputError` if its scores would mean nothing until it is fitted."""

    def _check_classes(self, pairs: Sequence[Pair]) -> None:
        wanted = named_classes(pairs)
        if wanted and not self.classes:
            raise InputError(f"{self.name} cannot tell named classes apart ({', '.join(wanted)}).")
        if self.classes and not (wanted and set(wanted) <= set(self.classes)):
            found = ", ".join(wanted) or "1 and 0"
            raise InputError(f"{self.name} answers {', '.join(self.classes)}, but the labels are {found}.")

    def _row_errors(self, pairs: Sequence[Pair]) -> list[str | None]:
        """For each pair, why it can get no verdict."""
        errors = zip(pairs, self.training.record_errors(pairs), strict=True)
        return [blank_error(pair) or error for pair, error in errors]

    def _answers(self, batches: Iterable[list[Pair]], run: Run) -> Iterator[tuple[list[Pair], Scores]]:
        """Each batch with its decided scores. A pair that has a row error never reaches the kind."""
        waiting: deque[tuple[list[Pair], list[Pair], list[str | None]]] = deque()
        # A paid matcher gets its texts as they are, since the ledger knows its answers by them.
        fields = [] if self.capabilities.costs_money else self.training.named_fields

        def scorable() -> Iterator[list[Pair]]:
            for batch in batches:
                read = [as_records(pair, fields) for pair in batch] if fields else batch
                waiting.append((batch, read, errors := self._row_errors(read)))
                yield [pair for pair, error in zip(read, errors, strict=True) if not error]

        for scores in self._score_batches(scorable(), run):
            batch, read, errors = waiting.popleft()
            yield batch, decide(self, self._under_rules(read, with_gaps(scores, errors)))

    def _under_rules(self, pairs: list[Pair], scores: Scores) -> Scores:
        if not self.never_match or self.classes:
            return scores
        broken = np.array([bool(self.never_match.broken_by(pair)) for pair in pairs], dtype=bool)
        lowest = ceiling_when_broken(self.threshold)
        return replace(scores, scores=np.where(broken, np.minimum(scores.scores, lowest), scores.scores))

    def _first_pass(self, pairs: Iterable[Pair], run: Run) -> Iterable[Pair]:
        """Read the whole input once before scoring it, where the kind needs to, and return it."""
        return pairs

    def _score_batches(self, batches: Iterator[list[Pair]], run: Run) -> Iterator[Scores]:
        """A batch may be empty, and its scores still need their classes and extras."""
        for batch in batches:
            started = time.perf_counter()
            given = self.score_batch(batch) if batch or self.classes or self.extra_columns else []
            scores = as_scores(given, len(batch), len(self.classes), self.name)
            yield replace(scores, usage=replace(scores.usage, seconds=time.perf_counter() - started))

    def _manifest(self) -> Manifest:
        return Manifest(
            kind=self.spec.kind,
            model=self.spec.model,
            options=self._saved_options(),
            threshold=self.threshold if self.calibrated else None,
            calibration=self.calibration.curve,
            dev_hashes=self.calibration.dev_hashes,
            trained_on=self.training,
            never_match=self.never_match.all,
            never_match_in_near_copies=self.never_match.in_near_copies,
            figures=measured.at(self.threshold) if (measured := self.calibration.measured) else None,
        )

    def _card(self) -> Card:
        return Card(self._manifest(), self.capabilities, self.classes, self.threshold)

    def _saved_options(self) -> dict[str, Any]:
        """Fixed options are saved even at their defaults, which a later release may change."""
        names = {*self.options.model_fields_set, *self._fixed_options} - set(MACHINE_OPTIONS)
        return self.options.model_dump(mode="json", include=names)

    def _restore(self, folder: Path, manifest: Manifest, given: Spec) -> None:
        for name in set(self._fixed_options) & set(given.options):
            if (saved := manifest.options.get(name)) != getattr(self.options, name):
                raise InputError(f"{folder} was made with {name}={saved}, which cannot be changed.")
        self.name, self.folder, self.training = str(given), folder, manifest.trained_on
        self.calibration = Calibration(
            manifest.threshold, manifest.calibration, manifest.dev_hashes, manifest.figures
        )
        self.never_match = Rules(manifest.never_match, manifest.never_match_in_near_copies)
        self.read_files(folder)


@lru_cache(maxsize=16)
def _columns_of(fields: tuple[str, ...], is_trained: bool) -> Columns:
    return Columns(fields=fields or None, of_trained_matcher=is_trained)


def write_card(matcher: Matcher, folder: Path) -> None:
    """`save` does this. Call it again after changing what the folder holds."""
    write_card_file(folder, matcher._card().text(folder))  # noqa: SLF001


def decide(matcher: Matcher, scores: Scores) -> Scores:
    """Add the predictions and probabilities that follow from the matcher's present calibration."""
    labels: list[Any]
    table = scores.probabilities
    if (classes := matcher.classes) and table is not None:
        labels = [classes[best] for best in np.nan_to_num(table).argmax(axis=1)]
        scores = replace(scores, classes=classes)
    else:
        labels, curve = (scores.scores >= matcher.threshold).astype(int).tolist(), matcher.calibration.curve
        if curve or matcher.capabilities.gives_probabilities:
            match = curve(scores.scores) if curve else scores.scores
            table = np.array([1 - match, match]).T
    predicted = [None if error else label for label, error in zip(labels, scores.errors, strict=True)]
    return replace(scores, predicted=predicted, probabilities=table)
