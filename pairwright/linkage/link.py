"""Record linkage: finding the rows of two tables that describe the same thing."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from pairwright.core.matchers.base import Matcher
from pairwright.core.matchers.dry_run import is_dry_run
from pairwright.core.matchers.loading import load
from pairwright.core.matchers.workers import Workers
from pairwright.core.progress import log
from pairwright.core.runs.run import Run
from pairwright.core.scores import Floats
from pairwright.core.usage import counted
from pairwright.data.listing import EMPTY_TEXT
from pairwright.data.output import RowOutput
from pairwright.data.reader import Source
from pairwright.data.table import Row
from pairwright.distributed.workers import workers_at
from pairwright.linkage.assignment import Link
from pairwright.linkage.candidates import Generator, distinct_pairs
from pairwright.linkage.decisions import Decisions, by_rivals, by_threshold, links_of
from pairwright.linkage.evidence import Answers
from pairwright.linkage.inputs.known import true_links
from pairwright.linkage.job import LinkageJob
from pairwright.linkage.learning.matcher import LinkageMatcher
from pairwright.linkage.reporting import reasons
from pairwright.linkage.reporting.agreement import agreement_on_links
from pairwright.linkage.reporting.measures import link_mistakes, measure_links
from pairwright.linkage.reporting.report import write_report
from pairwright.linkage.rivals import CandidateGraph, RivalModel
from pairwright.linkage.scored import ScoredCandidates
from pairwright.linkage.settings import Keep, LinkageSettings
from pairwright.search.terms import Indices

_DEFAULT_MATCHER = "tfidf"
_FOR_EACH_RIGHT_RECORD = 2


def link_tables(left: Source, right: Source, output: RowOutput, settings: LinkageSettings, keep: Keep) -> int:
    """Returns the number of links."""
    with Run(budget=settings.budget, retry_failed=settings.retry_failed) as run:
        # 1. Read and check everything, before any money is spent.
        job = LinkageJob([left, right], settings, run, default_matcher=_DEFAULT_MATCHER)
        for table, other in (job.tables, job.tables[::-1]):
            table.check_fits_in(output.path, added=len(other.columns) + 2 + len(reasons.COLUMNS))
        truth = true_links(job.truth, job.ids) if job.truth else None
        with_rivals = _takes_rivals(job.matcher) if settings.collective is None else settings.collective

        with workers_at(None if is_dry_run() else settings.ray) as workers:
            # 2. Find candidates, score them, and decide.
            generator = job.generator(workers, by_field=with_rivals or bool(job.teacher))
            scored, decisions = _decide(job, generator, workers, keep, with_rivals=with_rivals)
            links = links_of(decisions, job.records, keep)

            # 3. Write the joined table, and measure it.
            _write(job, output, links, decisions, scored)
            job.save_matcher()
            if truth:
                baseline = job.scorer(load("tfidf"), workers)
                baseline.add(decisions.pairs)
                theirs = links_of(by_threshold(baseline, generator, Answers()), job.records, keep)
                figures = measure_links(links, truth, decisions.pairs, job.records)
                figures["tfidf"] = measure_links(theirs, truth, decisions.pairs, job.records)
                figures |= link_mistakes(links, truth, decisions, job)
                write_report(job, output, {"links": len(links), **figures})
            elif job.teacher:
                write_report(job, output, {"links": len(links), **agreement_on_links(job, links, decisions)})

        job.log_scoring(scored)
        alone = [len(job.tables[side].rows) - len({each[side] for each in links}) for side in (0, 1)]
        log.info(
            f"Wrote {counted(len(links), 'link')} to {output}. Rows without a link: "
            f"{alone[0]:,} on the left, and {alone[1]:,} on the right."
        )
        job.raise_if_incomplete(scored)
    return len(links)


def _takes_rivals(matcher: Matcher) -> bool:
    """A typed threshold is meant to decide. Rivals add candidates, which a paid matcher would bill."""
    return matcher.options.threshold is None and not matcher.capabilities.costs_money


def _decide(
    job: LinkageJob, generator: Generator, workers: Workers, keep: Keep, *, with_rivals: bool
) -> tuple[ScoredCandidates, Decisions]:
    records, count = job.records, job.settings.candidates
    pairs = generator.neighbours(records.left, records.right, count, skip_self=False)
    if not with_rivals:
        scored = job.score(job.with_gold(pairs), generator, workers)
        job.settle_doubts(scored, lambda: abs(scored.logits))
        return scored, by_threshold(scored, generator, job.answers)
    # A right record's rivals are known only if it looks for its own nearest too.
    back = generator.neighbours(
        records.right, records.left, min(count, _FOR_EACH_RIGHT_RECORD), skip_self=False
    )
    pairs = job.with_gold(distinct_pairs(np.concatenate([pairs, back[:, ::-1]])))
    rivals = _Rivals(job, generator, one_to_one=keep == "one-to-one")
    scored = job.score(pairs, generator, workers, in_context=rivals.log_odds)
    job.settle_doubts(scored, lambda: abs(rivals.log_odds(scored.pairs, scored.logits)))
    return scored, by_rivals(scored, rivals.log_odds(scored.pairs, scored.logits), job.answers)


class _Rivals:
    """With a teacher, the model of rivals learns again from the answers so far, each time that it is used."""

    def __init__(self, job: LinkageJob, generator: Generator, *, one_to_one: bool) -> None:
        self._job, self._generator = job, generator
        self._overlaps: Floats = np.empty(0)
        self._exclusive = np.zeros((len(job.records), 2), dtype=bool)
        for side, rows in enumerate(job.records.rows if one_to_one else ()):
            self._exclusive[[record for record, own in rows.items() if len(own) == 1], side] = True

    def log_odds(self, pairs: Indices, logits: Floats) -> Floats:
        """`pairs` are all the candidates, or the same part of them each time."""
        matcher, answers = self._job.matcher, self._job.answers
        if len(self._overlaps) != len(pairs):
            self._overlaps = self._generator.overlap(pairs).astype(float)
        graph = CandidateGraph(
            pairs, logits, self._overlaps, answers.log_odds(pairs), self._exclusive[pairs, [0, 1]]
        )
        if not isinstance(matcher, LinkageMatcher):
            return RivalModel().log_odds(graph)
        if self._job.teacher:
            matcher.rivals = matcher.rivals.fit(graph, answers.labels(pairs))
        return matcher.rivals.log_odds(graph)


def _write(
    job: LinkageJob, output: RowOutput, links: Sequence[Link], decisions: Decisions, scored: ScoredCandidates
) -> None:
    left, right = job.tables
    errors = {row: error for (a, _), error in scored.errors.items() for row in job.records.rows[0][a]}
    order = list(_in_order(links, len(left.rows), len(right.rows)))

    def side(number: int, row: int | None) -> Row:
        table, prefix = job.tables[number], ("left", "right")[number]
        cells = {} if row is None else table.rows[row]
        return {f"{prefix}_{name}": cells.get(name) for name in table.columns}

    def error(a: int | None, b: int | None) -> str | None:
        if a is None:
            return None if b is None or right.texts[b] else EMPTY_TEXT
        return errors.get(a) if left.texts[a] else EMPTY_TEXT

    columns = [*side(0, None), *side(1, None), "score", "error"]
    rows = (side(0, a) | side(1, b) | {"score": score, "error": error(a, b)} for a, b, score in order)
    if job.settings.explain:
        columns += reasons.COLUMNS
        why = reasons.for_links(job, decisions, links, [(a, b) for a, b, _ in order])
        rows = (row | cells for row, cells in zip(rows, why, strict=True))
    output.write(columns, rows)


def _in_order(
    links: Sequence[Link], left: int, right: int
) -> Iterator[tuple[int | None, int | None, float | None]]:
    """Every left row, with each of its partners and the score. Then the right rows that have no partner."""
    partners: dict[int, list[tuple[int | None, float | None]]] = defaultdict(list)
    for each in links:
        partners[each.left].append((each.right, each.score))
    for row in range(left):
        yield from ((row, *partner) for partner in partners.get(row, [(None, None)]))
    linked = {each.right for each in links}
    yield from ((None, row, None) for row in range(right) if row not in linked)
