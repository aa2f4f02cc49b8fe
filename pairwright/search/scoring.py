"""Scoring candidate pairs, and reporting the cost and the failures."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import starmap

import numpy as np
from numpy.typing import NDArray

from pairwright.core.errors import InputError
from pairwright.core.matchers.base import Matcher
from pairwright.core.matchers.dry_run import end_dry_run
from pairwright.core.matchers.workers import THIS_PROCESS, Workers
from pairwright.core.pair import Pair
from pairwright.core.progress import log, progress
from pairwright.core.runs.run import Run
from pairwright.core.scores import Floats
from pairwright.core.usage import Usage, counted, spending
from pairwright.data.listing import Listing
from pairwright.data.splits import SAMPLE_SIZE


@dataclass(frozen=True)
class ScoredPairs:
    scores: Floats
    accepted: NDArray[np.bool_]
    errors: dict[int, str]
    """By the pair's index."""


def check_binary(matcher: Matcher, run: Run) -> None:
    matcher.prepare(run=run)
    if matcher.classes:
        raise InputError(f"{matcher.name} answers {', '.join(matcher.classes)}, not match or no match.")


def learn_statistics(matcher: Matcher, texts: Sequence[str]) -> None:
    """A matcher that weights rare terms learns from these texts which are rare."""
    matcher.prepare([Pair(text, text) for text in texts[:: len(texts) // SAMPLE_SIZE + 1]])


@dataclass(frozen=True)
class _Pairs:
    """Each pair is made as it is read, so that few are in memory. They can be read more than once."""

    indices: NDArray[np.int64]
    make: Callable[[int, int], Pair]

    def __iter__(self) -> Iterator[Pair]:
        return starmap(self.make, self.indices)


class PairScorer:
    def __init__(
        self, matcher: Matcher, texts: Sequence[str], run: Run, *,
        sources: Sequence[Listing] = (), dry_run_note: str = "", workers: Workers = THIS_PROCESS,
    ) -> None:  # fmt: skip
        """The texts that `sources` read as records are scored as records."""
        self._records = {
            text: record
            for source in sources
            if source.records
            for text, record in zip(source.texts, source.records, strict=True)
        }
        self._dry_run_note, self._asked, self._workers = dry_run_note, 0, workers
        self.matcher, self._texts, self._run, self.usage = matcher, texts, run, Usage()
        self._failures: list[tuple[int, int, str]] = []
        learn_statistics(matcher, texts)

    def __call__(self, pairs: NDArray[np.int64]) -> ScoredPairs:
        """`pairs` has two indices in `texts` for each pair."""
        scores, accepted = np.empty(len(pairs)), np.empty(len(pairs), dtype=bool)
        errors: dict[int, str] = {}
        candidates = _Pairs(pairs, lambda a, b: self._pair(self._texts[a], self._texts[b]))
        end_dry_run(self._run, lambda: [(self.matcher, candidates)], self._dry_run_note)
        done = 0
        with progress("Scoring candidates", len(pairs)) as advance:
            for chunk, found in self._workers.stream(self.matcher, candidates, self._run):
                rows = slice(done, done + len(chunk))
                scores[rows], accepted[rows] = found.scores, [label == 1 for label in found.predicted]
                errors |= {index: error for index, error in enumerate(found.errors, done) if error}
                self.usage, done = self.usage + found.usage, rows.stop
                advance(len(chunk))
        self._asked += done
        self._failures += [(pairs[index, 0], pairs[index, 1], error) for index, error in errors.items()]
        return ScoredPairs(scores, accepted, errors)

    def log_summary(self, first: Listing, second: Listing, *, uses_threshold: bool = True) -> None:
        """`first` and `second` are the files that each pair's two texts are from."""
        matcher = self.matcher
        log.info(f"{matcher.name} scored {counted(self._asked, 'pair')}. {spending(self.usage)}".strip())
        if uses_threshold and not (matcher.calibrated or matcher.capabilities.uses_prompts):
            log.warning(
                f"It is not calibrated, so it used the default threshold of {matcher.threshold:g}. "
                "Add threshold= to its spec, or choose one with `pairwright train`."
            )
        if self._failures:
            log.warning(
                f"{counted(len(self._failures), 'pair')} got no answer, and the column error marks the rows "
                f"that this may affect. The first error: {self._first_error(first, second)}"
            )

    def check_answered(self, first: Listing, second: Listing) -> None:
        self._run.raise_if_stopped()
        if self._failures and len(self._failures) == self._asked:
            raise InputError(
                f"{self.matcher.name} answered no pair. The first error: {self._first_error(first, second)}"
            )

    def _pair(self, a: str, b: str) -> Pair:
        return Pair(a, b, record_a=self._records.get(a), record_b=self._records.get(b))

    def _first_error(self, first: Listing, second: Listing) -> str:
        a, b, error = self._failures[0]
        rows = (file.place(file.texts.index(self._texts[at])) for file, at in ((first, a), (second, b)))
        return f"{' with '.join(rows)}: {error}"
