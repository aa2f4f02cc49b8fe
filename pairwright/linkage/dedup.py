"""De-duplication: finding the rows of one table that describe the same thing."""

import numpy as np

from pairwright.core.errors import InputError
from pairwright.core.matchers.base import Matcher
from pairwright.core.matchers.dry_run import is_dry_run
from pairwright.core.matchers.loading import load
from pairwright.core.matchers.workers import Workers
from pairwright.core.progress import log
from pairwright.core.runs.run import Run
from pairwright.core.text import canonical, fold
from pairwright.data.listing import EMPTY_TEXT
from pairwright.data.output import RowOutput
from pairwright.data.reader import Source
from pairwright.data.table import Row
from pairwright.distributed.workers import workers_at
from pairwright.linkage.average_linkage import central_records, cluster_records
from pairwright.linkage.candidates import Generator
from pairwright.linkage.cluster import write_clusters
from pairwright.linkage.inputs.known import true_groups
from pairwright.linkage.job import LinkageJob
from pairwright.linkage.reporting import reasons
from pairwright.linkage.reporting.agreement import agreement_on_clusters
from pairwright.linkage.reporting.measures import cluster_mistakes, measure_clusters
from pairwright.linkage.reporting.report import write_report
from pairwright.linkage.scored import ScoredCandidates
from pairwright.linkage.settings import LinkageSettings
from pairwright.linkage.star_clustering import star_clusters, symbol_classes
from pairwright.search.terms import Indices

_DEFAULT_MATCHER = "tfidf,threshold=0.85"
_MORE_CALLS = "Merging the parts of a large cluster takes some more calls."


def exact_form(text: str) -> tuple[str, str]:
    """Punctuation stays: C++ is not C#. And 10² is not 102, though it folds to that."""
    return " ".join(fold(text).split()), canonical(text)


def dedup_table(source: Source, output: RowOutput, settings: LinkageSettings) -> int:
    """Returns the number of clusters."""
    with Run(budget=settings.budget, retry_failed=settings.retry_failed) as run:
        # 1. Read and check everything, before any money is spent.
        job = LinkageJob([source], settings, run, default_matcher=_DEFAULT_MATCHER, form=exact_form)
        job.tables[0].check_fits_in(output.path, added=5 + len(reasons.COLUMNS) * settings.explain)
        truth = true_groups(job.truth, job.ids[0]) if job.truth else None
        if settings.gold and not job.collective:
            raise InputError("--gold needs --teacher, --average-linkage, or a matcher that --save wrote.")
        if is_default := settings.matcher is None and not job.teacher:
            log.info(f"{_DEFAULT_MATCHER} finds the near repeats. To find paraphrases too, give --matcher.")

        with workers_at(None if is_dry_run() else settings.ray) as workers:
            # 2. Find candidates, score them, and cluster.
            generator = job.generator(workers)
            if job.collective:
                scored, centres = _by_average_linkage(job, generator, workers)
            else:
                scored, centres = _as_stars(job, job.matcher, generator, workers, by_symbols=is_default)

            # 3. Write the marked table, and measure it.
            count = _write(job, output, centres, scored)
            job.save_matcher()
            if truth:
                baseline, theirs = _as_stars(job, load(_DEFAULT_MATCHER), generator, workers, by_symbols=True)
                figures = measure_clusters(centres, truth, scored.pairs, job.records)
                figures["tfidf"] = measure_clusters(theirs, truth, baseline.pairs, job.records)
                figures |= cluster_mistakes(centres, truth, scored, job)
                write_report(job, output, {"clusters": count, **figures})
            elif job.teacher:
                write_report(job, output, {"clusters": count, **agreement_on_clusters(job, centres, scored)})

        job.log_scoring(scored)
        job.raise_if_incomplete(scored)
    return count


def _by_average_linkage(
    job: LinkageJob, generator: Generator, workers: Workers
) -> tuple[ScoredCandidates, Indices]:
    """Also returns each record's representative."""
    count = job.settings.candidates
    pairs = job.with_gold(generator.close_pairs(job.records.left, count))
    scored = job.score(pairs, generator, workers, dry_run_note=_MORE_CALLS)
    job.settle_doubts(scored, lambda: cluster_records(generator, scored, job.answers, count).doubts)
    labels = cluster_records(generator, scored, job.answers, count).labels
    return scored, central_records(labels, scored, _repeats(job))


def _as_stars(
    job: LinkageJob, matcher: Matcher, generator: Generator, workers: Workers, *, by_symbols: bool
) -> tuple[ScoredCandidates, Indices]:
    """With `by_symbols`, texts whose symbols differ never share a cluster."""
    texts, scored = job.records.texts, job.scorer(matcher, workers, _MORE_CALLS)
    classes = symbol_classes(texts) if by_symbols else np.zeros(len(texts), dtype=np.int64)
    centres = np.arange(len(texts))
    groups = star_clusters(generator, scored, classes, _repeats(job), job.settings.candidates)
    for centre, members in groups.items():
        centres[members] = centre
    return scored, centres


def _repeats(job: LinkageJob) -> list[int]:
    return list(map(len, job.records.rows[0].values()))


def _write(job: LinkageJob, output: RowOutput, centres: Indices, scored: ScoredCandidates) -> int:
    (source,), records = job.tables, job.records
    errors = {record: error for pair, error in scored.errors.items() for record in pair}
    of_row = records.of_row[0].tolist()
    # An empty row is no duplicate.
    firsts = [
        records.rows[0][centres[record]][0] if record >= 0 else row for row, record in enumerate(of_row)
    ]
    added: list[Row] = [
        {
            "representative": source.texts[first],
            "is_representative": int(first == row),
            "error": errors.get(record) if record >= 0 else EMPTY_TEXT,
        }
        for row, (record, first) in enumerate(zip(of_row, firsts, strict=True))
    ]
    if job.settings.explain:
        for cells, why in zip(added, reasons.for_clusters(job, centres, scored), strict=True):
            cells |= why
    exact, near = sum(_repeats(job)) - len(records), len(records) - len(np.unique(centres))
    log.info(f"Exact repeats: {exact:,}. Near ones: {near:,}.")
    return write_clusters(output, source, firsts, added)
