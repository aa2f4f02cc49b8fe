"""How sure a matcher is of each answer."""

import numpy as np

from pairwright.core.scores import Floats, Scores
from pairwright.matchers.base import Matcher
from pairwright.matchers.calibration import log_odds


def margins(matcher: Matcher, scores: Scores) -> Floats:
    """The distance from the threshold, or between the two likeliest classes. NaN where a pair failed.

    It is in log-odds wherever scores are probabilities.
    """
    if matcher.classes and scores.probabilities is not None:
        second, first = np.log(np.sort(np.maximum(scores.probabilities, 1e-12), axis=1)[:, -2:]).T
        return first - second
    if matcher.capabilities.gives_probabilities:
        return np.abs(log_odds(scores.scores) - log_odds(matcher.threshold))
    return np.abs(scores.scores - matcher.threshold)


def match_probabilities(scores: Scores) -> Floats:
    """Each is kept on its decision's side of one half. Without probabilities, they are the decisions."""
    decided = np.array([np.nan if label is None else label for label in scores.predicted], dtype=np.float64)
    if scores.probabilities is None:
        return decided
    match = scores.probabilities[:, 1]
    return np.where(decided == 1, np.maximum(match, 0.5), np.minimum(match, 0.499))


def probability_table(matcher: Matcher, scores: Scores) -> Floats:
    """A column for each of `scores.classes`, whose largest is the matcher's answer."""
    if matcher.classes and scores.probabilities is not None:
        return scores.probabilities
    match = match_probabilities(scores)
    return np.stack([1 - match, match], axis=1)
