"""The table that `dedup` writes: from clusters of records to each row's cluster and representative."""

import numpy as np

from pairwright.candidates.ranking import Indices, best_within
from pairwright.core.progress import log
from pairwright.core.usage import counted
from pairwright.linkage import reasons
from pairwright.linkage.adding import Earlier
from pairwright.linkage.cluster import numbered_by_size, write_clusters
from pairwright.linkage.job import LinkageJob
from pairwright.linkage.records import DistinctRecords
from pairwright.linkage.scored import ScoredCandidates
from pairwright.tables.blocks import Column, as_column, as_numbers, combined
from pairwright.tables.listing import EMPTY_TEXT
from pairwright.tables.output import RowOutput
from pairwright.tables.results import ALSO_FITS, REASONS


def row_clusters(records: DistinctRecords, centres: Indices, earlier: Earlier | None = None) -> Indices:
    """For each row, the row that represents it: the fullest of its cluster, and of those the centre.

    Rows that say too little to be repeats stay apart, unless the matcher joined them to another row.
    """
    rows, old = records.rows[0], len(earlier or ())
    fullest = best_within(centres, records.filled, centres == np.arange(len(centres)), count=len(centres))
    first_rows, is_old = rows.firsts[fullest[centres]], rows.firsts[centres] < old
    if earlier:
        first_rows[is_old] = earlier.representatives[rows.firsts[centres[is_old]]]
    is_joined = np.bincount(centres)[centres] > 1
    repeated = np.flatnonzero(~is_joined & (rows.counts > 1))
    is_joined[repeated] = list(map(records.is_one_thing, repeated.tolist()))
    firsts = np.where(
        (rows.of_row >= 0) & is_joined[rows.of_row], first_rows[rows.of_row], np.arange(len(rows.of_row))
    )
    firsts[:old] = earlier.representatives if earlier else ()
    return firsts


def _second_clusters(
    job: LinkageJob, scored: ScoredCandidates, clusters: Indices, earlier: Earlier
) -> list[object]:
    """For each new row, the number of the best old cluster that it matches a row of, and is not in."""
    rows = job.records.rows[0]
    log_odds = scored.logits + job.answers.log_odds(scored.pairs)
    theirs, ours = rows.firsts[scored.pairs.T]
    fitting = np.flatnonzero((log_odds >= 0) & (theirs < len(earlier)) & (clusters[theirs] != clusters[ours]))
    best = best_within(scored.pairs[fitting, 1], log_odds[fitting], count=len(job.records) + 1)
    numbers = np.append(earlier.numbers[theirs[fitting]], 0)[best[rows.of_row[len(earlier) :]]]
    return [number or None for number in numbers.tolist()]


def write_marked(
    job: LinkageJob, output: RowOutput, centres: Indices, clusters: Indices, scored: ScoredCandidates,
    earlier: Earlier | None,
) -> int:  # fmt: skip
    (source,), records, old = job.tables, job.records, len(earlier or ())
    errors = np.append(np.full(len(records), None), EMPTY_TEXT)  # The last is for the empty rows.
    for pair, error in scored.errors.items():
        errors[list(pair)] = error
    of_row = records.of_row[0]
    own: dict[str, Column] = {"error": errors[of_row[old:]].tolist()}
    if earlier:
        own[ALSO_FITS] = _second_clusters(job, scored, clusters, earlier)
    if job.settings.explain:
        own |= reasons.for_clusters(job, centres, clusters, scored, old)
    exact = len(clusters) - 1 - combined([of_row + 1, clusters]).max()
    near = len(records) - np.count_nonzero(np.bincount(centres))
    log.info(f"Exact repeats: {exact:,}. Near ones: {near:,}.")
    if earlier:
        joined, doubled = (clusters[old:] < old).sum(), sum(map(bool, own[ALSO_FITS]))
        log.info(
            f"Of {counted(len(clusters) - old, 'new row')}, {joined:,} joined an old cluster."
            + (f" The column {ALSO_FITS} marks the {doubled:,} that fit another too." if doubled else "")
        )
        blank = [None] * (len(clusters) - old)
        own = {
            name: earlier.before(name, own.get(name, blank))
            for name in (*own, *REASONS)
            if name in own or name in earlier.added
        }
    added = {
        "representative": source.text_column().take(clusters),
        "is_representative": as_numbers((clusters == np.arange(len(clusters))).astype(np.int64)),
        **{name: as_column(cells) for name, cells in own.items()},
    }
    numbers = earlier.numbered(clusters) if earlier else numbered_by_size(clusters)
    return write_clusters(
        output, source, numbers, added, earlier.file_at(output.path) if earlier else source.table
    )
