"""What the routes ask of a matcher or an index. Each method gives a result for each item of a batch."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any

from pairwright.core.errors import InputError
from pairwright.core.records import Field, field_names
from pairwright.core.run import Run, resume_after_outage
from pairwright.matchers.base import Matcher
from pairwright.matchers.capabilities import Embedder
from pairwright.matchers.labelling import ResultLayout
from pairwright.matchers.observing import awaits_statistics
from pairwright.matchers.sides import Side, fields_for, read_pair
from pairwright.search.index import Index
from pairwright.search.lookup import look_up
from pairwright.search.ranker import Found
from pairwright.tables.table import Row, clean_text


class Service:
    def __init__(
        self, served: Matcher | Index, name: str, run: Run, fields: Sequence[str] | None = None,
        saved_at: datetime | None = None,
    ) -> None:  # fmt: skip
        self.name, self.run, self.saved_at = name, run, saved_at
        self.index = served if isinstance(served, Index) else None
        matchers = (
            [served.ranker.reranker, served.ranker.retriever] if isinstance(served, Index) else [served]
        )
        self.matcher = next(filter(None, matchers), None)
        self.embedder = next((each for each in reversed(matchers) if isinstance(each, Embedder)), None)
        self.models = [each.spec.short_name for each in reversed(matchers) if each] or ["bm25"]
        self.fields = fields_for(self.matcher, fields) if self.matcher else []
        for matcher in filter(None, matchers):
            _check_servable(matcher, run, self.fields)

    @property
    def routes(self) -> list[str]:
        needs = {
            "/match": self.matcher,
            "/search": self.index,
            "/v1/rerank": self.matcher,
            "/v1/embeddings": self.embedder,
        }
        return [route for route, part in needs.items() if part is not None]

    def warm_up(self) -> None:
        """Shows that a new version can answer, where that costs nothing, before any request depends on it."""
        if self.matcher and self.matcher.capabilities.costs_money:
            return
        if self.index is not None:
            self.search([(self.index.ranker.retrieval.documents[0].text, 1)])
        else:
            side = dict.fromkeys(field_names(self.fields), "a") or "a"
            self.match([(side, side)])

    def match(self, sides: list[tuple[Side, Side]]) -> list[Row]:
        assert self.matcher
        resume_after_outage(self.run)
        pairs = [read_pair(a, b, self.fields) for a, b in sides]
        return list(ResultLayout([], self.matcher).rows(pairs, self.matcher.score(pairs, run=self.run)))

    def lacks_record(self, a: Side, b: Side) -> bool:
        """Whether the matcher refuses this pair because a side is no record."""
        return bool(self.matcher and self.matcher.training.record_errors([read_pair(a, b, self.fields)])[0])

    def search(self, queries: list[tuple[str, int]]) -> list[Found]:
        assert self.index is not None
        resume_after_outage(self.run)
        texts, tops = zip(*queries, strict=True)
        found = self.index.search(texts, top=max(tops), run=self.run)
        return [replace(each, hits=each.hits[:top]) for each, top in zip(found, tops, strict=True)]

    def look_up(self, queries: list[tuple[str, int]]) -> list[list[Row]]:
        assert self.index is not None
        ranker = self.index.ranker
        return [
            [
                {"key": each.key, "title": ranker.retrieval.title(each.key), "text": each.text}
                for each in look_up(ranker, clean_text(text), top)
            ]
            for text, top in queries
        ]

    def embed(self, texts: list[str]) -> Sequence[Any]:
        assert isinstance(self.embedder, Embedder)
        return list(self.embedder.embed(list(map(clean_text, texts))))


def _check_servable(matcher: Matcher, run: Run, fields: Sequence[Field]) -> None:
    if awaits_statistics(matcher):
        raise InputError(f"{matcher.name} must first learn which terms are rare. Use `pairwright train`.")
    if not matcher.capabilities.answers_at_once:
        raise InputError(f"A server must answer at once, so {matcher.name} cannot have batch=true.")
    # An LLM reads the file of its examples with the fields of this sample.
    record = {name: name for name in field_names(fields)}
    sample = [read_pair(record, record, fields)] if fields and matcher.capabilities.uses_prompts else []
    matcher.prepare(sample, run=run)
