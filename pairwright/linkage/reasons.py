"""The columns that `--explain` adds: what happened to each row, who decided, and why."""

import math
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

from pairwright.candidates.ranking import Indices, best_within
from pairwright.core.messages import say
from pairwright.core.pair import chunked
from pairwright.core.scores import Floats
from pairwright.linkage.decisions import Decisions, Links
from pairwright.linkage.evidence import RecordPair, as_array, places_of
from pairwright.linkage.job import LinkageJob
from pairwright.linkage.scored import ScoredCandidates
from pairwright.matchers.explaining import can_explain, explanations
from pairwright.tables.results import REASONS

Cells = dict[str, list[Any]]

_AT_ONCE = 2000


class _Reason(NamedTuple):
    status: str
    pair: RecordPair | None = None
    candidate: str | None = None
    score: float = math.nan
    note: str = ""


def best_candidates(records: Indices, affinities: Floats, count: int) -> Indices:
    """For each of `count` records, the place of its best candidate, or -1. One that failed comes last."""
    return best_within(records, np.nan_to_num(affinities, nan=-np.inf), count=count)


def closest_pairs(scored: ScoredCandidates, logits: Floats, count: int) -> Indices:
    """Within one table, where a record may be on either side of a pair."""
    best = best_candidates(scored.pairs.T.ravel(), np.tile(logits, 2), count)
    return np.where(best < 0, -1, best % max(len(logits), 1))


def for_links(job: LinkageJob, decisions: Decisions, links: Links) -> Callable[[Indices, Indices], Cells]:
    """The function takes the left and the right row of each row of the output, with -1 for none."""
    records, pairs, partners = job.records, decisions.pairs, links.partners
    best = [best_candidates(side, decisions.affinities, len(records)) for side in pairs.T]
    by_lead = set(map(tuple, pairs[decisions.accepted & ~decisions.accepted_alone].tolist()))

    def unlinked(side: int, row: int) -> _Reason:
        if (record := records.of_row[side][row]) < 0 or (place := best[side][record]) < 0:
            is_vague = record >= 0 and records.vague[record]
            return _Reason("no candidate", note=say("linkage.too_little", job.language) if is_vague else "")
        a, b = pairs[place].tolist()
        other = records.rows[1 - side].firsts[(b, a)[side]]
        reason = _Reason("rejected", (a, b), job.ids[1 - side].describe(other), decisions.scores[place])
        fits = decisions.accepted_alone[place] or decisions.accepted[place]
        if fits and partners[1 - side][other] >= 0:
            winner = job.ids[side].describe(partners[1 - side][other])
            return reason._replace(status="lost", note=say("linkage.lost", job.language, winner=winner))
        if fits:
            return reason._replace(note=say("linkage.no_lead", job.language))
        return reason._replace(status="failed") if math.isnan(reason.score) else reason

    def reason(a: int, b: int) -> _Reason:
        if min(a, b) < 0:
            return unlinked(1, b) if a < 0 else unlinked(0, a)
        pair = int(records.of_row[0][a]), int(records.of_row[1][b])
        return _Reason("linked", pair, note=say("linkage.lead", job.language) if pair in by_lead else "")

    return lambda a, b: _cells(job, map(reason, a.tolist(), b.tolist()))


def for_clusters(
    job: LinkageJob, centres: Indices, clusters: Indices, scored: ScoredCandidates, first: int = 0
) -> Cells:
    """A row in a cluster is explained by its closest member, and a row on its own by its best candidate.

    It starts at the row `first`.
    """
    records, pairs, rows = job.records, scored.pairs, job.records.rows[0]
    logits = scored.logits + job.answers.log_odds(pairs)
    together = centres[pairs[:, 0]] == centres[pairs[:, 1]]
    ranks = logits.copy()
    ranks[places_of(as_array(scored.objections), pairs)] = 0  # Just behind the pairs that fit.
    closest = closest_pairs(scored, np.where(together, ranks, ranks - 1000), len(records))

    def reason(row: int, record: int) -> _Reason:
        place = closest[record] if record >= 0 else -1
        if record >= 0 and rows.counts[record] > 1 and (place < 0 or not together[place]):
            own = rows.nth(record, np.arange(2)).tolist()
            status, key = (
                ("linked", "repeat") if clusters[own[0]] == clusters[own[1]] else ("rejected", "too_little")
            )
            repeat = job.ids[0].describe(own[row == own[0]])
            return _Reason(status, None, repeat, note=say(f"linkage.{key}", job.language))
        if place < 0:
            return _Reason("no candidate")
        a, b = pairs[place].tolist()
        other = job.ids[0].describe(rows.firsts[a + b - record])
        found = _Reason("linked" if together[place] else "rejected", (a, b), other, scored.scores[place])
        if found.status == "rejected" and (objection := scored.objections.get((a, b))):
            return found._replace(note=say(objection, job.language))
        if found.status == "rejected" and logits[place] >= 0:
            return found._replace(status="lost", note=say("linkage.outvoted", job.language))
        return found._replace(status="failed") if math.isnan(found.score) and not together[place] else found

    return _cells(job, (reason(*each) for each in enumerate(rows.of_row[first:].tolist(), first)))


def _cells(job: LinkageJob, reasons: Iterable[_Reason]) -> Cells:
    found: Cells = {name: [] for name in REASONS}
    separator = "；" if job.language == "zh" else "; "
    for chunk in chunked(reasons, _AT_ONCE):
        pairs = list(dict.fromkeys(each.pair for each in chunk if each.pair))
        lines = [""] * len(pairs)
        if can_explain(job.matcher):
            lines = explanations(job.matcher, [job.records.pair(a, b) for a, b in pairs])
        line_of = dict(zip(pairs, lines, strict=True))
        for status, pair, candidate, score, note in chunk:
            source = job.answers.source(pair, status == "linked") if pair and status != "failed" else None
            if pair and source == "matcher" and pair in job.answers.teacher and status != "lost":
                note = say("linkage.overruled", job.language)
            explanation = separator.join(filter(None, (note, line_of[pair] if pair else "")))
            cells = (
                status,
                source,
                candidate,
                None if math.isnan(score) else float(score),
                explanation or None,
            )
            for column, cell in zip(found.values(), cells, strict=True):
                column.append(cell)
    return found
