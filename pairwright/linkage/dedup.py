"""De-duplication: finding the rows of one table that describe the same thing."""

from copy import copy
from typing import Any

import numpy as np

from pairwright.candidates.generators import CandidateGenerator
from pairwright.candidates.ranking import best_within
from pairwright.candidates.terms import Indices
from pairwright.core.errors import InputError
from pairwright.core.progress import log
from pairwright.core.run import Run
from pairwright.core.text import canonical, fold
from pairwright.distributed.workers import workers_at
from pairwright.linkage import reasons
from pairwright.linkage.cluster import write_clusters
from pairwright.linkage.guards import Guard, UntrainedGuard, is_untrained
from pairwright.linkage.job import LinkageJob
from pairwright.linkage.measures import (
    agreement_on_clusters,
    baseline_job,
    cluster_mistakes,
    measure_clusters,
)
from pairwright.linkage.merging import central_records, cluster_records, star_clusters
from pairwright.linkage.records import DistinctRecords
from pairwright.linkage.report import write_report
from pairwright.linkage.scored import ScoredCandidates
from pairwright.linkage.settings import LinkageSettings
from pairwright.matchers.calibration import Calibration
from pairwright.matchers.scoring import Workers
from pairwright.tables.gold import true_groups
from pairwright.tables.listing import EMPTY_TEXT
from pairwright.tables.output import RowOutput
from pairwright.tables.reader import Source
from pairwright.tables.results import DEDUP_RESULT
from pairwright.tables.table import Row

_NEAR = 0.85
"""The least similarity of a near repeat, for a matcher that has no threshold of its own."""
_DEFAULT_MATCHER = f"tfidf,threshold={_NEAR}"
_MORE_CALLS = "Merging the parts of a large cluster takes some more calls."


def exact_form(text: str) -> tuple[str, str]:
    """Punctuation stays: C++ is not C#. And 10² is not 102, though it folds to that."""
    return " ".join(fold(text).split()), canonical(text)


def dedup_table(source: Source, output: RowOutput, settings: LinkageSettings) -> int:
    """Returns the number of clusters."""
    with Run(budget=settings.budget, retry_failed=settings.retry_failed) as run:
        # 1. Read and check everything, before any money is spent.
        job = LinkageJob([source], settings, run, default_matcher=_DEFAULT_MATCHER, form=exact_form)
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
            if by_average:
                scored, centres = _by_average_linkage(job, guard, generator, workers)
            else:
                scored, centres = _as_stars(job, guard, generator, workers)
            clusters = _row_clusters(job.records, centres)

            # 3. Write the marked table, and measure it.
            count = _write(job, output, centres, clusters, scored)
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
    scored, centres = _as_stars(plain, guard, generator.without_retriever(), workers)
    return measure_clusters(_row_clusters(job.records, centres), truth, scored.pairs, job.records)


def _by_average_linkage(
    job: LinkageJob, guard: Guard, generator: CandidateGenerator, workers: Workers
) -> tuple[ScoredCandidates, Indices]:
    """Also returns each record's centre."""
    count = job.settings.candidates
    pairs = job.with_gold(generator.close_pairs(job.records.left, count))
    scored = job.score(pairs, generator, workers, guard=guard, dry_run_note=_MORE_CALLS)
    job.settle_doubts(scored, lambda: cluster_records(generator, scored, job.answers, count).doubts)
    labels = cluster_records(generator, scored, job.answers, count).labels
    centres = central_records(labels, scored, _repeats(job))
    return scored, guard.parted(centres, scored.pairs[scored.accepted], job.answers)


def _as_stars(
    job: LinkageJob, guard: Guard, generator: CandidateGenerator, workers: Workers
) -> tuple[ScoredCandidates, Indices]:
    scored = job.scorer(job.matcher, workers, guard, _MORE_CALLS)
    centres = star_clusters(generator, scored, _repeats(job), job.settings.candidates)
    return scored, guard.parted(centres, scored.pairs[scored.accepted], job.answers)


def _row_clusters(records: DistinctRecords, centres: Indices) -> Indices:
    """For each row, the row that represents it: the fullest of its cluster, and of those the centre.

    Rows that say too little to be repeats stay apart, unless the matcher joined them to another row.
    """
    filled = np.array([sum(map(bool, values)) for values in records.values])
    is_centre, sizes = centres == np.arange(len(centres)), np.bincount(centres)
    fullest = best_within(centres, filled, is_centre, count=len(centres))[centres]
    firsts = np.arange(len(records.of_row[0]))
    for record, rows in records.rows[0].items():
        if sizes[centres[record]] > 1 or (len(rows) > 1 and records.is_one_thing(record)):
            firsts[rows] = records.rows[0][fullest[record]][0]
    return firsts


def _repeats(job: LinkageJob) -> list[int]:
    return list(map(len, job.records.rows[0].values()))


def _write(
    job: LinkageJob, output: RowOutput, centres: Indices, clusters: Indices, scored: ScoredCandidates
) -> int:
    (source,), records = job.tables, job.records
    errors = {record: error for pair, error in scored.errors.items() for record in pair}
    of_row, firsts = records.of_row[0].tolist(), clusters.tolist()
    added: list[Row] = [
        {
            "representative": source.texts[first],
            "is_representative": int(first == row),
            "error": errors.get(record) if record >= 0 else EMPTY_TEXT,
        }
        for row, (record, first) in enumerate(zip(of_row, firsts, strict=True))
    ]
    if job.settings.explain:
        for cells, why in zip(added, reasons.for_clusters(job, centres, clusters, scored), strict=True):
            cells |= why
    exact = len(firsts) - len(set(zip(of_row, firsts, strict=True)))
    near = len(records) - len(np.unique(centres))
    log.info(f"Exact repeats: {exact:,}. Near ones: {near:,}.")
    return write_clusters(output, source, firsts, added)
