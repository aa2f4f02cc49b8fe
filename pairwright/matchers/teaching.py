"""How a teacher's answers become labels."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from pairwright.core.pair import Pair
from pairwright.core.scores import Scores
from pairwright.matchers.base import Matcher
from pairwright.matchers.scoring import match_probabilities


def as_labelled(teacher: Matcher, pairs: Sequence[Pair], scores: Scores) -> list[Pair]:
    """The answered pairs, under the teacher's labels. A soft label stays on the side of its decision."""
    graded = teacher.capabilities.scale is not None
    labels: list[Any] = scores.predicted
    if not teacher.classes:
        labels = (scores.scores if graded else match_probabilities(scores)).tolist()
    rows = zip(pairs, labels, scores.errors, strict=True)
    return [replace(pair, label=label, graded=graded) for pair, label, error in rows if not error]
