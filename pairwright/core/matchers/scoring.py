"""Scoring a list of pairs while the user watches."""

from collections.abc import Sequence

from pairwright.core.matchers.base import Matcher
from pairwright.core.pair import Pair
from pairwright.core.progress import progress
from pairwright.core.runs.run import Run
from pairwright.core.scores import Scores, concatenate


def score_with_progress(matcher: Matcher, pairs: Sequence[Pair], run: Run, what: str) -> Scores:
    parts = []
    with progress(what, len(pairs)) as advance:
        for chunk, scores in matcher.stream(pairs, run=run):
            parts.append(scores)
            advance(len(chunk))
    return concatenate(parts)
