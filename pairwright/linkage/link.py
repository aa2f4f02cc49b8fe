"""Record linkage: finding the rows of two tables that describe the same thing."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import starmap
from typing import Any, NamedTuple

import numpy as np

from pairwright.candidates.generators import CandidateGenerator, FieldCandidates, distinct_pairs
from pairwright.candidates.ranking import Indices, best_within
from pairwright.core.progress import log
from pairwright.core.run import Run
from pairwright.core.scores import Floats
from pairwright.core.threads import in_threads, slices
from pairwright.core.usage import counted
from pairwright.distributed.workers import workers_at
from pairwright.linkage import reasons
from pairwright.linkage.decisions import Decisions, Links, TieScores, by_rivals, by_threshold, links_of
from pairwright.linkage.job import LinkageJob
from pairwright.linkage.learning import MOST_DOUBTS, Doubts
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
from pairwright.linkage.rivals import CandidateGraph, Priors, RivalModel, near
from pairwright.linkage.scored import ScoredCandidates
from pairwright.linkage.settings import Keep, LinkageSettings
from pairwright.matchers.base import Matcher
from pairwright.matchers.scoring import Workers
from pairwright.tables.blocks import Column, as_numbers, as_texts
from pairwright.tables.formats.writer import ColumnBlocks
from pairwright.tables.gold import TrueLinks, true_links
from pairwright.tables.listing import EMPTY_TEXT
from pairwright.tables.output import RowOutput, write_notes
from pairwright.tables.reader import Source
from pairwright.tables.results import LEFT, LINK_RESULT, RIGHT

_DEFAULT_MATCHER = "tfidf"
_FOR_EACH_RIGHT_RECORD = 2
_CONTENDS = -2.0
"""In a large job, a candidate with lower log-odds is no rival, unless it is a record's best."""
_FIRST_ROWS, _ROWS_AT_ONCE = 200, 100_000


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
            output.write(*_joined(job, result, explain=settings.explain))
            if output.path:
                fields = [each.spec for each in job.tables[0].fields]
                threshold = 0.5 if with_rivals else job.matcher.threshold
                write_notes(
                    output.path, *_joined(job, result, explain=False), fields=fields, threshold=threshold
                )
            job.save_matcher()
            if truth:
                is_default = with_rivals and job.matcher.name == _DEFAULT_MATCHER
                is_baseline = is_default and not settings.gold and generator.vectors is None
                baseline = result if is_baseline else _baseline(job, workers, keep)
                write_report(job, output, _measure(job, truth, result, baseline))
            elif job.teacher:
                write_report(job, output, {"links": len(links), **agreement_on_links(job, links, decisions)})

        job.log_scoring(scored)
        alone = [np.count_nonzero(partners < 0) for partners in links.partners]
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
    job.widen(generator, scored, job.records.left)
    ties = TieScores(job.records, scored.pairs)
    if rivals:
        job.settle_doubts(rivals.doubts(scored))
        logits = scored.logits
        if not isinstance(job.matcher, LinkageMatcher):
            logits = logits + ties.shifts(logits)
        decisions = by_rivals(scored, rivals.final(scored.pairs, logits), job.answers)
    else:
        scored.settle(exact=True)
        job.settle_doubts(lambda: (scored.pairs, abs(scored.logits)))
        decisions = by_threshold(scored, generator, job.answers)
    return _Result(scored, decisions, links_of(decisions, ties, job.records, keep))


def _candidates(job: LinkageJob, generator: CandidateGenerator, *, with_rivals: bool) -> Indices:
    records, count = job.records, job.settings.candidates
    pairs = generator.neighbours(records.left, records.right, count, skip_self=False)
    if not with_rivals:
        return pairs
    in_both = np.flatnonzero(records.rows[0].counts * records.rows[1].counts)
    parts = [pairs, np.stack([in_both, in_both], axis=1)]
    if not generator.is_large:  # Keys find a right record's rivals too, but the nearest by n-grams do not.
        back = generator.neighbours(
            records.right, records.left, min(count, _FOR_EACH_RIGHT_RECORD), skip_self=False
        )
        parts.append(back[:, ::-1])
    return distinct_pairs(np.concatenate(parts))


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
        self._exclusive = np.stack(
            [(each.counts == 1) & (keep == "one-to-one") for each in job.records.rows], 1
        )
        self._overlaps: tuple[Indices, Floats] | None = None
        self._whole: tuple[Indices, CandidateGraph, Priors] | None = None
        """Of a large job: the places of the pairs that may count, their graph, and its priors."""

    def log_odds(self, pairs: Indices, logits: Floats, priors: Priors | None = None) -> Floats:
        matcher, graph = self._job.matcher, self._graph(pairs, logits)
        if self._job.teacher and isinstance(matcher, LinkageMatcher):
            matcher.rivals = matcher.rivals.fit(graph, self._job.answers.labels(pairs), priors)
        return self._model.log_odds(graph, priors)

    def doubts(self, scored: ScoredCandidates) -> Doubts:
        """In a large job, the matcher settles the screen's doubts first, and the teacher sees a part."""
        if not self._generator.is_large:
            return lambda: (scored.pairs, abs(self.log_odds(scored.pairs, scored.logits)))
        logits, count = scored.logits, len(self._job.records)
        live = (logits > _CONTENDS) | (self._job.answers.log_odds(scored.pairs) != 0)
        for best in in_threads(lambda records: best_within(records, logits, count=count), scored.pairs.T):
            live[best[best >= 0]] = True
        graph = self._graph(scored.pairs[places := np.flatnonzero(live)], logits[live])
        self._whole = places, graph, (priors := self._model.priors(graph))
        leads = self.final(scored.pairs, logits)
        scored.settle(leads=leads)
        logits, before = scored.logits, logits
        doubtful = np.zeros(len(places), dtype=bool)
        doubtful[np.argsort(abs(leads + logits - before)[places].astype(np.float32))[:MOST_DOUBTS]] = True
        part = near(graph, doubtful | (graph.answers != 0))
        pairs, logits, is_askable = graph.pairs[part], logits[places[part]], doubtful[part]
        return lambda: (pairs, np.where(is_askable, abs(self.log_odds(pairs, logits, priors)), np.inf))

    def final(self, pairs: Indices, logits: Floats) -> Floats:
        """Of all the candidates."""
        if self._whole is None:
            return self.log_odds(pairs, logits)
        places, graph, priors = self._whole
        found = np.minimum(logits, _CONTENDS) + _CONTENDS
        graph = replace(graph, logits=logits[places], answers=self._job.answers.log_odds(graph.pairs))
        found[places] = self._model.log_odds(graph, priors)
        return found

    @property
    def _model(self) -> RivalModel:
        return self._job.matcher.rivals if isinstance(self._job.matcher, LinkageMatcher) else RivalModel()

    def _graph(self, pairs: Indices, logits: Floats) -> CandidateGraph:
        if self._overlaps is None or self._overlaps[0] is not pairs:
            self._overlaps = pairs, self._generator.overlap(pairs).astype(float)
        answers = self._job.answers.log_odds(pairs)
        return CandidateGraph(pairs, logits, self._overlaps[1], answers, self._exclusive[pairs, [0, 1]])


def _joined(job: LinkageJob, result: _Result, *, explain: bool) -> tuple[list[str], ColumnBlocks]:
    (left, right), of_row = job.tables, job.records.of_row
    causes = dict.fromkeys([None, EMPTY_TEXT, *result.scored.errors.values()])
    numbers = {cause: number for number, cause in enumerate(causes)}
    errors = np.append(np.zeros(len(job.records), dtype=np.int64), 1)  # The last is for the empty rows.
    errors[[a for a, _ in result.scored.errors]] = [numbers[each] for each in result.scored.errors.values()]
    explained = reasons.for_links(job, result.decisions, result.links) if explain else None

    def cells(a: Indices, b: Indices, scores: Floats) -> dict[str, Column]:
        sides = in_threads(lambda side: job.tables[side].block.taken((a, b)[side]), (0, 1))
        found = {
            prefix + name: side[name]
            for prefix, side in zip((LEFT, RIGHT), sides, strict=True)
            for name in side
        }
        error = as_texts(causes).take(np.where(a >= 0, errors[of_row[0][a]], of_row[1][b] < 0))
        return found | {"score": as_numbers(scores), "error": error} | (explained(a, b) if explained else {})

    columns = [*(LEFT + name for name in left.columns), *(RIGHT + name for name in right.columns)]
    added = LINK_RESULT.all if explain else LINK_RESULT.always
    return [*columns, *added], ColumnBlocks(starmap(cells, _in_order(result.links)))


def _in_order(links: Links) -> Iterator[tuple[Indices, Indices, Floats]]:
    """Every left row, with each of its partners and the score. Then the right rows that have no partner.

    A missing row is -1. The first block is small, since a result's notes need only its first rows.
    """
    for rows in links.in_blocks(_FIRST_ROWS):
        a = np.repeat(rows, np.maximum(links.counts[rows], 1))
        b, scores, is_linked = np.full(len(a), -1), np.full(len(a), np.nan), links.counts[a] > 0
        _, b[is_linked], scores[is_linked], _ = links.of_rows(rows)
        yield a, b, scores
    alone = np.flatnonzero(links.partners[1] < 0)
    for b in (alone[part] for part in slices(len(alone), _ROWS_AT_ONCE)):
        yield np.full(len(b), -1), b, np.full(len(b), np.nan)
