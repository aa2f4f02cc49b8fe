"""Setting an index's fusion and its threshold on queries whose answers are known."""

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
from pairwright.search.index import RERANKED, Index, Shortlist
from pairwright.search.retrieval import Retrieved
from pairwright.search.settings import Settings

_STEPS = 4


def tune(index: Index, dev: Sequence[Query], run: Run) -> None:
    retrieved, settings = list(index._retrieve([query.text for query in dev], RERANKED)), index._settings
    settings.weights = _retrieval_weights(index, dev, retrieved)
    lists = list(index._shortlists(iter(retrieved), RERANKED, run if index._reranker else None))
    run.raise_if_stopped()
    answered = [(query, each) for query, each in zip(dev, lists, strict=True) if not each.error]
    if not answered:
        raise InputError(f"The reranker answered no dev query. The first error: {lists[0].error}")
    if index._reranker:
        settings.reranker_weight = _reranker_weight(answered)
    sources = ["reranker"] * bool(settings.reranker_weight) + ["retrieval"]
    trials = [_with_threshold(index, answered, source) for source in sources]
    right, index._settings = max(trials, key=lambda trial: trial[0])
    _announce(index, right / len(answered), len(answered))


def tuning_workload(index: Index, dev: Sequence[Query]) -> Workload:
    if dev and index._reranker:
        texts = [query.text for query in dev]
        index._settings.weights = _retrieval_weights(index, dev, list(index._retrieve(texts, RERANKED)))
        yield index._reranker, index._pairs_to_rerank(texts, RERANKED)


def _retrieval_weights(
    index: Index, dev: Sequence[Query], retrieved: Sequence[Retrieved]
) -> dict[str, float]:
    sources, numbers = index._retrieval.sources, index._retrieval.numbers
    grid = (steps for steps in product(range(_STEPS + 1), repeat=len(sources)) if sum(steps) == _STEPS)
    choices = [{name: step / _STEPS for name, step in zip(sources, steps, strict=True)} for steps in grid]
    known = [(each.rankings, numbers[q.key]) for q, each in zip(dev, retrieved, strict=True) if q.key]
    return best_weights([index._settings.weights, *choices], known)


def _reranker_weight(answered: Sequence[tuple[Query, Shortlist]]) -> float:
    """Of equals, the least: a reranker costs time."""
    choices = ({"retrieval": 1 - step / _STEPS, "reranker": step / _STEPS} for step in range(_STEPS + 1))
    known = [
        (each.rankings, place)
        for query, each in answered
        for place, entry in enumerate(each.entries)
        if entry.key == query.key
    ]
    return best_weights(choices, known)["reranker"]


def _with_threshold(
    index: Index, answered: Sequence[tuple[Query, Shortlist]], score_from: str
) -> tuple[int, Settings]:
    """The settings under which most dev queries get their right answer, or none, and how many do."""
    settings = index._settings = index._settings.model_copy(
        update={"score_from": score_from, "threshold": None}
    )
    found = [(query.key, index._decide(each)) for query, each in answered]
    # A query that gets the wrong key is wrong on either side of the threshold.
    telling = [(bool(key), each.score) for key, each in found if each.match and key in (None, each.match)]
    if not all(is_right for is_right, _ in telling):
        is_right, scores = map(np.array, zip(*telling, strict=True))
        settings.threshold = best_threshold(is_right, scores, "accuracy")
    return sum(index._decide(each).match == query.key for query, each in answered), settings


def _announce(index: Index, accuracy: float, count: int) -> None:
    weights = ", ".join(f"{name} {weight:g}" for name, weight in index._settings.weights.items() if weight)
    log.info(f"The {count:,} dev queries chose the weights {weights}. {accuracy:.1%} get the right answer.")
    if index._reranker:
        weight = index._settings.reranker_weight
        log.info(
            f"The reranker's weight is {weight:g}." if weight else "Reranking did not help, so it is off."
        )
