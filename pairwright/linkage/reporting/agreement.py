"""Without `--truth`: how often the teacher agrees with a random sample of the decisions."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.stats import binomtest

from pairwright.candidates.terms import Indices
from pairwright.core.scores import Floats
from pairwright.linkage.assignment import Link
from pairwright.linkage.decisions import Decisions
from pairwright.linkage.job import LinkageJob
from pairwright.linkage.reporting.measures import shown_pair
from pairwright.linkage.reporting.reasons import best_candidates, closest_pairs
from pairwright.linkage.scored import ScoredCandidates

_SHARE = 0.1


def agreement_on_links(job: LinkageJob, links: Sequence[Link], decisions: Decisions) -> dict[str, Any]:
    """A decision is a left record with its best candidate."""
    of_left, of_right = (each.tolist() for each in job.records.of_row)
    linked = {(of_left[each.left], of_right[each.right]) for each in links}
    places = best_candidates(decisions.pairs[:, 0], decisions.affinities, len(job.records))
    pairs = decisions.pairs[places := places[places >= 0]]
    return _agreement(job, pairs, [(a, b) in linked for a, b in pairs.tolist()], decisions.scores[places])


def agreement_on_clusters(job: LinkageJob, centres: Indices, scored: ScoredCandidates) -> dict[str, Any]:
    """A decision is a record with its best candidate."""
    places = closest_pairs(scored, scored.logits, len(job.records))
    pairs = scored.pairs[places := np.unique(places[places >= 0])]
    together = centres[pairs[:, 0]] == centres[pairs[:, 1]]
    return _agreement(job, pairs, together.tolist(), scored.scores[places])


def _agreement(job: LinkageJob, pairs: Indices, linked: Sequence[bool], scores: Floats) -> dict[str, Any]:
    """A pair that was answered already is left out, since its answer shaped the decision."""
    teacher = job.teacher
    assert teacher
    known = teacher.asked | set(job.answers.gold)
    order = np.random.default_rng(0).permutation(len(pairs))
    places = {(a, b): place for place, (a, b) in zip(order.tolist(), pairs[order].tolist(), strict=True)}
    sample = [pair for pair in places if pair not in known][: round(_SHARE * teacher.most)]
    answers = teacher.ask(sample[: teacher.affordable(sample, 1)]).probabilities
    disputed = [pair for pair, answer in answers.items() if (answer >= 0.5) != linked[places[pair]]]
    agreed, rows = len(answers) - len(disputed), job.records.rows
    return {
        "agreement": agreed / len(answers) if answers else None,
        "intervals": {
            "agreement": list(map(float, binomtest(agreed, len(answers)).proportion_ci()))
            if answers
            else None
        },
        "sampled": len(answers),
        "sampled_links": sum(linked[places[pair]] for pair in answers),
        "disputed": [
            shown_pair(job, rows[0][a][0], rows[-1][b][0], scores[places[a, b]])
            | {"linked": linked[places[a, b]]}
            for a, b in disputed
        ],
    }
