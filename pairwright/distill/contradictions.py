"""Where a record has one partner at most, a match with a much stronger rival is likely a teacher's error."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from operator import attrgetter

from pairwright.core.metrics import validation_metric
from pairwright.core.pair import Pair, has_grades
from pairwright.core.run import Run
from pairwright.matchers.base import Matcher
from pairwright.matchers.calibration import can_decide, log_odds
from pairwright.matchers.capabilities import UsesPool
from pairwright.matchers.loading import load

_SIDES = attrgetter("text_a"), attrgetter("text_b")
_SURE, _STRONGER = 2.0, 1.5
"""In log-odds."""
_FEWEST_RECORDS = 50
_MOST_WITH_TWO = 0.1
"""Of the records with a sure match. Beyond it, second matches are usual, and no error."""
_MOST_LOSS = 0.01
_MOST_RIVALS = 50_000


def without_contradictions(
    taught: Sequence[Pair], pool: Sequence[Pair], dev: Sequence[Pair], run: Run
) -> list[Pair]:
    """The labels, with each outrivalled match as no match, unless dev shows that to be worse."""
    is_binary = {pair.hard_label for pair in taught} == {0, 1} and not has_grades(taught)
    if not (is_binary and all(pair.record_a and pair.record_b for pair in taught)):
        return list(taught)
    pairs = [*taught, *_rivals(taught, pool)]
    recurring = (sum(count > 1 for count in Counter(map(side, pairs)).values()) for side in _SIDES)
    if max(recurring) < _FEWEST_RECORDS:
        return list(taught)
    judge = load("features")  # It learns in a second, whatever the student is.
    assert isinstance(judge, UsesPool)
    judge.use_pool(pairs)
    logits = log_odds(judge.fit(taught, run=run).score(pairs, run=run).scores).tolist()
    beaten = _outrivalled(pairs, logits, len(taught))
    mended = [replace(pair, label=0.0) if at in beaten else pair for at, pair in enumerate(taught)]
    if beaten and can_decide(dev):
        before = _rating(judge, dev, run)
        if _rating(judge.fit(mended, run=run), dev, run) < before - _MOST_LOSS:
            return list(taught)
    return mended


def _rivals(taught: Sequence[Pair], pool: Sequence[Pair]) -> list[Pair]:
    """The unlabelled pairs that share a record with a labelled one."""
    known = {(pair.text_a, pair.text_b) for pair in taught}
    lefts, rights = ({side(pair) for pair in taught} for side in _SIDES)
    sharing = (p for p in pool if (p.text_a in lefts or p.text_b in rights))
    return [pair for pair in sharing if (pair.text_a, pair.text_b) not in known][:_MOST_RIVALS]


def _outrivalled(pairs: list[Pair], logits: list[float], labelled: int) -> set[int]:
    """The first `labelled` pairs have labels. A side counts only if its records seldom have two matches."""
    beaten: set[int] = set()
    for side in _SIDES:
        rivals: dict[str, list[float]] = defaultdict(list)
        for pair, logit in zip(pairs, logits, strict=True):
            rivals[side(pair)] += [logit] if logit > 0 and pair.hard_label != 0 else []
        sure = [sum(logit > _SURE for logit in rivals[record]) for record in set(map(side, pairs[:labelled]))]
        matched = sum(map(bool, sure))
        if matched >= _FEWEST_RECORDS and sum(count > 1 for count in sure) <= _MOST_WITH_TWO * matched:
            beaten |= {
                at
                for at, pair in enumerate(pairs[:labelled])
                if pair.hard_label == 1
                and any(rival > logits[at] + _STRONGER for rival in rivals[side(pair)])
            }
    return beaten


def _rating(matcher: Matcher, dev: Sequence[Pair], run: Run) -> float:
    return validation_metric(dev, matcher.score(dev, run=run))
