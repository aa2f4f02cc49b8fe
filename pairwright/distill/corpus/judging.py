"""Which of a query's candidates the teacher is asked about."""

from collections.abc import Collection, Iterator, Mapping, Sequence

import numpy as np

from pairwright.candidates.ranking import Indices
from pairwright.distill.corpus.labels import Corpus, Query
from pairwright.search.fusion import Candidates

Question = tuple[Query, str]
"""A query, and a passage."""

FEWEST_FOR_A_LOGGED_QUERY, USUAL_FOR_A_LOGGED_QUERY = 10, 20
_FOR_A_HELD_OUT_QUERY = 25
"""Deeper, since the taught index will prefer other passages."""
_RIVALS_OF_A_HELD_OUT_SOURCE, _RIVALS_OF_A_SOURCE = 4, 3
_WELL_COVERED = 0.25


def ranks_of(found: Candidates) -> Indices:
    """A row for BM25 and one for the retriever. Equal scores share the worst of their ranks, from 1."""
    signals = [found.signals[name] for name in ("bm25", "dense")]
    return np.stack([len(each) - np.searchsorted(np.sort(each), each) for each in signals])


def _pooled(found: Candidates, corpus: Corpus) -> dict[str, Indices]:
    """Each passage with its two ranks. What only one ranking puts high comes in beside the fusion's best."""
    ranks, pool = ranks_of(found), dict[str, Indices]()
    places = np.minimum(np.arange(len(found.rows)), 2 * ranks.min(axis=0) - 1)
    for at in np.argsort(places, kind="stable"):
        pool.setdefault(corpus.digests[found.rows[at]], ranks[:, at])
    return pool


def about_logged(found: Mapping[Query, Candidates], corpus: Corpus, answers: int) -> list[Question]:
    """Nothing is known about these queries, so each needs its best candidates judged."""
    held_out = sum(query.held_out for query in found)
    deepest = min(_FOR_A_HELD_OUT_QUERY, answers * 5 // (4 * len(found) or 1), answers // (held_out or 1))
    share, more = divmod(max(answers - held_out * deepest, 0), len(found) - held_out or 1)
    depths = (min(share + (number < more), USUAL_FOR_A_LOGGED_QUERY) for number in range(len(found)))
    return [
        (query, passage)
        for query, candidates in found.items()
        for passage in list(_pooled(candidates, corpus))[: deepest if query.held_out else next(depths)]
    ]


def about_written(found: Mapping[Query, Candidates], corpus: Corpus) -> list[Question]:
    """First where a ranking disagrees with the writer, query by query. Then the nearest other passages."""
    learnable = _learnable(list(found), corpus)
    first, later = list[Question](), list[Question]()
    for query, candidates in found.items():
        assert query.source
        pool = _pooled(candidates, corpus)
        own = pool.pop(query.source)
        if query.held_out:
            first += ((query, each) for each in [query.source, *list(pool)[:_RIVALS_OF_A_HELD_OUT_SOURCE]])
            continue
        rivals = [each for each in pool if each in learnable][:_RIVALS_OF_A_SOURCE]
        ahead = [each for each in rivals if (pool[each] < own).any()]
        first += ((query, each) for each in ([query.source, *ahead] if own.max() > 1 else []))
        later += ((query, each) for each in ([] if ahead else rivals[:1]))
    return first + later


def _learnable(queries: Sequence[Query], corpus: Corpus) -> Collection[str]:
    """A model that meets a passage only as a negative learns to avoid it. In a large corpus, most must be."""
    taught = set(_sources(queries, held_out=False))
    if len(taught) >= _WELL_COVERED * len(corpus.rows):
        return taught
    return corpus.rows.keys() - set(_sources(queries, held_out=True))


def _sources(queries: Sequence[Query], *, held_out: bool) -> Iterator[str]:
    return (query.source for query in queries if query.source and query.held_out == held_out)
