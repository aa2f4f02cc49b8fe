"""A catalogue that can be searched."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate, islice
from typing import TYPE_CHECKING, Any

from pairwright.core.errors import InputError, check_positive
from pairwright.core.matchers.base import Matcher
from pairwright.core.pair import Pair
from pairwright.core.runs.run import Run, using
from pairwright.core.text import is_blank
from pairwright.core.usage import Usage
from pairwright.data.listing import EMPTY_TEXT
from pairwright.data.reader import clean_text
from pairwright.search.catalogue import Document
from pairwright.search.fusion import reciprocal_rank_fusion
from pairwright.search.settings import Settings
from pairwright.search.ties import sameness

if TYPE_CHECKING:  # `pairwright.api` names this module's classes, and must not wait for scikit-learn.
    from pairwright.search.retrieval import Retrieval, Retrieved

RERANKED = 10
QUERIES_AT_ONCE = 256


@dataclass(frozen=True, kw_only=True)
class Hit:
    key: str
    """The intent, or else the entry's id, or else its text."""
    score: float
    text: str
    """The key's entry that is most like the query."""
    entry: dict[str, Any]
    """That entry's row in the catalogue."""


@dataclass(frozen=True, kw_only=True)
class Found:
    match: str | None = None
    """The first hit's key. None where its score is under the index's threshold, or the query failed."""
    score: float | None = None
    hits: list[Hit] = field(default_factory=list)
    """The best first, whatever the threshold."""
    error: str | None = None

    def _first(self, count: int) -> "Found":
        return replace(self, hits=self.hits[:count])


@dataclass(frozen=True)
class Shortlist:
    """One query's best keys, in the order of retrieval."""

    query: str
    entries: list[Document]
    scores: dict[str, list[float]]
    """By where they are from."""
    error: str | None = None

    @property
    def rankings(self) -> dict[str, list[int]]:
        scores = self.scores.get("reranker", [])
        by_reranker = sorted(range(len(scores)), key=lambda at: (-round(scores[at], 9), -self.sameness(at)))
        return {"retrieval": list(range(len(self.entries))), "reranker": by_reranker}

    def sameness(self, place: int) -> int:
        return sameness(self.query, self.entries[place].text)


class Index:
    """Get one from `api.index` or `api.load_index`."""

    def __init__(
        self, retrieval: "Retrieval", settings: Settings, retriever: Matcher | None, reranker: Matcher | None
    ) -> None:
        self._retrieval, self._settings = retrieval, settings
        self._retriever, self._reranker = retriever, reranker
        self._usage = Usage()

    @property
    def threshold(self) -> float | None:
        """A score under it is no match. None where the best hit always counts."""
        return self._settings.threshold

    def search(self, queries: Sequence[str], *, top: int = 1, run: Run | None = None) -> list[Found]:
        """An answer for each query, with up to `top` hits. Without a `run`, a stop raises `StoppedEarly`."""
        if isinstance(queries, str):
            raise InputError("`queries` is a list of texts, not one text.")
        check_positive("--top", top)
        texts = ["" if is_blank(query) else clean_text(query) for query in queries]
        with using(run) as active:
            retrieved = self._retrieve([text for text in texts if text], top)
            lists = self._shortlists(retrieved, top, active if self._settings.reranker_weight else None)
            found = [
                self._decide(next(lists))._first(top) if text else Found(error=EMPTY_TEXT) for text in texts
            ]
            if not run:
                active.raise_if_stopped()
        return found

    def _retrieve(self, texts: Sequence[str], top: int) -> Iterator["Retrieved"]:
        from pairwright.search.retriever import embed

        for start in range(0, len(texts), QUERIES_AT_ONCE):
            some = texts[start : start + QUERIES_AT_ONCE]
            vectors = embed(self._retriever, some, "queries") if self._retriever else None
            yield from self._retrieval.retrieve(some, vectors, top)

    def _pairs_to_rerank(self, texts: Sequence[str], top: int) -> Iterator[Pair]:
        for query in self._retrieve(texts, top):
            yield from (Pair(query.text, e.text) for e in self._shortlist(query, RERANKED).entries)

    def _shortlists(self, queries: Iterator["Retrieved"], top: int, run: Run | None) -> Iterator[Shortlist]:
        """With a `run`, the reranker scores them too."""
        while some := list(islice(queries, QUERIES_AT_ONCE)):
            lists = [self._shortlist(query, max(top, RERANKED) if run else top) for query in some]
            yield from self._reranked(some, lists, run) if run else lists

    def _shortlist(self, query: "Retrieved", count: int) -> Shortlist:
        keys = reciprocal_rank_fusion(query.rankings, self._settings.weights, query.own_keys.__contains__)[
            :count
        ]
        closest = self._retrieval.closest_entries(query, keys)
        return Shortlist(
            query.text, [entry for entry, _ in closest], {"retrieval": [fit for _, fit in closest]}
        )

    def _reranked(self, queries: list["Retrieved"], lists: list[Shortlist], run: Run) -> Iterator[Shortlist]:
        assert self._reranker
        # Never more than the first few, so that asking for more hits changes neither the match nor the bill.
        asked = [each.entries[:RERANKED] for each in lists]
        pairs = [Pair(query.text, e.text) for query, some in zip(queries, asked, strict=True) for e in some]
        scores = self._reranker.score(pairs, run=run)
        self._usage += scores.usage
        for shortlist, some, end in zip(lists, asked, accumulate(map(len, asked)), strict=True):
            rows = slice(end - len(some), end)
            error = next(filter(None, scores.errors[rows]), None)
            yield replace(
                shortlist, scores=shortlist.scores | {"reranker": scores.scores[rows].tolist()}, error=error
            )

    def _decide(self, shortlist: Shortlist) -> Found:
        settings = self._settings
        if shortlist.error or not shortlist.entries:
            return Found(error=shortlist.error)
        weights = {"retrieval": 1 - settings.reranker_weight, "reranker": settings.reranker_weight}
        scores, hits = shortlist.scores[settings.score_from], list[Hit]()
        for place in reciprocal_rank_fusion(shortlist.rankings, weights, shortlist.sameness):
            entry = shortlist.entries[place]
            # Ranks decide the order, so a score is held down to that of the hit before it.
            score = min(scores[place : place + 1] + [hit.score for hit in hits[-1:]])
            hits.append(Hit(key=entry.key, score=score, text=entry.text, entry=dict(entry.fields)))
        return Found(match=hits[0].key if self._passes(hits[0]) else None, score=hits[0].score, hits=hits)

    def _passes(self, hit: Hit) -> bool:
        return self.threshold is None or hit.score >= self.threshold
