"""The confidence under which a match is doubtful, estimated from the catalogue alone.

Parts of the catalogue are held out and searched for in the rest. The texts of a key that is held out whole
stand for queries without an answer. Single texts of the other keys stand for queries with one.
A hit's confidence is its score times the query's `known_share`.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from pairwright.candidates.retriever import embed
from pairwright.candidates.terms import Indices
from pairwright.candidates.vectors import VectorIndex, Vectors
from pairwright.search.ranker import Ranker
from pairwright.search.ranking.intents import MOST_DOCUMENTS, IntentModel
from pairwright.search.ranking.retrieval import Retrieval

_FOLDS = 5
_QUERIES_OF_A_KIND = 200
"""In each fold."""
_FEW_KEYS = 10
_FEWEST_ANSWERED = 10
_SAME_EMBEDDING = 0.995


def estimate_doubt_threshold(ranker: Ranker) -> float:
    answered, unanswerable = [], []
    for kept, asked in _folds(ranker):
        for is_right, has_answer, score in _search(ranker, kept, asked):
            if is_right:
                answered.append(score)
            elif not has_answer:
                unanswerable.append(score)
    if not unanswerable:
        return 0.0
    if ranker.retrieval.intents and len(ranker.retrieval.numbers) < _FEW_KEYS:
        # Holding out weakens so small a classifier much, and the right hits would score too low.
        return float(np.quantile(unanswerable, 0.9))
    if len(answered) < _FEWEST_ANSWERED:
        return float(np.median(unanswerable))
    return _equal_error_cut(answered, unanswerable)


def _folds(ranker: Ranker) -> Iterator[tuple[Indices, Indices]]:
    """The documents to keep, and those to search for. A large catalogue is sampled, and has fewer folds."""
    examples, generator = ranker.retrieval.examples, np.random.default_rng(0)
    keys, ranks, count = examples.keys, examples.ranks_in_key(), len(ranker.retrieval.numbers)
    place = generator.permutation(count)[keys]
    in_sample = np.zeros(len(keys), dtype=bool)
    in_sample[np.lexsort((place, ranks))[:MOST_DOCUMENTS]] = True
    # Customers do not write an intent's name, so a name is searched for only if its key has no other text.
    typical = in_sample & (~examples.is_name | (np.bincount(keys)[keys] == 1))
    for fold in range(min(_FOLDS, count, MOST_DOCUMENTS // in_sample.sum()) if count > 1 else 0):
        whole = place % _FOLDS == fold
        single = typical & ~whole & (ranks > 0) & ((ranks + keys) % _FOLDS == fold)
        kinds = (generator.permutation(np.flatnonzero(kind)) for kind in (typical & whole, single))
        unanswerable, answerable = (rows[:_QUERIES_OF_A_KIND] for rows in kinds)
        kept = np.setdiff1d(np.flatnonzero(in_sample & ~whole), answerable)
        yield kept, np.r_[unanswerable, answerable]


def _search(ranker: Ranker, kept: Indices, asked: Indices) -> Iterator[tuple[bool, bool, float]]:
    """For each text that gets a hit: whether the hit is right, whether any could be, and its confidence."""
    documents, dense = ranker.retrieval.documents, ranker.retrieval.dense
    if not len(kept) or not len(asked):
        return
    rest = Retrieval([documents[row] for row in kept], VectorIndex(dense.vectors[kept]) if dense else None)
    if recipe := ranker.settings.recipe:
        rest.intents = IntentModel.solve(rest.examples, recipe)
    texts = [documents[row].text for row in asked]
    for row, query in zip(asked, rest.retrieve(texts, _query_vectors(ranker, asked), 1), strict=True):
        if best := rest.best_key(query):
            yield (
                best[0] == documents[row].key,
                documents[row].key in rest.numbers,
                best[1] * query.known_share,
            )


def _query_vectors(ranker: Ranker, rows: Indices) -> Vectors | None:
    """The documents' own embeddings, unless the model embeds a query in another way."""
    if not (ranker.retriever and (dense := ranker.retrieval.dense)):
        return None
    texts = [ranker.retrieval.documents[row].text for row in rows]
    if embed(ranker.retriever, texts[:1], "queries")[0] @ dense.vectors[rows[0]] > _SAME_EMBEDDING:
        return dense.vectors[rows]
    return embed(ranker.retriever, texts, "queries")


def _equal_error_cut(answered: Sequence[float], unanswerable: Sequence[float]) -> float:
    """Where the share of right answers that is flagged equals the share of unanswerable ones that is not."""
    right, wrong = np.sort(answered), np.sort(unanswerable)
    levels = np.sort(np.r_[right, wrong])
    cuts = (levels[:-1] + levels[1:]) / 2
    flagged = np.searchsorted(right, cuts) / len(right) + np.searchsorted(wrong, cuts) / len(wrong)
    return float(cuts[np.abs(flagged - 1).argmin()])
