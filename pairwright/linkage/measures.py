"""How good a result is: against `--truth`, or else by the teacher's agreement with a sample of it."""

import math
from collections.abc import Iterable
from copy import copy
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from pairwright.candidates.generators import distinct_pairs
from pairwright.candidates.ranking import Indices
from pairwright.core.messages import message, translate
from pairwright.core.scores import Floats
from pairwright.eval.statistics import link_figures, share_interval
from pairwright.linkage.decisions import Decisions, Link, Links
from pairwright.linkage.evidence import LinkLabels, as_array, places_of
from pairwright.linkage.job import LinkageJob
from pairwright.linkage.reasons import best_candidates, closest_pairs
from pairwright.linkage.records import DistinctRecords
from pairwright.linkage.scored import ScoredCandidates
from pairwright.matchers.loading import load
from pairwright.tables.gold import RowPair, TrueLinks

_MISTAKES_SHOWN = 20
_SAMPLE_SHARE = 0.1
"""Of `--max-labels`, for measuring agreement."""
_FEWEST_UNLISTED, _SHARE_UNLISTED = 2, 0.03


class _Mistake(NamedTuple):
    left: int
    right: int
    score: float
    reason: str | None = None


def baseline_job(job: LinkageJob, default_matcher: str) -> LinkageJob:
    """The same records, with no teacher, matcher or gold labels."""
    plain = copy(job)
    plain.matcher, plain.teacher, plain.answers = load(default_matcher), None, LinkLabels()
    return plain


def covers_only_some(links: Links, truth: TrueLinks) -> bool:
    """Whether the truth leaves out rows that have a partner.

    A link between two rows that it never names is then as sure as the right links are. Wrong ones seldom are.
    """
    right = [each.score for each in links if (each.left, each.right) in truth.links]
    usual = float(np.median(right)) if right else math.inf
    unlisted = sum(
        each.score >= usual and not _is_covered(each, truth) and each.right not in truth.named[1]
        for each in links
    )
    return unlisted >= max(_FEWEST_UNLISTED, _SHARE_UNLISTED * len(right))


def covered(links: Links, truth: TrueLinks) -> list[Link]:
    return [each for each in links if _is_covered(each, truth)]


def _is_covered(link: Link, truth: TrueLinks) -> bool:
    return link.left in truth.named[0] or (link.left, link.right) in truth.non_links


def measure_links(
    links: Iterable[Link], truth: set[RowPair], candidates: Indices, records: DistinctRecords
) -> dict[str, Any]:
    """The intervals resample the left rows."""
    found, size = {(each.left, each.right) for each in links}, len(records.of_row[0])
    counts = [
        np.bincount(as_array(list(some))[:, 0], minlength=size) for some in (found & truth, found, truth)
    ]
    reached = places_of(_as_records(list(truth), records), candidates) >= 0
    return link_figures(np.stack(counts, axis=1)) | {"candidate_recall": float(reached.mean())}


def measure_clusters(
    clusters: Indices, truth: dict[int, int], candidates: Indices, records: DistinctRecords
) -> dict[str, Any]:
    """Over the pairs of rows that `truth` names. The intervals resample the true groups."""
    rows, groups = as_array(list(truth.items())).T
    own = records.of_row[0][rows]
    filled = np.where(own >= 0, own, len(records) + rows)  # An empty row is a record alone.
    table = _counts(groups, clusters[rows])
    sizes = table.sum(axis=1)
    right = (table.power(2).sum(axis=1) - sizes) / 2
    # A wrong pair has a row in each of two true groups, and counts half for each.
    found = (table @ table.sum(axis=0) - sizes) / 2
    true = sizes * (sizes - 1) / 2
    members = _counts(filled, groups, max(len(records), filled.max() + 1))
    repeats = (members.power(2).sum() - members.sum()) / 2
    reached = repeats + members[candidates[:, 0]].multiply(members[candidates[:, 1]]).sum()
    share = float(reached / true.sum()) if true.sum() else None
    return link_figures(np.stack([right, found, true], axis=1)) | {"candidate_recall": share}


def link_mistakes(
    links: Links,
    measured: Iterable[Link],
    truth: set[RowPair],
    decisions: Decisions,
    job: LinkageJob,
) -> dict[str, Any]:
    """The surest wrong ones of the `measured` links, and the true ones that scored lowest."""
    wrong = [
        _Mistake(each.left, each.right, each.score)
        for each in measured
        if (each.left, each.right) not in truth
    ]
    missed = sorted(truth - {(each.left, each.right) for each in links})
    places = places_of(_as_records(missed, job.records), decisions.pairs).tolist()

    def with_reason(a: int, b: int, place: int) -> _Mistake:
        if place < 0:
            return _Mistake(a, b, math.nan, message("linkage.no_candidate"))
        if math.isnan(score := float(decisions.scores[place])):
            return _Mistake(a, b, score, message("linkage.failed"))
        if decisions.accepted[place] or decisions.accepted_alone[place]:
            for side, row, key in ((0, a, "linkage.left_taken"), (1, b, "linkage.right_taken")):
                if links.partners[side][row] >= 0:
                    winner = job.ids[1 - side].describe(links.partners[side][row])
                    return _Mistake(a, b, score, message(key, winner=winner))
        key = "linkage.no_lead" if decisions.accepted_alone[place] else "linkage.too_low"
        return _Mistake(a, b, score, message(key))

    return _worst(job, wrong, [with_reason(*rows, place) for rows, place in zip(missed, places, strict=True)])


def cluster_mistakes(
    centres: Indices, truth: dict[int, int], scored: ScoredCandidates, job: LinkageJob
) -> dict[str, Any]:
    """One for each two clusters."""
    rows = job.records.rows[0].firsts[scored.pairs]
    groups = np.array([truth.get(row, -1) for row in range(len(job.records.of_row[0]))])[rows]
    clusters = centres[scored.pairs]
    together, same = clusters[:, 0] == clusters[:, 1], groups[:, 0] == groups[:, 1]

    def mistake(at: int) -> _Mistake:
        (a, b), score = scored.pairs[at].tolist(), float(scored.scores[at])
        if scored.accepted[at]:
            cause = "linkage.outvoted"
        else:
            cause = "linkage.failed" if math.isnan(score) else "linkage.too_low"
        reason = None if together[at] else message(scored.objections.get((a, b), cause))
        return _Mistake(int(rows[at, 0]), int(rows[at, 1]), score, reason)

    def listed(chosen: Any, between: Indices) -> list[_Mistake]:
        places = np.flatnonzero(chosen & (groups.min(axis=1) >= 0))
        return list(
            map(mistake, places[np.unique(np.sort(between[places], axis=1), axis=0, return_index=True)[1]])
        )

    # The true groups that are split with no pair scored between the parts.
    named, true = as_array(list(truth.items())).T
    own = job.records.of_row[0][named]
    named, true, own = (each[own >= 0] for each in (named, true, own))
    firsts = np.unique(true, return_index=True)[1][np.unique(true, return_inverse=True)[1]]
    parts = np.sort(np.stack([centres[own[firsts]], centres[own]], axis=1), axis=1)
    unreached = (parts[:, 0] != parts[:, 1]) & (
        places_of(parts, distinct_pairs(np.sort(clusters[same], axis=1))) < 0
    )
    never = [
        _Mistake(int(named[firsts[at]]), int(named[at]), math.nan, message("linkage.no_candidate"))
        for at in np.flatnonzero(unreached)[:_MISTAKES_SHOWN]
    ]
    return _worst(job, listed(together & ~same, groups), [*never, *listed(~together & same, clusters)])


def _shown_pair(job: LinkageJob, a: int, b: int, score: float) -> dict[str, Any]:
    (left_id, left), (right_id, right) = job.ids[0].id_and_text(a), job.ids[-1].id_and_text(b)
    return {
        "left_id": left_id or None,
        "left": left,
        "right_id": right_id or None,
        "right": right,
        "score": None if math.isnan(score) else float(score),
    }


def _worst(job: LinkageJob, wrong: list[_Mistake], missed: list[_Mistake]) -> dict[str, Any]:
    def score(mistake: _Mistake) -> float:
        return -math.inf if math.isnan(mistake.score) else mistake.score

    def shown(mistake: _Mistake) -> dict[str, Any]:
        reason = {"reason": translate(mistake.reason, job.language)} if mistake.reason else {}
        return _shown_pair(job, mistake.left, mistake.right, mistake.score) | reason

    return {
        "worst_wrong": list(map(shown, sorted(wrong, key=score, reverse=True)[:_MISTAKES_SHOWN])),
        "worst_missed": list(map(shown, sorted(missed, key=score)[:_MISTAKES_SHOWN])),
    }


def _as_records(rows: list[RowPair], records: DistinctRecords) -> Indices:
    """An empty row gets a number that no record has."""
    both = [of_row[side] for of_row, side in zip(records.of_row, as_array(rows).T, strict=True)]
    return np.where((stacked := np.stack(both, axis=1)) < 0, len(records), stacked)


def _counts(rows: Indices, columns: Indices, height: int | None = None) -> Any:
    shape = (height or rows.max() + 1, columns.max() + 1)
    return sparse.coo_array((np.ones(len(rows)), (rows, columns)), shape).tocsr()


def agreement_on_links(job: LinkageJob, links: Links, decisions: Decisions) -> dict[str, Any]:
    """A decision is a left record with its best candidate."""
    left, right = job.records.rows
    rows = np.flatnonzero(links.counts) if links.counts.max() < 2 else left.firsts[left.records]
    ours, theirs, *_ = links.of_rows(rows)
    linked = distinct_pairs(np.stack([left.of_row[ours], right.of_row[theirs]], axis=1))
    places = best_candidates(decisions.pairs[:, 0], decisions.affinities, len(job.records))
    pairs = decisions.pairs[places := places[places >= 0]]
    return _agreement(job, pairs, places_of(pairs, linked) >= 0, decisions.scores[places])


def agreement_on_clusters(job: LinkageJob, centres: Indices, scored: ScoredCandidates) -> dict[str, Any]:
    """A decision is a record with its best candidate."""
    places = closest_pairs(scored, scored.logits, len(job.records))
    pairs = scored.pairs[places := np.unique(places[places >= 0])]
    together = centres[pairs[:, 0]] == centres[pairs[:, 1]]
    return _agreement(job, pairs, together, scored.scores[places])


def _agreement(job: LinkageJob, pairs: Indices, linked: NDArray[np.bool_], scores: Floats) -> dict[str, Any]:
    """A pair that was answered already is left out, since its answer shaped the decision."""
    teacher = job.teacher
    assert teacher
    known = teacher.asked | set(job.answers.gold)
    order = np.random.default_rng(0).permutation(len(pairs))[: len(known) + teacher.most]
    places = {(a, b): place for place, (a, b) in zip(order.tolist(), pairs[order].tolist(), strict=True)}
    sample = [pair for pair in places if pair not in known][: round(_SAMPLE_SHARE * teacher.most)]
    answers = teacher.ask(sample[: teacher.affordable(sample, 1)]).probabilities
    disputed = [pair for pair, answer in answers.items() if (answer >= 0.5) != linked[places[pair]]]
    agreed, rows = len(answers) - len(disputed), job.records.rows
    return {
        "agreement": agreed / len(answers) if answers else None,
        "intervals": {"agreement": share_interval(agreed, len(answers), "exact") if answers else None},
        "sampled": len(answers),
        "sampled_links": sum(bool(linked[places[pair]]) for pair in answers),
        "disputed": [
            _shown_pair(job, rows[0].firsts[a], rows[-1].firsts[b], scores[places[a, b]])
            | {"linked": bool(linked[places[a, b]])}
            for a, b in disputed
        ],
    }
