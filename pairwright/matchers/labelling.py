"""Labelling a table of any length: its rows, with a matcher's answers beside them."""

from collections import Counter
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from itertools import chain, compress, islice
from typing import TYPE_CHECKING, Any

import numpy as np

from pairwright.core.errors import InputError
from pairwright.core.pair import Pair
from pairwright.core.progress import log, progress
from pairwright.core.run import Run
from pairwright.core.scores import Scores
from pairwright.core.usage import Usage, counted, spending
from pairwright.matchers.base import Matcher
from pairwright.matchers.calibration import is_graded
from pairwright.matchers.capabilities import ScoresTexts
from pairwright.matchers.dry_run import end_dry_run
from pairwright.matchers.explaining import can_explain, explanations
from pairwright.tables.formats.writer import ColumnBlocks, Rows, check_fits, check_width
from pairwright.tables.output import RowOutput
from pairwright.tables.reader import PairFile
from pairwright.tables.results import FROM_REPLY, LABEL_RESULT, Layout, kept_name
from pairwright.tables.splits import SAMPLE_SIZE, sample_and_count
from pairwright.tables.table import Row, RowsInBulk

if TYPE_CHECKING:
    from pairwright.matchers.text_blocks import TextBlocks

_MOST_FAILURES_NAMED = 10


def check_explains(matcher: Matcher, explain: bool) -> None:
    if explain and not can_explain(matcher):
        raise InputError(f"{matcher.name} cannot explain its scores. features and auto can.")


def _probability_columns(matcher: Matcher) -> dict[str, int]:
    if matcher.calibration.curve:
        return {"probability": 1}
    return {f"probability_{name}": index for index, name in enumerate(matcher.classes)}


def _known_columns(matcher: Matcher, explain: bool) -> list[str]:
    """Those that are added whatever the answers are."""
    explanation = ["explanation"] if explain else []
    return [*LABEL_RESULT.always, *_probability_columns(matcher), *matcher.extra_columns, *explanation]


class ResultLayout(Layout):
    def __init__(
        self, input_columns: Sequence[str], matcher: Matcher, first: Scores, *, explain: bool = False
    ) -> None:
        """The `first` scores show the keys of an LLM's replies. Each is a column, under a free name."""
        self._explain = partial(explanations, matcher) if explain else None
        self._probabilities, added = _probability_columns(matcher), _known_columns(matcher, explain)
        self._extras = {name: name for name in matcher.extra_columns}
        for key in [key for key in first.extras if key not in self._extras]:
            taken = [*input_columns, *added]
            self._extras[key] = kept_name(key, [*taken, *first.extras], FROM_REPLY) if key in taken else key
            added.append(self._extras[key])
        super().__init__(input_columns, added)

    def added(self, scores: Scores, pairs: Sequence[Pair] = ()) -> dict[str, list[Any]]:
        """The columns that it adds. An explanation needs the `pairs`."""
        numbers = {"score": scores.scores}
        if scores.probabilities is not None:
            numbers |= {name: scores.probabilities[:, index] for name, index in self._probabilities.items()}
        cells = {
            name: np.where(scores.answered, each, np.array(None)).tolist() for name, each in numbers.items()
        }
        added = (
            {"score": cells["score"], "predicted": scores.predicted, "error": scores.errors}
            | cells
            | {name: scores.extras.get(key, [None] * len(scores)) for key, name in self._extras.items()}
        )
        if self._explain:
            lines = iter(self._explain(list(compress(pairs, scores.answered))))
            added["explanation"] = [next(lines) if answered else None for answered in scores.answered]
        return added

    def rows(self, pairs: Sequence[Pair], scores: Scores) -> Iterator[Row]:
        added = self.added(scores, pairs)
        for pair, cells in zip(pairs, zip(*added.values(), strict=True), strict=True):
            yield self.row(pair.fields, dict(zip(added, cells, strict=True)))


@dataclass(frozen=True, kw_only=True)
class Labelled:
    rows: int
    failed: int
    """Rows that have an `error`, and so no `predicted`."""
    usage: Usage


def label_rows(
    matcher: Matcher,
    source: PairFile,
    output: RowOutput,
    run: Run,
    stream: Callable[[], Iterator[tuple[list[Pair], Scores]]] | None,
    explain: bool,
) -> Labelled:
    """`stream` starts the scoring, where that is done on a cluster."""
    table, in_bulk = source.table, None if stream or explain else _in_bulk(matcher, source)
    sample, count = in_bulk.sample_and_count() if in_bulk else sample_and_count(source, SAMPLE_SIZE)
    # Every row has been read by now, so a broken one is found before any money is spent.
    matcher.prepare(sample, run=run)
    if output.path:
        check_fits(output.path, source.name, table.rows())
        check_width(output.path, len(table.columns) + len(_known_columns(matcher, explain)))
    end_dry_run(run, lambda: [(matcher, source)])
    check_explains(matcher, explain)
    tally = _Tally()

    def chunks() -> Generator[tuple[Any, Scores], None, None]:
        with progress("Labelling", count) as advance:
            for rows, scores in (
                in_bulk.scored() if in_bulk else stream() if stream else matcher.stream(source, run=run)
            ):
                tally.add(scores)
                yield rows, scores
                advance(len(scores))
        tally.name_failures(source)  # Now, because the output may be about to replace the input.

    with closing(chunks()) as remaining:
        first = next(remaining)
        layout = ResultLayout(table.columns, matcher, first[1], explain=explain)
        scored = chain([first], remaining)
        if in_bulk:
            rows: Rows = ColumnBlocks(
                layout.row(block.cells, layout.added(scores)) for block, scores in scored
            )
        else:
            rows = (row for pairs, scores in scored for row in layout.rows(pairs, scores))
        output.write(layout.columns, rows, table.index, table.to_pandas, source=table)
    tally.announce(matcher, output)
    run.raise_if_stopped()
    return Labelled(rows=tally.labels.total(), failed=tally.labels[None], usage=tally.usage)


def _in_bulk(matcher: Matcher, source: PairFile) -> "TextBlocks | None":
    """For a large table of plain texts, and a matcher that needs no more of a row."""
    is_plain = source.text_columns and not (
        source.roles.weight or matcher.training.fields or matcher.never_match
    )
    if not (is_plain and isinstance(source.table.rows, RowsInBulk) and isinstance(matcher, ScoresTexts)):
        return None
    from pairwright.matchers.text_blocks import TextBlocks

    return TextBlocks(matcher, source)


class _Tally:
    def __init__(self) -> None:
        self.labels: Counter[int | str | None] = Counter()
        self.answered_by: Counter[str | None] = Counter()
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
        self.answered_by.update(scores.extras.get("answered_by", ()))
        self.usage += scores.usage
        self.unknown_shares += sum(filter(None, scores.extras.get("unknown_share", ())))
        self.graded = self.graded or is_graded(scores.scores)

    def name_failures(self, source: PairFile) -> None:
        named: dict[str, list[str]] = {}
        for place, (number, _) in enumerate(islice(source.numbered(), max(self.failures, default=-1) + 1)):
            if place in self.failures:
                named.setdefault(self.failures[place], []).append(f"row {number}")
        self.named_failures = [f"{source.name}, {', '.join(rows)}: {error}" for error, rows in named.items()]

    def announce(self, matcher: Matcher, output: RowOutput) -> None:
        if self.graded and not (matcher.calibrated or matcher.classes):
            log.info(
                f"{matcher.name} was never calibrated, so it used the default threshold of "
                f"{matcher.threshold:g}. `pairwright train` chooses one from labelled pairs."
            )
        counts = [
            f"{count:,} predicted {label}" for label, count in self.labels.most_common() if label is not None
        ]
        rows = counted(self.labels.total(), "row")
        log.info(f"Wrote {rows} to {output}: {', '.join(counts) or 'none has a label'}.")
        if self.answered_by:
            log.info(
                "The student answered {student:,}, and the teacher {teacher:,}.".format_map(self.answered_by)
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
