"""The pairs that matchers get wrong, and those on which they disagree."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations, zip_longest
from typing import Any

import numpy as np
from markupsafe import escape

from pairwright.core.metrics.classification import Classes, confusion
from pairwright.core.pair import Pair
from pairwright.core.scores import Floats
from pairwright.eval.systems import SystemResult
from pairwright.eval.truth import Truth
from pairwright.eval.wording.terms import shortened

WORST_PAIRS = 5

_MOST_LISTED = 500
_MOST_LISTED_BY_RANK = 50
# The page stays under 3 MB, however many pairs and matchers there are.
_BYTES_FOR_ERRORS, _BYTES_FOR_DISAGREEMENTS, _BYTES_OF_MARKUP = 1_400_000, 600_000, 250


@dataclass(frozen=True, eq=False)
class Details:
    results: Sequence[SystemResult]
    test: Sequence[Pair]
    truth: Truth


def mistakes_of(result: SystemResult, test: Sequence[Pair], truth: Truth, *, by_rank: bool) -> dict[str, Any]:
    """The keys of a matcher's row. They count the pairs as they are, without any weights."""
    kept, predicted = result.scores.answered, truth.numbered(result.scores)
    counts = confusion(truth.gold[kept], predicted[kept], len(truth.classes), np.ones((1, kept.sum())))[0]
    worst = _worst_first(result, truth, by_rank)[:WORST_PAIRS].tolist()
    return {
        "errors": int(counts.sum() - counts.trace()),
        "confusion": counts.astype(int).tolist(),
        "unanswered": np.bincount(truth.gold[~kept], minlength=len(truth.classes)).tolist(),
        "worst_pairs": [_shown(result, test, index, by_rank) for index in worst],
    }


def further_mistakes(details: Details, *, by_rank: bool) -> list[list[dict[str, Any]]]:
    """For each matcher, those after its worst pairs, as far as the page has room."""
    most, room = _MOST_LISTED_BY_RANK if by_rank else _MOST_LISTED, _BYTES_FOR_ERRORS // len(details.results)
    lists = []
    for result in details.results:
        indices = _worst_first(result, details.truth, by_rank)[:most].tolist()
        shown = _within(room, indices, details.test)[WORST_PAIRS:]
        lists.append([_shown(result, details.test, index, by_rank) for index in shown])
    return lists


def _worst_first(result: SystemResult, truth: Truth, by_rank: bool) -> Classes:
    scores = result.scores
    if result.matcher.capabilities.constant:
        return np.zeros(0, dtype=np.int64)
    if by_rank and truth.grades is not None:
        rows = np.flatnonzero(scores.answered)
        gaps = np.abs(_ranks(scores.scores[rows]) - _ranks(truth.grades[rows]))
        return rows[np.argsort(-gaps, kind="stable")][: np.count_nonzero(gaps)]
    if truth.binary or scores.probabilities is None:
        confidence = np.abs(scores.scores - result.matcher.threshold)
    else:
        confidence = scores.probabilities.max(axis=1)
    wrong = np.flatnonzero(scores.answered & (truth.numbered(scores) != truth.gold))
    return wrong[np.argsort(-confidence[wrong], kind="stable")]


def _ranks(values: Floats) -> Floats:
    _, level_of, counts = np.unique(values, return_inverse=True, return_counts=True)
    return (counts.cumsum() - counts / 2)[level_of]


def _shown(result: SystemResult, test: Sequence[Pair], index: int, by_rank: bool) -> dict[str, Any]:
    pair, scores = test[index], result.scores
    shown = _texts(pair) | {"predicted": scores.predicted[index], "score": float(scores.scores[index])}
    return shown | {"grade": pair.label} if by_rank else shown


def _texts(pair: Pair) -> dict[str, Any]:
    return {"text_a": shortened(pair.text_a), "text_b": shortened(pair.text_b), "label": pair.hard_label}


def _within(
    room: int, indices: Iterable[int], test: Sequence[Pair], markup: int = _BYTES_OF_MARKUP
) -> list[int]:
    fitting = []
    for index in indices:
        room -= markup + sum(
            len(escape(shortened(text)).encode()) for text in (test[index].text_a, test[index].text_b)
        )
        if room < 0:
            break
        fitting.append(index)
    return fitting


def disagreements(details: Details) -> dict[str, Any] | None:
    """Counts for every two matchers, and pairs to list. Every two get their turn in that list."""
    truth, test = details.truth, details.test
    said = {
        number: truth.numbered(result.scores)
        for number, result in enumerate(details.results)
        if not result.matcher.capabilities.constant
    }
    if len(said) < 2:
        return None
    differing = {
        (a, b): np.flatnonzero((said[a] != said[b]) & (said[a] >= 0) & (said[b] >= 0))
        for a, b in combinations(said, 2)
    }
    in_turn = zip_longest(*(rows[:_MOST_LISTED].tolist() for rows in differing.values()))
    wanted = dict.fromkeys(index for turn in in_turn for index in turn if index is not None)
    markup = 2 * _BYTES_OF_MARKUP + 10 * len(said)
    listed = sorted(_within(_BYTES_FOR_DISAGREEMENTS, list(wanted)[:_MOST_LISTED], test, markup))

    def answers(index: int) -> dict[int | str | None, list[int]]:
        """Each answer, with the matchers that gave it."""
        givers: dict[int | str | None, list[int]] = {}
        for number in said:
            givers.setdefault(details.results[number].scores.predicted[index], []).append(number)
        return givers

    return {
        "matchers": list(said),
        "counts": [
            {
                "first": a,
                "second": b,
                "pairs": len(rows),
                "right": [int((said[each][rows] == truth.gold[rows]).sum()) for each in (a, b)],
                "listed": int(np.isin(listed, rows).sum()),
            }
            for (a, b), rows in differing.items()
        ],
        "rows": [_texts(test[index]) | {"answers": answers(index)} for index in listed],
    }
