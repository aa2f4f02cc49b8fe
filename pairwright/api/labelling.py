"""Labelling a file of any length."""

import os
from collections import Counter
from collections.abc import Generator, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from pairwright.core.errors import MissingKey
from pairwright.core.matchers.base import Matcher
from pairwright.core.matchers.calibration import is_graded
from pairwright.core.matchers.dry_run import end_dry_run
from pairwright.core.matchers.loading import MatcherLike, as_matcher, named_paths
from pairwright.core.matchers.scoring import estimate_of
from pairwright.core.pair import Pair
from pairwright.core.progress import log, progress
from pairwright.core.runs.run import Run
from pairwright.core.scores import Scores
from pairwright.core.usage import Estimate, Usage, counted, spending
from pairwright.data.columns import Columns
from pairwright.data.formats.writer import check_fits, write_rows
from pairwright.data.reader import PairFile, Source
from pairwright.data.results import ResultLayout
from pairwright.data.rewriting import check_rewrite
from pairwright.data.splits import SAMPLE_SIZE, sample_and_count
from pairwright.data.table import Row

Chunks = Generator[tuple[list[Pair], Scores], None, None]

_MOST_FAILURES_NAMED = 10


@dataclass(frozen=True, kw_only=True)
class Labelled:
    rows: int
    failed: int
    """Rows that have an `error`, and so no `predicted`."""
    usage: Usage


def label(
    matcher: MatcherLike,
    pairs: Source,
    *,
    output: str | os.PathLike[str],
    budget: float | None = None,
    ray: str | None = None,
    columns: Columns | None = None,
    retry_failed: bool = False,
    retry_bare: bool = False,
) -> Labelled:
    """Write the rows of `pairs` with `score`, `predicted` and `error` added.

    If the run has to stop, every row is still written, and then `StoppedEarly` is raised.
    """
    path = Path(output)
    check_rewrite(path, pairs, columns, named_paths(matcher))
    with Run(budget=budget, retry_failed=retry_failed, retry_bare=retry_bare) as run:
        labeller, source = as_matcher(matcher), PairFile(pairs, columns)
        count = _prepare(labeller, source, run)
        check_fits(path, source.name, source.table.rows())
        end_dry_run(run, lambda: [(labeller, source)])
        layout, tally = ResultLayout(source.table.columns, labeller), _Tally()
        with closing(_scored(labeller, source, run, ray)) as chunks:
            write_rows(path, layout.columns, _rows(chunks, source, count, layout, tally))
        tally.announce(labeller, path)
        run.raise_if_stopped()
    return Labelled(rows=tally.labels.total(), failed=tally.labels[None], usage=tally.usage)


def estimate(
    matcher: MatcherLike,
    pairs: Source,
    *,
    budget: float | None = None,
    columns: Columns | None = None,
    retry_failed: bool = False,
    retry_bare: bool = False,
) -> Estimate:
    """What `label` would newly use up. It sends nothing, and needs no key."""
    with Run(budget=budget, retry_failed=retry_failed, retry_bare=retry_bare) as run:
        labeller, source = as_matcher(matcher), PairFile(pairs, columns)
        with suppress(MissingKey):
            _prepare(labeller, source, run)
        return estimate_of(labeller, source, run)


def _prepare(matcher: Matcher, source: PairFile, run: Run) -> int:
    """Reads every row, so that a broken one is found before any money is spent. Returns their number."""
    sample, count = sample_and_count(source, SAMPLE_SIZE)
    matcher.prepare(sample, run=run)
    return count


def _scored(matcher: Matcher, source: PairFile, run: Run, ray: str | None) -> Chunks:
    if ray is None:
        yield from matcher.stream(source, run=run)
    else:
        from pairwright.distributed.cluster import stream_over_ray

        yield from stream_over_ray(matcher, source, run, ray)


class _Tally:
    def __init__(self) -> None:
        self.labels: Counter[int | str | None] = Counter()
        self.answerers: Counter[str | None] = Counter()
        self.usage = Usage()
        self.failures: dict[int, str] = {}
        """The first few, by their place among the rows."""
        self.named_failures: list[str] = []
        self.graded = False
        self.unknown_shares = 0.0

    def add(self, scores: Scores) -> None:
        errors = ((place, error) for place, error in enumerate(scores.errors, self.labels.total()) if error)
        self.failures.update(islice(errors, _MOST_FAILURES_NAMED - len(self.failures)))
        self.labels.update(scores.predicted)
        self.answerers.update(scores.extras.get("answered_by", ()))
        self.usage += scores.usage
        self.unknown_shares += sum(filter(None, scores.extras.get("unknown_share", ())))
        self.graded = self.graded or is_graded(scores.scores)

    def name_failures(self, source: PairFile) -> None:
        named: dict[str, list[str]] = {}
        for place, (number, _) in enumerate(islice(source.numbered(), max(self.failures, default=-1) + 1)):
            if place in self.failures:
                named.setdefault(self.failures[place], []).append(f"row {number}")
        self.named_failures = [f"{source.name}, {', '.join(rows)}: {error}" for error, rows in named.items()]

    def announce(self, matcher: Matcher, path: Path) -> None:
        if self.graded and not (matcher.calibrated or matcher.classes):
            log.info(
                f"{matcher.name} was never calibrated, so it used the default threshold of "
                f"{matcher.threshold:g}. `pairwright train` chooses one from labelled pairs."
            )
        counts = [
            f"{count:,} predicted {label}" for label, count in self.labels.most_common() if label is not None
        ]
        rows = counted(self.labels.total(), "row")
        log.info(f"Wrote {rows} to {path}: {', '.join(counts) or 'none has a label'}.")
        if self.answerers:
            log.info(
                "The student answered {student:,}, and the teacher {teacher:,}.".format_map(self.answerers)
            )
        if self.unknown_shares:
            share = self.unknown_shares / (self.labels.total() - self.labels[None])
            log.info(
                f"On average, {share:.1%} of a pair's words have no vector. See the column unknown_share."
            )
        if spent := spending(self.usage):
            log.info(spent)
        if self.failures:
            which = f" The first {len(self.failures)}:" if self.labels[None] > len(self.failures) else ""
            log.warning(
                "\n".join([f"{counted(self.labels[None], 'row')} got no label.{which}", *self.named_failures])
            )


def _rows(chunks: Chunks, source: PairFile, count: int, layout: ResultLayout, tally: _Tally) -> Iterator[Row]:
    with progress("Labelling", count) as advance:
        for pairs, scores in chunks:
            tally.add(scores)
            yield from layout.rows(pairs, scores)
            advance(len(pairs))
    tally.name_failures(source)  # Now, because the output may be about to replace the input.
