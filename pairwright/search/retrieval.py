"""A catalogue's keys, ranked for a query in up to three ways."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import bm25s
import numpy as np
from numpy.typing import NDArray

from pairwright.core.text import tokenize
from pairwright.search.catalogue import Document
from pairwright.search.intents import Examples, Features, IntentModel, Matrix
from pairwright.search.terms import Places, Terms
from pairwright.search.ties import Variants
from pairwright.search.vectors import VectorIndex, Vectors

_DEPTH = 50


@dataclass(frozen=True)
class Retrieved:
    text: str
    rankings: dict[str, list[int]]
    """Of keys, by their numbers."""
    terms: Any
    vector: Vectors | None
    intent_scores: Matrix | None
    own_keys: list[int]
    """Those with an entry that is the query's own text."""


class Retrieval:
    def __init__(self, documents: Sequence[Document], dense: VectorIndex | None) -> None:
        self.documents, self.dense = documents, dense
        self.intents: IntentModel | None = None
        self.numbers = {key: number for number, key in enumerate(dict.fromkeys(d.key for d in documents))}
        self._key_of = np.array([self.numbers[each.key] for each in documents])
        self._entries_of: list[list[int]] = [[] for _ in self.numbers]
        for place, each in enumerate(documents):
            if each.role == "entry":
                self._entries_of[self._key_of[place]].append(place)
        self._variants = Variants({place: d.text for place, d in enumerate(documents) if d.role == "entry"})
        self._terms = Terms([each.text for each in documents])
        self._bm25 = bm25s.BM25()
        self._bm25.index([tokenize(each.text, "word") for each in documents], show_progress=False)

    @property
    def sources(self) -> list[str]:
        return [*["intents"] * bool(self.intents), *["dense"] * bool(self.dense), "bm25"]

    @property
    def examples(self) -> Examples:
        features = Features(self._terms.matrix, self.dense.vectors if self.dense else None)
        return Examples(features, self._key_of, np.array([each.role == "name" for each in self.documents]))

    def retrieve(self, texts: Sequence[str], vectors: Vectors | None, top: int) -> list[Retrieved]:
        depth, terms = max(_DEPTH, 5 * top), self._terms.of(texts)
        scores = self.intents.scores(Features(terms, vectors)) if self.intents else None
        nearest = self.dense.nearest(vectors, depth) if self.dense and vectors is not None else None
        found = []
        for row, text in enumerate(texts):
            rankings, same = {}, self._variants.same_as(text)
            # Nothing is nearer than an identical text, though many texts may score as high.
            identical = [place for place in same if self.documents[place].text == text]
            if scores is not None:
                rankings["intents"] = _best(scores[row], depth).tolist()
            if nearest:
                rankings["dense"] = self._keys_of([*identical, *nearest[row]])
            by_bm25 = self._bm25.get_scores(tokenize(text, "word"))
            best = _best(by_bm25, depth)
            rankings["bm25"] = self._keys_of([*identical, *best[by_bm25[best] > 0]])
            vector, intent_scores = (None if each is None else each[row] for each in (vectors, scores))
            found.append(Retrieved(text, rankings, terms[row], vector, intent_scores, self._keys_of(same)))
        return found

    def closest_entries(self, query: Retrieved, keys: Sequence[int]) -> list[tuple[Document, float]]:
        """For each key, its entry that is most like the query, and how well the key fits.

        A variant of an entry that has the query's own symbols goes before it, even under another key.
        """
        if not keys:
            return []
        likeness = self._likeness(query, [place for key in keys for place in self._entries_of[key]])
        closest = [max(self._entries_of[key], key=likeness.__getitem__) for key in keys]
        entry_of: dict[int, int] = {}
        for place in self._variants.untied(query.text, closest):
            entry_of.setdefault(self._key_of[place], place)
        if others := [place for place in entry_of.values() if place not in likeness]:
            likeness |= self._likeness(query, others)
        scores = query.intent_scores
        return [
            (self.documents[place], likeness[place] if scores is None else float(scores[key]))
            for key, place in list(entry_of.items())[: len(keys)]
        ]

    def _likeness(self, query: Retrieved, places: list[int]) -> dict[int, float]:
        likeness = (self._terms.matrix[places] @ query.terms.T).toarray().ravel()
        if self.dense and query.vector is not None:
            likeness = (likeness + self.dense.vectors[places] @ query.vector) / 2
        return dict(zip(places, likeness.tolist(), strict=True))

    def _keys_of(self, places: list[int]) -> list[int]:
        return list(dict.fromkeys(self._key_of[places].tolist()))


def _best(scores: NDArray[np.float32], count: int) -> Places:
    """Of equals, the earlier."""
    least = np.partition(scores, -count)[-count] if len(scores) > count else -np.inf
    places = np.flatnonzero(scores >= least)
    return places[np.argsort(-scores[places], kind="stable")[:count]]
