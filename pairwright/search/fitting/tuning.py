"""Choosing an index's fusion weights and threshold on queries whose answers are known."""

from collections.abc import Sequence
from itertools import product

import numpy as np

from pairwright.core.errors import InputError
from pairwright.core.matchers.calibration import best_threshold
from pairwright.core.matchers.dry_run import Workload
from pairwright.core.progress import log
from pairwright.core.runs.run import Run
from pairwright.search.catalogue import Query
from pairwright.search.fusion import best_weights
from pairwright.search.ranker import RERANKED, Ranker, Shortlist
from pairwright.search.ranking.retrieval import Retrieved
from pairwright.search.ranking.settings import Settings
from pairwright.search.ranking.unanswerable import Unanswerable

Answered = Sequence[tuple[Query, Shortlist]]
_STEPS = 4
_MARGINS = (0.0, 0.025, 0.05, 0.1, 0.2)


def tune(ranker: Ranker, dev: Sequence[Query], run: Run) -> None:
    retrieved, settings = list(ranker.retrieve([query.text for query in dev], RERANKED)), ranker.settings
    settings.weights = _fusion_weights(ranker, dev, retrieved)
    ranker.unanswerable = _unanswerable(ranker, dev, retrieved)
    lists = list(ranker.shortlists(iter(retrieved), RERANKED, run if ranker.reranker else None))
    run.raise_if_stopped()
    answered = [(query, each) for query, each in zip(dev, lists, strict=True) if not each.error]
    if not answered:
        raise InputError(f"The reranker answered no dev query. The first error: {lists[0].error}")
    if ranker.reranker:
        settings.reranker_weight = _reranker_weight(answered)
    sources = ["reranker"] * bool(settings.reranker_weight) + ["retrieval"]
    margins = [None, *(_MARGINS if ranker.unanswerable else ())]
    trials = [_with_threshold(ranker, answered, *choice) for choice in product(margins, sources)]
    right, ranker.settings = max(trials, key=lambda trial: trial[0])
    if ranker.settings.unanswerable_margin is None:
        ranker.unanswerable = None
    _log_choice(ranker, right / len(answered), len(answered))


def tuning_workload(ranker: Ranker, dev: Sequence[Query]) -> Workload:
    if dev and ranker.reranker:
        texts = [query.text for query in dev]
        ranker.settings.weights = _fusion_weights(ranker, dev, list(ranker.retrieve(texts, RERANKED)))
        yield ranker.reranker, ranker.pairs_to_rerank(texts, RERANKED)


def _fusion_weights(ranker: Ranker, dev: Sequence[Query], retrieved: Sequence[Retrieved]) -> dict[str, float]:
    sources, numbers = ranker.retrieval.sources, ranker.retrieval.numbers
    grid = (steps for steps in product(range(_STEPS + 1), repeat=len(sources)) if sum(steps) == _STEPS)
    choices = [{name: step / _STEPS for name, step in zip(sources, steps, strict=True)} for steps in grid]
    known = [(each.rankings, numbers[q.key]) for q, each in zip(dev, retrieved, strict=True) if q.key]
    return best_weights([ranker.settings.weights, *choices], known)


def _reranker_weight(answered: Answered) -> float:
    """The smallest weight wins a tie, since reranking takes time."""
    choices = ({"retrieval": 1 - step / _STEPS, "reranker": step / _STEPS} for step in range(_STEPS + 1))
    known = [
        (each.rankings, rank)
        for query, each in answered
        for rank, entry in enumerate(each.entries)
        if entry.key == query.key
    ]
    return best_weights(choices, known)["reranker"]


def _unanswerable(
    ranker: Ranker, dev: Sequence[Query], retrieved: Sequence[Retrieved]
) -> Unanswerable | None:
    found = {each.text: each.vector for query, each in zip(dev, retrieved, strict=True) if not query.key}
    vectors = [vector for vector in found.values() if vector is not None]
    return (
        Unanswerable(list(found), np.stack(vectors) if vectors else None, ranker.retrieval) if found else None
    )


def _with_threshold(
    ranker: Ranker, answered: Answered, margin: float | None, source: str
) -> tuple[int, Settings]:
    """How many dev queries are answered correctly at the best threshold, and the settings for that."""
    choice = {"score_from": source, "unanswerable_margin": margin, "threshold": None}
    settings = ranker.settings = ranker.settings.model_copy(update=choice)
    found = [(query.key, ranker.decide(each)) for query, each in answered]
    # A query that gets the wrong key is wrong on either side of the threshold.
    usable = [(bool(key), each.score) for key, each in found if each.match and key in (None, each.match)]
    # Those that the margin refuses still count a quarter, since it misses the topics that dev lacks.
    usable = 4 * usable + [
        (False, each.score) for key, each in found if each.hits and not (key or each.match)
    ]
    if not all(is_right for is_right, _ in usable):
        is_right, scores = map(np.array, zip(*usable, strict=True))
        settings.threshold = best_threshold(is_right, scores, "accuracy")
    return sum(ranker.decide(each).match == query.key for query, each in answered), settings


def _log_choice(ranker: Ranker, accuracy: float, count: int) -> None:
    weights = ", ".join(f"{name} {weight:g}" for name, weight in ranker.settings.weights.items() if weight)
    log.info(f"Weights chosen on {count:,} dev queries: {weights}. Accuracy on them: {accuracy:.1%}.")
    if ranker.reranker:
        weight = ranker.settings.reranker_weight
        log.info(f"The reranker's weight is {weight:g}." if weight else "Reranking is off: it did not help.")
