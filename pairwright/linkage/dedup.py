"""De-duplication: finding the rows of one table that describe the same thing."""

import re
from copy import copy
from typing import Any

import numpy as np
import pyarrow.compute as pc

from pairwright.candidates.generators import CandidateGenerator, distinct_pairs
from pairwright.candidates.ranking import Indices, best_within
from pairwright.core.errors import InputError
from pairwright.core.progress import log
from pairwright.core.run import Run
from pairwright.core.text import canonical, fold
from pairwright.distributed.workers import workers_at
from pairwright.linkage.adding import Earlier
from pairwright.linkage.guards import Guard, UntrainedGuard, is_untrained
from pairwright.linkage.job import LinkageJob
from pairwright.linkage.marking import row_clusters, write_marked
from pairwright.linkage.measures import (
    agreement_on_clusters,
    baseline_job,
    cluster_mistakes,
    measure_clusters,
)
from pairwright.linkage.merging import Clusterer, central_records
from pairwright.linkage.records import DistinctRecords
from pairwright.linkage.report import write_report
from pairwright.linkage.scored import ScoredCandidates
from pairwright.linkage.settings import LinkageSettings
from pairwright.linkage.stars import star_clusters
from pairwright.matchers.calibration import Calibration
from pairwright.matchers.scoring import Workers
from pairwright.tables.blocks import Texts, rewritten
from pairwright.tables.gold import true_groups
from pairwright.tables.output import RowOutput
from pairwright.tables.reader import Source
from pairwright.tables.results import DEDUP_RESULT

_NEAR = 0.85
"""The least similarity of a near repeat, for a matcher that has no threshold of its own."""
_DEFAULT_MATCHER = f"tfidf,threshold={_NEAR}"
_FOLDS_TO_ANOTHER = re.compile(r"\d[⁻⁰¹²³⁴-⁹¼-¾⅐-⅞]|™")
"""10² is not 102."""
_MORE_CALLS = "Merging the parts of a large cluster takes some more calls."


def exact_form(texts: Texts) -> Texts:
    """Without case, width and further spaces. Punctuation stays: C++ is not C#."""

    def form(text: str) -> str:
        folded = " ".join(fold(text).split())
        return f"{folded}\n{canonical(text)}" if _FOLDS_TO_ANOTHER.search(text) else folded

    return pc.ascii_lower(rewritten(texts, "  |[^ -~一-鿿]", form))


def dedup_table(
    source: Source, output: RowOutput, settings: LinkageSettings, into: Source | None = None
) -> int:
    """Returns the number of clusters."""
    with Run(budget=settings.budget, retry_failed=settings.retry_failed) as run:
        # 1. Read and check everything, before any money is spent.
        earlier = None if into is None else Earlier.open(into, source, settings.columns)
        job = LinkageJob(
            [earlier.table if earlier else source], settings, run,
            default_matcher=_DEFAULT_MATCHER, form=exact_form, checks_ids=not earlier,
        )  # fmt: skip
        job.tables[0].check_fits_in(
            output.path, added=len(DEDUP_RESULT.all if settings.explain else DEDUP_RESULT.always)
        )
        truth = true_groups(job.truth, job.ids[0]) if job.truth else None
        is_default, by_average = settings.matcher is None and not job.teacher, _takes_average_linkage(job)
        guard = Guard(job.records)
        if is_untrained(job.matcher) and not job.teacher:
            guard = UntrainedGuard(job.records, as_copies=is_default)
            if not (job.matcher.calibrated or job.matcher.capabilities.gives_probabilities):
                job.matcher = copy(job.matcher)  # The caller's own keeps its threshold.
                job.matcher.calibration = Calibration(_NEAR)
        if is_default:
            log.info("It finds near copies. To find paraphrases too, give --teacher or a trained --matcher.")

        with workers_at(None if run.dry else settings.ray) as workers:
            # 2. Find candidates, score them, and cluster.
            generator = job.generator(workers, by_field=by_average)
            settled = _settled(job.records, earlier)
            cluster = _by_average_linkage if by_average else _as_stars
            scored, centres = cluster(job, guard, generator, workers, settled)
            clusters = row_clusters(job.records, centres, earlier)

            # 3. Write the marked table, and measure it.
            count = write_marked(job, output, centres, clusters, scored, earlier)
            job.save_matcher()
            if truth:
                figures = measure_clusters(clusters, truth, scored.pairs, job.records)
                is_baseline = is_default and not by_average and generator.vectors is None
                figures["tfidf"] = dict(figures) if is_baseline else _baseline(job, truth, generator, workers)
                figures |= {"is_baseline": is_baseline} | cluster_mistakes(centres, truth, scored, job)
                if len(truth) < len(clusters):
                    figures["rows_measured"] = len(truth)
                write_report(job, output, {"clusters": count, **figures})
            elif job.teacher:
                write_report(job, output, {"clusters": count, **agreement_on_clusters(job, centres, scored)})

        job.log_scoring(scored)
        job.raise_if_incomplete(scored)
    return count


def _takes_average_linkage(job: LinkageJob) -> bool:
    """It scores more pairs than stars do, which is too slow or too dear with an LLM."""
    has_answers, able = bool(job.teacher or job.settings.gold), job.matcher.capabilities
    if job.settings.collective is None:
        return has_answers or not (is_untrained(job.matcher) or able.uses_prompts or able.costs_money)
    if has_answers and not job.settings.collective:
        raise InputError("--stars cannot weigh the answers of --teacher or --gold. Leave it out.")
    return job.settings.collective


def _baseline(
    job: LinkageJob, truth: dict[int, int], generator: CandidateGenerator, workers: Workers
) -> dict[str, Any]:
    guard = UntrainedGuard(job.records, as_copies=True)
    plain = baseline_job(job, _DEFAULT_MATCHER)
    scored, centres = _as_stars(
        plain, guard, generator.without_retriever(), workers, _settled(job.records, None)
    )
    return measure_clusters(row_clusters(job.records, centres), truth, scored.pairs, job.records)


def _settled(records: DistinctRecords, earlier: Earlier | None) -> Indices:
    """The old rows' records come first. For each of them, the first record of its cluster."""
    if earlier is None:
        return np.empty(0, dtype=np.int64)
    firsts = records.rows[0].firsts
    groups = earlier.representatives[firsts[firsts < len(earlier)]]
    return best_within(groups, count=len(earlier))[groups]


def scored_candidates(
    job: LinkageJob, guard: Guard, generator: CandidateGenerator, workers: Workers, old: int, *, exact: bool
) -> ScoredCandidates:
    """Of the records from `old` on."""
    every = job.records.left
    pairs = generator.neighbours(every[old:], every, job.settings.candidates, skip_self=True)
    pairs = job.with_gold(distinct_pairs(np.sort(pairs, axis=1)))
    scored = job.score(pairs, generator, workers, guard=guard, dry_run_note=_MORE_CALLS)
    job.widen(generator, scored, every[old:])
    scored.settle(exact=exact)
    return scored


def _by_average_linkage(
    job: LinkageJob, guard: Guard, generator: CandidateGenerator, workers: Workers, settled: Indices
) -> tuple[ScoredCandidates, Indices]:
    """Also returns each record's centre."""
    scored = scored_candidates(
        job,
        guard,
        generator,
        workers,
        old := len(settled),
        exact=is_untrained(job.matcher) and not job.teacher,
    )
    clusterer = Clusterer(
        generator, scored, job.answers, job.settings.candidates, job.records.filled, settled
    )
    if job.teacher:
        job.settle_doubts(clusterer.doubts())
    labels = clusterer.cluster().labels
    centres = np.where(labels < old, labels, central_records(labels, scored, job.records.rows[0].counts))
    return scored, guard.parted(centres, scored.pairs[scored.accepted], job.answers, old)


def _as_stars(
    job: LinkageJob, guard: Guard, generator: CandidateGenerator, workers: Workers, settled: Indices
) -> tuple[ScoredCandidates, Indices]:
    """A new record joins the old cluster of its best match. Those that have none make stars of their own."""
    scored, count = (
        scored_candidates(job, guard, generator, workers, len(settled), exact=True),
        len(job.records),
    )
    fitting = np.flatnonzero(scored.accepted & (scored.pairs[:, 0] < len(settled)))
    best = best_within(scored.pairs[fitting, 1], scored.scores[fitting], count=count)
    alone, repeats = (
        np.flatnonzero(best[len(settled) :] < 0) + len(settled),
        job.records.rows[0].counts.tolist(),
    )
    centres = star_clusters(generator, scored, repeats, job.settings.candidates, alone)
    centres[: len(settled)] = settled
    centres[best >= 0] = settled[scored.pairs[fitting[best[best >= 0]], 0]]
    return scored, guard.parted(centres, scored.pairs[scored.accepted], job.answers, len(settled))
