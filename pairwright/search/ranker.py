"""The steps of a search: retrieve, rerank, and apply the threshold."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from itertools import accumulate, chain
from typing import Literal

import numpy as np
from pydantic import BaseModel, ConfigDict

from pairwright.candidates.ranking import exactness, reciprocal_rank_fusion
from pairwright.candidates.retriever import embed
from pairwright.core.pair import Pair, chunked
from pairwright.core.rules import Rules
from pairwright.core.run import Run
from pairwright.core.usage import Usage
from pairwright.matchers.base import Matcher
from pairwright.matchers.coverage import is_unknown_text
from pairwright.matchers.manifest import Word
from pairwright.search.barring import BarredKeys
from pairwright.search.documents import QUERIES_AT_ONCE, Document, Found, Hit
from pairwright.search.retrieval import KernelRidgeParams, Retrieval, Retrieved
from pairwright.search.unanswerable import Relatedness, Unanswerable

RERANKED = 10


class Settings(BaseModel):
    """`index.json`: all that was chosen when the index was built. An update keeps it."""

    model_config = ConfigDict(allow_inf_nan=False)

    holds: Literal["catalogue"] = "catalogue"
    learns: bool = True
    recipe: KernelRidgeParams | None = None
    fusion: Literal["ranks", "scores"] = "scores"
    """What is summed: reciprocal ranks, or standardised scores."""
    weights: dict[str, float] = {}
    """The weight of each ranking in the fusion."""
    reranker_weight: float = 0
    """From 0 to 1; retrieval has the rest. At 0 the reranker is not called."""
    score_from: Literal["retrieval", "reranker"] = "retrieval"
    threshold: float | None = None
    """A best score under it is no match."""
    unanswerable_margin: float | None = None
    """A query is also no match if it is closer, by more than this, to a dev query that has no answer."""
    doubt_threshold: float | None = None
    """A match is doubtful unless its score times the query's `known_share` is above it.

    With None, no match is.
    """
    never_match: list[tuple[Word, Word]] = []
    """Its matchers' own rules hold too."""
    documents: int = 0
    """How many were saved. With `parts`, it detects a damaged folder."""
    parts: list[str] = []


@dataclass(frozen=True)
class Shortlist:
    """One query's best keys, in the order of retrieval."""

    query: str
    entries: list[Document]
    scores: dict[str, list[float]]
    """Under `retrieval`, and under `reranker` once it has scored them."""
    error: str | None = None
    leads: Sequence[float] = ()
    """For each entry: by how much a dev query without an answer is closer to the query."""
    known_share: float = 1.0
    unrelated: bool = False
    """The query shares neither words nor meaning with the catalogue."""

    @property
    def rankings(self) -> dict[str, list[int]]:
        scores = self.scores.get("reranker", [])
        by_reranker = sorted(range(len(scores)), key=lambda at: (-round(scores[at], 9), -self.exactness(at)))
        return {"retrieval": list(range(len(self.entries))), "reranker": by_reranker}

    def exactness(self, rank: int) -> int:
        return exactness(self.query, self.entries[rank].text)


@dataclass
class Ranker:
    retrieval: Retrieval
    settings: Settings
    retriever: Matcher | None
    reranker: Matcher | None
    usage: Usage = field(default_factory=Usage)
    unanswerable: Unanswerable | None = None
    retired: Sequence[Document] = ()
    """Entries that have left the catalogue, and their examples. They are not searched."""

    @cached_property
    def _relatedness(self) -> Relatedness:
        return Relatedness(self.retrieval, self.retriever)

    @cached_property
    def _barred(self) -> BarredKeys:
        theirs = (rule for each in (self.retriever, self.reranker) if each for rule in each.never_match)
        return BarredKeys(Rules([*self.settings.never_match, *theirs]), self.retrieval)

    def with_settings(self, **settings: object) -> "Ranker":
        return replace(self, settings=self.settings.model_copy(update=settings))

    def with_reranking_off(self) -> "Ranker":
        """A threshold on the reranker's scores says nothing about those of retrieval."""
        threshold = self.settings.threshold if self.settings.score_from == "retrieval" else None
        return self.with_settings(reranker_weight=0, score_from="retrieval", threshold=threshold)

    def retrieve(self, texts: Sequence[str], top: int) -> Iterator[Retrieved]:
        for some in filter(None, chunked(texts, QUERIES_AT_ONCE)):
            vectors = embed(self.retriever, some, "queries") if self.retriever else None
            yield from self.retrieval.retrieve(some, vectors, top)

    def pairs_to_rerank(self, texts: Sequence[str], top: int) -> Iterator[Pair]:
        for query in self.retrieve(texts, top):
            yield from (Pair(query.text, e.text) for e in self.shortlist(query, RERANKED).entries)

    def shortlists(self, queries: Iterable[Retrieved], top: int, run: Run | None) -> Iterator[Shortlist]:
        """With a `run`, the reranker scores them too."""
        count = max(top, RERANKED) if run else top
        for some in filter(None, chunked(queries, QUERIES_AT_ONCE)):
            lists = [
                replace(self.shortlist(query, count), unrelated=self._relatedness.is_unrelated(query))
                for query in some
            ]
            yield from self._reranked(some, lists, run) if run else lists

    def fusion(self, query: Retrieved) -> Callable[[Mapping[str, float]], list[int]]:
        """Gives the query's keys in their order under any weights."""
        keys = list(dict.fromkeys(chain.from_iterable(query.rankings.values())))
        signals = cache(lambda: self.retrieval.signals(query, keys))

        def order(weights: Mapping[str, float]) -> list[int]:
            by_rank = reciprocal_rank_fusion(query.rankings, weights, query.exact_keys.__contains__)
            if self.settings.fusion == "ranks" or np.count_nonzero(list(weights.values())) < 2 or not keys:
                return by_rank
            totals = sum(weights.get(name, 0) * signal for name, signal in signals().items())
            return sorted(by_rank, key=dict(zip(keys, np.round(-totals, 4), strict=True)).__getitem__)

        return order

    def shortlist(self, query: Retrieved, count: int) -> Shortlist:
        keys = self.fusion(query)(self.settings.weights)
        if self.retrieval.trusts_exact_texts:
            keys = list(dict.fromkeys([*query.exact_keys, *keys]))
        if barred := self._barred.for_query(query.text):
            keys = [key for key in keys if key not in barred]
        best = self.retrieval.closest_entries(query, keys[:count])
        best = [(entry, score) for entry, score in best if self.retrieval.numbers[entry.key] not in barred]
        entries, scores = [entry for entry, _ in best], [score for _, score in best]
        leads = self.unanswerable.leads(query, [e.key for e in entries]) if self.unanswerable else []
        return Shortlist(
            query.text, entries, {"retrieval": scores}, leads=leads, known_share=query.known_share
        )

    def _reranked(self, queries: list[Retrieved], lists: list[Shortlist], run: Run) -> Iterator[Shortlist]:
        assert self.reranker
        # A fixed number, so that asking for more hits changes neither the match nor the cost.
        asked = [each.entries[:RERANKED] for each in lists]
        pairs = [Pair(query.text, e.text) for query, some in zip(queries, asked, strict=True) for e in some]
        scores = self.reranker.score(pairs, run=run)
        self.usage += scores.usage
        for shortlist, some, end in zip(lists, asked, accumulate(map(len, asked)), strict=True):
            rows = slice(end - len(some), end)
            found, errors = scores.scores[rows], scores.errors[rows]
            if scores.answered[rows].any():  # An entry that the reranker cannot read comes last.
                found = np.where(list(map(is_unknown_text, errors)), np.nanmin(found) - 1e-6, found)
                errors = [error for error in errors if not is_unknown_text(error)]
            both = shortlist.scores | {"reranker": found.tolist()}
            yield replace(shortlist, scores=both, error=next(filter(None, errors), None))

    def decide(self, shortlist: Shortlist) -> Found:
        settings = self.settings
        if shortlist.error or not shortlist.entries:
            return Found(error=shortlist.error)
        weights = {"retrieval": 1 - settings.reranker_weight, "reranker": settings.reranker_weight}
        scores, hits = shortlist.scores[settings.score_from], list[Hit]()
        order = reciprocal_rank_fusion(shortlist.rankings, weights, shortlist.exactness)
        for rank in order:
            entry = shortlist.entries[rank]
            # Ranks decide the order, so a score is capped at that of the previous hit.
            score = min(scores[rank : rank + 1] + [hit.score for hit in hits[-1:]])
            title = self.retrieval.title(entry.key)
            hits.append(
                Hit(key=entry.key, score=score, text=entry.text, entry=dict(entry.fields), title=title)
            )
        settled = self.retrieval.trusts_exact_texts and shortlist.exactness(order[0])
        if not (settled or self.passes(hits[0])) or self._is_unanswerable(shortlist, order[0]):
            return Found(score=hits[0].score, hits=hits)
        doubtful = self._is_doubtful(shortlist, order[0])
        return Found(match=hits[0].key, score=hits[0].score, hits=hits, doubtful=doubtful)

    @property
    def _reranker_decides(self) -> bool:
        """A reranker with a threshold has judged the pair itself, which is better evidence."""
        return self.settings.score_from == "reranker" and self.settings.threshold is not None

    @property
    def flags_doubts(self) -> bool:
        return self.settings.doubt_threshold is not None and not self._reranker_decides

    def _is_unanswerable(self, shortlist: Shortlist, rank: int) -> bool:
        if shortlist.unrelated and not self._reranker_decides:
            return True
        margin = self.settings.unanswerable_margin
        if margin is None or not shortlist.leads or shortlist.exactness(rank):
            return False
        return shortlist.leads[rank] > margin

    def _is_doubtful(self, shortlist: Shortlist, rank: int) -> bool:
        least = self.settings.doubt_threshold
        if least is None or not self.flags_doubts or shortlist.exactness(rank):
            return False
        return shortlist.scores["retrieval"][rank] * shortlist.known_share <= least

    def passes(self, hit: Hit) -> bool:
        return self.settings.threshold is None or hit.score >= self.settings.threshold
