"""Record linkage: finding the rows of two tables that describe the same thing."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from pairwright.candidates.generators import CandidateGenerator, FieldCandidates, distinct_pairs
from pairwright.candidates.terms import Indices
from pairwright.core.progress import log
from pairwright.core.run import Run
from pairwright.core.scores import Floats
from pairwright.core.usage import counted
from pairwright.distributed.workers import workers_at
from pairwright.linkage import reasons
from pairwright.linkage.decisions import Decisions, Links, TieScores, by_rivals, by_threshold, links_of
from pairwright.linkage.job import LinkageJob
from pairwright.linkage.matcher import LinkageMatcher
from pairwright.linkage.measures import (
    agreement_on_links,
    baseline_job,
    covered,
    covers_only_some,
    link_mistakes,
    measure_links,
)
from pairwright.linkage.report import write_report
from pairwright.linkage.rivals import CandidateGraph, RivalModel
from pairwright.linkage.scored import ScoredCandidates
from pairwright.linkage.settings import Keep, LinkageSettings
from pairwright.matchers.base import Matcher
from pairwright.matchers.scoring import Workers
from pairwright.tables.gold import TrueLinks, true_links
from pairwright.tables.listing import EMPTY_TEXT
from pairwright.tables.output import RowOutput, write_notes
from pairwright.tables.reader import Source
from pairwright.tables.results import LEFT, LINK_RESULT, RIGHT
from pairwright.tables.table import Row

_DEFAULT_MATCHER = "tfidf"
_FOR_EACH_RIGHT_RECORD = 2


class _Result(NamedTuple):
    scored: ScoredCandidates
    decisions: Decisions
    links: Links


def link_tables(left: Source, right: Source, output: RowOutput, settings: LinkageSettings, keep: Keep) -> int:
    """Returns the number of links."""
    with Run(budget=settings.budget, retry_failed=settings.retry_failed) as run:
        # 1. Read and check everything, before any money is spent.
        job = LinkageJob([left, right], settings, run, default_matcher=_DEFAULT_MATCHER)
        for table, other in (job.tables, job.tables[::-1]):
            table.check_fits_in(output.path, added=len(other.columns) + len(LINK_RESULT.all))
        truth = true_links(job.truth, job.ids) if job.truth else None
        with_rivals = _takes_rivals(job.matcher) if settings.collective is None else settings.collective

        with workers_at(None if run.dry else settings.ray) as workers:
            # 2. Find candidates, score them, and decide.
            generator = job.generator(workers, by_field=with_rivals or bool(job.teacher))
            scored, decisions, links = result = _link(job, generator, workers, keep, with_rivals=with_rivals)

            # 3. Write the joined table, and measure it.
            _write(job, output, result)
            if output.path:
                fields = [each.spec for each in job.tables[0].fields]
                threshold = 0.5 if with_rivals else job.matcher.threshold
                write_notes(output.path, *_joined(job, result), fields=fields, threshold=threshold)
            job.save_matcher()
            if truth:
                is_default = with_rivals and job.matcher.name == _DEFAULT_MATCHER
                is_baseline = is_default and not settings.gold and generator.vectors is None
                baseline = result if is_baseline else _baseline(job, workers, keep)
                write_report(job, output, _measure(job, truth, result, baseline))
            elif job.teacher:
                write_report(job, output, {"links": len(links), **agreement_on_links(job, links, decisions)})

        job.log_scoring(scored)
        alone = [len(job.tables[side].rows) - len(links.partners[side]) for side in (0, 1)]
        log.info(
            f"Wrote {counted(len(links), 'link')} to {output}. Rows without a link: "
            f"{alone[0]:,} on the left, and {alone[1]:,} on the right."
        )
        job.raise_if_incomplete(scored)
    return len(links)


def _takes_rivals(matcher: Matcher) -> bool:
    """A typed threshold is meant to decide. Rivals add candidates, which a paid matcher would bill."""
    return matcher.options.threshold is None and not matcher.capabilities.costs_money


def _link(
    job: LinkageJob, generator: CandidateGenerator, workers: Workers, keep: Keep, *, with_rivals: bool
) -> _Result:
    pairs = job.with_gold(_candidates(job, generator, with_rivals=with_rivals))
    rivals = _Rivals(job, generator, keep) if with_rivals else None
    scored = job.score(pairs, generator, workers, in_context=rivals.log_odds if rivals else None)
    ties = TieScores(job.records.texts, scored.pairs)
    if rivals:
        job.settle_doubts(scored, lambda: abs(rivals.log_odds(scored.pairs, scored.logits)))
        logits = scored.logits
        if not isinstance(job.matcher, LinkageMatcher):
            logits = logits + ties.shifts(logits)
        decisions = by_rivals(scored, rivals.log_odds(scored.pairs, logits), job.answers)
    else:
        job.settle_doubts(scored, lambda: abs(scored.logits))
        decisions = by_threshold(scored, generator, job.answers)
    return _Result(scored, decisions, links_of(decisions, ties, job.records, keep))


def _candidates(job: LinkageJob, generator: CandidateGenerator, *, with_rivals: bool) -> Indices:
    records, count = job.records, job.settings.candidates
    pairs = generator.neighbours(records.left, records.right, count, skip_self=False)
    if not with_rivals:
        return pairs
    # A right record's rivals are known only if it looks for its own nearest too.
    back = generator.neighbours(
        records.right, records.left, min(count, _FOR_EACH_RIGHT_RECORD), skip_self=False
    )
    in_both = np.intersect1d(records.left, records.right)
    return distinct_pairs(np.concatenate([pairs, back[:, ::-1], np.stack([in_both, in_both], axis=1)]))


def _baseline(job: LinkageJob, workers: Workers, keep: Keep) -> _Result:
    generator = FieldCandidates(job.records, None, workers)
    return _link(baseline_job(job, _DEFAULT_MATCHER), generator, workers, keep, with_rivals=True)


def _measure(job: LinkageJob, truth: TrueLinks, ours: _Result, baseline: _Result) -> dict[str, Any]:
    is_partial = covers_only_some(ours.links, truth)
    judged, judged_baseline = (covered(r.links, truth) if is_partial else r.links for r in (ours, baseline))
    figures = measure_links(judged, truth.links, ours.decisions.pairs, job.records)
    if is_partial:
        figures |= {"rows_measured": len(truth.named[0]), "links_not_measured": len(ours.links) - len(judged)}
    return {
        "links": len(ours.links),
        **figures,
        "tfidf": measure_links(judged_baseline, truth.links, baseline.decisions.pairs, job.records),
        "is_baseline": ours is baseline,
        **link_mistakes(ours.links, judged, truth.links, ours.decisions, job),
    }


class _Rivals:
    """With a teacher, the model of rivals is fitted again to the answers each time that it is used."""

    def __init__(self, job: LinkageJob, generator: CandidateGenerator, keep: Keep) -> None:
        self._job, self._generator = job, generator
        self._overlaps: Floats = np.empty(0)
        self._exclusive = np.zeros((len(job.records), 2), dtype=bool)
        for side, rows in enumerate(job.records.rows if keep == "one-to-one" else ()):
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


def _write(job: LinkageJob, output: RowOutput, result: _Result) -> None:
    columns, rows = _joined(job, result)
    if job.settings.explain:
        columns += LINK_RESULT.optional
        order = ((a, b) for a, b, _ in _in_order(job, result.links))
        why = reasons.for_links(job, result.decisions, result.links, order)
        rows = (row | cells for row, cells in zip(rows, why, strict=True))
    output.write(columns, rows)


def _joined(job: LinkageJob, result: _Result) -> tuple[list[str], Iterator[Row]]:
    left, right = job.tables
    failed = result.scored.errors.items()
    errors = {row: error for (a, _), error in failed for row in job.records.rows[0][a]}

    def side(number: int, row: int | None) -> Row:
        table, prefix = job.tables[number], (LEFT, RIGHT)[number]
        cells = {} if row is None else table.rows[row]
        return {prefix + name: cells.get(name) for name in table.columns}

    def error(a: int | None, b: int | None) -> str | None:
        if a is None:
            return None if b is None or right.texts[b] else EMPTY_TEXT
        return errors.get(a) if left.texts[a] else EMPTY_TEXT

    order = _in_order(job, result.links)
    rows = (side(0, a) | side(1, b) | {"score": score, "error": error(a, b)} for a, b, score in order)
    return [*side(0, None), *side(1, None), *LINK_RESULT.always], rows


def _in_order(job: LinkageJob, links: Links) -> Iterator[tuple[int | None, int | None, float | None]]:
    """Every left row, with each of its partners and the score. Then the right rows that have no partner."""
    left, right = job.tables
    for row in range(len(left.rows)):
        if row in links.partners[0]:
            yield from ((row, link.right, link.score) for link in links.of_row(row))
        else:
            yield row, None, None
    yield from ((None, row, None) for row in range(len(right.rows)) if row not in links.partners[1])
