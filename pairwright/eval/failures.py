"""Pairs that a matcher was asked about and did not answer. They count as wrong, so refusing earns nothing."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from pairwright.core.scores import Floats, Scores
from pairwright.eval.truth import Truth

_NEVER_ASKED = ("not reached: ", "not asked, ")
"""How the error starts where the run had stopped, or was saving its budget."""


def failed_pairs(scores: Scores) -> NDArray[np.bool_]:
    failed = ~scores.answered
    for index in np.flatnonzero(failed):
        failed[index] = not (scores.errors[index] or "").startswith(_NEVER_ASKED)
    return failed


def asked_count(scores: Scores) -> int:
    return int((scores.answered | failed_pairs(scores)).sum())


def failures_as_wrong(scores: Scores, truth: Truth) -> Scores:
    """With a wrong answer for each failed pair. Those never asked stay unanswered.

    So do all of a matcher that answered none, which leaves nothing to measure.
    """
    failed = failed_pairs(scores)
    if not (failed.any() and scores.answered.any()):
        return scores
    # The commonest other class, whose precision suffers least.
    commonest, second = np.argsort(-truth.shares, kind="stable")[:2]
    wrong = np.where(truth.gold == commonest, second, commonest)
    predicted = [
        truth.classes[number] if has_failed else said
        for said, number, has_failed in zip(scores.predicted, wrong.tolist(), failed, strict=True)
    ]
    values = np.where(failed, _reversed_scores(scores, truth), scores.scores)
    return replace(scores, scores=values, predicted=predicted, probabilities=None)


def _reversed_scores(scores: Scores, truth: Truth) -> Floats:
    """The matcher's lowest score for a match, and its highest for any other pair. Grades rank in reverse."""
    own = np.sort(scores.scores[scores.answered])
    if truth.grades is None:
        is_match = truth.gold == truth.classes.index(1 if truth.binary else scores.classes[0])
        return np.where(is_match, own[0], own[-1])
    _, level_of, counts = np.unique(truth.grades, return_inverse=True, return_counts=True)
    share_below = (counts.cumsum() - counts / 2)[level_of] / len(level_of)
    return own[((1 - share_below) * len(own)).astype(int)]
