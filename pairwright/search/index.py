"""A catalogue that can be searched. Methods import late, so that `pairwright.api` needs no scikit-learn."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Self

from pairwright.candidates.retriever import learn_statistics
from pairwright.core.errors import check_positive
from pairwright.core.run import Run, using
from pairwright.core.text import fold
from pairwright.faq.queries import Query, query_texts
from pairwright.matchers.base import Matcher
from pairwright.search.documents import Document, entries, has_similar_questions
from pairwright.search.ranker import Found as Found
from pairwright.search.ranker import Hit as Hit
from pairwright.search.ranker import Ranker
from pairwright.tables.listing import EMPTY_TEXT


class Index:
    """Get one from `api.index` or `api.load_index`."""

    def __init__(self, ranker: Ranker) -> None:
        self.ranker = ranker
        """Its documents, matchers and settings. Their form may change between releases."""

    @classmethod
    def build(
        cls, documents: Sequence[Document], retriever: Matcher | None, *, has_intents: bool,
        reuse: Self | None = None, learn: bool = True,
    ) -> Self:  # fmt: skip
        """It learns from intents, and from similar questions, unless `learn` is off.

        `reuse` is an index with the same retriever, whose embeddings are used again.
        """
        from pairwright.search.building import build_ranker

        has_intents = learn and (has_intents or has_similar_questions(documents))
        ranker = build_ranker(documents, retriever, has_intents, reuse.ranker if reuse else None)
        ranker.settings.learns = learn
        return cls(ranker)

    @classmethod
    def load(cls, folder: str | os.PathLike[str]) -> Self:
        from pairwright.search.storage import load_ranker

        return cls(load_ranker(Path(folder)))

    def save(self, folder: str | os.PathLike[str]) -> None:
        from pairwright.search.storage import save_ranker

        save_ranker(self.ranker, Path(folder))

    def update(self, documents: Sequence[Document], *, has_intents: bool) -> None:
        """Replace the catalogue. The matchers, the settings and a teacher's examples stay."""
        from pairwright.search.building import update_ranker

        self.ranker = update_ranker(self.ranker, documents, has_intents)

    def add_reranker(self, reranker: Matcher, *, enabled: bool = True) -> None:
        """Until `tune`, an enabled reranker alone sets the order. Its threshold applies if it has one."""
        learn_statistics(reranker, [each.text for each in self.ranker.retrieval.documents])
        self.ranker.reranker, settings = reranker, self.ranker.settings
        if enabled:
            has_threshold = reranker.calibrated or reranker.capabilities.uses_prompts
            settings.threshold = reranker.threshold if has_threshold else None
            settings.reranker_weight, settings.score_from = 1.0, "reranker"

    def tune(self, dev: Sequence[Query], run: Run) -> None:
        """Change the weights and thresholds, where queries with known answers clearly show better ones."""
        from pairwright.search.tuning import tune

        tune(self.ranker, dev, run)

    @property
    def threshold(self) -> float | None:
        """A score under it is no match. None where dev has not set one."""
        return self.ranker.settings.threshold

    def search(self, queries: Iterable[str | None], *, top: int = 1, run: Run | None = None) -> list[Found]:
        """An answer for each query, with up to `top` hits. A missing text is an empty one.

        Without a `run`, a stop raises `StoppedEarly`.
        """
        texts, ranker = query_texts(queries), self.ranker
        check_positive("--top", top)
        with using(run) as active:
            retrieved = ranker.retrieve([text for text in texts if text], top)
            lists = ranker.shortlists(retrieved, top, active if ranker.settings.reranker_weight else None)
            found = [ranker.decide(next(lists)) if text else Found(error=EMPTY_TEXT) for text in texts]
            if not run:
                active.raise_if_stopped()
        return [replace(each, hits=each.hits[:top]) for each in found]


def look_up(ranker: Ranker, text: str, count: int) -> list[Document]:
    """One entry for each key. Those that hold every word, or else the index's hits. Nothing is reranked."""
    words, catalogue = fold(text).split(), entries(ranker.retrieval.documents)

    def holds_words(entry: Document) -> bool:
        cells = (str(cell) for cell in entry.fields.values() if cell is not None)
        whole = fold(" ".join([entry.key, entry.text, *cells]))
        return all(word in whole for word in words)

    hits = ranker.shortlist(next(ranker.retrieve([text], count)), count).entries
    by_id = [each for each in catalogue if fold(each.key) == fold(text)]
    found: dict[str, Document] = {}
    for entry in [*by_id, *filter(holds_words, (*hits, *catalogue))] or hits:
        found.setdefault(entry.key, entry)
    return list(found.values())[:count]
