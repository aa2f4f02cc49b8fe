"""Record linkage: finding the rows of two tables that describe the same thing."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from pairwright.candidates.terms import Indices
from pairwright.candidates.ties import tie_score
from pairwright.core.progress import log
from pairwright.core.records import field_spec
from pairwright.core.run import Run
from pairwright.core.scores import Floats
from pairwright.core.usage import counted
from pairwright.distributed.workers import workers_at
from pairwright.linkage.assignment import Link
from pairwright.linkage.candidates import FieldCandidates, Generator, distinct_pairs
from pairwright.linkage.decisions import Decisions, by_rivals, by_threshold, links_of
from pairwright.linkage.evidence import LinkLabels
from pairwright.linkage.inputs.known import TrueLinks, true_links
from pairwright.linkage.inputs.records import DistinctRecords
from pairwright.linkage.job import LinkageJob
from pairwright.linkage.matcher import LinkageMatcher
from pairwright.linkage.reporting import reasons
from pairwright.linkage.reporting.agreement import agreement_on_links
from pairwright.linkage.reporting.measures import covered, covers_only_some, link_mistakes, measure_links
from pairwright.linkage.reporting.report import write_report
from pairwright.linkage.rivals import CandidateGraph, RivalModel
from pairwright.linkage.scored import ScoredCandidates
from pairwright.linkage.settings import Keep, LinkageSettings
from pairwright.matchers.base import Matcher
from pairwright.matchers.dry_run import is_dry_run
from pairwright.matchers.loading import load
from pairwright.matchers.workers import Workers
from pairwright.tables.listing import EMPTY_TEXT
from pairwright.tables.output import RowOutput
from pairwright.tables.reader import Source
from pairwright.tables.result_notes import write_notes
from pairwright.tables.table import Row

_DEFAULT_MATCHER = "tfidf"
_FOR_EACH_RIGHT_RECORD = 2
_PER_TIE_SCORE = 4

_Result = tuple[list[Link], Decisions]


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
            if output.path:
                fields = list(map(field_spec, job.tables[0].fields))
                write_notes(
                    output.path, fields=fields, threshold=0.5 if with_rivals else job.matcher.threshold
                )
            job.save_matcher()
            if truth:
                is_default = with_rivals and job.matcher.name == _DEFAULT_MATCHER and not job.settings.gold
                theirs = (links, decisions) if is_default else _by_default(job, workers, keep)
                write_report(job, output, _measure(job, truth, (links, decisions), theirs))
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
    pairs = job.with_gold(_candidates(job, generator, with_rivals=with_rivals))
    if not with_rivals:
        scored = job.score(pairs, generator, workers)
        job.settle_doubts(scored, lambda: abs(scored.logits))
        return scored, by_threshold(scored, generator, job.answers)
    rivals = _Rivals(job.records, job.matcher, job.answers, generator, keep, learns=bool(job.teacher))
    scored = job.score(pairs, generator, workers, in_context=rivals.log_odds)
    job.settle_doubts(scored, lambda: abs(rivals.log_odds(scored.pairs, scored.logits)))
    return scored, by_rivals(scored, rivals.log_odds(scored.pairs, scored.logits), job.answers)


def _candidates(job: LinkageJob, generator: Generator, *, with_rivals: bool) -> Indices:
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


def _by_default(job: LinkageJob, workers: Workers, keep: Keep) -> _Result:
    """What the same fields give with no teacher, matcher or gold labels."""
    generator, matcher = FieldCandidates(job.records, None, workers), load(_DEFAULT_MATCHER)
    (scored := job.scorer(matcher, workers)).add(_candidates(job, generator, with_rivals=True))
    rivals = _Rivals(job.records, matcher, LinkLabels(), generator, keep, learns=False)
    decisions = by_rivals(scored, rivals.log_odds(scored.pairs, scored.logits), LinkLabels())
    return links_of(decisions, job.records, keep), decisions


def _measure(job: LinkageJob, truth: TrueLinks, ours: _Result, theirs: _Result) -> dict[str, Any]:
    links, decisions = ours
    is_partial = covers_only_some(links, truth)

    def judged(some: list[Link]) -> list[Link]:
        return covered(some, truth) if is_partial else some

    figures, baseline = (
        measure_links(judged(some), truth.links, decided.pairs, job.records)
        for some, decided in (ours, theirs)
    )
    if is_partial:
        figures |= {
            "rows_measured": len(truth.named[0]),
            "links_not_measured": len(links) - len(judged(links)),
        }
    mistakes = link_mistakes(links, judged(links), truth.links, decisions, job)
    return {
        "links": len(links),
        **figures,
        "tfidf": baseline,
        "is_baseline": ours[0] is theirs[0],
        **mistakes,
    }


class _Rivals:
    """If it `learns`, the model of rivals is fitted again to the answers each time that it is used."""

    def __init__(
        self, records: DistinctRecords, matcher: Matcher, answers: LinkLabels, generator: Generator,
        keep: Keep, *, learns: bool,
    ) -> None:  # fmt: skip
        self._matcher, self._answers, self._generator, self._learns = matcher, answers, generator, learns
        self._texts = records.texts
        self._overlaps: Floats = np.empty(0)
        self._exclusive = np.zeros((len(records), 2), dtype=bool)
        for side, rows in enumerate(records.rows if keep == "one-to-one" else ()):
            self._exclusive[[record for record, own in rows.items() if len(own) == 1], side] = True

    def log_odds(self, pairs: Indices, logits: Floats) -> Floats:
        """`pairs` are all the candidates, or the same part of them each time."""
        matcher, answers = self._matcher, self._answers
        if len(self._overlaps) != len(pairs):
            self._overlaps = self._generator.overlap(pairs).astype(float)
        if not isinstance(matcher, LinkageMatcher):
            logits = logits + self._tie_breaks(pairs, logits)
        graph = CandidateGraph(
            pairs, logits, self._overlaps, answers.log_odds(pairs), self._exclusive[pairs, [0, 1]]
        )
        if not isinstance(matcher, LinkageMatcher):
            return RivalModel().log_odds(graph)
        if self._learns:
            matcher.rivals = matcher.rivals.fit(graph, answers.labels(pairs))
        return matcher.rivals.log_odds(graph)

    def _tie_breaks(self, pairs: Indices, logits: Floats) -> Floats:
        """A matcher may score C++ and C# alike, and as equal rivals both would lose.

        So an identical text gains, and one that shares fewer numbers and symbols than a rival falls behind.
        """
        fitting, shifts = pairs[logits >= 0], np.zeros(len(pairs))
        ties = np.array([tie_score(self._texts[a], self._texts[b]) for a, b in fitting.tolist()])
        np.maximum.at(best := np.zeros(len(self._texts)), fitting[:, 0], ties)
        shifts[logits >= 0] = np.floor(ties) + ties - best[fitting[:, 0]]
        return _PER_TIE_SCORE * shifts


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
