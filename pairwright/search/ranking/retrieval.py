"""A catalogue's keys, ranked for a query in up to three ways."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import bm25s
import numpy as np
from numpy.typing import NDArray

from pairwright.core.text import tokenize
from pairwright.search.catalogue import Document
from pairwright.search.ranking.intents import Examples, IntentModel, Matrix, TextVectors
from pairwright.search.terms import Indices, TfidfVectors
from pairwright.search.ties import Variants
from pairwright.search.vectors import VectorIndex, Vectors

_DEPTH = 50


@dataclass(frozen=True)
class Retrieved:
    text: str
    rankings: dict[str, list[int]]
    """Each ranks the keys, by their numbers."""
    terms: Any
    vector: Vectors | None
    intent_scores: Matrix | None
    exact_keys: list[int]
    """The keys with an entry that is the same text as the query."""


class Retrieval:
    def __init__(self, documents: Sequence[Document], dense: VectorIndex | None) -> None:
        self.documents, self.dense = documents, dense
        self.intents: IntentModel | None = None
        self.numbers = {key: number for number, key in enumerate(dict.fromkeys(d.key for d in documents))}
        self._key_of = np.array([self.numbers[each.key] for each in documents])
        self._entries_of: list[list[int]] = [[] for _ in self.numbers]
        for index, each in enumerate(documents):
            if each.role == "entry":
                self._entries_of[self._key_of[index]].append(index)
        self._variants = Variants({index: d.text for index, d in enumerate(documents) if d.role == "entry"})
        self._terms = TfidfVectors([each.text for each in documents])
        self._bm25 = bm25s.BM25()
        self._bm25.index([tokenize(each.text, "word") for each in documents], show_progress=False)

    @property
    def sources(self) -> list[str]:
        return [*["intents"] * bool(self.intents), *["dense"] * bool(self.dense), "bm25"]

    @property
    def examples(self) -> Examples:
        texts = TextVectors(self._terms.matrix, self.dense.vectors if self.dense else None)
        return Examples(texts, self._key_of, np.array([each.role == "name" for each in self.documents]))

    def retrieve(self, texts: Sequence[str], vectors: Vectors | None, top: int) -> list[Retrieved]:
        depth, terms = max(_DEPTH, 5 * top), self._terms.transform(texts)
        scores = self.intents.scores(TextVectors(terms, vectors)) if self.intents else None
        nearest = self.dense.nearest(vectors, depth) if self.dense and vectors is not None else None
        found = []
        for row, text in enumerate(texts):
            rankings, same = {}, self._variants.same_as(text)
            # An identical text ranks first, even if other texts have the same score.
            identical = [index for index in same if self.documents[index].text == text]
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
        """For each key, its entry that is most like the query, and the key's score.

        Among entries that differ only in symbols, the closest to the query is first, whatever its key.
        """
        if not keys:
            return []
        similarity = self._similarity(query, [index for key in keys for index in self._entries_of[key]])
        closest = [max(self._entries_of[key], key=similarity.__getitem__) for key in keys]
        entry_of: dict[int, int] = {}
        for index in self._variants.break_ties(query.text, closest):
            entry_of.setdefault(self._key_of[index], index)
        if others := [index for index in entry_of.values() if index not in similarity]:
            similarity |= self._similarity(query, others)
        scores = query.intent_scores
        return [
            (self.documents[index], similarity[index] if scores is None else float(scores[key]))
            for key, index in list(entry_of.items())[: len(keys)]
        ]

    def closest_entry(self, query: Retrieved, key: str) -> Document:
        similarity = self._similarity(query, self._entries_of[self.numbers[key]])
        return self.documents[max(similarity, key=similarity.__getitem__)]

    def _similarity(self, query: Retrieved, indices: list[int]) -> dict[int, float]:
        similarity = (self._terms.matrix[indices] @ query.terms.T).toarray().ravel()
        if self.dense and query.vector is not None:
            similarity = (similarity + self.dense.vectors[indices] @ query.vector) / 2
        return dict(zip(indices, similarity.tolist(), strict=True))

    def _keys_of(self, indices: list[int]) -> list[int]:
        return list(dict.fromkeys(self._key_of[indices].tolist()))


def _best(scores: NDArray[np.float32], count: int) -> Indices:
    """The earlier one wins a tie."""
    least = np.partition(scores, -count)[-count] if len(scores) > count else -np.inf
    indices = np.flatnonzero(scores >= least)
    return indices[np.argsort(-scores[indices], kind="stable")[:count]]
