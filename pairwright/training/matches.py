"""Pairs that are all matches."""

import random
from collections.abc import Sequence
from dataclasses import replace

from pairwright.core.errors import InputError
from pairwright.core.pair import Pair
from pairwright.core.progress import log

_DRAWS = 20


def as_matches(pairs: Sequence[Pair]) -> list[Pair]:
    """The pairs, labelled, if all are matches or none has a label. Otherwise empty."""
    labels = {pair.hard_label for pair in pairs}
    if labels == {None}:
        return [replace(pair, label=1.0) for pair in pairs]
    return list(pairs) if labels == {1} else []


def with_random_non_matches(matches: Sequence[Pair], seed: int) -> list[Pair]:
    """Dev needs both classes, so each first text is also paired with the second text of another pair."""
    known = {frozenset((pair.text_a, pair.text_b)) for pair in matches}
    generator, others = random.Random(seed), []
    for pair in matches:
        drawn = (generator.choice(matches).text_b for _ in range(_DRAWS))
        usable = (text for text in drawn if text != pair.text_a and {pair.text_a, text} not in known)
        if text := next(usable, None):
            others.append(Pair(pair.text_a, text, 0.0, group=pair.group))
    if not others:
        raise InputError("dev: it has only matches, and too few to make non-matches of them. Add more pairs.")
    log.warning(
        "Dev has only matches, so random pairs of its texts serve as non-matches. Real non-matches are "
        "usually closer: add some to dev for a better threshold."
    )
    return [*matches, *others]
