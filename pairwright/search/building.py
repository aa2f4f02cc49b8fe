"""From a catalogue's documents to the parts of an index."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pairwright.candidates.ranking import Indices
from pairwright.candidates.retriever import embed
from pairwright.candidates.vectors import VectorIndex, Vectors
from pairwright.core.progress import log
from pairwright.core.usage import counted
from pairwright.matchers.base import Matcher
from pairwright.search.documents import Document, entries, has_similar_questions
from pairwright.search.moves import key_moves, texts_by_key
from pairwright.search.ranker import Ranker, Settings
from pairwright.search.retrieval import MOST_DOCUMENTS, IntentModel, Retrieval, choose_params
from pairwright.search.unanswerable import Unanswerable

_HITS_THAT_MAY_ANSWER = 3
_FOLDS = 5
_QUERIES_OF_A_KIND = 200
"""In each fold."""
_FEW_KEYS = 10
_FEWEST_ANSWERED = 10
_SAME_EMBEDDING = 0.995


def build_ranker(
    documents: Sequence[Document], retriever: Matcher | None, has_intents: bool, old: Ranker | None,
    *, update: bool = False,
) -> Ranker:  # fmt: skip
    """The embeddings of `old` are reused. With `update`, so are its settings and its reranker."""
    earlier = old if update else None
    settings = earlier.settings.model_copy() if earlier else Settings()
    retrieval = Retrieval(documents, VectorIndex(_vectors(documents, retriever, old)) if retriever else None)
    if has_intents and len(retrieval.numbers) > MOST_DOCUMENTS // 2:
        log.warning(f"There are over {MOST_DOCUMENTS // 2:,} intents, so no intent classifier is trained.")
    elif has_intents and len(retrieval.numbers) > 1:
        settings.recipe = settings.recipe or choose_params(retrieval.examples)
        retrieval.intents = IntentModel.solve(retrieval.examples, settings.recipe)
    if not retrieval.intents:
        settings.recipe = None
    if earlier is None or earlier.retrieval.sources != retrieval.sources:
        settings.weights = _default_weights(retrieval, settings)
        if settings.threshold is not None and settings.score_from == "retrieval":
            settings.threshold = None
            log.warning("Adding or removing intents changes the scores. Give --dev to set a new threshold.")
    ranker = Ranker(retrieval, settings, retriever, earlier.reranker if earlier else None)
    settings.doubt_threshold = estimate_doubt_threshold(ranker)
    if earlier:
        ranker.unanswerable = _still_unanswerable(earlier, ranker)
    if not ranker.unanswerable:
        settings.unanswerable_margin = None
    return ranker


def _default_weights(retrieval: Retrieval, settings: Settings) -> dict[str, float]:
    if retrieval.intents:  # It already combines terms and embeddings.
        return {"intents": 1.0}
    if retrieval.dense and settings.fusion == "scores":  # Two wordings of one question share few words.
        return {"dense": 0.7, "bm25": 0.3}
    return dict.fromkeys(retrieval.sources, 1 / len(retrieval.sources))


def update_ranker(old: Ranker, documents: Sequence[Document], has_intents: bool) -> Ranker:
    """The examples that a teacher labelled follow their entries."""
    before, after = ({(d.key, d.text) for d in entries(ds)} for ds in (old.retrieval.documents, documents))
    log.info(f"Entries added or changed: {len(after - before):,}. Gone or changed: {len(before - after):,}.")
    examples, retired = carry_examples([*old.retrieval.documents, *old.retired], documents)
    has_intents = old.settings.learns and bool(has_intents or examples or has_similar_questions(documents))
    ranker = build_ranker([*documents, *examples], old.retriever, has_intents, old, update=True)
    return replace(ranker, retired=retired)


def _still_unanswerable(old: Ranker, new: Ranker) -> Unanswerable | None:
    """Without the queries that a new or changed entry may now answer."""
    if not (known := old.unanswerable):
        return None
    before = {each.text for each in entries(old.retrieval.documents)}
    changed = {each.key for each in entries(new.retrieval.documents) if each.text not in before}
    kept = [
        row
        for row, query in enumerate(new.retrieval.retrieve(known.texts, known.vectors, _HITS_THAT_MAY_ANSWER))
        if changed.isdisjoint(each.key for each in new.shortlist(query, _HITS_THAT_MAY_ANSWER).entries)
    ]
    vectors = None if known.vectors is None else known.vectors[kept]
    return Unanswerable([known.texts[row] for row in kept], vectors, new.retrieval) if kept else None


def _vectors(documents: Sequence[Document], retriever: Matcher, old: Ranker | None) -> Vectors:
    known: dict[str, Vectors] = {}
    if old and (dense := old.retrieval.dense):
        known = dict(zip((each.text for each in old.retrieval.documents), dense.vectors, strict=True))
    new = list(dict.fromkeys(each.text for each in documents if each.text not in known))
    known.update(zip(new, embed(retriever, new, "documents"), strict=True))
    return np.stack([known[each.text] for each in documents])


class Carried(NamedTuple):
    examples: list[Document]
    """Under the edited catalogue's keys."""
    retired: list[Document]
    """The examples of removed entries, and those entries, in case they come back."""


def carry_examples(old: Sequence[Document], documents: Sequence[Document], *, by_id: bool = True) -> Carried:
    """What an index has learned, for an edited catalogue. `old` has its documents, also the retired ones."""
    taught = [each for each in old if each.role == "example"]
    if not taught:
        return Carried([], [])
    before, after = texts_by_key(old), texts_by_key(documents)
    moves = key_moves(before, after, by_id=by_id)

    def moved(some: Sequence[Document]) -> list[Document]:
        return [Document(key=moves[each.key], text=each.text, role=each.role) for each in some]

    kept = [each for each in taught if moves[each.key] in after]
    unused = [each for each in taught if moves[each.key] not in after]
    if followed := {each.text for each in kept if moves[each.key] != each.key}:
        log.info(f"Moved with their entries to another id or intent: {counted(len(followed), 'example')}.")
    if newly := [each for each in unused if moves[each.key] != each.key]:
        log.warning(
            f"Set aside: {counted(len({each.text for each in newly}), 'example')} of entries that have left "
            f"the catalogue, such as '{before[newly[0].key][0]}'. They return if the entry does."
        )
    gone = {each.key for each in unused}
    return Carried(moved(kept), moved([*(each for each in entries(old) if each.key in gone), *unused]))


def estimate_doubt_threshold(ranker: Ranker) -> float:
    """The confidence under which a match is doubtful, estimated from the catalogue alone.

    Parts of the catalogue are held out and searched for in the rest. The texts of a key that is held out
    whole stand for queries without an answer. Single texts of the other keys stand for queries with one.
    A hit's confidence is its score times the query's `known_share`.
    """
    answered, unanswerable = [], []
    for kept, asked in _folds(ranker):
        for is_right, has_answer, score in _search(ranker, kept, asked):
            if is_right:
                answered.append(score)
            elif not has_answer:
                unanswerable.append(score)
    if not unanswerable:
        return 0.0
    if ranker.retrieval.intents and len(ranker.retrieval.numbers) < _FEW_KEYS:
        # Holding out weakens so small a classifier much, and the right hits would score too low.
        return float(np.quantile(unanswerable, 0.9))
    if len(answered) < _FEWEST_ANSWERED:
        return float(np.median(unanswerable))
    return _equal_error_cut(answered, unanswerable)


def _folds(ranker: Ranker) -> Iterator[tuple[Indices, Indices]]:
    """The documents to keep, and those to search for. A large catalogue is sampled, and has fewer folds."""
    examples, generator = ranker.retrieval.examples, np.random.default_rng(0)
    keys, ranks, count = examples.keys, examples.ranks_in_key(), len(ranker.retrieval.numbers)
    place = generator.permutation(count)[keys]
    in_sample = np.zeros(len(keys), dtype=bool)
    in_sample[np.lexsort((place, ranks))[:MOST_DOCUMENTS]] = True
    # Customers do not write an intent's name, so a name is searched for only if its key has no other text.
    typical = in_sample & (~examples.is_name | (np.bincount(keys)[keys] == 1))
    for fold in range(min(_FOLDS, count, MOST_DOCUMENTS // in_sample.sum()) if count > 1 else 0):
        whole = place % _FOLDS == fold
        single = typical & ~whole & (ranks > 0) & ((ranks + keys) % _FOLDS == fold)
        kinds = (generator.permutation(np.flatnonzero(kind)) for kind in (typical & whole, single))
        unanswerable, answerable = (rows[:_QUERIES_OF_A_KIND] for rows in kinds)
        kept = np.setdiff1d(np.flatnonzero(in_sample & ~whole), answerable)
        yield kept, np.r_[unanswerable, answerable]


def _search(ranker: Ranker, kept: Indices, asked: Indices) -> Iterator[tuple[bool, bool, float]]:
    """For each text that gets a hit: whether the hit is right, whether any could be, and its confidence."""
    documents, dense = ranker.retrieval.documents, ranker.retrieval.dense
    if not len(kept) or not len(asked):
        return
    rest = Retrieval([documents[row] for row in kept], VectorIndex(dense.vectors[kept]) if dense else None)
    if recipe := ranker.settings.recipe:
        rest.intents = IntentModel.solve(rest.examples, recipe)
    texts = [documents[row].text for row in asked]
    for row, query in zip(asked, rest.retrieve(texts, _query_vectors(ranker, asked), 1), strict=True):
        if best := rest.best_key(query):
            yield (
                best[0] == documents[row].key,
                documents[row].key in rest.numbers,
                best[1] * query.known_share,
            )


def _query_vectors(ranker: Ranker, rows: Indices) -> Vectors | None:
    """The documents' own embeddings, unless the model embeds a query in another way."""
    if not (ranker.retriever and (dense := ranker.retrieval.dense)):
        return None
    texts = [ranker.retrieval.documents[row].text for row in rows]
    if embed(ranker.retriever, texts[:1], "queries")[0] @ dense.vectors[rows[0]] > _SAME_EMBEDDING:
        return dense.vectors[rows]
    return embed(ranker.retriever, texts, "queries")


def _equal_error_cut(answered: Sequence[float], unanswerable: Sequence[float]) -> float:
    """Where the share of right answers that is flagged equals the share of unanswerable ones that is not."""
    right, wrong = np.sort(answered), np.sort(unanswerable)
    levels = np.sort(np.r_[right, wrong])
    cuts = (levels[:-1] + levels[1:]) / 2
    flagged = np.searchsorted(right, cuts) / len(right) + np.searchsorted(wrong, cuts) / len(wrong)
    return float(cuts[np.abs(flagged - 1).argmin()])
