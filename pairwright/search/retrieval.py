"""A catalogue's keys, ranked for a query in up to three ways: by intent, by embeddings and by BM25."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, product
from operator import itemgetter
from typing import Any

import bm25s
import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, Field
from scipy.linalg import solve

from pairwright.candidates.ranking import Indices, Variants, best_first, rank_within, standardised
from pairwright.candidates.terms import TfidfVectors, search_terms
from pairwright.candidates.vectors import VectorIndex, Vectors, centred
from pairwright.core.scores import Floats
from pairwright.search.documents import Document, has_similar_questions

MOST_DOCUMENTS = 8000
"""For the intent classifier. Its memory grows with the square of this."""

_DEPTH = 50
_MOST_FOR_CHOOSING = 1500
_FOLDS = 5
_GAMMA = 1.5
_NEAR_TIE = 0.0025
_NAME_WEIGHT = 5  # A name is never mislabelled, as an example may be.
_MEANING_SHARES = (0.9, 0.75, 0.5, 0.25)
_PENALTIES = (10, 3, 1, 0.3, 0.1)

Matrix = NDArray[np.float32]


class KernelRidgeParams(BaseModel):
    """The intent classifier's hyperparameters."""

    meaning_share: float = Field(ge=0, le=1)
    """The embeddings' share of the kernel. TF-IDF has the rest."""
    penalty: float = Field(gt=0)


@dataclass(frozen=True)
class TextVectors:
    terms: Any
    vectors: Vectors | None

    def __getitem__(self, rows: Indices) -> "TextVectors":
        return TextVectors(self.terms[rows], None if self.vectors is None else self.vectors[rows])


@dataclass(frozen=True)
class Examples:
    texts: TextVectors
    keys: Indices
    is_name: NDArray[np.bool_]

    def __getitem__(self, rows: Indices) -> "Examples":
        return Examples(self.texts[rows], self.keys[rows], self.is_name[rows])

    def ranks_in_key(self) -> Indices:
        """Each example's position in a fixed random order of its key's examples. A name comes first."""
        return rank_within(self.keys, self.is_name, -np.random.default_rng(0).random(len(self.keys)))


class IntentModel:
    """The intent classifier: kernel ridge regression over embeddings and terms.

    Its weights are the solution of one linear system, so a changed catalogue needs no training loop.
    """

    def __init__(self, params: KernelRidgeParams, texts: TextVectors, rows: Indices, weights: Matrix) -> None:
        self._params, self.rows, self.weights = params, rows, weights
        self._kernel = _Kernel(texts[rows])

    @classmethod
    def solve(cls, examples: Examples, params: KernelRidgeParams) -> "IntentModel":
        rows = np.sort(np.argsort(examples.ranks_in_key(), kind="stable")[:MOST_DOCUMENTS])
        used = examples[rows]
        system = _kernel_values(_Kernel(used.texts).cosines(used.texts), params)
        return cls(params, examples.texts, rows, _weights(system, used, examples.keys.max() + 1, params))

    def scores(self, queries: TextVectors) -> Matrix:
        """A column for each key: up to about 1 for a query like its examples, and near 0 for any other."""
        return _kernel_values(self._kernel.cosines(queries), self._params) @ self.weights


def choose_params(examples: Examples) -> KernelRidgeParams:
    """By cross-validation within the catalogue. Noisy labels get a higher penalty."""
    sample = _sample_by_key(examples)
    cosines, count = _Kernel(sample.texts).cosines(sample.texts), sample.keys.max() + 1
    folds = np.where(sample.is_name, -1, (sample.ranks_in_key() + sample.keys) % _FOLDS)

    def quality(params: KernelRidgeParams) -> float:
        kernel, total = _kernel_values(cosines, params), 0.0
        for held, kept in ((np.flatnonzero(folds == n), np.flatnonzero(folds != n)) for n in range(_FOLDS)):
            if len(held) and len(kept):
                weights = _weights(kernel[np.ix_(kept, kept)], sample[kept], count, params)
                scores = kernel[np.ix_(held, kept)] @ weights
                right = scores[np.arange(len(held)), sample.keys[held]]
                total += (1 / (scores >= right[:, None]).sum(axis=1)).sum()
        return total

    shares: Sequence[float] = (0,) if examples.texts.vectors is None else _MEANING_SHARES
    grid = [KernelRidgeParams(meaning_share=s, penalty=p) for s, p in product(shares, _PENALTIES)]
    qualities = list(map(quality, grid))
    # So small a lead depends on the order of the rows. The higher penalty is then the safer choice.
    tied = [at for at, each in enumerate(qualities) if each >= (1 - _NEAR_TIE) * max(qualities)]
    return grid[max(tied, key=lambda at: (grid[at].penalty, qualities[at]))]


def _sample_by_key(examples: Examples) -> Examples:
    """Sample whole keys, because the number of examples for each key affects the best penalty."""
    rows = np.flatnonzero(examples.ranks_in_key() < _MOST_FOR_CHOOSING // 20)
    shuffled = np.random.default_rng(0).permutation(examples.keys.max() + 1)[examples.keys[rows]]
    sample = examples[rows[np.argsort(shuffled, kind="stable")[:_MOST_FOR_CHOOSING]]]
    return Examples(sample.texts, np.unique(sample.keys, return_inverse=True)[1], sample.is_name)


class _Kernel:
    def __init__(self, examples: TextVectors) -> None:
        self._terms = examples.terms.T.tocsr()
        self._centre = 0.0 if examples.vectors is None else examples.vectors.mean(axis=0)
        self._vectors = None if examples.vectors is None else centred(examples.vectors, self._centre)

    def cosines(self, queries: TextVectors) -> tuple[Matrix, Matrix]:
        """The cosines with each example: of the TF-IDF vectors, and of the embeddings."""
        by_terms = (queries.terms @ self._terms).toarray()
        if self._vectors is None or queries.vectors is None:
            return by_terms, by_terms
        return by_terms, centred(queries.vectors, self._centre) @ self._vectors.T


def _kernel_values(cosines: tuple[Matrix, Matrix], params: KernelRidgeParams) -> Matrix:
    by_terms, by_meaning = cosines
    return np.exp(_GAMMA * (by_terms + params.meaning_share * (by_meaning - by_terms) - 1))


def _weights(kernel: Matrix, examples: Examples, key_count: int, params: KernelRidgeParams) -> Matrix:
    """Overwrites `kernel`. A key with few examples, as a new one has, counts as much as a typical key."""
    importance = np.where(examples.is_name, _NAME_WEIGHT, 1.0)
    totals = np.bincount(examples.keys, importance)[examples.keys]
    typical = np.median(totals[np.unique(examples.keys, return_index=True)[1]])
    kernel[np.diag_indices_from(kernel)] += params.penalty / (importance * np.maximum(typical / totals, 1))
    targets = np.zeros((len(kernel), key_count), dtype=np.float32)
    targets[np.arange(len(kernel)), examples.keys] = 1
    return solve(kernel, targets, assume_a="pos", overwrite_a=True, check_finite=False)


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

    @property
    def known_share(self) -> float:
        """The share of its terms that the catalogue has. Scores ignore the others."""
        return self.terms.nnz / max(len(set(search_terms(self.text, "char"))), 1)


class Retrieval:
    def __init__(self, documents: Sequence[Document], dense: VectorIndex | None) -> None:
        self.documents, self.dense = documents, dense
        self.intents: IntentModel | None = None
        self.numbers = {key: number for number, key in enumerate(dict.fromkeys(d.key for d in documents))}
        self._key_of = np.array([self.numbers[each.key] for each in documents])
        self._entries_of: list[list[int]] = [[] for _ in self.numbers]
        self._documents_of: list[list[int]] = [[] for _ in self.numbers]
        for index, each in enumerate(documents):
            self._documents_of[self._key_of[index]].append(index)
            if each.role == "entry":
                self._entries_of[self._key_of[index]].append(index)
        self._named = {each.key for each in documents if each.role == "name"}
        self.trusts_exact_texts = has_similar_questions(documents)
        """A team adds a similar question to settle that very query, so the classifier may not overrule it."""
        self._variants = Variants({index: d.text for index, d in enumerate(documents) if d.role == "entry"})
        self._terms = TfidfVectors([each.text for each in documents])
        self._bm25 = bm25s.BM25()
        words = [search_terms(each.text, "word") for each in documents]
        self._bm25.index(words, show_progress=False)
        self.words = frozenset(chain.from_iterable(words))

    @property
    def sources(self) -> list[str]:
        optional = {"intents": self.intents, "dense": self.dense}
        return [*(name for name, part in optional.items() if part), "bm25"]

    @property
    def examples(self) -> Examples:
        texts = TextVectors(self._terms.matrix, self.dense.vectors if self.dense else None)
        return Examples(
            texts, self._key_of, np.array([each.role == "name" or each.standard for each in self.documents])
        )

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
                rankings["intents"] = best_first(scores[row], depth).tolist()
            if nearest and vectors is not None:
                # A text that the retriever cannot read has a vector of zeros, and is found by its words.
                rankings["dense"] = self._keys_of(
                    [*identical, *nearest[row]] if vectors[row].any() else identical
                )
            by_bm25 = self._bm25.get_scores(search_terms(text, "word"))
            best = best_first(by_bm25, depth)
            rankings["bm25"] = self._keys_of([*identical, *best[by_bm25[best] > 0]])
            vector, intent_scores = (None if each is None else each[row] for each in (vectors, scores))
            found.append(Retrieved(text, rankings, terms[row], vector, intent_scores, self._keys_of(same)))
        return found

    def signals(self, query: Retrieved, keys: Sequence[int]) -> dict[str, Floats]:
        """These keys' standardised scores in each ranking. A key has the score of its best document."""
        documents = [self._documents_of[key] for key in keys]
        indices, starts = list(chain.from_iterable(documents)), np.cumsum([0, *map(len, documents)])[:-1]
        by_document = {"bm25": self._bm25.get_scores(search_terms(query.text, "word"))[indices]}
        if self.dense and query.vector is not None:
            by_document["dense"] = self.dense.vectors[indices] @ query.vector
        is_identical = [self.documents[index].text == query.text for index in indices]
        scores = {
            name: np.maximum.reduceat(np.where(is_identical, each.max(), each), starts)
            for name, each in by_document.items()
        }
        if query.intent_scores is not None:
            scores["intents"] = query.intent_scores[keys]
        return {name: standardised(each) for name, each in scores.items()}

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

    def title(self, key: str) -> str:
        """What a person knows the key by: an intent's name, or else its first entry's text."""
        return key if key in self._named else self.documents[self._entries_of[self.numbers[key]][0]].text

    def key_similarities(self, query: Retrieved, keys: Sequence[str]) -> list[float]:
        """For each key, the similarity of its document that is most like the query."""
        documents = [self._documents_of[self.numbers[key]] for key in keys]
        similarity = self._similarity(query, [index for indices in documents for index in indices])
        return [max(similarity[index] for index in indices) for indices in documents]

    def best_key(self, query: Retrieved) -> tuple[str, float] | None:
        """The key with the highest score, and that score, without fusing the rankings."""
        firsts = [ranking[0] for ranking in query.rankings.values() if ranking]
        keys = [self.documents[self._documents_of[number][0]].key for number in firsts]
        if query.intent_scores is not None:
            return keys[0], float(query.intent_scores[firsts[0]])
        return max(
            zip(keys, self.key_similarities(query, keys), strict=True), key=itemgetter(1), default=None
        )

    def term_vectors(self, texts: Sequence[str]) -> Any:
        return self._terms.transform(texts)

    def _similarity(self, query: Retrieved, indices: list[int]) -> dict[int, float]:
        vectors = self.dense.vectors[indices] if self.dense else None
        similarity = similarities(query, self._terms.matrix[indices], vectors)
        return dict(zip(indices, similarity.tolist(), strict=True))

    def _keys_of(self, indices: list[int]) -> list[int]:
        return list(dict.fromkeys(self._key_of[indices].tolist()))


def similarities(query: Retrieved, terms: Any, vectors: Vectors | None) -> Vectors:
    """With each row: the cosine of the terms, or its mean with that of the embeddings."""
    by_terms = (terms @ query.terms.T).toarray().ravel()
    if vectors is None or query.vector is None or not query.vector.any():
        return by_terms
    return np.where(vectors.any(axis=1), (by_terms + vectors @ query.vector) / 2, by_terms)
