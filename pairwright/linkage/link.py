"""Record linkage: finding the rows of two tables that describe the same thing."""

from typing import Any

import numpy as np

from pairwright.candidates.generators import CandidateGenerator, FieldCandidates, distinct_pairs
from pairwright.candidates.ranking import Indices
from pairwright.core.progress import log
from pairwright.core.run import Run
from pairwright.core.usage import counted
from pairwright.distributed.workers import workers_at
from pairwright.linkage.decisions import TieScores, by_rivals, by_threshold, links_of
from pairwright.linkage.job import LinkageJob
from pairwright.linkage.joining import Result, joined_table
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
from pairwright.linkage.settings import Keep, LinkageSettings
from pairwright.linkage.weighing import Rivals
from pairwright.matchers.base import Matcher
from pairwright.matchers.scoring import Workers
from pairwright.tables.gold import TrueLinks, true_links
from pairwright.tables.output import RowOutput, write_notes
from pairwright.tables.reader import Source
from pairwright.tables.results import LINK_RESULT

_DEFAULT_MATCHER = "tfidf"
_FOR_EACH_RIGHT_RECORD = 2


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
            output.write(*joined_table(job, result, explain=settings.explain))
            if output.path:
                fields = [each.spec for each in job.tables[0].fields]
                threshold = 0.5 if with_rivals else job.matcher.threshold
                write_notes(
                    output.path, *joined_table(job, result, explain=False), fields=fields, threshold=threshold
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
) -> Result:
    pairs = job.with_gold(_candidates(job, generator, with_rivals=with_rivals))
    rivals = Rivals(job, generator, keep) if with_rivals else None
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
    return Result(scored, decisions, links_of(decisions, ties, job.records, keep))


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


def _baseline(job: LinkageJob, workers: Workers, keep: Keep) -> Result:
    generator = FieldCandidates(job.records, None, workers)
    return _link(baseline_job(job, _DEFAULT_MATCHER), generator, workers, keep, with_rivals=True)


def _measure(job: LinkageJob, truth: TrueLinks, ours: Result, baseline: Result) -> dict[str, Any]:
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
