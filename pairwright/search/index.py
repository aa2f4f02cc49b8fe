"""A catalogue that can be searched. Methods import late, so that `pairwright.api` needs no scikit-learn."""

import copy
import os
import random
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Self

from pairwright.candidates.retriever import learn_statistics
from pairwright.core.pair import Pair, chunked
from pairwright.core.progress import progress
from pairwright.core.rules import Rules
from pairwright.core.run import Run
from pairwright.core.text import fold
from pairwright.core.usage import Usage
from pairwright.matchers.base import Matcher
from pairwright.matchers.dry_run import Workload
from pairwright.matchers.scoring import THIS_PROCESS, Workers
from pairwright.search.base import BaseIndex
from pairwright.search.documents import (
    QUERIES_AT_ONCE,
    Document,
    Found,
    Hit,
    Query,
    entries,
    has_similar_questions,
    right_keys,
)
from pairwright.tables.results import search_columns

if TYPE_CHECKING:
    from pairwright.search.building import Carried
    from pairwright.search.ranker import Ranker

CANDIDATES = 3
RANDOM_PER_NEIGHBOUR = 0.1
"""A pool also gets pairs at random, so that a student learns what unrelated texts look like."""

_Nearest = dict[str, str]
"""Each key, with the text of its entry that is most like the query."""


class Index(BaseIndex):
    """Get one from `api.index` or `api.load_index`."""

    def __init__(self, ranker: "Ranker") -> None:
        self._ranker = ranker

    @classmethod
    def build(
        cls, documents: Sequence[Document], retriever: Matcher | None, *, has_intents: bool,
        reuse: Self | None = None, learn: bool = True, retired: Sequence[Document] = (),
    ) -> Self:  # fmt: skip
        """It learns from intents, and from similar questions, unless `learn` is off.

        `reuse` is an index with the same retriever, whose embeddings are used again.
        """
        from pairwright.search.building import build_ranker

        has_intents = learn and (has_intents or has_similar_questions(documents))
        old = reuse._ranker if reuse else None  # noqa: SLF001
        ranker = build_ranker(documents, retriever, has_intents, old)
        ranker.settings.learns, ranker.retired = learn, retired
        return cls(ranker)

    @classmethod
    def load(cls, folder: str | os.PathLike[str]) -> Self:
        from pairwright.search.storage import load_ranker

        return cls(load_ranker(Path(folder)))

    def save(self, folder: str | os.PathLike[str]) -> None:
        from pairwright.search.storage import save_ranker

        save_ranker(self._ranker, Path(folder))

    # What it holds

    @property
    def documents(self) -> Sequence[Document]:
        return self._ranker.retrieval.documents

    @property
    def keys(self) -> Collection[str]:
        return self._ranker.retrieval.numbers.keys()

    def title(self, key: str) -> str:
        return self._ranker.retrieval.title(key)

    @property
    def retriever(self) -> Matcher | None:
        return self._ranker.retriever

    @property
    def reranker(self) -> Matcher | None:
        return self._ranker.reranker if self._ranker.settings.reranker_weight else None

    @property
    def matchers(self) -> list[Matcher]:
        return [each for each in (self._ranker.reranker, self.retriever) if each]

    @property
    def usage(self) -> Usage:
        return self._ranker.usage

    @property
    def learns(self) -> bool:
        return self._ranker.settings.learns

    @property
    def threshold(self) -> float | None:
        """A score under it is no match. None where dev has not set one."""
        return self._ranker.settings.threshold

    def passes(self, hit: Hit) -> bool:
        return self._ranker.passes(hit)

    @property
    def unanswerable(self) -> Sequence[str]:
        """The dev queries without an answer that it keeps, to refuse others like them."""
        return self._ranker.unanswerable.texts if self._ranker.unanswerable else []

    @property
    def has_classifier(self) -> bool:
        return self._ranker.retrieval.intents is not None

    @property
    def has_doubt_threshold(self) -> bool:
        return self._ranker.settings.doubt_threshold is not None

    @property
    def flags_doubts(self) -> bool:
        return self._ranker.flags_doubts

    # Searching

    def result_columns(self, top: int) -> list[str]:
        fields = dict.fromkeys(name for each in self.documents for name in each.fields)
        return search_columns(list(fields), top, with_doubt=self.has_doubt_threshold)

    def _answers(self, texts: Sequence[str], top: int, run: Run | None) -> Iterator[Found]:
        lists = self._ranker.shortlists(self._ranker.retrieve(texts, top), top, run)
        return (replace(each, hits=each.hits[:top]) for each in map(self._ranker.decide, lists))

    def workload(self, queries: Sequence[str], *, top: int = 1) -> Workload:
        if self.reranker:
            yield self.reranker, self._ranker.pairs_to_rerank(queries, top)

    def look_up(self, text: str, count: int) -> list[Document]:
        """Those that have the id or hold every word, or else the hits."""
        words, catalogue = fold(text).split(), entries(self.documents)

        def holds_words(entry: Document) -> bool:
            cells = (str(cell) for cell in entry.fields.values() if cell is not None)
            whole = fold(" ".join([entry.key, entry.text, *cells]))
            return all(word in whole for word in words)

        hits = self._ranker.shortlist(next(self._ranker.retrieve([text], count)), count).entries
        by_id = [each for each in catalogue if fold(each.key) == fold(text)]
        found: dict[str, Document] = {}
        for entry in [*by_id, *filter(holds_words, (*hits, *catalogue))] or hits:
            found.setdefault(entry.key, entry)
        return list(found.values())[:count]

    # Making pairs

    def pairs(
        self, queries: Sequence[str], count: int = CANDIDATES, workers: Workers = THIS_PROCESS
    ) -> list[Pair]:
        """Each query with the closest entry of each of its `count` best keys, and at times one at random.

        A query's pairs form a group, and `fields` has each pair's `key`. Nothing is reranked.
        """
        generator, catalogue, pairs = random.Random(0), entries(self.documents), []
        found = self._nearest([(query, []) for query in queries], count, workers)
        for number, (query, nearest) in enumerate(zip(queries, found, strict=True), 1):
            partners = dict(nearest)
            if generator.random() < count * RANDOM_PER_NEIGHBOUR:
                entry = generator.choice(catalogue)
                partners.setdefault(entry.key, entry.text)
            for pair in _group(query, number, partners):
                way = "neighbour" if pair.fields["key"] in nearest else "random"
                pairs.append(replace(pair, fields={**pair.fields, "found_as": way}))
        return pairs

    def labelled_pairs(self, queries: Sequence[Query], count: int = CANDIDATES) -> list[Pair]:
        """Like `pairs`, with labels. The right keys are added, and none at random."""
        asked = list(right_keys(queries).items())
        found = zip(asked, self._nearest(asked, count, THIS_PROCESS), strict=True)
        return [
            replace(pair, label=float(pair.fields["key"] in right))
            for number, ((query, right), nearest) in enumerate(found, 1)
            for pair in _group(query, number, nearest, right)
        ]

    def _nearest(
        self, asked: Sequence[tuple[str, list[str]]], count: int, workers: Workers
    ) -> Iterator[_Nearest]:
        """Each of `asked` is a query, and the keys to add to its best ones."""
        search = partial(Index._nearest_in_chunk, count=count)
        with progress("Finding neighbours", len(asked)) as advance:
            for found in workers.map(search, self, chunked(asked, QUERIES_AT_ONCE)):
                yield from found
                advance(len(found))

    def _nearest_in_chunk(self, asked: Sequence[tuple[str, list[str]]], count: int) -> list[_Nearest]:
        # By ranks, as every release has: a run that is resumed must find the pairs that it has paid for.
        ranker, found = self._ranker.with_settings(fusion="ranks"), []
        for query, (_, added) in zip(ranker.retrieve([text for text, _ in asked], count), asked, strict=True):
            best = {entry.key: entry.text for entry in ranker.shortlist(query, count).entries}
            best |= {key: ranker.retrieval.closest_entry(query, key).text for key in added if key not in best}
            found.append(best)
        return found

    # Changing it

    def update(self, documents: Sequence[Document], *, has_intents: bool) -> None:
        """Replace the catalogue. The matchers, the settings and a teacher's examples stay."""
        from pairwright.search.building import update_ranker

        self._ranker = update_ranker(self._ranker, documents, has_intents)

    def add_reranker(self, reranker: Matcher, *, enabled: bool = True) -> None:
        """Until `tune`, an enabled reranker alone sets the order. Its threshold applies if it has one."""
        learn_statistics(reranker, [each.text for each in self.documents])
        self._ranker = replace(self._ranker, reranker=reranker)
        settings = self._ranker.settings
        if enabled:
            has_threshold = reranker.calibrated or reranker.capabilities.uses_prompts
            settings.threshold = reranker.threshold if has_threshold else None
            settings.reranker_weight, settings.score_from = 1.0, "reranker"

    def tune(self, dev: Sequence[Query], run: Run) -> bool:
        """Change the weights and thresholds, where dev clearly shows better ones. Returns whether any did."""
        from pairwright.search.tuning import tune

        before = self._ranker.settings.model_copy()
        tune(self._ranker, dev, run)
        return self._ranker.settings != before

    def tuning_workload(self, dev: Sequence[Query]) -> Workload:
        from pairwright.search.tuning import tuning_workload

        return tuning_workload(self._ranker, dev)

    # Other indexes from this one, which stays as it is

    def copy(self) -> "Index":
        return Index(self._ranker.with_settings())

    def without_reranker(self) -> "Index":
        return Index(replace(self._ranker.with_reranking_off(), reranker=None))

    def with_rules(self, never_match: Rules) -> "Index":
        """A key is no hit where its entries break one of these with the query."""
        ruled = copy.copy(self)
        ruled._ranker = self._ranker.with_settings(never_match=never_match.all)  # noqa: SLF001
        return ruled

    def with_doubt_threshold(self) -> "Index":
        from pairwright.search.building import estimate_doubt_threshold

        if self.has_doubt_threshold:
            return self
        return Index(self._ranker.with_settings(doubt_threshold=estimate_doubt_threshold(self._ranker)))

    def with_keys(self, moves: Mapping[str, str]) -> "Index":
        """It answers with the keys that its own have moved to, so that a new id is no wrong answer."""
        return _WithNewKeys(self._ranker, moves)

    def carry_examples(self, documents: Sequence[Document]) -> "Carried":
        """What it has learned, for the edited catalogue that has these `documents`."""
        from pairwright.search.building import carry_examples

        return carry_examples([*self.documents, *self._ranker.retired], documents)

    def rebuilt(
        self, documents: Sequence[Document], *, retired: Sequence[Document], reranker: Matcher | None = None
    ) -> "Index":
        """With the same retriever and settings. A `reranker` takes the place of its own."""
        from pairwright.search.building import build_ranker

        ranker = build_ranker(documents, self.retriever, self.learns, self._ranker, update=True)
        return Index(replace(ranker, retired=retired, reranker=reranker or ranker.reranker))


class _WithNewKeys(Index):
    def __init__(self, ranker: "Ranker", moves: Mapping[str, str]) -> None:
        super().__init__(ranker)
        self._moves = moves

    def search(self, queries: Iterable[str | None], *, top: int = 1, run: Run | None = None) -> list[Found]:
        return [
            replace(
                found,
                match=found.match and self._moves[found.match],
                hits=[replace(hit, key=self._moves[hit.key]) for hit in found.hits],
            )
            for found in super().search(queries, top=top, run=run)
        ]


def _group(query: str, number: int, partners: _Nearest, right: Collection[str] = ()) -> Iterator[Pair]:
    """A text that stands under two keys makes one pair: under a `right` key, or else under the first."""
    keys = {text: key for key, text in reversed(partners.items())}
    keys |= {text: key for key, text in partners.items() if key in right}
    for text, key in reversed(keys.items()):
        yield Pair(query, text, group=str(number), fields={"group": number, "key": key})
