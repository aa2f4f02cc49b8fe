"""A corpus that can be searched: by BM25 and by a retriever, whose scores are fused, and then reranked."""

import copy
import os
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import accumulate, chain
from pathlib import Path
from typing import Self

import numpy as np

from pairwright.candidates.bm25 import Bm25, confidence
from pairwright.candidates.phrases import phrase_scores
from pairwright.candidates.ranking import standardised
from pairwright.candidates.retriever import choose_retriever, embed, learn_statistics, sampled_language
from pairwright.candidates.similar_terms import SimilarTerms
from pairwright.candidates.vectors import Vectors
from pairwright.core.errors import InputError
from pairwright.core.pair import Pair, chunked
from pairwright.core.run import Run
from pairwright.core.usage import Usage
from pairwright.matchers.base import Matcher
from pairwright.matchers.calibration import log_odds
from pairwright.matchers.coverage import TokenizingMatcher, is_unknown_text
from pairwright.matchers.dry_run import Workload
from pairwright.matchers.loading import MatcherLike
from pairwright.search.base import BaseIndex
from pairwright.search.documents import QUERIES_AT_ONCE, Document, Found, Hit
from pairwright.search.fusion import PHRASES, RERANKER, Candidates
from pairwright.search.passage_storage import Parts, load_parts, save_parts
from pairwright.search.windows import Windows, split_passages, window_texts
from pairwright.tables.corpus import Passage
from pairwright.tables.results import search_columns

DEPTH = 100
"""How many candidates BM25 and the retriever each propose."""

_READ_FOR_PHRASES = 30
_RERANKER_ALONE = 1000.0
"""At this weight, the other scores only break the reranker's ties."""


def choose_passage_retriever(given: MatcherLike | None, passages: Sequence[Passage]) -> Matcher | None:
    """None for `bm25`."""
    return choose_retriever(given, [each.content for each in passages], for_passages=True)


class PassageIndex(BaseIndex):
    """Get one from `api.index` or `api.load_index`."""

    def __init__(self, parts: Parts) -> None:
        self._parts, self._usage = parts, Usage()
        self.rows = {each.id: row for row, each in enumerate(parts.passages)}
        """Each passage's place, by its id."""

    @classmethod
    def build(
        cls, passages: Sequence[Passage], retriever: Matcher | None, *, reuse: Self | None = None
    ) -> Self:
        """`reuse` is an index with the same retriever, whose embeddings are used again."""
        parts = Parts(passages, Bm25.of(each.content for each in passages), {"bm25": 1.0})
        return cls(parts).with_retriever(retriever, reuse=reuse) if retriever else cls(parts)

    @classmethod
    def load(cls, folder: str | os.PathLike[str]) -> Self:
        return cls(load_parts(Path(folder)))

    def save(self, folder: str | os.PathLike[str]) -> None:
        save_parts(self._parts, Path(folder))

    # What it holds

    @property
    def passages(self) -> Sequence[Passage]:
        return self._parts.passages

    @property
    def keys(self) -> Collection[str]:
        return self.rows.keys()

    def title(self, key: str) -> str:
        passage = self.passages[self.rows[key]]
        return passage.title or passage.source

    @property
    def retriever(self) -> Matcher | None:
        return self._parts.retriever

    @property
    def reranker(self) -> Matcher | None:
        return self._parts.reranker if self.weights.get(RERANKER) else None

    @property
    def matchers(self) -> list[Matcher]:
        return [each for each in (self._parts.reranker, self.retriever) if each]

    @property
    def usage(self) -> Usage:
        return self._usage

    @property
    def weights(self) -> Mapping[str, float]:
        """Of `bm25`, `dense`, `terms`, `phrases` and `reranker` in the fusion."""
        return self._parts.weights

    @property
    def reranked(self) -> int:
        """How many candidates of a query the reranker scores."""
        return self._parts.reranked

    def result_columns(self, top: int) -> list[str]:
        fields = dict.fromkeys(name for each in self.passages for name in each.fields)
        return search_columns(list(fields), top, with_doubt=False, with_sources=True)

    def windows(self, row: int) -> list[str]:
        """The passage in parts that an encoder reads whole."""
        passage, windows = self.passages[row], self._parts.windows
        return (
            windows.texts(row, passage)
            if windows
            else window_texts(passage, *split_passages([passage], None))
        )

    def excerpt(self, query: str, row: int) -> str:
        """The window that has most of the query's rare terms."""
        texts = self.windows(row)
        return texts[int(self._parts.bm25.shared_weights(query, texts).argmax()) if len(texts) > 1 else 0]

    def embeddings(self) -> tuple[dict[str, Vectors], dict[str, Vectors]]:
        """Those of its windows and of its terms, by their texts."""
        windows, terms = self._parts.windows, self._parts.terms
        texts = chain.from_iterable(map(self.windows, range(len(self.passages))))
        return dict(
            zip(texts, windows.dense.vectors, strict=True)
        ) if windows else {}, terms.known if terms else {}

    # Searching

    def candidates(
        self, queries: Sequence[str], *, run: Run | None = None, depth: int = DEPTH
    ) -> Iterator[Candidates]:
        """In the order of BM25 and the retriever together. With a `run`, the reranker scores the first."""
        for some in filter(None, chunked(queries, QUERIES_AT_ONCE)):
            found = self._retrieved(some, depth)
            yield from self._reranked(list(found), run) if run and self._parts.reranker else found

    def _retrieved(self, queries: Sequence[str], depth: int) -> Iterator[Candidates]:
        bm25, windows = self._parts.bm25, self._parts.windows if self.weights.get("dense") else None
        if windows and self.retriever:
            vectors = embed(self.retriever, queries, "queries")
            nearest = windows.nearest(vectors, depth)
        for at, query in enumerate(queries):
            terms = bm25.query(query)
            rows = bm25.best(terms, depth) if self.weights.get("bm25") else np.zeros(0, np.int64)
            rows = np.union1d(rows, nearest[at]) if windows else rows
            signals = {"bm25": standardised(bm25.scores(terms, rows))}
            if windows:
                signals["bm25"] *= confidence(query, signals["bm25"])
                signals["dense"] = standardised(windows.scores(vectors[at], rows))
            if self._parts.terms and self.weights.get("terms"):
                signals["terms"] = standardised(self._parts.terms.scores(terms, rows))
            found = Candidates(query, rows, signals).in_order(self.weights)
            yield self._with_phrases(found) if self.weights.get(PHRASES) and len(rows) else found

    def _with_phrases(self, found: Candidates) -> Candidates:
        """The least of the best candidates' scores is 0, as is that of all the others, which stay behind."""
        best, signal = found.rows[:_READ_FOR_PHRASES], np.zeros(len(found.rows))
        scores = standardised(phrase_scores(found.query, [self.passages[row].content for row in best]))
        signal[: len(best)] = scores - scores.min()
        return replace(found, signals={**found.signals, PHRASES: signal}).in_order(self.weights)

    def _pairs(self, found: Candidates) -> list[Pair]:
        """An encoder would cut a long passage, so it reads the best window. Any other reads all."""
        reranker, query = self._parts.reranker, found.query
        cuts = isinstance(reranker, TokenizingMatcher) and not reranker.capabilities.uses_prompts
        rows = found.rows[: self.reranked].tolist()
        return [Pair(query, self.excerpt(query, row) if cuts else self.passages[row].content) for row in rows]

    def _reranked(self, found: list[Candidates], run: Run) -> Iterator[Candidates]:
        reranker, asked = self._parts.reranker, list(map(self._pairs, found))
        assert reranker
        scores = reranker.score(list(chain.from_iterable(asked)), run=run)
        self._usage += scores.usage
        values = log_odds(scores.scores) if reranker.capabilities.gives_probabilities else scores.scores
        for each, pairs, end in zip(found, asked, accumulate(map(len, asked)), strict=True):
            own = slice(end - len(pairs), end)
            error = next((e for e in scores.errors[own] if e and not is_unknown_text(e)), None)
            # A text outside the reranker's vocabulary gets the mean, and keeps its place by the others.
            signal, answered = np.zeros(len(pairs)), scores.answered[own]
            signal[answered] = standardised(values[own][answered])
            yield replace(each, signals={**each.signals, RERANKER: signal}, error=error)

    def _answers(self, texts: Sequence[str], top: int, run: Run | None) -> Iterator[Found]:
        for found in self.candidates(texts, run=run, depth=max(top, DEPTH)):
            if found.error or not len(found.rows):
                yield Found(error=found.error)
                continue
            rows, scores = found.ranked(self.weights)
            hits = list(map(self._hit, rows[:top].tolist(), scores[:top].tolist()))
            yield Found(match=hits[0].key, score=hits[0].score, hits=hits)

    def _hit(self, row: int, score: float) -> Hit:
        passage = self.passages[row]
        return Hit(
            key=passage.id, score=score, text=passage.text, entry=dict(passage.fields),
            title=self.title(passage.id), source=passage.source,
        )  # fmt: skip

    def workload(self, queries: Sequence[str], *, top: int = 1) -> Workload:
        if self.reranker:
            found = self.candidates(queries, depth=max(top, DEPTH))
            yield self.reranker, chain.from_iterable(map(self._pairs, found))

    def look_up(self, text: str, count: int) -> list[Document]:
        """The passage that has this id, and then the hits."""
        named = [self.rows[text]] if text in self.rows else []
        rows = dict.fromkeys([*named, *next(self.candidates([text])).rows.tolist()])
        passages = (self.passages[row] for row in list(rows)[:count])
        return [Document(key=each.id, text=each.text, role="entry") for each in passages]

    # Other indexes from this one, which stays as it is

    def with_retriever(self, retriever: Matcher, *, reuse: Self | None = None) -> Self:
        """Its weights stay. Where it had no retriever, all signals weigh the same."""
        known_windows, known_terms = reuse.embeddings() if reuse else ({}, {})
        windows = Windows.of(self.passages, retriever, known_windows)
        parts = replace(self._parts, retriever=retriever, windows=windows)
        # In English, similar terms add nothing to what the retriever finds.
        if parts.terms or known_terms or sampled_language([each.text for each in self.passages]) == "zh":
            width = windows.dense.vectors.shape[1]
            parts = replace(parts, terms=SimilarTerms.of(parts.bm25, retriever, width, known_terms))
        if not self.retriever:
            added = dict.fromkeys(["dense", "terms"] if parts.terms else ["dense"], self.weights["bm25"])
            parts = replace(parts, weights={**self.weights, **added})
        return self._with(parts)

    def with_fusion(
        self, weights: Mapping[str, float], *, reranker: Matcher | None = None, reranked: int | None = None
    ) -> Self:
        """Without a `reranker`, it has none. A part without a weight proposes no candidates."""
        parts = replace(self._parts, weights={name: float(each) for name, each in weights.items()})
        parts = replace(
            parts, reranker=reranker, reranked=(reranked or _affordable(reranker)) if reranker else 0
        )
        if fault := parts.fault:
            raise InputError(f"Cannot make this index: {fault}")
        return self._with(parts)

    def with_reranker(self, reranker: Matcher) -> Self:
        """It alone orders the best candidates."""
        learn_statistics(reranker, [each.content for each in self.passages])
        return self.with_fusion({**self.weights, RERANKER: _RERANKER_ALONE}, reranker=reranker)

    def without_reranker(self) -> Self:
        return self.with_fusion({**self.weights, RERANKER: 0})

    def updated(self, passages: Sequence[Passage]) -> Self:
        """With these passages, and the same models and weights. Only new texts are embedded."""
        new = self.build(passages, self.retriever, reuse=self)
        return new.with_fusion(self.weights, reranker=self._parts.reranker, reranked=self.reranked)

    def _with(self, parts: Parts) -> Self:
        other = copy.copy(self)
        other._parts, other._usage = parts, Usage()  # noqa: SLF001
        return other


def _affordable(reranker: Matcher) -> int:
    """How many candidates of a query it scores by default."""
    can = reranker.capabilities
    return DEPTH if can.lexical else 10 if can.costs_money else 20
