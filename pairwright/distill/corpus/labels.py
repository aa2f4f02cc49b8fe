"""Queries, and what is known of the passages for each.

A passage goes by a digest of its text here, so its labels outlive a new id and end with an edit.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from pairwright.core.pair import Pair
from pairwright.core.text import canonical
from pairwright.storage.digest import digest
from pairwright.tables.corpus import Passage
from pairwright.tables.qrels import Qrels

_ONE_LOGGED_QUERY_IN = 4
_ONE_PASSAGE_IN = 5


class Corpus:
    def __init__(self, passages: Sequence[Passage]) -> None:
        self.passages = passages
        self.digests = [digest(each.content) for each in passages]
        self.rows: dict[str, list[int]] = {}
        """Of each digest. There are several where a text is repeated."""
        for row, name in enumerate(self.digests):
            self.rows.setdefault(name, []).append(row)

    def passage(self, name: str) -> Passage:
        return self.passages[self.rows[name][0]]


@dataclass(frozen=True)
class Query:
    text: str
    source: str | None = None
    """The passage that it was written for. None for a query from the log."""

    @cached_property
    def held_out(self) -> bool:
        """By a hash, so that no update moves it. All that was written for one passage is on one side."""
        if self.source:
            return int(digest(self.source), 16) % _ONE_PASSAGE_IN == 0
        return int(digest(canonical(self.text)), 16) % _ONE_LOGGED_QUERY_IN == 0


def query_pair(query: Query, passage: str, text: str, label: float | None = None) -> Pair:
    return Pair(
        query.text,
        text,
        label,
        fields={"passage": passage, "written_for": query.source, "labelled_by": "teacher"},
    )


def query_of(pair: Pair) -> Query:
    return Query(pair.text_a, pair.fields["written_for"])


class Labels:
    """Of the passages that the corpus has now, and of no query of the test."""

    def __init__(self, corpus: Corpus, pairs: Iterable[Pair], tested: Collection[str] = ()) -> None:
        self.corpus = corpus
        self.of: dict[Query, dict[str, Pair]] = defaultdict(dict)
        for pair in pairs:
            query, passage = query_of(pair), pair.fields["passage"]
            is_present = passage in corpus.rows and (query.source is None or query.source in corpus.rows)
            if is_present and canonical(query.text) not in tested:
                self.of[query][passage] = pair

    def matches(self, query: Query) -> list[str]:
        return [name for name, pair in self.of[query].items() if pair.hard_label == 1]

    def is_rejected(self, query: Query) -> bool:
        """Whether the teacher says that the passage does not answer the query that was written for it."""
        return query.source is not None and query.source not in self.matches(query)

    @cached_property
    def queries(self) -> list[Query]:
        return [query for query in self.of if not self.is_rejected(query)]

    @cached_property
    def held_out(self) -> list[Query]:
        """One that has no match cannot be measured."""
        return [query for query in self.queries if query.held_out and self.matches(query)]

    @cached_property
    def held_out_passages(self) -> set[str]:
        return {query.source for query in self.queries if query.source and query.held_out}

    @cached_property
    def for_training(self) -> list[Pair]:
        """No passage that a held-out query was written for is among them, not even as a negative."""
        return [
            Pair(pair.text_a, pair.text_b, float(pair.hard_label == 1), group=query.text)
            for query in self.queries
            for name, pair in self.of[query].items()
            if not (query.held_out or name in self.held_out_passages)
        ]

    def qrels(self, queries: Iterable[Query]) -> Qrels:
        """A query's text is its id."""
        passages, rows = self.corpus.passages, self.corpus.rows
        return {
            query.text: {passages[row].id: 1 for name in self.matches(query) for row in rows[name]}
            for query in queries
        }
