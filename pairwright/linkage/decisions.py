"""From the candidates' scores to the links between rows."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from pairwright.candidates.terms import Indices
from pairwright.candidates.ties import tie_score
from pairwright.core.scores import Floats
from pairwright.linkage.assignment import Link, choose
from pairwright.linkage.candidates import Generator
from pairwright.linkage.evidence import CERTAIN, LinkLabels
from pairwright.linkage.inputs.records import DistinctRecords
from pairwright.linkage.scored import ScoredCandidates
from pairwright.linkage.settings import Keep

_TIE_BREAK = 1e-5  # Above the rounding error of a cosine, and below any real difference.


@dataclass(frozen=True)
class Decisions:
    """Each array has one entry for each of `pairs`, which is sorted."""

    pairs: Indices
    scores: Floats
    """As the output shows them. NaN where the matcher failed."""
    accepted: NDArray[np.bool_]
    accepted_alone: NDArray[np.bool_]
    """If it had no rivals."""
    affinities: Floats
    """They rank the candidates of a record."""


def by_threshold(scored: ScoredCandidates, generator: Generator, answers: LinkLabels) -> Decisions:
    gold = answers.log_odds(scored.pairs)
    accepted = np.where(gold == 0, scored.accepted, gold > 0)
    scores = np.where(np.isnan(scored.scores) & (gold != 0), gold > 0, scored.scores)
    affinities = scores - scored.matcher.threshold + generator.overlap(scored.pairs) + gold
    return Decisions(scored.pairs, scores, accepted, accepted, affinities)


def by_rivals(scored: ScoredCandidates, log_odds: Floats, answers: LinkLabels) -> Decisions:
    """`log_odds` are a `RivalModel`'s."""
    known = answers.log_odds(scored.pairs)
    is_gold = abs(known) == CERTAIN
    log_odds = np.where(is_gold, 2 * known, np.where(np.isnan(scored.scores), np.nan, log_odds))
    return Decisions(scored.pairs, expit(log_odds), log_odds >= 0, scored.logits + known >= 0, log_odds)


def links_of(decisions: Decisions, records: DistinctRecords, keep: Keep) -> list[Link]:
    accepted, texts = decisions.accepted, records.texts
    columns = (each[accepted].tolist() for each in (decisions.pairs, decisions.scores, decisions.affinities))
    between_records = [
        Link(a, b, score, affinity + _TIE_BREAK * tie_score(texts[a], texts[b]))
        for (a, b), score, affinity in zip(*columns, strict=True)
    ]
    return choose(between_records, keep, *records.rows)
