"""Choosing an index's fusion weights and thresholds on queries whose answers are known.

Each setting stays as it is, unless another is clearly better on those queries.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.stats import binomtest

from pairwright.candidates.ranking import Ranking, reciprocal_rank_fusion
from pairwright.core.progress import log
from pairwright.core.run import Run
from pairwright.matchers.calibration import best_threshold
from pairwright.matchers.dry_run import Workload
from pairwright.matchers.tally import ScoringTally
from pairwright.search.documents import Query, right_keys
from pairwright.search.ranker import RERANKED, Ranker, Shortlist
from pairwright.search.retrieval import Retrieved
from pairwright.search.unanswerable import Unanswerable

Weights = dict[str, float]
Known = Sequence[tuple[Callable[[Weights], Ranking], Collection[int]]]
"""For each query: its items' order under any weights, and the items that are right."""

FEWEST_QUERIES = 10
"""With an answer. Fewer say nothing about the queries that a change would break."""

_SIGNIFICANCE = 0.05
_STEPS = 4
_MARGINS = (0.0, 0.025, 0.05, 0.1, 0.2)
_FEWEST_TO_SHOW_NO_GAIN = 30


class _Asked(NamedTuple):
    keys: list[str]
    """The right ones. Empty where nothing should match."""
    query: Retrieved
    shortlist: Shortlist


def tune(ranker: Ranker, dev: Sequence[Query], run: Run) -> None:
    answers = right_keys(dev)
    if (count := _with_answer(answers)) < FEWEST_QUERIES:
        log.info(
            f"Dev changes no setting. It needs {FEWEST_QUERIES} queries with an answer, and has {count}."
        )
        return
    retrieved = list(ranker.retrieve(list(answers), RERANKED))
    ranker.settings = ranker.settings.model_copy(update={"weights": _fusion(ranker, answers, retrieved)})
    lists = list(ranker.shortlists(retrieved, RERANKED, run if ranker.reranker else None))
    run.raise_if_stopped()
    tally = ScoringTally[str]("The reranker", "dev query")
    for shortlist in lists:
        tally.add(shortlist.query, shortlist.error)
    tally.check_answered()
    asked = [each for each in map(_Asked, answers.values(), retrieved, lists) if not each.shortlist.error]
    if sum(bool(each.keys) for each in asked) >= FEWEST_QUERIES:  # The reranker may have failed on some.
        if ranker.reranker:
            ranker.settings = _reranking(ranker, asked).settings
        right = _tune_no_match(ranker, asked)
        _log_choice(ranker, right / len(asked), len(asked))


def tuning_workload(ranker: Ranker, dev: Sequence[Query]) -> Workload:
    answers = right_keys(dev)
    if ranker.reranker and _with_answer(answers) >= FEWEST_QUERIES:
        ranker.settings.weights = _fusion(ranker, answers, list(ranker.retrieve(list(answers), RERANKED)))
        yield ranker.reranker, ranker.pairs_to_rerank(list(answers), RERANKED)


def _with_answer(answers: Mapping[str, list[str]]) -> int:
    return sum(map(bool, answers.values()))


def _fusion(ranker: Ranker, answers: Mapping[str, list[str]], retrieved: Sequence[Retrieved]) -> Weights:
    sources, numbers = ranker.retrieval.sources, ranker.retrieval.numbers
    grid = (steps for steps in product(range(_STEPS + 1), repeat=len(sources)) if sum(steps) == _STEPS)
    choices = [{name: step / _STEPS for name, step in zip(sources, steps, strict=True)} for steps in grid]
    known = [(ranker.fusion(each), {numbers[key] for key in answers[each.text]}) for each in retrieved]
    return _best_weights(ranker.settings.weights, choices, known)


def _reranking(ranker: Ranker, asked: Sequence[_Asked]) -> Ranker:
    """Reranking takes time, so it is also turned off where many queries show no gain from it."""

    def weights(share: float) -> Weights:
        return {"retrieval": 1 - share, "reranker": share}

    known = [
        (
            partial(reciprocal_rank_fusion, shortlist.rankings),
            {rank for rank, entry in enumerate(shortlist.entries) if entry.key in keys},
        )
        for keys, _, shortlist in asked
        if keys
    ]
    choices = [weights(step / _STEPS) for step in range(_STEPS + 1)]
    best = _best_weights(weights(ranker.settings.reranker_weight), choices, known)
    chosen, off = ranker.with_settings(reranker_weight=best["reranker"]), ranker.with_reranking_off()
    ranks_better = sum(_reciprocal_ranks(best, known)) > sum(_reciprocal_ranks(weights(0), known))
    helps = ranks_better or sum(_right(chosen, asked)) > sum(_right(off, asked))
    return chosen if best["reranker"] and (helps or len(known) < _FEWEST_TO_SHOW_NO_GAIN) else off


def _best_weights(current: Weights, choices: Sequence[Weights], known: Known) -> Weights:
    """By the mean reciprocal rank. The smallest change wins a tie, so that no ranking is lost for nothing."""
    nearest_first = sorted(choices, key=lambda each: sum(abs(each[n] - current.get(n, 0)) for n in each))
    best = max(nearest_first, key=lambda each: round(sum(_reciprocal_ranks(each, known)), 9))
    is_better = _is_clearly_better(_reciprocal_ranks(best, known), _reciprocal_ranks(current, known))
    return best if is_better else current


def _reciprocal_ranks(weights: Weights, known: Known) -> list[float]:
    """Of each query's first right item."""
    orders = ((order(weights), right) for order, right in known)
    return [
        next((1 / rank for rank, item in enumerate(order, 1) if item in right), 0.0)
        for order, right in orders
    ]


def _tune_no_match(ranker: Ranker, asked: Sequence[_Asked]) -> int:
    """The threshold, and then the margin. Returns how many queries are answered correctly."""
    sources = ["reranker", "retrieval"] if ranker.settings.reranker_weight else ["retrieval"]
    trials = [_with_best_threshold(ranker.with_settings(score_from=source), asked) for source in sources]
    right = _take_if_better(ranker, _right(ranker, asked), trials, asked)
    if unanswerable := _unanswerable(ranker, asked):
        asked = [each._replace(shortlist=_with_leads(each, unanswerable)) for each in asked]
        trials = [
            replace(ranker, unanswerable=unanswerable).with_settings(unanswerable_margin=m) for m in _MARGINS
        ]
        if ranker.settings.threshold is not None:
            trials = [_with_best_threshold(each, asked) for each in trials]
        right = _take_if_better(ranker, right, trials, asked)
    return sum(right)


def _take_if_better(
    ranker: Ranker, right: list[bool], trials: Sequence[Ranker], asked: Sequence[_Asked]
) -> list[bool]:
    """`right` says which queries `ranker` answers correctly. Returns the same for what it becomes."""
    best, results = max(((each, _right(each, asked)) for each in trials), key=lambda trial: sum(trial[1]))
    if not _is_clearly_better(results, right):
        return right
    ranker.settings, ranker.unanswerable = best.settings, best.unanswerable
    return results


def _right(ranker: Ranker, asked: Sequence[_Asked]) -> list[bool]:
    matches = ((each.keys, ranker.decide(each.shortlist).match) for each in asked)
    return [match in keys if keys else match is None for keys, match in matches]


def _unanswerable(ranker: Ranker, asked: Sequence[_Asked]) -> Unanswerable | None:
    found = {each.query.text: each.query.vector for each in asked if not each.keys}
    vectors = [vector for vector in found.values() if vector is not None]
    return (
        Unanswerable(list(found), np.stack(vectors) if vectors else None, ranker.retrieval) if found else None
    )


def _with_leads(asked: _Asked, unanswerable: Unanswerable) -> Shortlist:
    keys = [entry.key for entry in asked.shortlist.entries]
    return replace(asked.shortlist, leads=unanswerable.leads(asked.query, keys))


def _with_best_threshold(ranker: Ranker, asked: Sequence[_Asked]) -> Ranker:
    unlimited = ranker.with_settings(threshold=None)
    found = [(each.keys, unlimited.decide(each.shortlist)) for each in asked]
    # A query that gets the wrong key is wrong on either side of the threshold.
    usable = [(bool(keys), f.score) for keys, f in found if f.match and (not keys or f.match in keys)]
    # Those that are refused anyway still count a quarter, since the margin misses the topics that dev lacks.
    usable = 4 * usable + [
        (False, each.score) for keys, each in found if each.hits and not (keys or each.match)
    ]
    if all(is_right for is_right, _ in usable):
        return unlimited
    is_right, scores = map(np.array, zip(*usable, strict=True))
    return ranker.with_settings(threshold=best_threshold(is_right, scores, "accuracy"))


def _log_choice(ranker: Ranker, accuracy: float, count: int) -> None:
    weights = ", ".join(f"{name} {weight:g}" for name, weight in ranker.settings.weights.items() if weight)
    log.info(f"Weights after {count:,} dev queries: {weights}. Accuracy on them: {accuracy:.1%}.")
    if ranker.reranker:
        weight = ranker.settings.reranker_weight
        log.info(
            f"The reranker's weight is {weight:g}."
            if weight
            else "Reranking is off: dev shows no clear gain."
        )


def _is_clearly_better(candidate: Sequence[float], current: Sequence[float]) -> bool:
    """By the sign test on each query's result. At the least, six must gain and none lose."""
    gains = [new - old for new, old in zip(candidate, current, strict=True) if new != old]
    wins = sum(gain > 0 for gain in gains)
    return sum(gains) > 0 and 2 * wins > len(gains) and binomtest(wins, len(gains)).pvalue < _SIGNIFICANCE
