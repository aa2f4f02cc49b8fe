"""Where matchers go wrong: on which pairs, against each other, and in which slices of the test."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations, zip_longest
from typing import Any

import numpy as np
from markupsafe import escape

from pairwright.core.errors import InputError, suggest
from pairwright.core.metrics import Classes, confusion
from pairwright.core.pair import Pair
from pairwright.core.scores import Scores
from pairwright.eval.statistics import Headline, measure_runs
from pairwright.eval.systems import SystemResult
from pairwright.eval.terms import shortened
from pairwright.eval.truth import Truth, failures_as_wrong
from pairwright.tables.columns import find_columns

_WORST_PAIRS = 5

_MOST_LISTED = 500
_MOST_LISTED_BY_RANK = 50
_MOST_SLICES = 20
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
    worst = _worst_first(result, truth, by_rank)[:_WORST_PAIRS].tolist()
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
        shown = _within(room, indices, details.test, reasons=result.reasons)[_WORST_PAIRS:]
        lists.append([_shown(result, details.test, index, by_rank) for index in shown])
    return lists


def _worst_first(result: SystemResult, truth: Truth, by_rank: bool) -> Classes:
    scores = result.scores
    if result.matcher.capabilities.constant:
        return np.zeros(0, dtype=np.int64)
    if by_rank and truth.grades is not None:
        from scipy.stats import rankdata

        rows = np.flatnonzero(scores.answered)
        gaps = np.abs(rankdata(scores.scores[rows]) - rankdata(truth.grades[rows]))
        return rows[np.argsort(-gaps, kind="stable")][: np.count_nonzero(gaps)]
    if truth.binary or scores.probabilities is None:
        confidence = np.abs(scores.scores - result.matcher.threshold)
    else:
        confidence = scores.probabilities.max(axis=1)
    wrong = np.flatnonzero(scores.answered & (truth.numbered(scores) != truth.gold))
    return wrong[np.argsort(-confidence[wrong], kind="stable")]


def _shown(result: SystemResult, test: Sequence[Pair], index: int, by_rank: bool) -> dict[str, Any]:
    pair, scores = test[index], result.scores
    shown = _texts(pair) | {"predicted": scores.predicted[index], "score": float(scores.scores[index])}
    if result.reasons:
        shown["reason"] = shortened(result.reasons[index] or "")
    return shown | {"grade": pair.label} if by_rank else shown


def _texts(pair: Pair) -> dict[str, Any]:
    return {"text_a": shortened(pair.text_a), "text_b": shortened(pair.text_b), "label": pair.hard_label}


def _within(
    room: int,
    indices: Iterable[int],
    test: Sequence[Pair],
    markup: int = _BYTES_OF_MARKUP,
    reasons: Sequence[str | None] | None = None,
) -> list[int]:
    fitting = []
    for index in indices:
        texts = test[index].text_a, test[index].text_b, (reasons[index] if reasons else None) or ""
        room -= markup + sum(len(escape(shortened(text)).encode()) for text in texts)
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


def slice_column(test: Sequence[Pair], by: str, file: str = "the test pairs") -> str:
    columns = list({name: None for pair in test[:1000] for name in pair.fields})
    if len(found := find_columns(file, columns, "--by", by, strict=True)) != 1:
        raise InputError(f"--by takes one column of {file}. {suggest(by, columns)}")
    return found[0]


def slices_of(
    results: Sequence[SystemResult], test: Sequence[Pair], truth: Truth, by: str, metric: Headline
) -> dict[str, Any]:
    """The largest first. The smallest of very many share one slice, whose value is None."""
    column = slice_column(test, by)
    cells = ["" if (cell := pair.fields.get(column)) is None else str(cell).strip() for pair in test]
    values: list[str | None] = [value for value, _ in Counter(cells).most_common()]
    if len(values) > _MOST_SLICES:
        values[_MOST_SLICES - 1 :] = [None]
    numbers = {value: number for number, value in enumerate(values)}
    slice_of = np.array([numbers.get(cell, len(values) - 1) for cell in cells])

    judged = [(result, [failures_as_wrong(run, truth) for run in result.runs]) for result in results]

    def figures(result: SystemResult, runs: list[Scores], among: Any) -> dict[str, Any]:
        lacks_matches = metric == "f1" and truth.binary and not truth.gold[among].any()
        if result.is_reference or lacks_matches:
            return {"name": result.name, "value": None, "interval": None}
        found = measure_runs(truth, runs, only=metric, among=among)
        return {"name": result.name, "value": found.metrics[metric], "interval": found.intervals.get(metric)}

    slices = []
    for number, value in enumerate(values):
        among = slice_of == number
        slices.append(
            {
                "value": value,
                "pairs": int(among.sum()),
                "matchers": [figures(*each, among) for each in judged],
            }
        )
    return {"column": column, "values": slices}
