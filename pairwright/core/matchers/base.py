"""The one abstraction: everything that scores pairs is a `Matcher`.

Names with a leading underscore are for pairwright's own kinds and commands, and may change.
"""

import os
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import replace
from itertools import islice
from pathlib import Path
from statistics import median
from typing import Any, ClassVar, Protocol, Self, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from pairwright.core.errors import InputError
from pairwright.core.matchers.calibration import PlattScaling, best_threshold, is_graded
from pairwright.core.matchers.manifest import MANIFEST, Manifest, write_manifest
from pairwright.core.matchers.spec import MACHINE_OPTIONS, Options, Spec
from pairwright.core.pair import Pair, named_classes, texts_of
from pairwright.core.runs.run import Run
from pairwright.core.scores import Scores, concatenate, with_gaps
from pairwright.core.storage.outputs import replacing_folder
from pairwright.core.text import is_blank
from pairwright.core.usage import Estimate, Usage
from pairwright.training.coverage import Alphabet, Coverage, CutScores, coverage_of

DEFAULT_THRESHOLD = 0.5


@runtime_checkable
class Embedder(Protocol):
    def embed(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """A row of unit length for each text."""


@runtime_checkable
class SearchEmbedder(Embedder, Protocol):
    """Every embedder of pairwright's own is one."""

    def embed_queries(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """With the model's prefix for a query."""

    def embed_documents(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """With the model's prefix for a document."""


class Matcher:
    """Get one from `pairwright.load`."""

    _options_type: ClassVar[type[Options]] = Options
    _model_example: ClassVar[str | None] = None
    """Set by kinds that take a model after the colon."""
    _default_model: ClassVar[str | None] = None
    _scores_are_probabilities: ClassVar[bool] = False
    _runs_here: ClassVar[bool] = True
    """Whether scoring costs this machine's time, as opposed to someone's bill."""
    _learns_weights: ClassVar[bool] = False
    _can_learn_classes: ClassVar[bool] = False
    _is_llm: ClassVar[bool] = False
    _is_lexical: ClassVar[bool] = False
    """Whether it sees only the characters that two texts share."""
    _fixed_options: ClassVar[tuple[str, ...]] = ()
    """Options that shape what it learns, so that a saved folder cannot be opened with others."""
    _chunk_size = 512
    _default_threshold = DEFAULT_THRESHOLD

    def __init__(self, spec: Spec, options: Options) -> None:
        self.name = str(spec)
        self.trained_on: dict[str, Any] = {}
        self._spec = spec
        self._options = options
        self._folder: Path | None = None
        self._fitted_threshold: float | None = None
        self._platt: PlattScaling | None = None

    def __repr__(self) -> str:
        return f"<Matcher {self.name}>"

    @property
    def threshold(self) -> float:
        """A score at or above it is a match."""
        choices = (self._options.threshold, self._fitted_threshold, self._default_threshold)
        return next(choice for choice in choices if choice is not None)

    @property
    def calibrated(self) -> bool:
        """False while `threshold` is the kind's default."""
        return self._options.threshold is not None or self._fitted_threshold is not None

    @property
    def classes(self) -> tuple[str, ...]:
        """The named classes that it tells apart; empty if it answers match or no match."""
        return ()

    @property
    def learns_from_matches_alone(self) -> bool:
        """Whether `fit` needs no non-matches. It then takes pairs that have no labels as matches."""
        return False

    def release(self) -> None:
        """Free the device memory that it holds. It loads again when next used."""

    def fit(
        self, pairs: Iterable[Pair], *, dev: Iterable[Pair] | None = None, run: Run | None = None
    ) -> Self:
        """Learn from labelled pairs, and calibrate on `dev`."""
        train = list(pairs)
        held_out = train if dev is None else list(dev)
        for labelled, role in ((train, "training"), (held_out, "dev")):
            check_labels(labelled, role)
            self._check_classes(labelled)
        self._learn(train)
        self.trained_on = {"pairs": len(train)}
        return self.calibrate(held_out, run=run)

    def score(self, pairs: Iterable[Pair | tuple[str, str]], *, run: Run | None = None) -> Scores:
        """Score every pair. Without a `run`, having to stop early raises `StoppedEarly`."""
        listed = [pair if isinstance(pair, Pair) else Pair(*pair) for pair in pairs]
        return concatenate([scores for _, scores in self.stream(listed, run=run)])

    def stream(self, pairs: Iterable[Pair], *, run: Run | None = None) -> Iterator[tuple[list[Pair], Scores]]:
        """Yield each chunk of pairs with its scores, in order and in bounded memory."""
        with nullcontext(run) if run else Run() as active:
            self._check(active)
            waiting: deque[list[Pair]] = deque()

            def scorable_chunks(source: Iterable[Pair]) -> Iterator[list[Pair]]:
                for chunk in chunked(source, self._chunk_size):
                    waiting.append(chunk)
                    yield [pair for pair in chunk if not blank_error(pair)]

            for scores in self._score_chunks(scorable_chunks(self._start(pairs, active)), active):
                chunk = waiting.popleft()
                if not run:
                    active.raise_if_stopped()
                yield chunk, self._decide(with_gaps(scores, [blank_error(pair) for pair in chunk]))

    def calibrate(self, dev: Iterable[Pair], *, run: Run | None = None) -> Self:
        """Choose the threshold, and the curve from scores to probabilities, on labelled pairs."""
        pairs = list(dev)
        check_labels(pairs, "dev")
        self._check_classes(pairs)
        if not self.classes:
            scores = self.score(pairs, run=run)
            if run:
                run.raise_if_stopped()
            self._calibrate_on(pairs, scores)
        return self

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write a folder that `pairwright.load` opens."""
        with replacing_folder(Path(folder), MANIFEST) as draft:
            self._write_files(draft)
            manifest = Manifest(
                kind=self._spec.kind,
                model=self._spec.model,
                options=self._saved_options(),
                threshold=self.threshold if self.calibrated else None,
                calibration=self._platt,
                trained_on=self.trained_on,
            )
            write_manifest(draft, manifest)

    # What a kind may provide.

    def _score_chunk(self, pairs: list[Pair]) -> Scores:
        """Scores and errors for pairs without blank texts. The list may be empty."""
        raise NotImplementedError

    def _chunk_scorer(self) -> Callable[[list[Pair]], Scores]:
        """Scores the chunks of one stream, and may remember its work from one to the next."""
        return self._score_chunk

    def _score_chunks(self, chunks: Iterator[list[Pair]], run: Run) -> Iterator[Scores]:
        score = self._chunk_scorer()
        for chunk in chunks:
            started = time.perf_counter()
            scores = score(chunk)
            cut = scores.cut if isinstance(scores, CutScores) else 0
            self._count_coverage(coverage_of(run, self.name), texts_of(chunk), len(chunk), cut)
            yield replace(scores, usage=replace(scores.usage, seconds=time.perf_counter() - started))

    def _check(self, run: Run) -> None:
        """Raise `InputError` for whatever would keep it from running, before any money is spent."""

    def _check_trained(self) -> None:
        """Raise `InputError` if its scores would mean nothing until it is fitted."""

    def _start(self, pairs: Iterable[Pair], run: Run) -> Iterable[Pair]:
        """Take a first pass over the input, where the kind needs one, and return the input."""
        return pairs

    def _learn(self, pairs: list[Pair]) -> None:
        """Take from training pairs whatever the kind needs."""

    def _observe(self, sample: Sequence[Pair]) -> None:
        """Take corpus statistics from a sample of the input, unless they are frozen already."""

    def _withhold(self, pairs: Sequence[Pair]) -> int:
        """Keep these pairs out of few-shot examples, and return how many were removed."""
        return 0

    def _extra_names(self) -> list[str]:
        return []

    def _remarks(self, scores: Scores) -> list[str]:
        """What a report should say about these scores, after the matcher's name."""
        return []

    def _estimate(self, pairs: Iterable[Pair], run: Run) -> Estimate:
        return Estimate(basis="It makes no paid calls.")

    def _training_seconds(self, sample: Sequence[Pair], count: int, dev_count: int) -> float | None:
        """How long `fit` would take on `count` pairs like these; None where it takes no time to speak of."""
        return None

    def _latency(self, pairs: Sequence[Pair], run: Run) -> float | None:
        """The median seconds for one pair on its own."""
        return median(self._score_alone(pair, run) for pair in pairs[:15]) if pairs else None

    @property
    def _alphabet(self) -> Alphabet | None:
        """None where it has no vocabulary."""
        return None

    @property
    def _length_limit(self) -> str:
        """For a kind that cuts long texts: `length_limit` of its own."""
        raise NotImplementedError

    @property
    def _needs_labels(self) -> bool:
        """False where `fit` learns from the texts alone."""
        return True

    @property
    def _awaits_statistics(self) -> bool:
        """Whether the first input that it sees would decide its later scores."""
        return False

    @property
    def _why_not_workers(self) -> str | None:
        return None

    def _settings_for_workers(self) -> dict[str, Any]:
        """Attributes that a copy on another machine needs, and that no saved folder may hold."""
        return {}

    def _folder_for_workers(self) -> Path | None:
        """A model's folder on this machine, which a saved folder only names."""
        return None

    def _write_files(self, folder: Path) -> None:
        """Write plain data beside `matcher.json`."""

    def _read_files(self, folder: Path) -> None:
        """Read what `_write_files` wrote."""

    def _saved_options(self) -> dict[str, Any]:
        """Fixed options are saved even at their defaults, which a later release may change."""
        names = {*self._options.model_fields_set, *self._fixed_options} - set(MACHINE_OPTIONS)
        return self._options.model_dump(mode="json", include=names)

    # Shared by all kinds.

    @property
    def _short_name(self) -> str:
        return (self._spec.model or self._spec.kind).rstrip("/").rpartition("/")[2]

    def _billed(self, usage: Usage) -> Usage:
        """With its seconds counted as this machine's, if they were."""
        return replace(usage, machine_seconds=usage.seconds) if self._runs_here else usage

    def _count_coverage(self, coverage: Coverage, texts: Sequence[str], seen: int, cut: int) -> None:
        alphabet = self._alphabet if texts and not coverage.unknown_text else None
        unknown = alphabet.first_unknown(texts) if alphabet else None
        coverage.add(Coverage(self.name, seen, cut, self._length_limit if cut else "", unknown))

    def _score_alone(self, pair: Pair, run: Run) -> float:
        started = time.perf_counter()
        self._score_chunk([pair])
        return time.perf_counter() - started

    def _restore(self, folder: Path, manifest: Manifest, given: Spec) -> None:
        for name in set(self._fixed_options) & set(given.options):
            if (saved := manifest.options.get(name)) != getattr(self._options, name):
                raise InputError(f"{folder} was made with {name}={saved}, which cannot be changed.")
        self.name, self._folder, self.trained_on = str(given), folder, manifest.trained_on
        self._fitted_threshold, self._platt = manifest.threshold, manifest.calibration
        self._read_files(folder)

    def _check_classes(self, pairs: Sequence[Pair]) -> None:
        wanted = named_classes(pairs)
        if wanted and not self.classes:
            raise InputError(f"{self.name} cannot tell named classes apart ({', '.join(wanted)}).")
        if self.classes and not (wanted and set(wanted) <= set(self.classes)):
            found = ", ".join(wanted) or "1 and 0"
            raise InputError(f"{self.name} answers {', '.join(self.classes)}, but the labels are {found}.")

    def _calibrate_on(self, pairs: Sequence[Pair], scores: Scores) -> None:
        is_match = np.array([pair.hard_label == 1 for pair in pairs])[scores.answered]
        values = scores.scores[scores.answered]
        if len(set(is_match)) < 2:
            cause = next((error for error in scores.errors if error), "none")
            raise InputError(f"{self.name} answered too few dev pairs to calibrate. First error: {cause}")
        graded = is_graded(values)
        self._fitted_threshold = best_threshold(is_match, values, self._options.metric) if graded else 0.5
        on_log_odds = self._scores_are_probabilities
        self._platt = PlattScaling.fit(is_match, values, on_log_odds=on_log_odds) if graded else None

    def _decide(self, scores: Scores) -> Scores:
        """Add the predictions and probabilities that follow from the current calibration."""
        labels: list[Any]
        if self.classes and scores.probabilities is not None:
            labels = [self.classes[best] for best in np.nan_to_num(scores.probabilities).argmax(axis=1)]
            scores = replace(scores, classes=self.classes)
        else:
            labels = (scores.scores >= self.threshold).astype(int).tolist()
            if self._platt or self._scores_are_probabilities:
                match = self._platt(scores.scores) if self._platt else scores.scores
                scores = replace(scores, probabilities=np.stack([1 - match, match], axis=1))
        predicted = [None if error else label for label, error in zip(labels, scores.errors, strict=True)]
        return replace(scores, predicted=predicted)


def chunked(pairs: Iterable[Pair], size: int) -> Iterator[list[Pair]]:
    """At least one chunk, so that empty input still gives scores of the right shape."""
    remaining = iter(pairs)
    yield list(islice(remaining, size))
    while chunk := list(islice(remaining, size)):
        yield chunk


def blank_error(pair: Pair) -> str | None:
    if is_blank(pair.text_a):
        return "the first text is empty"
    return "the second text is empty" if is_blank(pair.text_b) else None


def check_labels(pairs: Sequence[Pair], where: str) -> None:
    """Learning and calibrating need a label on every pair, and two classes at least."""
    for number, pair in enumerate(pairs, 1):
        if pair.label is None:
            raise InputError(f"{where}: pair {number} has no label.")
        if not isinstance(pair.label, str) and not 0 <= pair.label <= 1:
            raise InputError(f"{where}: pair {number} has the label {pair.label}, which is outside 0 to 1.")
    found = {pair.hard_label for pair in pairs}
    if len({isinstance(label, str) for label in found}) > 1:
        raise InputError(f"{where}: the labels mix numbers and named classes.")
    if len(found) < 2:
        held = f"one class only: every label is {found.pop()}" if found else "no pairs"
        raise InputError(f"{where}: {held}. Two classes at least are needed.")
